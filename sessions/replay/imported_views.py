"""What the players of an imported session saw. A file may lack scores, pay and groups, so the game is played again."""

from collections.abc import Sequence
from datetime import timedelta

from django.dispatch import receiver

from sessions import signals
from sessions.engine.views import views_of
from sessions.game import View
from sessions.models import Session, Turn
from sessions.replay.branching import branch, play_recorded
from studies.discarding import discard_due, hide
from studies.models import Condition, Study

TIME_TO_PLAY = timedelta(hours=1)  # After that, what a killed process left is discarded.


@receiver(signals.imported_views_needed)
def imported_views(session: Session, turns: Sequence[Turn], **_: object) -> list[View]:
    """Read the views from a branch that replaces no seat, in a hidden study that is then deleted."""
    study = hide(Study(name="Rebuilt views", origin=Study.Origin.REPLAY, source=session.study), TIME_TO_PLAY)
    try:
        first = branch(session, Condition.objects.create(study=study, name=session.condition.name), None, 1)
        play_recorded(first)
        again = first.games.get(source=session)
        played = list(again.turns.select_related("seat"))
        has_steps = len({turn.step for turn in played}) > 1  # A file need not name a game's only step.

        def place(seat_id: int | None, turn: Turn) -> tuple[object, ...]:
            return seat_id, turn.round, turn.step * has_steps, turn.message

        found = {place(turn.seat.source_id, turn): turn for turn in played}
        return views_of(again, [found[place(turn.seat_id, turn)] for turn in turns])
    finally:
        hide(study)
        discard_due()
