"""Part 2 of the questionnaire, which is made from the participant's own rounds."""

from django.db.models import BigIntegerField, Q, QuerySet

from questionnaires.models import Rating
from sessions.game import shown_text
from sessions.models import Seat, Turn
from sessions.stand_ins import STAND_IN
from studies.prepared import Parameter, prepared
from studies.request_cache import once_per_request

SHOWN = ("id", "position", "judged", "willingness")


def rated_rounds(played: int) -> list[int]:
    """The first, middle and last three: 1-3, 20-22 and 38-40 of 40."""
    wanted = {start + step for start in (1, played // 2, played - 2) for step in range(3)}
    return sorted(number for number in wanted if 1 <= number <= played)


def _is_shown(turn: Turn) -> bool:
    return bool(turn.text) and shown_text(turn) == turn.text


@prepared
def _ratings_of_seat() -> QuerySet[Rating, tuple[object, ...]]:
    ratings = Rating.objects.filter(turn__seat=Parameter("seat", BigIntegerField())).order_by("position")
    turns = ("turn", "turn__text", "partner_turn", "partner_turn__text", "partner_turn__is_hidden")
    return ratings.values_list(*turns, *SHOWN)


def _stored(seat_id: int) -> list[Rating]:
    """The ratings and their turns hold only what the page shows, and must not be saved whole."""
    return [
        Rating(
            turn=Turn(id=own, text=own_text),
            partner_turn=Turn(id=theirs, text=their_text, is_hidden=bool(is_hidden)),
            **dict(zip(SHOWN, shown, strict=True)),
        )
        for own, own_text, theirs, their_text, is_hidden, *shown in _ratings_of_seat().rows(seat=seat_id)
    ]


def _draw(seat: Seat) -> None:
    exchanged = Turn.objects.own().filter(Q(seat=seat) | Q(partner=seat)).exclude(STAND_IN).order_by("round")
    settled = [turn for turn in exchanged if turn.seat_id == seat.id and turn.settled_at]
    rounds = rated_rounds(settled[-1].round if settled else 0)
    theirs = {turn.round: turn for turn in exchanged if turn.partner_id == seat.id and _is_shown(turn)}
    turns = [
        turn for turn in settled if turn.round in rounds and turn.round in theirs and turn.text and turn.partner_id
    ]
    seat.session.random("ratings", seat.position).shuffle(turns)
    Rating.objects.bulk_create(
        [
            Rating(participant_id=seat.participant_id, turn=turn, partner_turn=theirs[turn.round], position=position)
            for position, turn in enumerate(turns, 1)
        ],
        ignore_conflicts=True,  # a second tab draws the same
    )


@once_per_request
def ratings_for(seat: Seat) -> list[Rating]:
    """The items in their shown order, which is drawn once and stored. A round needs both its texts."""
    if not (stored := _stored(seat.id)):
        _draw(seat)
        stored = _stored(seat.id)
    return [rating for rating in stored if _is_shown(rating.partner_turn)]
