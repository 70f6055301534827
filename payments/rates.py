"""Pay by the hour: what a design promises, and what each person got for their time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import ROUND_DOWN, Decimal

from payments.account import Account
from payments.earnings import NOTHING
from sessions.game import GAMES
from sessions.seating.schedule import conditions_with_people
from studies.models import Condition, Part, Study
from studies.participants.recruitment import recruitment_of
from studies.parts import waves
from studies.recruiters import MINIMUM_HOURLY

# Assumed: all of a visit but the game, the steps before the lobby, and consent with screening.
OTHER_MINUTES, BEFORE_LOBBY_MINUTES, SCREENING_MINUTES = 15, 5, 3
PART_MINUTES = 3  # assumed for each further part: a questionnaire, a page, or a game's instructions
# Whoever reaches their last page later than this after their game has been away in between.
LONGEST_DEBRIEF = timedelta(minutes=30)


@dataclass(frozen=True)
class Rate:
    who: str
    amount: Decimal
    currency: str
    minutes: float

    @property
    def hourly(self) -> Decimal:
        return (self.amount * 60 / Decimal(self.minutes)).quantize(NOTHING, ROUND_DOWN)

    @property
    def minimum(self) -> Decimal:
        return MINIMUM_HOURLY.get(self.currency, NOTHING)

    @property
    def is_low(self) -> bool:
        return self.hourly < self.minimum or not self.amount


def rounds_of(condition: Condition) -> int:
    return condition.settings.rounds - GAMES[condition.game].first_round + 1


def other_minutes(parts: Sequence[Part]) -> int:
    """The time assumed for all of the first visit but its games and waits."""
    return OTHER_MINUTES + PART_MINUTES * max(len(waves(parts)[0]) - 1, 0)


def rate_of(condition: Condition) -> Rate:
    """A finisher's rate without the bonus, which nobody is sure of, and without waits, which have their own pay."""
    settings, minutes = condition.settings, float(other_minutes(condition.listed_parts))
    for each in condition.games:
        minutes += rounds_of(each) * GAMES[each.game].round_seconds(each.settings, each.settings.advised_seconds) / 60
    return Rate(f"Plays {condition.name}", settings.base_fee, settings.currency, minutes)


def planned(study: Study, source: str = "") -> list[Rate]:
    rules, rates = recruitment_of(study), [rate_of(each) for each in conditions_with_people(study)]
    for currency in sorted({rate.currency for rate in rates}):
        rates.append(Rate("Waits in vain", rules.waiting_pay, currency, BEFORE_LOBBY_MINUTES + rules.wait_minutes))
        if rules.screens:
            rates.append(
                Rate("Is screened out", rules.screening_pay_for(source, currency), currency, SCREENING_MINUTES)
            )
    return rates


def actual(account: Account) -> Rate | None:
    """The rate of someone's first visit, timed from consent, or from the lobby if they booked. None under a minute."""
    person = account.participant
    start, end = person.ready_at if person.slot_id else person.consented_at, person.completed_at
    if seats := person.seats.all():
        seat = max(seats, key=lambda seat: seat.session.part_number)
        played = seat.left_at or seat.session.ended_at
        end = end if end and (not played or end - played < LONGEST_DEBRIEF) else played
    else:
        end = min(filter(None, (end, person.seen_at)), default=None)
    if not (account.owed.is_final and start and end) or end - start < timedelta(minutes=1):
        return None
    return Rate(
        person.pseudonym,
        account.owed.total - account.owed.wave_pay,
        account.owed.currency,
        (end - start) / timedelta(minutes=1),
    )
