"""No p value or interval reaches a report unless it is calibrated, or listed as descriptive."""

import re
from random import Random

import numpy as np
import pandas as pd
import pytest

from analysis import pipeline
from analysis.reading.answers import clean_ratings, clean_reflections
from analysis.reading.transcript import clean_transcript
from analysis.report import page, planned
from analysis.report.parts import Findings
from benchmarks import calibration, null_studies
from benchmarks.alike_sessions import GAMES, THINGS, Room
from benchmarks.evidence import EVIDENCE, claims
from tests.analysis.test_pipeline import ratings_of
from tests.needs import ROOT

SHIPPED = sorted(path.parent.name for path in (ROOT / "games").glob("*/game.py"))
PRINTED = re.compile(r"p|p[,_].*|SE|(.*[ _])?(low|high)|.*% (from|to|CI.*)")
# This is a range over clustering settings, which the report works out from its parts.
DERIVED = ("contribution", "Conceptual-lexical ratio")


def test_each_kind_of_evidence_has_a_null_study():
    draw = np.random.default_rng(0)
    studies = {
        (name, layout if name == "means" else shape): study
        for name, family in null_studies.FAMILIES.items()
        for (layout, shape), study in family.items()
        if name != "deliberation"  # It needs the published data, and has no kind that "codes" lacks.
    }
    assert {kind for study in studies.values() for kind, _, _ in study(draw)} >= EVIDENCE


@pytest.mark.parametrize(
    "result",
    [
        {"opinion": {"cells": [{"drift": {"low": 0, "high": 1}}]}},
        {"findings": {"exploratory": [{"kind": "?", "p": 1}]}},
    ],
)
def test_a_new_kind_of_test_is_refused(result):
    with pytest.raises(LookupError, match="no calibrated kind"):
        list(claims(result))


def test_a_test_that_fires_too_often_fails_the_calibration(monkeypatch):
    monkeypatch.setattr("games.naming.analysis.sweep.equal_chances", lambda *counts: 0.01)
    family = {key: study for key, study in null_studies.FAMILIES["shares"].items() if key[1] == "equal chances"}
    monkeypatch.setitem(null_studies.FAMILIES, "shares", family)
    result = calibration.run(games=("shares",), studies=1)
    assert not result["passed"] and len(result["shares"]["failed"]) == len(family)


def numbers_in(node):
    if isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from numbers_in(item)
    elif isinstance(node, int | float):
        yield node


def conversation(game, name, condition):
    """Twelve rounds of four messages, in which two figures are each the target six times."""
    draw, rows = Random(name), []
    for number in range(12):
        shared = {"repetition": number // 2 + 1, "target": "ab"[number % 2], "correct": draw.randrange(2)}
        for seconds in range(4):
            seat = draw.randrange(2 if game == "reference" else 4) if seconds else 0
            row = {"round": number + 1, "player": f"p{seat}", "kind": "human" if seat else "agent"}
            row |= {"seconds": 9 * seconds + draw.random(), "text": " ".join(draw.sample(THINGS, draw.randint(1, 3)))}
            rows.append(row | (shared | {"role": "matcher" if seat else "director"} if game == "reference" else {}))
    return pd.DataFrame(rows).assign(game=game, session=name, condition=condition, message=range(1, len(rows) + 1))


@pytest.mark.slow
@pytest.mark.parametrize("game", SHIPPED)
def test_all_that_a_games_report_prints_is_of_a_known_kind(game):
    turns = pd.concat(
        Room(game).session(f"{condition} {run}", condition, *cell, run=str(run))
        if game in GAMES
        else conversation(game, f"{condition} {run}", condition)
        for condition, cell in calibration.CELLS.items()
        for run in range(2)
    )
    answers = []
    if game == "description":
        people = turns[turns["kind"] == "human"].drop_duplicates(["session", "player"])[["session", "player"]]
        scale = 1 + np.arange(len(people)) % 5
        answers = [
            clean_ratings(ratings_of(turns)),
            clean_reflections(people.assign(agreement=scale, ai_leadership=scale)),
        ]
    if game == "naming":
        turns.loc[(turns["player"] == "p0") & turns["condition"].str.startswith("9"), "role"] = "committed"
    design = calibration.Simulation(game, 2, 1, 0).design
    result = pipeline.analyse(clean_transcript(turns), *answers, options=calibration.OPTIONS, design=design)
    known = set(numbers_in([claim.test for claim in claims(result)]))

    found = Findings(result)
    exhibits = [planned.figure(found), *planned.paper_tables(found)]
    exhibits += [exhibit for section in page.sections(found) for exhibit in section.exhibits]
    printed = {
        (exhibit.slug, column, value)
        for exhibit in exhibits
        for row in exhibit.rows
        for column, value in row.items()
        if PRINTED.fullmatch(column) and not column.startswith("chance_") and value is not None
        if (exhibit.slug, row.get("measure")) != DERIVED
    }
    assert len(printed) > 50
    assert {(slug, column) for slug, column, value in printed if value not in known} == set()
