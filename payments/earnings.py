"""What play has earned someone so far. The ledger turns it into what they are owed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from typing import TYPE_CHECKING, TypedDict, cast

from django.db.models import (
    Case,
    Count,
    Exists,
    F,
    Max,
    OuterRef,
    Prefetch,
    Q,
    QuerySet,
    Subquery,
    When,
    prefetch_related_objects,
)

from sessions.engine.conversation import timing
from sessions.game import game_of
from sessions.models import Seat, Session, Turn
from studies.models import Participant, Recruitment, WaveVisit
from studies.participants.waits import pay_for_wait

NOTHING = Decimal("0.00")


class Play(TypedDict):
    """What `with_play` adds to each seat."""

    session_ended_at: datetime | None
    answered: int | None
    cut_short: int | None
    awaits_score: bool | None
    last_settled: int | None


if TYPE_CHECKING:
    from django_stubs_ext import WithAnnotations

    PlayedSeat = WithAnnotations[Seat, Play]


@dataclass(frozen=True)
class Owed:
    """Screening pay counts as the base fee. Once final, an amount changes only by the pay for a later wave."""

    outcome: str
    currency: str
    base_fee: Decimal = NOTHING
    bonus: Decimal = NOTHING
    waiting_pay: Decimal = NOTHING
    wave_pay: Decimal = NOTHING
    is_final: bool = True

    @property
    def total(self) -> Decimal:
        return self.base_fee + self.bonus + self.waiting_pay + self.wave_pay


def with_play(people: QuerySet[Participant]) -> QuerySet[Participant]:
    """One query reads all seats, so that their totals and the ends of their games are seen at the same moment."""
    seats = Prefetch("seats", _seats_with_play().all())
    return people.select_related("recruitment_id").prefetch_related(seats, "seats__session")


@cache
def _seats_with_play() -> QuerySet[Seat]:
    """This query is slow to build, so it is built once. Only copies of it are run."""
    turns = Turn.objects.own().filter(seat=OuterRef("id")).values("seat")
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
    return Seat.objects.annotate(
        session_ended_at=F("session__ended_at"),
        answered=Case(When(left_at__isnull=False, then=answered)),
        cut_short=Case(When(left_at__isnull=False, then=Subquery(cut_short))),
        awaits_score=Case(When(session__ended_at=None, then=Exists(turns.filter(settled_at=None)))),
        last_settled=Case(When(session__ended_at=None, then=last_settled)),
    )


def earnings(played: Iterable[Participant]) -> Iterator[tuple[Participant, Owed]]:
    """Pay follows from play alone: neither an unanswered questionnaire nor a later withdrawal takes any away.

    `played` are rows of `with_play`. A filter on seats can repeat a person, who is returned once.
    """
    people = list(dict.fromkeys(played))
    prefetch_related_objects(people, "study__recruitment", "wave_visits")  # once each, and not once a person
    seats = {person: cast("list[PlayedSeat]", list(person.seats.all())) for person in people}
    shares = _shares_of_leavers([seat for own in seats.values() for seat in own if seat.left_at])
    for person, own in seats.items():
        if not own:
            unseated = (person.screening_pay, NOTHING, person.waiting_pay)
            yield person, Owed(person.outcome, person.currency, *unseated, is_final=bool(person.outcome))
            continue
        rules = getattr(person.study, "recruitment", None) or Recruitment()
        settings, fee = own[0].session.settings, own[0].session.settings.base_fee
        if person.id in shares and rules.prorates_base_fee:
            done, whole = shares[person.id]
            fee = fee * done / whole
        amounts = (
            fee.quantize(NOTHING, ROUND_HALF_UP),
            sum((seat.session.settings.bonus(seat.total) for seat in own), NOTHING),
            sum((pay_for_wait(rules, seat.waited) for seat in own if seat.waited), NOTHING),
            sum((visit.pay for visit in finished_waves(person)), NOTHING),
        )
        is_final = all(_is_settled(seat, has_left=person.id in shares) for seat in own)
        yield person, Owed(person.outcome, settings.currency, *amounts, is_final=is_final)


def finished_waves(person: Participant) -> list[WaveVisit]:
    return [visit for visit in person.wave_visits.all() if visit.finished_at]


def _is_settled(seat: "PlayedSeat", *, has_left: bool) -> bool:
    """A turn that a leaver had answered is scored with its round, and can still add or lose points."""
    if seat.session_ended_at:
        return True
    return not seat.awaits_score if has_left else seat.last_settled == seat.session.settings.rounds


def _shares_of_leavers(left: "Sequence[PlayedSeat]") -> dict[int | None, tuple[Decimal, Decimal]]:
    """Return, by participant, how much they played and how much there was to play in all their session's games.

    Rounds are weighted by their planned length, and a game to whose end they stayed counts whole.
    """
    cut_short = Turn.objects.in_bulk({seat.cut_short for seat in left} - {None})
    firsts = {seat.session.first_id or seat.session_id for seat in left if seat.session.part}
    games = defaultdict(list)
    for game in Session.objects.filter(Q(id__in=firsts) | Q(first__in=firsts)):
        games[game.first_id or game.id].append(game)
    shares = {}
    for seat in sorted(left, key=lambda seat: -seat.session.part_number):
        session, rounds = seat.session, Decimal(seat.answered or 0)
        if talk := cut_short.get(seat.cut_short):
            rounds += Decimal(f"{(talk.seconds or 0) / timing.length(session, talk):.6f}")
        rows = games[session.first_id or session.id] or [session]
        earlier = [game for game in rows if game.part_number < session.part_number]
        shares[seat.participant_id] = (_length(earlier) + rounds * _round_length(session), _length(rows))
    return shares


def _round_length(game: Session) -> Decimal:
    return Decimal(max(round(game_of(game).round_seconds(game.settings, game.settings.advised_seconds)), 1))


def _length(games: Iterable[Session]) -> Decimal:
    return sum(
        ((each.settings.rounds - game_of(each).first_round + 1) * _round_length(each) for each in games), NOTHING
    )
