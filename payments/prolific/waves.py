"""A later wave as a study of its own on Prolific: its draft, its arrivals, and its submissions' rewards.

Its reward pays for the wave alone, and is kept apart from the first visit's under the ledger's reason `wave_pay`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal

from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone
from pydantic import JsonValue

from language.errors import InputError
from payments import journal, ledger, suspension
from payments.account import OPEN, REWARDED, Kind, Reason, Status
from payments.earnings import NOTHING
from payments.prolific import api, completion_codes, drafts, listings
from payments.prolific.models import ProlificStudy
from payments.prolific.quotes import Quote, check_seal, of_rewards
from payments.prolific.submissions import TAKES_A_WHILE
from payments.prolific.tokens import connect
from studies import audit
from studies.access import Right, require
from studies.models import Part, Participant, RecruitmentId, User, WaveVisit
from studies.participants import waves
from studies.participants.recruitment import NotAdmitted
from studies.recruiters import recruiter_of
from studies.signals import part_removing

PROLIFIC = Participant.Source.PROLIFIC
MOST_STUDIES_TRIED = 10  # A link's STUDY_ID is whatever a visitor typed.
MOST_AT_ONCE = 1000  # Prolific's advice for one request
RETURN_REASON = "You did not finish this follow-up by this study's link. If you finished it, we pay you by bonus."
Submitted = list[tuple[WaveVisit, api.Listed]]


def link_to(wave: Part) -> str:
    return waves.link_to(wave) + recruiter_of(PROLIFIC).link_query


def _visits(wave: Part) -> list[WaveVisit]:
    """The visits of those who came from Prolific and still have their id."""
    named = (each for each in waves.visits_in(wave.study) if hasattr(each.participant, "recruitment_id"))
    return [each for each in named if each.wave == wave and each.participant.source == PROLIFIC]


def _known_ids(wave: Part) -> set[str]:
    """A draft that was asked for with no answer is known by its marker."""
    return {name for each in wave.study.prolific_studies.all() for name in (each.remote_id, each.marker.hex) if name}


def to_invite(wave: Part) -> list[WaveVisit]:
    """Those for whom the wave is open, who have not begun it, and who are in no study for it on Prolific."""
    listed = _known_ids(wave)
    return [each for each in _visits(wave) if each.status == WaveVisit.Status.DUE and each.listing_id not in listed]


def create_draft(actor: User | None, wave: Part, draft: drafts.Draft, *, studies_seen: int) -> ProlificStudy:
    """Make a draft that only the people who are due now can see. It has a place for each."""
    prolific, currency = connect(actor, wave.study), drafts.reward_of(wave.study).currency
    due = check_ready(wave)
    code: JsonValue = {
        "code": waves.completion_code(wave),
        "code_type": "COMPLETED",
        "actions": [{"action": completion_codes.REVIEW}],
    }
    allowed: list[JsonValue] = [each.participant.recruitment_id.value for each in due]
    fields: dict[str, JsonValue] = {
        "external_study_url": link_to(wave),
        "completion_codes": [code],
        "total_available_places": len(due),
        "reward": api.cents(max(each.pay for each in due)),
        "filters": [{"filter_id": "custom_allowlist", "selected_values": allowed}],
    }
    invited = WaveVisit.objects.filter(id__in=[waves.store(each).id for each in due], by_recruiter=False)
    asked = ProlificStudy(study=wave.study, wave=wave, currency=currency)
    try:
        made = drafts.request_draft(actor, prolific, asked, draft, fields, studies_seen)
    except api.NoAnswer:
        invited.update(listing_id=asked.marker.hex)  # If it is found later, they must not be invited to a second one.
        raise
    invited.update(listing_id=made.remote_id)
    return made


def check_ready(wave: Part) -> list[WaveVisit]:
    """Return whom a draft would invite, or refuse."""
    suspension.require_not_suspended(wave.study)
    drafts.require_public_address()
    if not (due := to_invite(wave)):
        raise InputError(f"“{wave}” is open for nobody from Prolific who has not begun it or been invited there.")
    if not all(each.pay for each in due):
        raise InputError(f"A study on Prolific needs a reward. Give “{wave}” its pay.")
    return due


def arrive(person: Participant | None, link: RecruitmentId | None, wave_id: int | None = None) -> None:
    """Note that Prolific is to pay for an open wave, as they have come with a new submission.

    A wave's own link refuses anyone else. A wave that they finished by their personal link stays paid by bonus.
    """
    visits = waves.visits_of(person) if person and person.completed_at else []
    if wave_id is not None:
        later = waves.later_waves(person.study) if person else {}
        visits = [each for each in visits if wave_id in [part.id for part in later[each.wave]]]
        if not any(each.finished_at or each.status in waves.OPEN for each in visits):
            raise NotAdmitted("not_asked")
    visit = next((each for each in visits if each.status in waves.OPEN), None)
    if not (visit and link and link.prolific_session):
        return
    of_first_visit = [each.remote_id for each in listings.of_study(visit.wave.study)]
    if link.prolific_study not in (visit.participant.recruitment_id.prolific_study, *of_first_visit):
        unpaid = WaveVisit.objects.filter(id=waves.store(visit).id, finished_at=None)
        unpaid.update(by_recruiter=True, listing_id=link.prolific_study, submission_status=Status.ACTIVE)


def _listings(prolific: api.Prolific, wave: Part, visits: Sequence[WaveVisit]) -> list[ProlificStudy]:
    """Read the wave's studies, and take on those that were made on Prolific itself and lead here."""
    study = wave.study
    named = {each.listing_id for each in visits} - {"", *_known_ids(wave)}
    for remote_id in sorted(named)[:MOST_STUDIES_TRIED]:
        with suppress(api.Refused):
            if listings.leads_to(waves.link_to(wave), found := prolific.study(remote_id)):
                listings.adopt(study, found, wave)
    listings.read_again(prolific, of_wave(wave))
    return of_wave(wave)


