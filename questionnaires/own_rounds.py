"""Part 2 of the questionnaire, which is made from the participant's own rounds."""

from django.db.models import Max

from questionnaires.models import Rating
from sessions.game import shown_text
from sessions.models import Seat, Turn


def rated_rounds(played: int) -> list[int]:
    """The first, middle and last three: 1-3, 20-22 and 38-40 of 40."""
    wanted = {start + step for start in (1, played // 2, played - 2) for step in range(3)}
    return sorted(number for number in wanted if 1 <= number <= played)


def _is_shown(turn: Turn) -> bool:
    return bool(turn.text) and shown_text(turn) == turn.text


def ratings_for(seat: Seat) -> list[Rating]:
    """The items in their shown order, which is drawn once and stored. A round needs both its texts."""
    stored = Rating.objects.filter(turn__seat=seat).select_related("turn", "partner_turn").order_by("position")
    if not stored.exists():
        settled = seat.turns.exclude(settled_at=None)
        rounds = rated_rounds(settled.aggregate(last=Max("round"))["last"] or 0)
        own = settled.filter(round__in=rounds).exclude(text="").exclude(partner=None).order_by("round")
        theirs = seat.session.turns.filter(round__in=rounds, partner=seat)
        by_round = {turn.round: turn for turn in theirs if _is_shown(turn)}
        turns = [turn for turn in own if turn.round in by_round]
        seat.session.random("ratings", seat.position).shuffle(turns)
        Rating.objects.bulk_create(
            [
                Rating(participant=seat.participant, turn=turn, partner_turn=by_round[turn.round], position=position)
                for position, turn in enumerate(turns, 1)
            ],
            ignore_conflicts=True,  # a second tab draws the same
        )
    return [rating for rating in stored if _is_shown(rating.partner_turn)]
