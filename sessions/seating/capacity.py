"""How many people the site serves at once. Past that it takes no newcomer, so that those who are here can go on."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db.models import F, Q
from django.utils import timezone

from sessions.models import RejectedJoins
from sessions.seating.lobby import STILL_READING, heading_for_a_game
from studies.models import Participant, Study
from studies.participants.recruitment import NotAdmitted
from studies.participants.steps import Step

log = logging.getLogger(__name__)

BUSY = "busy"
RETRY_SECONDS = 60
JUST_ARRIVED = timedelta(seconds=10)  # by when their first page has polled
JUST_PLAYED = timedelta(minutes=5)  # in which most answer the questions after their game
CROWD = 100
SHOWN_FOR = timedelta(hours=12)
ON_THEIR_WAY = (Step.CONSENT, Step.SCREENING, Step.BEFORE, Step.INSTRUCTIONS, Step.LOBBY)
AFTER_GAME = (Step.AFTER, Step.RATINGS, Step.DEBRIEF)


def people_here(*, with_demo: bool) -> int:
    """How many people, of any study, are playing or have a page open on their way to a game."""
    now = timezone.now()
    is_here = Q(step=Step.GAME) | Q(seen_at__gt=now - STILL_READING) | Q(created_at__gt=now - JUST_ARRIVED)
    people = Participant.objects.filter(is_here, Q(step__in=[*ON_THEIR_WAY, Step.GAME]) | heading_for_a_game())
    return (people if with_demo else people.exclude(study__origin=Study.Origin.DEMO)).count()


def is_crowded() -> bool:
    answering = Participant.objects.filter(
        step__in=AFTER_GAME, seat__session__ended_at__gt=timezone.now() - JUST_PLAYED
    )
    return people_here(with_demo=False) + answering.exclude(heading_for_a_game()).distinct().count() >= CROWD


def check_room(study: Study) -> None:
    """Refuse a newcomer if the site is full. Visitors of the demo cannot use up a real study's room."""
    if people_here(with_demo=study.origin == Study.Origin.DEMO) >= settings.CAPACITY:
        raise NotAdmitted(BUSY)


def count_turned_away(study: Study) -> None:
    now, counted = timezone.now(), RejectedJoins.objects.filter(study=study)
    if not counted.filter(last_at__gt=now - SHOWN_FOR).update(count=F("count") + 1, last_at=now):
        RejectedJoins.objects.update_or_create(study=study, defaults={"count": 1, "last_at": now})
        log.warning("The site is full, and turns newcomers to the study %s away", study.slug)


def turned_away(study: Study) -> RejectedJoins | None:
    """The count of newcomers who were turned away, unless the last of them came long ago."""
    return RejectedJoins.objects.filter(study=study, last_at__gt=timezone.now() - SHOWN_FOR).first()
