"""What a participant is owed."""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

from sessions.game import game_of
from sessions.models import Seat, Turn
from studies.models import Participant
from studies.recruitment import recruitment_of

NOTHING = Decimal("0.00")


@dataclass(frozen=True)
class Owed:
    outcome: str
    currency: str
    base_fee: Decimal = NOTHING
    bonus: Decimal = NOTHING
    waiting_pay: Decimal = NOTHING
    is_final: bool = True

    @property
    def total(self) -> Decimal:
        return self.base_fee + self.bonus + self.waiting_pay


def owed(participant: Participant) -> Owed:
    """Pay follows from play alone: neither an unanswered questionnaire nor a later withdrawal takes any away."""
    seat = Seat.objects.select_related("session").filter(participant=participant).first()
    if seat is None:
        return Owed(
            participant.outcome,
            participant.currency,
            base_fee=participant.screening_pay,
            waiting_pay=participant.waiting_pay,
            is_final=bool(participant.outcome),
        )
    settings = seat.session.settings
    fee = settings.base_fee
    if seat.left_at and recruitment_of(participant.study).prorates_base_fee:
        turns = settings.rounds - game_of(seat.session).first_round + 1
        fee = fee * seat.turns.filter(status=Turn.Status.ANSWERED).count() / turns
    return Owed(
        participant.outcome,
        settings.currency,
        base_fee=fee.quantize(NOTHING, ROUND_HALF_UP),
        bonus=settings.bonus(seat.total),
        is_final=bool(seat.left_at or seat.session.ended_at),
    )