def of_wave(wave: Part) -> list[ProlificStudy]:
    return list(ProlificStudy.objects.filter(wave__in=waves.later_waves(wave.study)[wave]).exclude(remote_id=""))


def read(actor: User | None, prolific: api.Prolific, wave: Part) -> Submitted:
    """Store the state of each person's submission to the wave, and enter what Prolific has paid for it."""
    theirs: dict[str, list[tuple[ProlificStudy, api.Listed]]] = defaultdict(list)
    visits = _visits(wave)
    listed = {each: prolific.submissions(each.remote_id) for each in _listings(prolific, wave, visits)}
    for listing, submissions in listed.items():
        for submission in submissions:
            theirs[submission.participant_id].append((listing, submission))
    found = []
    for visit in visits:
        if own := theirs[visit.participant.recruitment_id.value]:
            listing, submission = max(own, key=lambda one: (one[1].status in REWARDED, one[1].status in OPEN))
            status, visit = listings.status_of(submission.status), waves.store(visit)
            approved = [each for each, one in own if one.status == Status.APPROVED]
            reward = sum((each.reward for each in approved), NOTHING) if approved else visit.reward
            if (status, reward, listing.remote_id) != (visit.submission_status, visit.reward, visit.listing_id):
                visit.listing_id = listing.remote_id
                _enter(actor, visit, status, reward, listing.currency)
            found.append((visit, submission))
    listings.count_strangers(listed, {submission.id for _, submission in found})
    return found


@transaction.atomic
def _enter(actor: User | None, visit: WaveVisit, status: str, reward: Decimal, currency: str | None = None) -> None:
    """Enter the difference from the reward on record, so that it is safe to repeat. Only the currency owed counts."""
    ledger.lock(visit.participant.study_id)
    account, row = ledger.account_of(visit.participant), WaveVisit.objects.filter(id=visit.id)
    before = row.get().reward
    visit.submission_status, visit.reward = status, reward if currency in (None, account.owed.currency) else before
    row.update(submission_status=status, reward=visit.reward, listing_id=visit.listing_id)
    if change := visit.reward - before:
        ledger.add([account.entry(Kind.REWARD, change, Reason.WAVE_PAY)])
        audit.record(actor, "Prolific rewards entered", visit.participant.study, count=1)
    else:
        journal.note([visit.participant_id])


