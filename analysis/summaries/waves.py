"""Who came back to each later wave, by condition."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from analysis.design import StudyDesign
from analysis.reading.answer_file import Answers
from analysis.reading.parts import split_parts
from analysis.results import SessionResult, WaveReturn
from analysis.summaries.parts import people_of
from analysis.summaries.undefined import Undefined

CAME_BACK, MISSED = "came_back", "missed"


class Visit(NamedTuple):
    """A person who was asked to a wave, which is named by its first part. The statuses are those of `WaveVisit`."""

    session: str
    player: str
    wave: str
    status: str


def visits_of(
    sessions: Mapping[str, pd.DataFrame],
    answers: Answers | None,
    design: StudyDesign | None,
    recorded: Sequence[Visit] | None,
) -> list[Visit]:
    """Return the visits of the people who are analysed.

    Without the site's record, those who did not drop out are taken as asked, and those with an answer as having come.
    """
    if recorded is not None:
        players = {name: set(rows["player"]) for name, rows in sessions.items()} if recorded else {}
        return [visit for visit in recorded if visit.player in players.get(visit.session, ())]
    wave_of = {part.name: part.wave for part in design.parts if part.wave} if design else {}
    if not (answers and wave_of):
        return []
    came = {(answer.session, answer.player, wave_of.get(answer.occasion)) for answer in answers.given}
    asked = dict.fromkeys(wave_of[each.occasion] for each in answers.questions if each.occasion in wave_of)
    people = {name: people_of(list(split_parts(rows).values())) for name, rows in sessions.items()}
    return [
        Visit(session, player, wave, CAME_BACK if (session, player, wave) in came else MISSED)
        for wave in asked
        for session, (everyone, lost) in people.items()
        for player in sorted(everyone)
        if player not in lost or (session, player, wave) in came
    ]


def returns(
    visits: Sequence[Visit], by_condition: Mapping[str, Sequence[SessionResult]], titles: Mapping[str, str]
) -> list[WaveReturn[Undefined]]:
    rows: list[WaveReturn[Undefined]] = []
    for wave in dict.fromkeys(visit.wave for visit in visits):
        for condition, sessions in by_condition.items():
            names = {one["name"] for one in sessions}
            own = [visit for visit in visits if visit.wave == wave and visit.session in names]
            came = sum(visit.status == CAME_BACK for visit in own)
            rows.append(
                {"wave": wave, "title": titles.get(wave, wave), "condition": condition, "asked": len(own)}
                | {"came_back": came, "can_still_come": sum(visit.status not in (CAME_BACK, MISSED) for visit in own)}
                | {"share": came / len(own) if own else Undefined("Nobody of this condition was asked.")}  # type: ignore[arg-type]
            )
    return rows
