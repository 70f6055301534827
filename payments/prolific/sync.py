"""Reading the studies, submissions and bonuses from Prolific, and entering in the ledger what it has paid."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from django.db.models import Count, QuerySet

from payments import ledger, receipts, sheet
from payments.account import OPEN, REWARDED, Account
from payments.models import LedgerEntry
from payments.prolific import api, listings, waves
from payments.prolific.models import ProlificStudy
from payments.prolific.submissions import submissions_of
from payments.prolific.tokens import connect
from studies import audit
from studies.locks import in_batches
from studies.models import Participant, RecruitmentId, Study, User
from studies.participants.waves import later_waves

Verdict = RecruitmentId.Verdict
MOST_STUDIES_TRIED = 10  # A link's STUDY_ID is whatever a visitor typed.
REQUESTS_AT_ONCE = 4
READ = ("verdict", "prolific_study", "prolific_session", "submission_status", "return_requested")


def refresh(actor: User | None, study: Study, payees: QuerySet[Participant] | None = None) -> api.Prolific:
    """Every step that moves money begins here. It gives the connection for that step.

    Bonuses take a request a person. They are read for the `payees`, or else for all, who still have money coming.
    """
    prolific = connect(actor, study)
    audit.record(actor, "Prolific submissions read", study, count=read(actor, study, prolific, payees))
    return prolific


def read(actor: User | None, study: Study, prolific: api.Prolific, payees: QuerySet[Participant] | None) -> int:
    """`refresh` without its line in the log. It gives the number of submissions."""
    links = list(study.recruitment_ids.filter(source=Participant.Source.PROLIFIC))  # Later ones may not be listed.
    _read_studies(prolific, study)
    listed = {each: prolific.submissions(each.remote_id) for each in listings.of_study(study)}
    _match(links, listed)
    for wave in later_waves(study):
        waves.read(actor, prolific, wave)
    confirmed = sheet.on_sheet(study).filter(recruitment_id__verdict=Verdict.REAL)
    ledger.enter_owed(
        found := [submission.account for submission in submissions_of(confirmed) if submission.account.owed.is_final]
    )
    wanted = None if payees is None else set(payees.values_list("id", flat=True))
    bonuses = _read_bonuses(prolific, [each for each in found if wanted is None or each.participant.id in wanted])
    _enter_receipts(actor, study, found, bonuses)
    return sum(map(len, listed.values()))


def _read_studies(prolific: api.Prolific, study: Study) -> None:
    named = study.recruitment_ids.exclude(
        prolific_study__in=["", *(each.remote_id for each in listings.of_study(study))]
    )
    commonest = named.values_list("prolific_study").annotate(people=Count("id")).order_by("-people")
    for remote_id, _ in list(commonest[:MOST_STUDIES_TRIED]):
        try:
            found = prolific.study(remote_id)
        except api.Refused:
            continue
        if listings.links_here(study, found):
            listings.adopt(study, found)
    listings.read_again(prolific, listings.of_study(study))


def _deciding(own: list[tuple[str, api.Listed]], link: RecruitmentId) -> tuple[str, api.Listed]:
    """Someone can have a submission in each copy of a study. One that has paid them, or still can, comes first."""
    return max(
        reversed(own),
        key=lambda one: (one[1].status in REWARDED, one[1].status in OPEN, one[1].id == link.prolific_session),
    )


def _match(links: list[RecruitmentId], listed: dict[ProlificStudy, list[api.Listed]]) -> None:
    theirs: dict[str, list[tuple[str, api.Listed]]] = defaultdict(list)
    for each, submissions in listed.items():
        for submission in submissions:
            theirs[submission.participant_id].append((each.remote_id, submission))
    changed, matched = [], set()
    for link in links if listed else ():
        before = [getattr(link, name) for name in READ]
        if own := theirs[link.value]:
            link.prolific_study, submission = _deciding(own, link)
            link.verdict, link.prolific_session = Verdict.REAL, submission.id
            link.submission_status = listings.status_of(submission.status)
            link.return_requested = bool(submission.return_requested)
            matched.add(submission.id)
        elif link.verdict != Verdict.NOT_FOUND:  # After that, a status is one that a researcher has recorded.
            link.verdict, link.submission_status = Verdict.NOT_FOUND, ""
        if before != [getattr(link, name) for name in READ]:
            changed.append(link)
    in_batches(changed, lambda part: RecruitmentId.objects.bulk_update(part, READ))
    listings.count_strangers(listed, matched)


def _read_bonuses(prolific: api.Prolific, found: list[Account]) -> dict[int, Decimal]:
    """Sum each participant's bonuses. One in another currency than is owed cannot be set against the debt."""
    submissions = {
        each.participant.id: each.participant.recruitment_id.prolific_session
        for each in found
        if (each.unpaid or each.pending) and each.listing and each.listing.currency == each.owed.currency
    }
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as readers:
        answers = readers.map(prolific.submission, submissions.values())
        return {person: each.bonuses for person, each in zip(submissions, answers, strict=True)}


def _missing_entries(account: Account, bonuses: Mapping[int, Decimal]) -> Iterator[LedgerEntry]:
    if (reward := account.reward_for(account.status)) is not None:
        yield from receipts.reward_entries(account, account.status, reward)
    if account.participant.id in bonuses:
        yield from receipts.bonus_entries(account, bonuses[account.participant.id])


def _enter_receipts(actor: User | None, study: Study, found: list[Account], bonuses: Mapping[int, Decimal]) -> None:
    def write(part: Sequence[Account]) -> None:
        ledger.lock(study.id)
        if entered := ledger.add(entry for each in ledger.as_now(part) for entry in _missing_entries(each, bonuses)):
            people = {entry.participant_id for entry in entered}
            audit.record(actor, "Prolific rewards entered", study, count=len(people))

    in_batches([each for each in found if any(_missing_entries(each, bonuses))], write)
