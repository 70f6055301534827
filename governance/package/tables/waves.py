"""Who was asked to each later wave, and who came back."""

from collections.abc import Iterator

from governance.package.columns import Column, Row
from governance.package.table import Table
from governance.package.tables.people import mark_columns, seat_columns
from studies.access import Right
from studies.models import Study, WaveVisit
from studies.participants.waves import visits_in

TIMES = {
    "opens_at": "When it opened for them.",
    "closes_at": "Until when they could begin it.",
    "began_at": "When they began it.",
    "finished_at": "When they finished it.",
}


def _rows(study: Study) -> Iterator[Row]:
    conditions = dict(study.conditions.values_list("id", "name"))
    for visit in visits_in(study):
        row = {"participant": visit.participant.pseudonym, "wave": visit.wave.name, "status": visit.status.value}
        if seats := visit.participant.seats.all():
            session = seats[0].session
            row |= {"session": session.name, "player": seats[0].name, "condition": conditions[session.condition_id]}
        is_excluded = any(seat.excluded_at or seat.session.excluded_at for seat in seats)
        yield row | {"excluded": is_excluded} | {name: getattr(visit, name) for name in TIMES}


WAVES = Table(
    "waves",
    "One row per person and later wave to which they were asked.",
    WaveVisit.objects.all(),
    "participant__study",
    Right.DATA,
    [
        *seat_columns(),
        Column("condition", "The session's condition.", "participant__seat__session__condition__name"),
        Column("wave", "The name of the wave's first part.", "wave__name"),
        Column("status", "What had come of it at the export.", None, categories=dict(WaveVisit.Status.choices)),
        mark_columns()[1],
        *(Column(name, meaning) for name, meaning in TIMES.items()),
    ],
    key=["participant", "wave"],
    listed=_rows,
)
