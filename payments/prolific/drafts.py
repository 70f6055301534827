"""Creating the draft study on Prolific, once. Publishing it, which spends money, is done there."""

import math
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.utils import timezone
from django.utils.html import format_html_join
from pydantic import JsonValue

from language.errors import InputError
from payments import ledger, rates
from payments.prolific import api, completion_codes, listings, rewards
from payments.prolific.models import ProlificStudy
from payments.prolific.tokens import connect
from sessions.seating.schedule import conditions_with_people
from studies import audit
from studies.design.approval import check_recruiting
from studies.models import Participant, Recruitment, Study, User
from studies.participants.booking import free_slots
from studies.participants.recruitment import join_link, recruitment_of
from studies.recruiters import MINIMUM_HOURLY, recruiter_of
from studies.site_address import public_address

Outcome = Participant.Outcome
SURELY_OVER = timedelta(minutes=5)  # for a request that got no answer
MINUTES_IN_A_DAY = 24 * 60  # A submission on Prolific times out sooner.
CODE_TYPES = {Outcome.FINISHED: "COMPLETED", Outcome.DECLINED: "NO_CONSENT"}


@dataclass(frozen=True)
class Draft:
    project: str
    name: str
    description: str
    places: int
    minutes: int
    screen_outs: int | None = None


def reward_of(study: Study) -> rates.Rate:
    """The lowest base fee of its conditions. What another pays above it goes by bonus."""
    if not (reward := rewards.planned_reward(study)):
        raise InputError("The study has no condition with seats for people.")
    currencies = {each.settings.currency for each in conditions_with_people(study)}
    if len(currencies) > 1 or reward.currency not in MINIMUM_HOURLY:
        raise InputError("Prolific pays in GBP or in USD. Give every condition the same one of the two.")
    if not reward.amount:
        raise InputError("A study on Prolific needs a reward. Give every condition a base fee.")
    return reward


def screen_out_reward(study: Study) -> Decimal:
    return recruitment_of(study).screening_pay_for(Participant.Source.PROLIFIC, reward_of(study).currency)


def _minutes_allowed(study: Study, estimate: int) -> int:
    """Prolific takes no less than its formula gives for the estimate."""
    return max(rewards.longest_minutes(study), math.ceil(2 + 2 * estimate + 2 * math.sqrt(estimate)))


def check_ready(study: Study) -> None:
    check_recruiting(study)
    reward, rules = reward_of(study), recruitment_of(study)
    if rules.screens and screen_out_reward(study) >= reward.amount:
        raise InputError(
            "Prolific pays a screen-out less than the reward. Set a screening pay below the lowest base fee."
        )
    if rules.booking and not free_slots(study):
        raise InputError(
            "The study books time slots and has none with room. Add them first: Prolific must allow for the wait."
        )
    if (longest := rewards.longest_minutes(study)) >= MINUTES_IN_A_DAY:
        raise InputError(
            f"A visit can take {longest / 60:.0f} hours, and a submission on Prolific times out in less than 24. "
            + ("Offer only time slots that begin sooner." if rules.booking else "Shorten the turns or the game.")
        )
    if rules.admits not in (Recruitment.Admits.ANYONE, Recruitment.Admits.PROLIFIC):
        raise InputError("The study does not admit people from Prolific. Change that under Recruitment.")
    require_public_address()


def require_public_address() -> None:
    if not public_address():
        raise InputError("Only this machine can reach the site. Give it a public address first.")


def projects(actor: User | None, study: Study) -> dict[str, str]:
    """The names of the account's projects that pay in the study's currency, by id."""
    prolific, currency = connect(actor, study), reward_of(study).currency
    found = {
        project.id: f"{workspace.title}: {project.title}"
        for workspace in prolific.workspaces()
        if api.unless_missing(prolific.workspace_currency, workspace.id) == currency
        for project in prolific.projects(workspace.id)
    }
    if not found:
        raise InputError(f"The study pays in {currency}, and this Prolific account has no project in that currency.")
    return found


def return_reason(outcome: str) -> str:
    if outcome in (Outcome.DECLINED, Outcome.WITHDRAWN):
        cause = "You chose not to go on with the study."
    elif outcome in (Outcome.LOBBY_TIMEOUT, Outcome.SURPLUS):
        cause = "We had no seat in a game for you, which was not your fault."
    else:
        cause = "The study ended early for you."
    return f"{cause} Any pay that your last page showed is sent as a bonus after the return."


