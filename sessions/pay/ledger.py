"""Adding to the ledger, and reading accounts from it.

What is owed is entered in the transaction that makes it final. Reading an account enters whatever is missing too, as
for a participant whom a script has written straight into the database.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import receiver

from sessions import signals
from sessions.models import LedgerEntry, Payment, PaymentBatch, Seat, Session
from sessions.pay.account import FEES, Account, Entry, Kind, Reason, is_rehearsal, reasons_of, sum_of
from sessions.pay.earnings import Owed, earnings, with_play
from studies.locks import locking, piecewise
from studies.models import Participant, Study
from studies.participants import steps
from studies.prepared import prepared

Line = TypeVar("Line", Entry, Payment)
Fact = tuple[int, *tuple[object, ...]]  # a participant's id, and something that is stored about them


def accounts(people: QuerySet[Participant]) -> list[Account]:
    """The same few queries serve any number of people."""
    lines = Payment.objects.filter(participant__in=people).select_related("batch").order_by("id")
    entries = LedgerEntry.objects.filter(participant__in=people).values_list(*Entry._fields)
    return _accounts(with_play(people).all, entries.all, lines.all)


@prepared
def _play_of(participant_id: int) -> QuerySet[Participant]:
    return with_play(Participant.objects.filter(id=participant_id)).select_related(
        "study__recruitment", "seat__session"
    )


@prepared
def _entries_of(participant_id: int) -> QuerySet[LedgerEntry, tuple[Any, ...]]:
    return LedgerEntry.objects.filter(participant=participant_id).values_list(*Entry._fields)


@prepared
def _lines_of(participant_id: int) -> QuerySet[Payment]:
    return Payment.objects.filter(participant=participant_id).select_related("batch").order_by("id")


def _accounts(
    read_play: Callable[[], Iterable[Participant]],
    read_entries: Callable[[], Iterable[tuple[Any, ...]]],
    read_lines: Callable[[], Iterable[Payment]],
) -> list[Account]:
    earned = list(earnings(read_play()))
    entries, lines = _by_person(map(Entry._make, read_entries())), _by_person(read_lines())
    if missing := [entry for person, pay in earned for entry in _missing(person, pay, entries[person.id])]:
        piecewise(missing, partial(LedgerEntry.objects.bulk_create, ignore_conflicts=True))
        entries = _by_person(map(Entry._make, read_entries()))
    return [_account(person, pay, entries[person.id], lines[person.id]) for person, pay in earned]


def account_of(participant: Participant) -> Account:
    own = participant.id
    return _accounts(partial(_play_of, own), partial(_entries_of, own), partial(_lines_of, own))[0]


def owed(participant: Participant) -> Owed:
    return account_of(participant).owed


def _by_person(rows: Iterable[Line]) -> dict[int, list[Line]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.participant_id].append(row)
    return grouped


def _missing(person: Participant, pay: Owed, entries: Sequence[Entry]) -> Iterator[LedgerEntry]:
    """A fee is entered once, even at zero, so that no later setting moves it. A leaver's last turn can add a bonus."""
    if not pay.is_final or is_rehearsal(person):
        return
    fee, rest = reasons_of(person)
    owe = partial(LedgerEntry, participant=person, kind=Kind.OWED, currency=pay.currency)
    if (pay.base_fee or fee == Reason.BASE_FEE) and not any(entry.reason == fee for entry in entries):
        yield owe(reason=fee, amount=pay.base_fee)
    before = sum_of(entries, Kind.OWED, [rest])
    if (more := pay.bonus + pay.waiting_pay - before) > 0:
        yield owe(reason=rest, amount=more, on_top_of=before)


def _account(person: Participant, pay: Owed, entries: Sequence[Entry], lines: Sequence[Payment]) -> Account:
    """Someone with no entry is still playing, rehearses or is owed nothing, and is shown what they have earned."""
    if entries:
        pay = replace(
            pay,
            currency=entries[0].currency,
            base_fee=sum_of(entries, Kind.OWED, FEES),
            bonus=sum_of(entries, Kind.OWED, [Reason.BONUS]),
            waiting_pay=sum_of(entries, Kind.OWED, [Reason.WAITING_PAY]),
            is_final=True,
        )
    link = getattr(person, "recruitment_id", None)
    return Account(
        person,
        session=person.seat.session.name if hasattr(person, "seat") else "",
        identifier=link.value if link else "",
        prolific_study=link.prolific_study if link else "",
        owed=pay,
        payment=next((line for line in lines if not line.batch.paid_at), lines[-1] if lines else None),
        lines=lines,
        entries=entries,
    )


