"""What play has earned someone so far. The ledger turns it into what they are owed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from django.db.models import (
    Case,
    Count,
    Exists,
    F,
    Max,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    When,
    prefetch_related_objects,
)

from sessions.engine.conversation import timing
from sessions.game import game_of
from sessions.models import Turn
from studies.models import Participant, Recruitment

NOTHING = Decimal("0.00")


@dataclass(frozen=True)
class Owed:
    """Screening pay counts as the base fee. An amount that is final does not change."""

    outcome: str
    currency: str
    base_fee: Decimal = NOTHING
    bonus: Decimal = NOTHING
    waiting_pay: Decimal = NOTHING
    is_final: bool = True

    @property
    def total(self) -> Decimal:
        return self.base_fee + self.bonus + self.waiting_pay


def with_play(people: QuerySet[Participant]) -> QuerySet[Participant]:
    """One query, so that a seat's total and its session's end are seen at the same moment."""
    turns = Turn.objects.own().filter(seat=OuterRef("seat")).values("seat")
    # A round counts as played if they answered in it, sat through its conversation, or had nothing to decide.
    missed = Turn.objects.filter(seat=OuterRef("seat"), round=OuterRef("round"), status=Turn.Status.MISSED)
    took_part = Q(status__in=[Turn.Status.ANSWERED, Turn.Status.PASSED])
    played = turns.filter(took_part | Q(~Exists(missed), status=Turn.Status.SKIPPED))
    # A round whose conversation they missed counts only for the time for which they were in it.
    played = played.filter(~Exists(missed.exclude(seconds=None)))
    cut_short = turns.filter(status=Turn.Status.MISSED, seconds__gt=0).values("id")[:1]
    answered = Subquery(played.annotate(n=Count("round", distinct=True)).values("n"))
    last_settled = Subquery(turns.exclude(settled_at=None).annotate(n=Max("round")).values("n"))
    # Turns are read only for the few whose pay depends on them.
    return people.select_related("recruitment_id").annotate(
        session_ended_at=F("seat__session__ended_at"),
        answered=Case(When(seat__left_at__isnull=False, then=answered)),
        cut_short=Case(When(seat__left_at__isnull=False, then=Subquery(cut_short))),
        awaits_score=Case(When(seat__left_at__isnull=False, then=Exists(turns.filter(settled_at=None)))),
        last_settled=Case(When(seat__session__ended_at=None, then=last_settled)),
    )


def earnings(played: Iterable[Any]) -> Iterator[tuple[Participant, Owed]]:
    """Pay follows from play alone: neither an unanswered questionnaire nor a later withdrawal takes any away.

    `played` are rows of `with_play`.
    """
    people = list(played)
    prefetch_related_objects(people, "study__recruitment", "seats__session")  # once each, and not once a person
    cut_short = Turn.objects.in_bulk({person.cut_short for person in people} - {None})
    for person in people:
        if (seat := getattr(person, "seat", None)) is None:
            amounts = (person.screening_pay, NOTHING, person.waiting_pay)
            yield person, Owed(person.outcome, person.currency, *amounts, is_final=bool(person.outcome))
            continue
        session = seat.session
        settings, fee = session.settings, session.settings.base_fee
        if seat.left_at and (getattr(person.study, "recruitment", None) or Recruitment()).prorates_base_fee:
            rounds = Decimal(person.answered or 0)
            if talk := cut_short.get(person.cut_short):
                rounds += Decimal(f"{(talk.seconds or 0) / timing.length(session, talk):.6f}")
            fee = fee * rounds / (settings.rounds - game_of(session).first_round + 1)
        # A turn that a leaver had answered is scored with its round, and can still add or lose points.
        has_played = not person.awaits_score if seat.left_at else person.last_settled == settings.rounds
        is_final = bool(has_played or person.session_ended_at)
        amounts = (fee.quantize(NOTHING, ROUND_HALF_UP), settings.bonus(seat.total), NOTHING)
        yield person, Owed(person.outcome, settings.currency, *amounts, is_final=is_final)