def _code(study: Study, draft: Draft, code: completion_codes.Code) -> JsonValue:
    action: dict[str, JsonValue] = {"action": code.action}
    kind = CODE_TYPES.get(code.outcome, "OTHER")
    if code.action == completion_codes.RETURN:
        action["return_reason"] = return_reason(code.outcome)
    elif code.action == completion_codes.SCREEN_OUT:
        kind = "FIXED_SCREENOUT"
        action["fixed_screen_out_reward"] = api.cents(screen_out_reward(study))
        action["slots"] = draft.screen_outs or draft.places
    return {"code": code.code, "code_type": kind, "actions": [action]}


def create_draft(actor: User | None, study: Study, draft: Draft, *, studies_seen: int) -> ProlificStudy:
    """`studies_seen` is how many the form knew of, so that a second press, or a colleague's, makes no second draft."""
    prolific, reward = connect(actor, study), reward_of(study)
    check_ready(study)
    fields: dict[str, JsonValue] = {
        "external_study_url": join_link(study) + recruiter_of(Participant.Source.PROLIFIC).link_query,
        "completion_codes": [_code(study, draft, each) for each in completion_codes.codes(study)],
        "total_available_places": draft.places,
        "maximum_allowed_time": _minutes_allowed(study, draft.minutes),
        "reward": api.cents(reward.amount),
        "filters": [],
    }
    asked = ProlificStudy(study=study, currency=reward.currency)
    return request_draft(actor, prolific, asked, draft, fields, studies_seen)


def request_draft(
    actor: User | None,
    prolific: api.Prolific,
    asked: ProlificStudy,
    draft: Draft,
    fields: dict[str, JsonValue],
    studies_seen: int,
) -> ProlificStudy:
    """Store the unsaved listing, and then ask for it. `fields` are those in which a visit and a later wave differ."""
    study, asked.project, asked.name = asked.study, draft.project, draft.name
    if draft.project not in projects(actor, study):
        raise InputError(f"Choose a project that pays in {asked.currency}.")
    paragraphs = ((line,) for line in draft.description.splitlines() if line.strip())
    fields = fields | {
        "project": draft.project,
        "name": draft.name,
        "description": str(format_html_join("", "<p>{}</p>", paragraphs)),
        "prolific_id_option": "url_parameters",
        "estimated_completion_time": draft.minutes,
        "naivety_distribution_rate": 0,  # Only this lets in all who are eligible at once, as a lobby needs.
    }
    with transaction.atomic(durable=True):
        ledger.lock(study.id)
        if study.prolific_studies.filter(remote_id="").exists() or study.prolific_studies.count() != studies_seen:
            raise InputError("A draft has been asked for already, so no second one was made.")
        asked.save()
        audit.record(actor, "Prolific draft asked for", study, name=draft.name, places=draft.places)
    try:
        created = prolific.create_study(fields | {"internal_name": f"{study.slug} {asked.marker.hex}"})
    except api.Refused:
        _forget(actor, asked)
        raise
    except api.NoAnswer as silence:
        raise api.NoAnswer(f"{silence} The draft may exist all the same: look for it before making another.") from None
    return _made(actor, asked, created)


@transaction.atomic
def _made(actor: User | None, asked: ProlificStudy, created: api.Study) -> ProlificStudy:
    ledger.lock(asked.study_id)
    if twin := asked.study.prolific_studies.filter(remote_id=created.id).exclude(id=asked.id).first():
        asked.delete()  # an arrival has led to it meanwhile
        return twin
    listings.store(asked, created)
    audit.record(actor, "Prolific draft created", asked.study, name=asked.name)
    return asked


@transaction.atomic
def _forget(actor: User | None, asked: ProlificStudy) -> None:
    if ProlificStudy.objects.filter(id=asked.id, remote_id="").delete()[0]:
        audit.record(actor, "Prolific draft not created", asked.study, name=asked.name)


def look_for_draft(actor: User | None, study: Study) -> ProlificStudy | None:
    """Settle a request that got no answer. None means that it made no draft, and another can be asked for."""
    prolific = connect(actor, study)
    if not (asked := study.prolific_studies.filter(remote_id="").first()):
        raise InputError("No draft is missing.")
    for found in prolific.latest_studies(asked.project):
        if asked.marker.hex in (found.internal_name or ""):
            return _made(actor, asked, prolific.study(found.id))
    if timezone.now() < asked.created_at + SURELY_OVER:
        raise InputError("Prolific does not list it yet, and may still be making it. Look again in five minutes.")
    _forget(actor, asked)
    return None
