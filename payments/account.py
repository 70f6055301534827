"""One person's account: what they are owed, what has reached them, and by which way the rest will."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from payments.earnings import NOTHING, Owed, finished_waves
from payments.models import LedgerEntry, Payment, PaymentBatch
from payments.prolific.models import ProlificStudy
from studies.models import Participant, RecruitmentId
from studies.recruiters import recruiter_of

Channel = PaymentBatch.Channel
Kind = LedgerEntry.Kind
Reason = LedgerEntry.Reason
Status = RecruitmentId.Status
FEES = (Reason.BASE_FEE, Reason.SCREENING_PAY)
# The states of a submission: still undecided, paid by the recruiter, and closed with nothing paid.
OPEN = (Status.RESERVED, Status.ACTIVE, Status.AWAITING_REVIEW)
REWARDED = (Status.APPROVED, Status.PARTIALLY_APPROVED, Status.SCREENED_OUT)
UNREWARDED = (Status.RETURNED, Status.TIMED_OUT, Status.REJECTED)


class Entry(NamedTuple):
    """What an account needs of a `LedgerEntry`. A pay sheet reads tens of thousands."""

    id: int
    participant_id: int
    kind: str
    reason: str
    amount: Decimal
    currency: str
    batch_id: int | None


def sum_of(entries: Iterable[Entry], kind: Kind, reasons: Sequence[Reason] = tuple(Reason)) -> Decimal:
    return sum([entry.amount for entry in entries if entry.kind == kind and entry.reason in reasons], NOTHING)


def is_rehearsal(person: Participant) -> bool:
    return person.is_rehearsal or (hasattr(person, "seat") and person.seat.session.is_rehearsal)


def reasons_of(person: Participant) -> tuple[Reason, Reason]:
    """What their fee is for, and what the rest of their pay is for."""
    return (Reason.BASE_FEE, Reason.BONUS) if hasattr(person, "seat") else (Reason.SCREENING_PAY, Reason.WAITING_PAY)


@dataclass(frozen=True)
class Account:
    """`payment` is their line in the batch to pay next, or else in the last one. `lines` are those of every batch.

    `status` is that of their submission, and `listing` their study on the recruiter's site, as last read.
    """

    participant: Participant
    session: str
    identifier: str
    listing_id: str
    owed: Owed
    payment: Payment | None
    lines: Sequence[Payment] = ()
    entries: Sequence[Entry] = ()
    status: str = ""
    listing: ProlificStudy | None = None

    @property
    def is_paid_by_bonus(self) -> bool:
        return recruiter_of(self.participant.source).pays_bonuses

    @property
    def channel(self) -> Channel:
        return Channel.BONUS if self.is_paid_by_bonus else Channel.DIRECT

    @property
    def recruiter(self) -> str:
        """The name of the platform that can pay for their submission, if they came from one."""
        recruiter = recruiter_of(self.participant.source)
        return recruiter.name if recruiter.pays_fee else ""

    @property
    def has_lost_id(self) -> bool:
        return self.participant.source != Participant.Source.OPEN and not self.identifier

    @property
    def is_unreachable(self) -> bool:
        """Whether their id has been erased, without which the recruiter cannot pay them a bonus."""
        return self.is_paid_by_bonus and not self.identifier

    @property
    def has_finished(self) -> bool:
        """Whether they got the code for playing to the end, or still can. A restore can have lost their seat."""
        person, finished = self.participant, Participant.Outcome.FINISHED
        if not person.completion_outcome:  # Their seats are read after their outcome, and may show that they left.
            return hasattr(person, "seat") and not any(seat.left_at for seat in person.seats.all())
        return person.completion_outcome == finished and (hasattr(person, "seat") or person.code_outcome == finished)

    def entry(
        self, kind: Kind, amount: Decimal, reason: Reason | None = None, batch_id: int | None = None
    ) -> LedgerEntry:
        """An unsaved entry for them. Without a reason it is about their fee."""
        person, currency = self.participant, self.owed.currency
        reason = reason or reasons_of(person)[0]
        return LedgerEntry(
            participant=person, kind=kind, reason=reason, amount=amount, currency=currency, batch_id=batch_id
        )

    @cached_property
    def paid(self) -> Decimal:
        """What has reached them in batches, and in bonuses that were paid by hand."""
        return sum_of(self.entries, Kind.PAID) + sum_of(self.entries, Kind.BY_HAND)

    @cached_property
    def reward(self) -> Decimal:
        """What the recruiter has paid for their submission to the first visit."""
        return sum_of(self.entries, Kind.REWARD) - self.wave_rewards

    @cached_property
    def wave_rewards(self) -> Decimal:
        return sum_of(self.entries, Kind.REWARD, [Reason.WAVE_PAY])

    @property
    def received(self) -> Decimal:
        return self.paid + self.reward + self.wave_rewards

    @cached_property
    def unpaid(self) -> Decimal:
        """What they are owed less what has reached them."""
        return NOTHING if is_rehearsal(self.participant) else max(self.owed.total - self.received, NOTHING)

    @property
    def excess(self) -> Decimal:
        """What has reached them beyond what they are owed, as when the recruiter has approved a leaver."""
        return max(self.received - self.owed.total, NOTHING)

    @property
    def pending(self) -> list[Payment]:
        """Their lines in the batches that are not yet marked as paid."""
        return [line for line in self.lines if not line.batch.paid_at]

    @property
    def _fee_in_batches(self) -> Decimal:
        return sum((line.fee for line in self.lines), NOTHING)

    @cached_property
    def is_undecided(self) -> bool:
        """Whether the recruiter has, as far as the site knows, neither paid their submission nor closed it unpaid."""
        is_payable = bool(self.recruiter) and self.owed.is_final and not is_rehearsal(self.participant)
        return is_payable and not self.reward and self.status not in UNREWARDED

    def reward_for(self, status: str) -> Decimal | None:
        """What the recruiter pays for a submission in this state, or None if the site cannot tell."""
        if status in (*OPEN, *UNREWARDED):
            return NOTHING
        if self.listing is None or self.listing.currency != self.owed.currency:
            return None
        rewards = {
            Status.APPROVED.value: self.listing.reward,
            Status.SCREENED_OUT.value: self.listing.screen_out_reward,
        }
        return rewards.get(status) or None

    @cached_property
    def awaited(self) -> Decimal:
        """The part of `unpaid` that the recruiter is expected to pay for their submission. No batch takes it."""
        if not self.is_undecided:
            return NOTHING
        if self.has_finished and not 0 < self.owed.base_fee <= self._fee_in_batches:
            expected = self.reward_for(Status.APPROVED) or self.owed.base_fee
        elif self.status in REWARDED:  # They were paid, and nobody has recorded how much.
            expected = self.unpaid
        else:
            expected = sum_of(self.entries, Kind.APPROVAL)
        return min(expected, self.unpaid)

    @cached_property
    def awaited_for_waves(self) -> Decimal:
        """The pay for later waves that a submission of their own can still bring them. No batch takes it."""
        unrewarded = (visit for visit in finished_waves(self.participant) if not visit.reward)
        expected = sum((each.pay for each in unrewarded if each.submission_status not in ("", *UNREWARDED)), NOTHING)
        return min(expected, self.unpaid - self.awaited)

    @property
    def by_approval(self) -> Decimal:
        """What the recruiter has paid for their submissions, or is expected to."""
        return self.reward + self.awaited + self.wave_rewards + self.awaited_for_waves

    @property
    def needs_approval(self) -> bool:
        """The recruiter pays those who are screened out for their code alone."""
        is_screened_out = self.participant.completion_outcome == Participant.Outcome.SCREENED_OUT
        return self.awaited > 0 and self.status not in REWARDED and not is_screened_out

    @property
    def should_return(self) -> bool:
        """Whether they should return their submission. Their fee goes by bonus, so approval would overpay them."""
        is_left_alone = self.awaited or self.status in REWARDED or (self.has_finished and not self.owed.base_fee)
        is_past = self.is_unreachable and self.received  # The state of a submission is deleted with the id.
        return self.is_paid_by_bonus and self.is_undecided and not (is_left_alone or is_past)

    @property
    def awaits_return(self) -> bool:
        """Whether their submission is still open, so that the recruiter could add the whole reward to a bonus."""
        return self.should_return and self.status in OPEN

    @property
    def open_fee(self) -> Decimal:
        """The fee of someone who did not finish, while it can still go either by bonus or by approval."""
        is_open = self.should_return and not (self.has_finished or self._fee_in_batches)
        return min(self.owed.base_fee, self.unpaid) if is_open else NOTHING

    @property
    def _unbooked(self) -> Decimal:
        return self.unpaid - self.awaited - self.awaited_for_waves - sum(line.amount for line in self.pending)

    @property
    def is_overbooked(self) -> bool:
        """Whether their unpaid batches contain more than is left, as when the recruiter has paid them since."""
        return bool(self.pending) and self._unbooked < 0

    def due(self, *, with_part_fees: bool = False) -> Decimal:
        """What the next batch would pay."""
        if self.is_unreachable or not self.owed.is_final:
            return NOTHING
        return max(self._unbooked - (NOTHING if with_part_fees else self.open_fee), NOTHING)

    def fee_due(self, *, with_part_fees: bool = False) -> Decimal:
        """The part of `due` that is their fee."""
        if self.open_fee and not with_part_fees:
            return NOTHING
        left = self.owed.base_fee - self.reward - self.awaited - self._fee_in_batches
        return max(min(left, self.due(with_part_fees=with_part_fees)), NOTHING)

    @property
    def state(self) -> str:
        if not self.owed.is_final:
            return "still playing"
        if self.due(with_part_fees=bool(self.lines)):
            return "due"
        if self.pending:
            return "in an unpaid batch"
        if self.received and not self.unpaid:
            return "paid"
        if self.is_unreachable:
            return "identifier erased"
        if self.awaited_for_waves:
            return "wave to review"
        return "base fee only" if self.owed.total else "nothing owed"
