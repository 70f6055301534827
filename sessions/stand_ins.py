"""What the others get when a hidden agent's turn fails: the agent's own latest answer, once more.

People seldom miss a turn, so a missing answer would point to an agent. The turn stays failed and keeps that text,
which the game shows and scores like any other. The transcript has no text for it, so no measure counts it.
"""

from django.db.models import Q

from sessions.models import Seat, Session, Turn
from studies.schema import GameSettings, setting

Status = Turn.Status

STAND_IN = Q(status=Status.FAILED, repeat=0) & ~Q(text="")
CELLS = {"text": "", "answered_by": "stand-in"}  # of its row in the transcript


class StandInSettings(GameSettings):
    """The settings of a game in which a seat's earlier text, without its values, is a valid answer in a later round."""

    stand_in: bool = setting(
        True,
        "Agents",
        "Stand in for failed turns",
        "Show people a hidden agent's previous answer when its turn fails. Otherwise the gap can give it away.",
    )


def fields_for(session: Session, turn: Turn) -> dict[str, object]:
    """Return the fields that give the failed turn a stand-in. It needs an answer under the same settings."""
    if not (isinstance(session.settings, StandInSettings) and session.settings.stand_in) or turn.is_conversation:
        return {}
    earlier = Turn.objects.own().filter(seat=turn.seat_id, seat__kind=Seat.Kind.AGENT, step=turn.step, role=turn.role)
    earlier = earlier.filter(status=Status.ANSWERED, round__lt=turn.round)
    if (phase := session.phase_of(turn.round)) is not session.phases[0]:
        earlier = earlier.filter(round__gte=phase.start)
    latest = earlier.order_by("round").values("text", "is_hidden").last()
    return dict(latest) if latest and latest["text"] else {}
