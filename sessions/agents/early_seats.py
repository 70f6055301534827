"""Agents get their seats while people are still on their way to the lobby, if there are questions before the game.

Their answers are then there when groups are matched or prompts are filled, and nobody has to wait for a model.
"""

from django.dispatch import receiver

from sessions import signals
from sessions.engine import rounds
from sessions.models import Seat, Session
from sessions.seating.design_edits import entered
from sessions.seating.lobby import open_sessions
from sessions.seating.seats import draw_all
from studies import jobs
from studies.models import Study


@receiver(signals.clock_ticked)
def seat_all_early(**_: object) -> None:
    gathering = Session.objects.filter(status=Session.Status.LOBBY, sweep=None, purpose=Session.Purpose.LIVE)
    asking = gathering.filter(seats=None, part_number__gt=1, design__interviews=True, design__settings__agents__gt=0)
    jobs.for_each("Seating agents ahead of people", Study.objects.filter(id__in=asking.values("study")), seat_early)


def seat_early(study: Study) -> None:
    """Only sessions that those people could fill are seated, as an answer costs a call and freezes its question."""
    people = entered(study).count()
    for opened in open_sessions(study):
        if people <= 0:
            return
        people -= opened.settings.humans
        if opened.part_number > 1 and opened.settings.agents and not opened.seats.exists():
            with rounds.locked(opened.id) as session:
                if session.status == Session.Status.LOBBY and not session.seats.exists():
                    Seat.objects.bulk_create(draw_all(list(session.games), [None] * session.settings.humans))
                    signals.agents_seated.send(Session, session=session)
