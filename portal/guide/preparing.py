"""The steps before anyone is recruited. Each is a function of the study's facts, and makes no query."""

import re
from datetime import timedelta

from django.utils import timezone

from portal.admin.hub import admin_url
from portal.guide import obstacles
from portal.guide.counts import UNDER_WAY, some
from portal.guide.facts import Facts
from portal.guide.step import Action, State, Step, day
from sessions.models import Session
from studies.access import Right
from studies.models import Condition, Endpoint, Study

CHECK_LASTS = timedelta(days=7)
APPROVAL_NOTICE = timedelta(days=30)
CONTACT = re.compile(r"\w@\w|https?://|www\.|\d(?:[ ()./-]{0,2}\d){6}")  # an email, a web address or a phone number
NO_PEOPLE = Step(State.UNNEEDED, "No condition has a seat for a person.")
Purpose, Status = Session.Purpose, Session.Status


def _edit(label: str, condition: Condition) -> Action:
    return Action(label, admin_url("studies_condition_change", condition.id), Right.DESIGN)


def design(facts: Facts) -> Step:
    study = facts.study
    if facts.unreadable:
        condition, why = next(iter(facts.unreadable.items()))
        return Step(State.PROBLEM, f"The condition “{condition}” cannot be played on this site. {why}")
    if not facts.conditions:
        add = Action("Choose a game", admin_url("studies_part_add", study.id), Right.DESIGN)
        return Step(State.TO_DO, "Begin with a game. Questionnaires, pages and further games go around it.", add)
    text = f"{some(len(facts.conditions), 'condition')}, with {some(study.sessions_per_condition, 'session')} each."
    if facts.parts:
        text = f"{' → '.join(facts.parts)}. {text}"
    if facts.frozen_at:
        amended = f"{some(facts.amendments, 'amendment')} since" if facts.amendments else "unchanged since"
        text += f" Frozen on {day(facts.frozen_at)}" + ("." if facts.has_drifted else f", and {amended}.")
    elif facts.with_people and study.origin == Study.Origin.DESIGNED:
        text += " It freezes when the first real participant consents."
    if facts.has_drifted:
        report = Action("See the ethics report", admin_url("ethics_report", study.id), Right.OVERSIGHT)
        return Step(State.PROBLEM, f"{text} It differs from its last recorded version, with no amendment.", report)
    warnings = dict.fromkeys(text for each in facts.settings_of(facts.conditions) for _, text in each.warnings())
    timeline = Action("Open the timeline", admin_url("studies_timeline", study.id), Right.VIEW)
    return Step(State.DONE, text, timeline, list(warnings)[:3])


def questionnaires(facts: Facts) -> Step:
    url = admin_url("studies_timeline" if facts.parts else "questionnaires", facts.study.id)
    if not facts.questionnaires:
        text = "Nothing is asked before, during or after the game."
        return Step(State.OPTIONAL, text, Action("Add a questionnaire", url, Right.DESIGN))
    text = "; ".join(f"{title} ({some(size, 'question')})" for title, size in facts.questionnaires)
    return Step(State.DONE, f"{text}.", Action("Edit the questions", url, Right.DESIGN))


def consent(facts: Facts) -> Step:
    url = admin_url("consent_publish", facts.study.id)
    if not facts.with_people:
        return NO_PEOPLE
    if facts.consent_version:
        text = f"Participants see version {facts.consent_version} of the form."
        lack = "It gives no email, phone number or web address. Add your contact details and your ethics board's."
        cautions = [] if CONTACT.search(facts.consent_body) else [lack]
        return Step(State.DONE, text, Action("Revise the form", url, Right.DESIGN), cautions)
    write = Action("Write the consent form", url, Right.DESIGN)
    if facts.study.origin == Study.Origin.DEMO:
        return Step(State.OPTIONAL, "The demo shows a starter text.", write)
    text = (
        "No form is published. Edit the starter text, and add your contact details. "
        "Only real participants need one: Simulate, under Run, gives people's seats to scripted players."
    )
    return Step(State.TO_DO, text, write)


def endpoint(facts: Facts) -> Step:
    for condition, models in facts.models.items():
        if any(settings.endpoint_names - facts.endpoints.keys() for settings in facts.games[condition]):
            add = Action("Add an endpoint", admin_url("studies_endpoint_add", study=facts.study.id), None)
            return Step(State.PROBLEM, f"The agents need a model server. {models.refusal}", add)
        if models.refusal:
            return Step(State.PROBLEM, models.refusal, _edit("Edit the condition", condition))
    used = {(server.name, model): server for models in facts.models.values() for server, model in models.usable}
    if not used:
        return Step(State.UNNEEDED, "No seat is played by a model.")
    is_local = any(server.origin == Endpoint.Origin.LOCAL for server in used.values())
    cautions = ["The small local model is for trying things out, not for research."] * is_local
    state, text = _checked(facts, list(used))
    label = "Check the endpoint" if state == State.TO_DO else "Check again"
    return Step(state, text, Action(label, admin_url("check_study", facts.study.id), Right.RUN, {}), cautions)


