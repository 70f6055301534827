"""Null studies of coded texts: the conditions do not differ, and a simulated model may still err more in one."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from analysis.coding.codebook import Code
from analysis.design import AnalysisPlan, DesignCondition, StudyDesign
from analysis.game import Analysed
from analysis.inference.findings import findings
from analysis.measures.vectors import Floats
from analysis.options import Options
from analysis.summaries import conditions
from analysis.summaries.codes import CodeMeasures
from analysis.summaries.labelled_texts import LabelledText, LabelledTexts
from analysis.summaries.undefined import Tree
from benchmarks.evidence import claims, is_false
from language.errors import InputError

DELIBERATION = Path(__file__).resolve().parents[2] / "shared" / "data" / "deliberation" / "labels.csv"
PROBING = Code(key="probing", question="Is it probing?", options=["No", "Yes"])
TONE = Code(key="tone", question="How warm is it?", scale=[1, 5])
SEATS = {"total": 4, "agent": 1, "human": 3, "scripted": 0, "people": 3, "dropped_out": 0}
FOUND = 0.85


class Groups(NamedTuple):
    """A code, a way to draw the true labels of so many groups, and the mean of all groups' means."""

    code: Code
    draw: Callable[[Generator, int], Sequence[Floats]]
    mean: Callable[[], float]


@cache
def _deliberation() -> list[Floats]:
    """For each of DeliData's groups, whether its annotators called each message probing."""
    if not DELIBERATION.is_file():
        raise InputError(f"The null studies of deliberation need DeliData's labels in {DELIBERATION}.")
    groups = defaultdict(list)
    for row in csv.DictReader(DELIBERATION.read_text(encoding="utf-8").splitlines()):
        groups[row["session"]].append(float(row["label"] == "Yes"))
    return list(map(np.array, groups.values()))


REAL = Groups(
    PROBING,
    lambda draw, count: [_deliberation()[at] for at in draw.choice(len(_deliberation()), count, replace=False)],
    lambda: float(np.mean([group.mean() for group in _deliberation()])),
)
SHARES = Groups(
    PROBING,
    lambda draw, count: [draw.binomial(1, draw.beta(6, 14), 30).astype(float) for _ in range(count)],
    lambda: 0.3,
)
SCORES = Groups(
    TONE,
    lambda draw, count: [(1 + draw.binomial(4, draw.beta(10, 10), 30)).astype(float) for _ in range(count)],
    lambda: 3.0,
)


def _texts(code: Code, truth: Floats, wrong: float | None, sample: int, draw: Generator) -> list[LabelledText]:
    """The model finds 85% of the true cases and marks the share `wrong` of the others. That share of its scores is one
    point too high. With None there is no model. A quarter of the texts are an agent's, at random.
    """
    chances, size = draw.random(len(truth)), min(sample, len(truth))
    if code.scale:
        labels, given = truth[:, None], np.minimum(truth + (chances < (wrong or 0)), code.scale[1])[:, None]
    else:
        labels, given = np.eye(2)[truth.astype(int)], np.eye(2)[1 * (chances < np.where(truth, FOUND, wrong or 0))]
    kinds = np.where(draw.random(len(truth)) < 0.25, "agent", "human").tolist()
    texts = [LabelledText(kind, {} if wrong is None else {"m": f}) for kind, f in zip(kinds, given, strict=True)]
    for at in draw.choice(len(truth), size, replace=False):
        texts[at].people = texts[at].sample = {"person": labels[at]}
        texts[at].chance = size / len(truth)
    return texts


def coded_study(
    code: Code, truths: Sequence[Sequence[Floats]], wrong: Sequence[float | None], sample: int, draw: Generator
) -> Tree:
    """The parts of a result that concern the code. `truths` and `wrong` are by condition."""
    texts = {
        f"c{place} {number}": _texts(code, truth, wrong[place], sample, draw)
        for place, own in enumerate(truths)
        for number, truth in enumerate(own)
    }
    path = f"codes.{code.key}.{'mean' if code.scale else 'Yes'}"
    plan = AnalysisPlan(outcomes=[f"{path}.corrected", f"{path}.model"], control="c0")
    cells = [DesignCondition(name=f"c{place}", game="opinion") for place in range(len(truths))]
    design = StudyDesign(name="Null", conditions=cells, plan=plan, codes=[code])
    coded = CodeMeasures([LabelledTexts(code, texts, [] if wrong[0] is None else ["m"])], plan)
    bare: Any = {"game": "opinion", "seats": SEATS, "phase_starts": [], "splits": {}}
    sessions = [coded.added_to(bare | {"name": name, "condition": name.split()[0]}) for name in texts]
    groups = conditions.by_condition(sessions)
    result: Any = {
        "sessions": {one["name"]: one for one in sessions},
        "findings": findings(Analysed(sessions, groups, [], None, Options()), design, []),
        "conditions": {"c0": {"measures": {path: conditions.over_sessions(groups["c0"], f"{path}.corrected")}}},
        "notes": [],
    }
    return dict(coded.completed(result))


def codes(
    groups: Groups, sizes: Sequence[int], wrong: Sequence[float | None], draw: Generator
) -> Iterator[tuple[str, str, bool]]:
    """People label five texts of each session. Where the model does err more in one condition, saying so is true."""
    drawn = iter(groups.draw(draw, sum(sizes)))
    result = coded_study(groups.code, [[next(drawn) for _ in range(size)] for size in sizes], wrong, 5, draw)
    for claim in claims(result):
        if claim.kind == "model's error between conditions" and len(set(wrong)) > 1:
            continue
        name = f"{claim.test['outcome']}, {claim.test['name']}" if "outcome" in claim.test else claim.path
        yield claim.kind, name, is_false(claim, groups.mean() if claim.kind == "mean over sessions" else 0)
