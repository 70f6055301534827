"""One person's account: the sums of their entries, and what is left to pay by which way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from sessions.models import LedgerEntry, Payment, PaymentBatch
from sessions.pay.earnings import NOTHING, Owed
from studies.models import Participant

Channel = PaymentBatch.Channel
Kind = LedgerEntry.Kind
Reason = LedgerEntry.Reason
FEES = (Reason.BASE_FEE, Reason.SCREENING_PAY)


class Entry(NamedTuple):
    """What an account needs of a `LedgerEntry`. A pay sheet reads tens of thousands."""

    id: int
    participant_id: int
    kind: str
    reason: str
    amount: Decimal
    currency: str


def sum_of(entries: Iterable[Entry], kind: Kind, reasons: Sequence[Reason] = tuple(Reason)) -> Decimal:
    return sum([entry.amount for entry in entries if entry.kind == kind and entry.reason in reasons], NOTHING)


def is_rehearsal(person: Participant) -> bool:
    return person.is_rehearsal or (hasattr(person, "seat") and person.seat.session.is_rehearsal)


def reasons_of(person: Participant) -> tuple[Reason, Reason]:
    """What their fee is for, and what the rest of their pay is for."""
    return (Reason.BASE_FEE, Reason.BONUS) if hasattr(person, "seat") else (Reason.SCREENING_PAY, Reason.WAITING_PAY)


@dataclass(frozen=True)
class Account:
    """`payment` is their line in the batch to pay next, or else in the last one. `lines` are those of every batch."""

    participant: Participant
    session: str
    identifier: str
    prolific_study: str
    owed: Owed
    payment: Payment | None
    lines: Sequence[Payment] = ()
    entries: Sequence[Entry] = ()

    @property
    def channel(self) -> Channel:
        return Channel.PROLIFIC if self.participant.source == Participant.Source.PROLIFIC else Channel.DIRECT

    @property
    def has_lost_id(self) -> bool:
        return self.participant.source != Participant.Source.OPEN and not self.identifier

    @property
    def is_unreachable(self) -> bool:
        """Prolific cannot pay a bonus to someone whose id has been erased."""
        return self.channel == Channel.PROLIFIC and not self.identifier

    @property
    def has_finished(self) -> bool:
        """They got the code for playing to the end, or still can. Withdrawing first gives another code."""
        person = self.participant
        if not hasattr(person, "seat"):
            return False
        if person.outcome in ("", Participant.Outcome.FINISHED):
            return True
        ended, withdrew = person.completed_at, person.withdrawn_at
        return bool(not person.seat.left_at and ended and withdrew and ended < withdrew)

    @property
    def paid(self) -> Decimal:
        return sum_of(self.entries, Kind.PAID)

    @property
    def by_approval(self) -> Decimal:
        """The fee that is Prolific's to pay, when their submission is approved."""
        return sum_of(self.entries, Kind.APPROVAL)

    @property
    def needs_approval(self) -> bool:
        return self.by_approval > 0

    @property
    def unpaid(self) -> Decimal:
        """What is neither marked as paid nor Prolific's to pay."""
        if is_rehearsal(self.participant):
            return NOTHING
        return max(self.owed.total - self.paid - self.by_approval, NOTHING)

    @property
    def open_fee(self) -> Decimal:
        """A fee that approval could still pay. It pays a whole one, so none of it may have gone another way."""
        is_payable = self.channel == Channel.PROLIFIC and self.owed.is_final and not is_rehearsal(self.participant)
        return self.owed.base_fee if is_payable and self._fee_left == self.owed.base_fee else NOTHING

    @property
    def _pending(self) -> list[Payment]:
        return [line for line in self.lines if not line.batch.paid_at]

    @property
    def is_overbooked(self) -> bool:
        """Their unpaid batches hold more than they are owed, as when Prolific has approved them since."""
        return sum(line.amount for line in self._pending) > self.unpaid

    @property
    def _fee_left(self) -> Decimal:
        gone = sum_of(self.entries, Kind.PAID, FEES) + sum_of(self.entries, Kind.APPROVAL)
        return self.owed.base_fee - gone - sum(line.fee for line in self._pending)

    def fee_due(self, *, with_part_fees: bool = False) -> Decimal:
        """The part of `due` that is their fee."""
        is_left_to_prolific = self.open_fee and (self.has_finished or not with_part_fees)
        return NOTHING if is_left_to_prolific else self._fee_left

    def due(self, *, with_part_fees: bool = False) -> Decimal:
        """What the next batch would pay."""
        if self.is_unreachable or not self.owed.is_final:
            return NOTHING
        rest = self.owed.bonus + self.owed.waiting_pay - sum(line.amount - line.fee for line in self._pending)
        rest -= sum_of(self.entries, Kind.PAID, (Reason.BONUS, Reason.WAITING_PAY))
        return max(rest + self.fee_due(with_part_fees=with_part_fees), NOTHING)

    @property
    def state(self) -> str:
        if not self.owed.is_final:
            return "still playing"
        if self.due(with_part_fees=bool(self.lines)):
            return "due"
        if self._pending:
            return "in an unpaid batch"
        if self.paid and not self.unpaid:
            return "paid"
        if self.is_unreachable:
            return "identifier erased"
        return "base fee only" if self.owed.total else "nothing owed"