def _checked(facts: Facts, used: list[tuple[str, str]]) -> tuple[State, str]:
    """The worst that is known of any of the models."""
    named = {(name, model): f"{model} at “{name}”" for name, model in used}
    checks = {key: facts.checks[key] for key in used if key in facts.checks}
    if failed := obstacles.to_models(facts, facts.conditions):
        advice = "Mend the server, or edit the design: under Agents, an empty Model means the endpoint's own."
        return State.PROBLEM, f"{failed.reason} {advice}"
    if unchecked := [named[key] for key in used if key not in checks]:
        return State.TO_DO, f"Not yet tried with this study's prompts: {', '.join(unchecked)}."
    for key, (at, has_passed) in checks.items():
        if at < facts.endpoint_log.edited_at.get(key[0], at):
            return State.STALE, f"The endpoint “{key[0]}” was edited after its check of {day(at)}."
        if not has_passed:
            return State.STALE, f"{named[key]} failed its check on {day(at)}, and the design was edited since."
    oldest = min(at for at, _ in checks.values())
    if oldest < timezone.now() - CHECK_LASTS:
        return State.STALE, f"The last check, on {day(oldest)}, is more than {CHECK_LASTS.days} days old."
    return State.DONE, f"{', '.join(named.values())} passed the check on {day(oldest)}."


def plan(facts: Facts) -> Step:
    study = facts.study
    if facts.plan is None:
        text = "Name the outcomes and contrasts before there are data, and see how many sessions they need."
        return Step(State.OPTIONAL, text, Action("Write the plan", admin_url("plan_edit", study.id), Right.DESIGN))
    needs = Action("See what the study needs", admin_url("plan_needs", study.id), Right.VIEW)
    is_imported = study.origin == Study.Origin.IMPORTED
    edit = Action("Edit the plan", admin_url("plan_edit", study.id), Right.DESIGN)
    why = obstacles.to_planned_tests(facts)
    if why and len(facts.conditions) == 1 and not facts.unreadable:
        text = "With one condition nothing can be compared, so the report gives the plan's outcomes and makes no test."
        return Step(State.DONE, f"{text} A change between two answers could be tested.", edit)
    if why:
        return Step(State.TO_DO, f"The plan's tests cannot be made. {why}", edit)
    return Step(State.DONE, "The report follows the analysis plan.", None if is_imported else needs)


def rehearsal(facts: Facts) -> Step:
    if not facts.with_people:
        return NO_PEOPLE
    if playing := facts.sessions(Purpose.REHEARSAL, *UNDER_WAY):
        watch = Action("Watch or end it", admin_url("play_session_monitor", playing[0].first_id), Right.RUN)
        return Step(State.UNDER_WAY, "A rehearsal is being played.", watch)
    choices = [(each.id, each.name) for each in facts.with_people if not obstacles.to_models(facts, [each])]
    if not choices:
        return Step(State.WAITING, f"It waits for {obstacles.NEEDS['Endpoint']}.")
    rehearse = Action("Rehearse", admin_url("rehearse", facts.study.id), Right.RUN, {}, choices)
    if (at := facts.rehearsed_at) is None:
        text = "Walk the participants' whole path alone, with scripted players in the other people's seats."
        is_late = facts.frozen_at or facts.study.origin == Study.Origin.DEMO
        return Step(State.OPTIONAL if is_late else State.TO_DO, f"{text} It needs no approval.", rehearse)
    if silent := sorted(each.model for each in facts.rehearsed_models if not each.answers):
        text = f"In the rehearsal of {day(at)}, the agents of {' and '.join(silent)} gave no answer."
        return Step(State.TO_DO, f"{text} Rehearse until they have answered a round.", rehearse)
    if facts.edited_at and facts.edited_at > at:
        return Step(State.STALE, f"The design was edited after the rehearsal of {day(at)}.", rehearse)
    in_use = {(server.id, model) for models in facts.models.values() for server, model in models.usable}
    if any((each.endpoint_id, each.model) not in in_use for each in facts.rehearsed_models):
        return Step(
            State.STALE, f"The agents' endpoint or model has changed since the rehearsal of {day(at)}.", rehearse
        )
    failed = sum(each.failed_turns for each in facts.rehearsed_models)
    cautions = [f"Its agents failed {some(failed, 'turn')}."] * bool(failed)
    return Step(State.DONE, f"Rehearsed on {day(at)}, with the design as it stands.", rehearse, cautions)


def approval(facts: Facts) -> Step:
    protocol, today = facts.protocol, timezone.now().date()
    if facts.study.origin == Study.Origin.DEMO:
        return Step(State.UNNEEDED, "The demo needs no approval.")
    if not facts.with_people:
        return NO_PEOPLE
    if protocol is None:
        add = Action("Record the approval", admin_url("studies_protocol_add", study=facts.study.id), Right.MANAGE)
        return Step(State.TO_DO, "The study has no ethical approval on record.", add)
    edit = Action("Update the protocol", admin_url("studies_protocol_change", protocol.id), Right.MANAGE)
    if why := obstacles.to_approval(facts):
        return Step(State.PROBLEM, why, edit)
    left = protocol.expires_on - today
    when = f"in {some(left.days, 'day')}" if left else "today"
    cautions = [f"It runs out {when}."] * (left <= APPROVAL_NOTICE)
    return Step(State.DONE, f"{protocol.approval_number} is valid until {day(protocol.expires_on)}.", edit, cautions)
