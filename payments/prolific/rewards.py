"""The reward of a study on Prolific by the hour, and the time that a submission must be allowed."""

import math
from datetime import timedelta
from statistics import median

from django.utils import timezone

from payments.rates import Rate, other_minutes, planned, rate_of, rounds_of
from sessions.game import GAMES
from sessions.seating.schedule import conditions_with_people
from studies.models import Condition, Participant, Study
from studies.participants.recruitment import recruitment_of
from studies.participants.waits import longest_waits


def _minutes_to_slots(study: Study) -> list[float]:
    """Prolific's clock runs from the moment someone accepts, and so through the wait for a booked slot."""
    now = timezone.now()
    coming = study.slots.filter(starts_at__gt=now) if recruitment_of(study).booking else ()
    return [(slot.starts_at - now) / timedelta(minutes=1) for slot in coming] or [0]


def planned_reward(study: Study) -> Rate | None:
    """Prolific's reward, which is the lowest base fee, for the longest condition and the whole wait."""
    if not (fees := [rate_of(each) for each in conditions_with_people(study)]):
        return None
    lowest = min(fees, key=lambda fee: fee.amount)
    wait = recruitment_of(study).wait_minutes + median(_minutes_to_slots(study))
    return Rate(
        "Finishes after the whole wait", lowest.amount, lowest.currency, max(fee.minutes for fee in fees) + wait
    )


def median_reward(study: Study) -> Rate | None:
    """The rate that Prolific judges a study by: its reward alone, over the finishers' median time from arrival."""
    finished = study.participants.filter(source=Participant.Source.PROLIFIC, outcome=Participant.Outcome.FINISHED)
    visits = finished.exclude(completed_at=None).values_list("created_at", "completed_at")
    minutes = [(end - start) / timedelta(minutes=1) for start, end in visits if end]
    if not (minutes and (reward := planned_reward(study))):
        return None
    listed = study.prolific_studies.filter(wave=None).exclude(reward=0)
    amount = listed.values_list("reward", flat=True).last() or reward.amount
    return Rate("Finished in the median time", amount, reward.currency, max(median(minutes), 1))


def hourly_rates(study: Study) -> list[Rate]:
    rewards = [planned_reward(study), median_reward(study)]
    return planned(study, Participant.Source.PROLIFIC) + [each for each in rewards if each]


def longest_minutes(study: Study) -> int:
    """A visit with the last slot, every whole wait, every turn's full time, and twice the usual time for the rest."""
    games = [0.0]
    for condition in conditions_with_people(study):
        games.append(sum(map(_longest_game, condition.games)))
    waits = recruitment_of(study).wait_minutes + sum(wait / timedelta(minutes=1) for wait in longest_waits(study))
    return math.ceil(max(_minutes_to_slots(study)) + waits + max(games) + 2 * other_minutes(list(study.parts.all())))


def _longest_game(game: Condition) -> float:
    return rounds_of(game) * max(GAMES[game.game].round_seconds(each.settings) for each in game.settings.phases()) / 60
