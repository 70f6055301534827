"""The order in which a study's conditions are played: blocks drawn from the study's seed before anyone turns up."""

from random import Random

from django.db import transaction
from django.db.models import Q

from language.errors import InputError
from sessions.models import ScheduleEntry, Session
from studies.locks import lock
from studies.models import Condition, Study

MOST_BLOCKS_AHEAD = 1000  # Only a simulation needs more, and it has no schedule.
# A cancelled session gives its place back, so a condition that is hard to fill is not passed over.
FREE = Q(session=None) | Q(session__status=Session.Status.CANCELLED)


def conditions_with_people(study: Study) -> list[Condition]:
    return [condition for condition in study.conditions.all() if condition.settings.humans]


def block_order(study: Study, conditions: list[Condition], block: int) -> list[Condition]:
    by_name = sorted(conditions, key=lambda condition: condition.name)
    return Random(repr((study.seed, "schedule", block))).sample(by_name, len(by_name))


@transaction.atomic
def draw_schedule(study: Study) -> None:
    """Record the planned blocks, and one more once those are used up. Blocks not yet begun follow the design."""
    lock(study)  # one drawing at a time
    conditions = conditions_with_people(study)
    begun = set(study.schedule.exclude(session=None).values_list("block", flat=True))
    last = max([min(study.sessions_per_condition, MOST_BLOCKS_AHEAD), *begun])
    if last in begun and not study.schedule.filter(FREE, block__in=begun, condition__in=conditions).exists():
        last += 1
    study.schedule.filter(block__gt=last).delete()
    for block in set(range(1, last + 1)) - begun:
        order, entries = block_order(study, conditions, block), study.schedule.filter(block=block)
        if list(entries.values_list("condition", flat=True)) != [condition.id for condition in order]:
            entries.delete()
            ScheduleEntry.objects.bulk_create(
                ScheduleEntry(study=study, block=block, position=position, condition=condition)
                for position, condition in enumerate(order, 1)
            )


def next_entry(study: Study) -> ScheduleEntry:
    draw_schedule(study)
    entry = study.schedule.filter(FREE, condition__in=conditions_with_people(study)).first()
    if entry is None:
        raise InputError("No condition of this study has a seat for a person.")
    return entry