@prepared
def lock(study_id: int) -> QuerySet[Study, int]:
    """Inside a transaction, hold off every other decision on how the study's people are paid."""
    return locking(Study._base_manager.filter(id=study_id)).values_list("id", flat=True)


def as_now(earlier: Sequence[Account]) -> list[Account]:
    """With the ledger locked: final accounts that were read earlier. Only those that changed are read again."""
    ids = [each.participant.id for each in earlier]
    stored: set[Fact] = {
        *Participant.objects.filter(id__in=ids).values_list("id", "outcome", "withdrawn_at", "recruitment_id__value"),
        *LedgerEntry.objects.filter(participant__in=ids).order_by().values_list("participant", "id"),
        *Payment.objects.filter(participant__in=ids).values_list("participant", "id", "batch__paid_at"),
    }
    known: set[Fact] = set()
    for pk, each in zip(ids, earlier, strict=True):
        known.add((pk, each.participant.outcome, each.participant.withdrawn_at, each.identifier or None))
        known.update((pk, entry.id) for entry in each.entries)
        known.update((pk, line.id, line.batch.paid_at) for line in each.lines)
    if not (changed := {fact[0] for fact in stored ^ known}):
        return list(earlier)
    anew = {each.participant.id: each for each in accounts(Participant.objects.filter(id__in=changed))}
    return [anew.get(pk, each) for pk, each in zip(ids, earlier, strict=True)]


def approval(account: Account, batch: PaymentBatch | None = None) -> LedgerEntry:
    """The unsaved entry that leaves an open fee to Prolific, and so keeps it out of every file."""
    person = account.participant
    return LedgerEntry(
        participant=person,
        kind=Kind.APPROVAL,
        reason=reasons_of(person)[0],
        amount=account.open_fee,
        currency=account.owed.currency,
        batch=batch,
    )


def _awaits_approval(account: Account) -> bool:
    return account.has_finished and bool(account.open_fee)


def fix_approval(participant: Participant) -> None:
    """`fix_approvals` for someone who is about to get their code."""
    if participant.source == Participant.Source.PROLIFIC:
        with transaction.atomic():
            lock(participant.study_id)
            if _awaits_approval(account := account_of(participant)):
                LedgerEntry.objects.bulk_create([approval(account)])


def fix_approvals(people: QuerySet[Participant]) -> list[Account]:
    """Their accounts, once the fee of each finisher is left to Prolific for good.

    It runs before a finisher gets their code or a researcher is told to approve them, so that a withdrawal after
    that cannot put the same fee into a file.
    """
    found = {each.participant.id: each for each in accounts(people)}

    def approve(some: Sequence[Account]) -> None:
        for study_id in sorted({each.participant.study_id for each in some}):
            lock(study_id)
        found.update((each.participant.id, each) for each in as_now(some))
        waiting = filter(_awaits_approval, (found[each.participant.id] for each in some))
        for row in LedgerEntry.objects.bulk_create(map(approval, waiting)):
            before, entry = found[row.participant_id], Entry._make(getattr(row, name) for name in Entry._fields)
            found[row.participant_id] = replace(before, entries=[*before.entries, entry])

    piecewise(list(filter(_awaits_approval, found.values())), approve)
    return list(found.values())


@receiver([signals.last_turns_settled, signals.session_ended])
def enter_players(session: Session, seat_ids: Collection[int] = (), **_: object) -> None:
    if session.purpose == Session.Purpose.LIVE:
        accounts(Participant.objects.filter(Q(seat__in=seat_ids) if seat_ids else Q(seat__session=session)))


@receiver(signals.seat_left)
def enter_leaver(seat: Seat, **_: object) -> None:
    accounts(Participant.objects.filter(seat=seat))


@receiver(steps.left)
def enter_unseated(participant: Participant, **_: object) -> None:
    account_of(participant)
