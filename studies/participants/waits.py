"""How long seated people can be made to wait for a game, and what that pays."""

from datetime import timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import dropwhile

from studies.models import Recruitment, Study
from studies.participants.recruitment import recruitment_of
from studies.parts import parts_of, waves

CENT = Decimal("0.01")


def pay_for_wait(recruitment: Recruitment, waited: timedelta) -> Decimal:
    """Return the pay for waiting that long for a game once seated. The rate is the lobby's."""
    share = Decimal(max(waited // timedelta(seconds=1), 0)) / (60 * recruitment.wait_minutes)
    return (recruitment.waiting_pay * share).quantize(CENT, ROUND_HALF_UP)


def longest_waits(study: Study) -> list[timedelta]:
    """The limit of each wait for a game that people can have once they are seated."""
    visit = waves(parts_of(study))[0]
    seated = list(dropwhile(lambda part: not (part.is_game or part.is_counterbalanced), visit))
    games = [timedelta(minutes=part.wait_minutes) for part in seated if part.is_game]
    return games if seated[0].is_counterbalanced else games[1:]


def most_waiting_pay(study: Study) -> Decimal:
    """What the waits between parts cost for one player, if each lasts for its whole limit."""
    return sum((pay_for_wait(recruitment_of(study), wait) for wait in longest_waits(study)), Decimal())
