"""Adding to the ledger, and reading accounts from it.

What is owed is entered in the transaction that makes it final. Reading an account writes nothing. For a participant
whom a script has written straight into the database, it shows what is entered before they are first paid.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from django.db.models import Q, QuerySet, prefetch_related_objects
from django.dispatch import receiver

from payments import journal
from payments.account import FEES, Account, Entry, Kind, Reason, Status, is_rehearsal, reasons_of, sum_of
from payments.earnings import NOTHING, Owed, earnings, with_play
from payments.models import LedgerEntry, Payment
from sessions import signals
from sessions.models import Seat, Session
from studies.locks import in_batches, locking
from studies.models import Participant, Study
from studies.participants import steps, waves

Line = TypeVar("Line", Entry, Payment)
Fact = tuple[int, *tuple[object, ...]]  # a participant's id, and something that is stored about them


def accounts(people: QuerySet[Participant]) -> list[Account]:
    """The same few queries serve any number of people."""
    lines = Payment.objects.filter(participant__in=people).select_related("batch").order_by("id")
    entries = LedgerEntry.objects.filter(participant__in=people).values_list(*Entry._fields)
    return _accounts(with_play(people), entries, lines)


def _accounts(
    played: Iterable[Participant], entered: Iterable[tuple[Any, ...]], batched: Iterable[Payment]
) -> list[Account]:
    # The ledger is read first. Earnings from before its entries could hold points that were lost since.
    entries, lines = _by_person(map(Entry._make, entered)), _by_person(batched)
    earned = list(earnings(played))
    prefetch_related_objects([person for person, _ in earned if _listing_id(person)], "study__prolific_studies")
    return [_account(person, pay, entries[person.id], lines[person.id]) for person, pay in earned]


def account_of(participant: Participant) -> Account:
    played = with_play(Participant.objects.filter(id=participant.id))
    entries = LedgerEntry.objects.filter(participant=participant).values_list(*Entry._fields)
    lines = Payment.objects.filter(participant=participant).select_related("batch").order_by("id")
    return _accounts(played.select_related("study__recruitment"), entries, lines)[0]


def owed(participant: Participant) -> Owed:
    return account_of(participant).owed


def _by_person(rows: Iterable[Line]) -> dict[int, list[Line]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.participant_id].append(row)
    return grouped


def _listing_id(person: Participant) -> str:
    return person.recruitment_id.prolific_study if hasattr(person, "recruitment_id") else ""


def _account(person: Participant, pay: Owed, entries: Sequence[Entry], lines: Sequence[Payment]) -> Account:
    """A fee is what was entered, so that no later setting moves it. No amount is less than what was entered.

    A restore can put someone back in the lobby whose game is in the ledger. They did not wait in vain.
    """
    if owing := [entry for entry in entries if entry.kind == Kind.OWED]:
        has_fee = any(entry.reason in FEES for entry in owing)
        has_played = any(entry.reason == Reason.BASE_FEE for entry in owing)
        pay = replace(
            pay,
            currency=owing[0].currency,
            base_fee=sum_of(owing, Kind.OWED, FEES) if has_fee else pay.base_fee,
            bonus=max(sum_of(owing, Kind.OWED, [Reason.BONUS]), pay.bonus),
            waiting_pay=max(sum_of(owing, Kind.OWED, [Reason.WAITING_PAY]), NOTHING if has_played else pay.waiting_pay),
            wave_pay=max(sum_of(owing, Kind.OWED, [Reason.WAVE_PAY]), pay.wave_pay),
            is_final=True,
        )
    link, remote_id = getattr(person, "recruitment_id", None), _listing_id(person)
    listings = person.study.prolific_studies.all() if remote_id else ()
    return Account(
        person,
        session=person.seat.session.name if hasattr(person, "seat") else "",
        identifier=link.value if link else "",
        listing_id=remote_id,
        owed=pay,
        payment=next((line for line in lines if not line.batch.paid_at), lines[-1] if lines else None),
        lines=lines,
        entries=entries,
        status=link.submission_status if link else "",
        listing=next((each for each in listings if each.remote_id == remote_id), None),
    )


def _unentered(account: Account) -> Iterator[LedgerEntry]:
    """A player's fee is entered even at zero."""
    pay, fee = account.owed, reasons_of(account.participant)[0]
    if not pay.is_final or is_rehearsal(account.participant):
        return
    has_fee = any(entry.kind == Kind.OWED and entry.reason in FEES for entry in account.entries)
    if (pay.base_fee or fee == Reason.BASE_FEE) and not has_fee:
        yield account.entry(Kind.OWED, pay.base_fee)
    rest = {Reason.BONUS: pay.bonus, Reason.WAITING_PAY: pay.waiting_pay, Reason.WAVE_PAY: pay.wave_pay}
    for reason, amount in rest.items():
        if amount > (before := sum_of(account.entries, Kind.OWED, [reason])):
            entry = account.entry(Kind.OWED, amount - before, reason)
            entry.on_top_of = before
            yield entry


