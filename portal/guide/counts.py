"""People who wait on a researcher, counted in the database. Each function makes one query for any number of studies."""

from dataclasses import dataclass

from django.db.models import BigIntegerField, Count, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from sessions.models import Session
from sessions.seating.lobby import PRESENCE
from studies.models import Participant, Study, SupportMessage

Step = Participant.Step
UNDER_WAY = (*Session.PLAYING, Session.Status.WAITING)  # A session waits before each of its games.


@dataclass(frozen=True)
class People:
    """Rehearsals are not counted."""

    invited: int = 0
    arrived: int = 0
    to_review: int = 0
    in_lobby: int = 0


def some(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def current_games(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Keep one row for each session: that of its earliest unfinished game, or else of its last."""
    games = Session.objects.filter(
        Q(first=Coalesce(OuterRef("first"), OuterRef("id"), output_field=BigIntegerField())) | Q(id=OuterRef("first"))
    )
    unfinished = games.filter(part_number__lt=OuterRef("part_number")).exclude(status=Session.Status.FINISHED)
    has_later = Exists(games.filter(part_number__gt=OuterRef("part_number")))
    return sessions.filter(~Exists(unfinished)).exclude(has_later, status=Session.Status.FINISHED)


def people(studies: QuerySet[Study]) -> dict[int, People]:
    rows = Participant.objects.filter(study__in=studies, is_rehearsal=False).values("study")
    counted = rows.annotate(
        invited=Count("id", filter=Q(source=Participant.Source.INVITATION)),
        arrived=Count("id", filter=~Q(step=Step.INVITED)),
        to_review=Count("id", filter=Q(step=Step.REVIEW)),
        in_lobby=Count("id", filter=Q(step=Step.LOBBY, seen_at__gte=timezone.now() - PRESENCE)),
    )
    return {row["study"]: People(row["invited"], row["arrived"], row["to_review"], row["in_lobby"]) for row in counted}


def unanswered(studies: QuerySet[Study]) -> dict[int, int]:
    """How many had the last word in their support chat."""
    later = SupportMessage.objects.filter(participant=OuterRef("participant"), id__gt=OuterRef("id"))
    last_words = SupportMessage.objects.filter(~Exists(later), participant__study__in=studies, from_researcher=False)
    return dict(last_words.values_list("participant__study").annotate(Count("id")))
