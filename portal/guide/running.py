"""The steps from recruiting to results. Each is a function of the study's facts, and makes no query."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from django.urls import reverse

from portal.admin.hub import admin_url
from portal.guide import obstacles
from portal.guide.counts import UNDER_WAY, some
from portal.guide.facts import Facts
from portal.guide.obstacles import Obstacle
from portal.guide.preparing import NO_PEOPLE, Purpose, Status
from portal.guide.step import Action, State, Step, day
from portal.payments.steps import recruiter_step
from studies.access import Right
from studies.models import Condition, Recruitment, Study
from studies.participants.strangers import is_public_demo
from studies.site_address import public_address

NOT_PUBLIC = "This site has no public address, so the study's link works only on this computer."
BY_REFERENCE = (
    "The open link does not tell you who came. To be paid, people give you the reference on their last page, "
    "which you find on the pay sheet. Tell them where to bring or send it."
)


def _played(facts: Facts, conditions: Sequence[Condition], purpose: str) -> tuple[int, int]:
    """How many of the planned sessions were played to their end and not excluded, and how many are planned."""
    finished, each = Counter[int](), facts.study.sessions_per_condition
    for tally in facts.sessions(purpose, Status.FINISHED):
        finished[tally.condition_id] += 0 if tally.is_rehearsal else tally.count - tally.excluded
    return sum(min(finished[condition.id], each) for condition in conditions), each * len(conditions)


def has_all_people(facts: Facts) -> bool:
    played, planned = _played(facts, facts.with_people, Purpose.LIVE)
    return played == planned


def has_all_data(facts: Facts) -> bool:
    """The demo never has: it is there to be played again."""
    played, planned = _played(facts, facts.unattended, Purpose.SIMULATION)
    is_designed = facts.study.origin == Study.Origin.DESIGNED
    return is_designed and bool(facts.conditions) and played == planned and has_all_people(facts)


def _blocked(text: str, obstacle: Obstacle) -> Step:
    """People are waiting or expected, so the step that removes the obstacle comes before all others."""
    waits_for = next(iter(obstacle.steps), None)
    return Step(State.WAITING, f"{text} {obstacle.waits}", is_pressing=True, waits_for=waits_for)


def _shuts_out_strangers(facts: Facts) -> bool:
    return is_public_demo(facts.study) and not facts.recruitment.admits_strangers


def recruit(facts: Facts) -> Step:
    """How people from the open link are paid is said from the start, while another way in can still be chosen."""
    step = _recruiting(facts)
    has_open_link = facts.recruitment.admits == Recruitment.Admits.ANYONE and not facts.pay.is_listed
    if has_open_link and facts.study.origin != Study.Origin.DEMO and not has_all_people(facts):
        return replace(step, cautions=[*step.cautions, BY_REFERENCE])
    return step


def _recruiting(facts: Facts) -> Step:
    study, rules, people = facts.study, facts.recruitment, facts.people
    if not facts.with_people:
        return NO_PEOPLE
    door, so_far = admin_url("recruitment_door", study.id), f"{some(people.arrived, 'person has', 'people have')} come."
    if people.to_review:
        url = admin_url("questionnaires_screening_changelist", participant__study=study.id, participant__step="review")
        text = f"{some(people.to_review, 'person waits', 'people wait')} for you to review their screening."
        return Step(State.PROBLEM, text, Action("Review them", url, Right.RUN), is_pressing=True)
    if has_all_people(facts) and study.origin != Study.Origin.DEMO:
        if not rules.is_open:
            return Step(State.DONE, f"Closed to newcomers. {so_far}")
        close = Action("Close to newcomers", door, Right.RUN, {})
        return Step(State.TO_DO, "Every planned session is played, and people can still join.", close)
    if shut := obstacles.to_joining(facts):
        text = f"Real participants cannot join yet. {shut.waits}"
        return Step(State.WAITING, text, cautions=[] if public_address() else [NOT_PUBLIC])
    if not rules.is_open:
        reopen = Action("Open to newcomers", door, Right.RUN, {"open": "yes"})
        return Step(State.TO_DO, f"Closed to newcomers, with sessions left to play. {so_far}", reopen)
    if _shuts_out_strangers(facts):
        admit = Action(
            "Open it to strangers", reverse("open_demo", args=[study.id]), Right.MANAGE, {"strangers": "admit"}
        )
        return Step(State.TO_DO, "The site is public, so only the demo's team can start a game of it.", admit)
    step = _way_in(facts, so_far)
    if public_address():
        return step
    if people.arrived or facts.sessions(Purpose.LIVE, Status.LOBBY) or study.origin == Study.Origin.DEMO:
        return replace(step, cautions=[NOT_PUBLIC])
    go_public = Action("Get a public address", f"{reverse('going_public')}?study={study.id}", Right.RUN)
    return Step(State.PROBLEM, f"{NOT_PUBLIC} You can still open a session for browsers here.", go_public)


def _way_in(facts: Facts, so_far: str) -> Step:
    study, rules, people = facts.study, facts.recruitment, facts.people
    if rules.booking and not facts.slots_ahead:
        add = Action("Add a time slot", admin_url("studies_timeslot_add", study=study.id), Right.RUN)
        return Step(State.TO_DO, "Participants book a time, and no time slot lies ahead.", add)
    if rules.admits == Recruitment.Admits.INVITATION:
        invite = Action("Invite people", admin_url("invitations", study.id), Right.IDENTIFIERS)
        if not people.invited:
            return Step(State.TO_DO, "Only invited people can join, and nobody is invited.", invite)
        return Step(State.UNDER_WAY, f"{some(people.invited, 'person is', 'people are')} invited. {so_far}", invite)
    if step := recruiter_step(facts, so_far):
        return step
    link = Action(
        "Show the link", admin_url("studies_study_change", study.id) + "#links-and-completion-codes", Right.RUN
    )
    has_room = rules.booking or rules.plays_at_once or facts.sessions(Purpose.LIVE, Status.LOBBY)
    advice = "" if has_room else " Open a session first, then share the link."
    return Step(State.UNDER_WAY, f"{rules.get_admits_display()} can join. {so_far}{advice}", link)


def run(facts: Facts) -> Step:
    """An unanswered message is shown whatever else is going on."""
    step = _sessions(facts)
    if facts.unanswered and Right.RUN in facts.rights:
        text = f"{some(facts.unanswered, 'support message has', 'support messages have')} no answer."
        if step.is_pressing:
            return replace(step, cautions=[*step.cautions, text])
        answer = Action("Answer", admin_url("support_inbox", facts.study.id), Right.RUN)
        return Step(State.PROBLEM, f"{text} {step.text}", answer, is_pressing=True)
    return step


def _sessions(facts: Facts) -> Step:
    study, waiting = facts.study, facts.people.in_lobby
    live, live_planned = _played(facts, facts.with_people, Purpose.LIVE)
    simulated, simulated_planned = _played(facts, facts.unattended, Purpose.SIMULATION)
    progress = f"{live + simulated:,} of {some(live_planned + simulated_planned, 'planned session')} played."
    open_one = Action("Open a session", admin_url("play_session_add", study=study.id), Right.RUN)
    lobbies, playing = facts.sessions(Purpose.LIVE, Status.LOBBY), facts.sessions(Purpose.LIVE, *UNDER_WAY)
    if waiting and not lobbies and not facts.recruitment.plays_at_once:
        text = f"{some(waiting, 'person is', 'people are')} waiting, and no session is open."
        if shut := obstacles.to_opening(facts):
            return _blocked(text, shut)
        return Step(State.PROBLEM, text, open_one, is_pressing=True)
    if now := playing or lobbies:
        watch = Action("Watch it", admin_url("play_session_monitor", min(each.first_id for each in now)), Right.RUN)
        lobby = _lobby(facts) if lobbies else None
        if lobby and not playing:
            return replace(lobby, text=f"{lobby.text} {progress}", action=watch)
        text = f"{some(sum(each.count for each in playing), 'session is', 'sessions are')} being played."
        cautions = [lobby.text] if lobby and lobby.state != State.UNDER_WAY else []
        return Step(State.UNDER_WAY, f"{text} {progress}", watch, cautions, is_pressing=True)
    if sweep := facts.sweep:
        follow = Action("Follow the sweep", admin_url("play_sweep_change", sweep.id), Right.DATA)
        if sweep.is_active:
            return Step(State.UNDER_WAY, f"A sweep is running. {progress}", follow, is_pressing=True)
        return Step(State.PROBLEM, f"A sweep is paused. {progress}", follow)
    needs_people = live < live_planned or (live_planned and study.origin == Study.Origin.DEMO)
    shut = obstacles.to_opening(facts) if needs_people else None
    if needs_people and not shut:
        return Step(State.TO_DO, progress, open_one)
    if simulated < simulated_planned:
        if stopped := obstacles.to_simulating(facts):
            return Step(State.WAITING if stopped.steps else State.PROBLEM, f"{progress} {stopped.waits}")
        simulate = Action("Simulate the study", admin_url("play_sweep_start", study.id), Right.RUN)
        return Step(State.TO_DO, f"{progress} You see an estimate before any call is made.", simulate)
    if shut:
        return Step(State.WAITING, f"{progress} No session can be opened yet. {shut.waits}")
    return Step(State.DONE, progress)


def _lobby(facts: Facts) -> Step:
    text = f"A lobby is open, with {some(facts.people.in_lobby, 'person', 'people')} in it."
    if shut := obstacles.to_joining(facts):
        return _blocked(f"{text} Nobody can join.", shut)
    if why := obstacles.to_starting(facts):
        advice = "It keeps the design that it was opened with, so cancel it and open another."
        return Step(State.PROBLEM, f"{text} It cannot start. {why} {advice}", is_pressing=True)
    admits = facts.recruitment.is_open and not _shuts_out_strangers(facts)
    door = "Share the link." if admits else "The study is closed to newcomers."
    return Step(State.UNDER_WAY, f"{text} {door}", is_pressing=True)


def results(facts: Facts) -> Step:
    if Right.DATA not in facts.rights:
        return Step(State.HIDDEN, "An auditor sees no responses.")
    analysis, url = facts.analysis, admin_url("analysis_results", facts.study.id)
    ended = [each for each in facts.tallies if each.status in (Status.FINISHED, Status.ABORTED)]
    if not facts.result_at and all(each.is_rehearsal for each in ended):
        return Step(State.WAITING, "The report is made when the first session ends. Rehearsals stay out of it.")
    if analysis and analysis.wanted > analysis.reached:
        return Step(State.UNDER_WAY, "The report is being computed.", Action("Follow it", url, Right.DATA))
    if analysis and analysis.error:
        return Step(State.PROBLEM, "The analysis failed.", Action("See why", url, Right.DATA))
    if not facts.result_at:
        return Step(State.WAITING, "No session has turns that count.", Action("Open the results", url, Right.DATA))
    text, read = f"The report was made on {day(facts.result_at)}.", Action("Read the report", url, Right.DATA)
    if facts.has_old_software:
        return Step(State.STALE, f"{text} The software has changed since.", read)
    return Step(State.DONE, text, read)