def enter_owed(found: Iterable[Account]) -> None:
    """Enter what these people are owed, if it is final. It is safe to repeat."""
    missing = [entry for account in found for entry in _unentered(account)]
    in_batches(missing, partial(LedgerEntry.objects.bulk_create, ignore_conflicts=True))


def add(entries: Iterable[LedgerEntry]) -> list[LedgerEntry]:
    """Enter what was paid or left to approval. The caller has locked the ledger."""
    added = LedgerEntry.objects.bulk_create(entries)
    journal.note({entry.participant_id for entry in added})
    return added


def lock(study_id: int) -> None:
    """Take the study's row lock, which serialises all decisions on its people's pay. Call it in a transaction."""
    list(locking(Study._base_manager.filter(id=study_id)).values_list("id"))


def as_now(earlier: Sequence[Account]) -> list[Account]:
    """Bring final accounts up to date, reading again only those that changed. The caller has locked the ledger."""
    ids = [each.participant.id for each in earlier]
    stored: set[Fact] = {
        *Participant.objects.filter(id__in=ids).values_list(
            "id", "outcome", "recruitment_id__value", "recruitment_id__submission_status"
        ),
        *LedgerEntry.objects.filter(participant__in=ids).order_by().values_list("participant", "id"),
        *Payment.objects.filter(participant__in=ids).values_list("participant", "id", "batch__paid_at"),
    }
    known: set[Fact] = set()
    for pk, each in zip(ids, earlier, strict=True):
        known.add((pk, each.participant.outcome, each.identifier or None, each.status if each.identifier else None))
        known.update((pk, entry.id) for entry in each.entries)
        known.update((pk, line.id, line.batch.paid_at) for line in each.lines)
    if not (changed := {fact[0] for fact in stored ^ known}):
        return list(earlier)
    anew = {each.participant.id: each for each in accounts(Participant.objects.filter(id__in=changed))}
    return [anew.get(pk, each) for pk, each in zip(ids, earlier, strict=True)]


@receiver([signals.last_turns_settled, signals.session_ended])
def enter_players(session: Session, seat_ids: Collection[int] = (), **_: object) -> None:
    if session.purpose == Session.Purpose.LIVE:
        players = Participant.objects.filter(Q(seat__in=seat_ids) if seat_ids else Q(seat__session=session))
        enter_owed(accounts(players))


@receiver(signals.seat_left)
def enter_leaver(seat: Seat, **_: object) -> None:
    enter_owed(accounts(Participant.objects.filter(seat=seat)))


@receiver(waves.finished)
def enter_wave(participant: Participant, **_: object) -> None:
    enter_owed([account_of(participant)])
    journal.note([participant.id])


@receiver(steps.left)
def enter_unseated(participant: Participant, **_: object) -> None:
    """The recruiter pays those who are screened out, unless its study is known to have no such reward."""
    enter_owed([account := account_of(participant)])
    if participant.outcome == Participant.Outcome.SCREENED_OUT and account.open_fee:
        reward = account.reward_for(Status.SCREENED_OUT) or account.open_fee
        if account.listing is None or account.listing.screen_out_reward:
            add([account.entry(Kind.APPROVAL, min(reward, account.open_fee))])
