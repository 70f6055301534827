"""The Friedkin-Johnsen model on the seats of a session."""

from collections.abc import Iterator, Sequence

from games.opinion.settings import OpinionSettings
from language.errors import InputError
from sessions.game import COMMITTED
from sessions.models import Seat
from sessions.values import Cell


def baseline_rows(settings: OpinionSettings, seats: Sequence[Seat]) -> Iterator[dict[str, Cell]]:
    """Over the adaptive seats, for both forms of the model."""
    from analysis.measures.baseline import friedkin_johnsen, hearing_matrix

    if settings.events:
        raise InputError("The baseline is a model of a group that stays as it is, and a condition has events.")
    start = [seat.values.get("stance", 0) for seat in seats]
    committed = [seat.role == COMMITTED for seat in seats]
    rows = {seat.position: row for row, seat in enumerate(seats)}
    heard = [seat.neighbours and sorted({rows[each] for each in seat.neighbours if each in rows}) for seat in seats]
    hears = hearing_matrix(heard)
    for anchored_on in ("first", "current"):
        path = friedkin_johnsen(start, committed, settings.rounds, hears, anchor_on_current=anchored_on == "current")
        adaptive = path[[not each for each in committed]].T
        for number, stances in enumerate(adaptive):
            yield {
                "round": number,
                "mean_stance": float(stances.mean()),
                "shift": float((stances - adaptive[0]).mean()),
                "distance": float(abs(stances - settings.anchor).mean()),
                "anchored_on": anchored_on,
            }