def record(actor: User | None, wave: Part, pseudonyms: Iterable[str], *, is_approved: bool) -> int:
    """Record what a researcher has seen on Prolific: that it paid these people the wave's pay, or pays nothing."""
    require(actor, Right.RUN, wave.study)
    wanted = set(pseudonyms)
    visits = [each for each in waves.visits_in(wave.study) if each.wave == wave and each.submission_status]
    if not (chosen := [each for each in visits if each.participant.pseudonym in wanted]):
        raise InputError("Tick the people whom this is about.")
    status = Status.APPROVED if is_approved else Status.RETURNED
    with transaction.atomic():
        for visit in chosen:
            _enter(actor, visit, status, visit.pay if is_approved else NOTHING)
        audit.record(actor, "submissions recorded", wave.study, count=len(chosen), status=status.lower())
    return len(chosen)


def is_to_approve(visit: WaveVisit) -> bool:
    is_earned = bool(visit.finished_at and visit.by_recruiter and not visit.reward)
    return is_earned and visit.submission_status == Status.AWAITING_REVIEW and not _was_just_asked(visit)


def is_to_return(visit: WaveVisit) -> bool:
    """Whether Prolific could still pay for a wave that they missed, or that is paid by bonus."""
    is_unearned = not visit.by_recruiter if visit.finished_at else visit.status == WaveVisit.Status.MISSED
    return is_unearned and visit.submission_status in OPEN and not _was_just_asked(visit)


def _was_just_asked(visit: WaveVisit) -> bool:
    return bool(visit.asked_at and timezone.now() < visit.asked_at + TAKES_A_WHILE)


def _to_approve(actor: User | None, wave: Part) -> tuple[api.Prolific, Submitted, Quote]:
    prolific = connect(actor, wave.study)
    suspension.require_not_suspended(wave.study)
    due = [(visit, submission) for visit, submission in read(actor, prolific, wave) if is_to_approve(visit)]
    if not due:
        raise InputError("No submission is waiting for approval.")
    listing = wave.study.prolific_studies.get(remote_id=due[0][0].listing_id)  # A quote has one reward.
    due = [each for each in due if each[0].listing_id == listing.remote_id][:MOST_AT_ONCE]
    lines = [(visit.participant.pseudonym, listing.reward) for visit, _ in due]
    return prolific, due, of_rewards(prolific, lines, listing.reward, len(due), listing.currency)


def quote_approval(actor: User | None, wave: Part) -> Quote:
    return _to_approve(actor, wave)[2]


def approve(actor: User | None, wave: Part, seal: str) -> Quote:
    """A submission's reward is paid once however often it is approved, so a request with no answer can be repeated."""
    prolific, due, quote = _to_approve(actor, wave)
    check_seal(seal, quote.seal)
    details = {"count": len(due), "total": quote.total, "currency": quote.total_currency}
    audit.record(actor, "Prolific approvals sent", wave.study, **details)
    prolific.approve([submission.id for _, submission in due])
    WaveVisit.objects.filter(id__in=[visit.id for visit, _ in due]).update(asked_at=timezone.now())
    with suppress(InputError):  # What Prolific has not approved yet is entered at a later reading.
        read(actor, prolific, wave)
    return quote


def ask_for_returns(actor: User | None, wave: Part) -> int:
    prolific = connect(actor, wave.study)
    suspension.require_not_suspended(wave.study)
    found = read(actor, prolific, wave)
    if not (due := [(visit, one) for visit, one in found if is_to_return(visit) and not one.return_requested]):
        raise InputError("Nobody is left to ask for a return.")
    for visit, submission in due:
        audit.record(actor, "Prolific return requested", wave.study, participant=visit.participant.pseudonym)
        WaveVisit.objects.filter(id=visit.id).update(asked_at=timezone.now())
        prolific.request_return(submission.id, RETURN_REASON)
    return len(due)


@receiver(part_removing)
def pass_listings_on(part: Part, **_: object) -> None:
    if heir := waves.heir_of(part):
        ProlificStudy.objects.filter(wave=part).update(wave=heir)
