"""The description game across sessions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from analysis.game import Analysed
from analysis.measures import statistics
from analysis.measures.results import Estimate, Sides
from analysis.measures.statistics import estimate, present
from analysis.options import read_groups
from analysis.results import Kind
from analysis.summaries.conditions import by_condition, curve_over_sessions, rounds_of
from analysis.summaries.session import KINDS
from analysis.summaries.undefined import Undefined, explain
from games.description.analysis.results import DescriptionSession, PlayerTest
from games.description.analysis.summaries import questionnaire
from games.description.analysis.summaries.content import judge_agreement


def across_sessions(results: Sequence[DescriptionSession], analysed: Analysed) -> dict[str, object]:
    ratings = questionnaire.ratings_table(results)
    scales = questionnaire.scale_answers(analysed.sessions, analysed.reflections)
    pooled = read_groups(analysed.options.condition_groups)
    groups = by_condition(results)
    descriptive = list(_descriptive(groups, scales, analysed.compared))
    errors = {"consensus": {"descriptive": ["final_se", "se_by_round"]}}
    return {
        "sessions": {result["name"]: errors for result in results},
        "conditions": {
            name: {"rounds": rounds_of(own), "consensus_by_round": curve_over_sessions(own, "consensus.by_round")}
            for name, own in groups.items()
        },
        "willingness": questionnaire.willingness_summary(ratings, analysed.control),
        "questionnaire": questionnaire.questionnaire_summary(ratings, scales, pooled),
        "comparisons": {"descriptive": explain(descriptive, "The values are too few, or all the same.")},
        "judge_agreement": judge_agreement(results),
        **({"late_minus_early": late_minus_early(results)} if results else {}),
    }


def late_minus_early(results: Sequence[DescriptionSession]) -> dict[str, dict[Kind, Estimate[Undefined]]]:
    """The change between phases over the players of all sessions, as the paper gives it. Descriptive only."""

    def changes(measure: Literal["adoption", "persistence"], kind: Kind) -> list[float]:
        return sorted(
            late - early
            for result in results
            for player, phases in result[measure]["by_player"].items()
            if result["players"][player] == kind
            if (early := phases["early"]) is not None and (late := phases["late"]) is not None
        )

    reason = "Too few players of this kind have a value in both phases."
    return explain(
        {name: {kind: estimate(changes(name, kind)) for kind in KINDS} for name in ("adoption", "persistence")}, reason
    )


def _descriptive(
    groups: Mapping[str, Sequence[DescriptionSession]], scales: questionnaire.Scales, pairs: Sequence[tuple[str, str]]
) -> Iterator[PlayerTest[Undefined]]:
    centred = {
        name: np.array([y for result in results for y in result["consensus"]["centred_final"].values()], float)
        for name, results in groups.items()
    }
    for measure, values in {"consensus.final": centred, **scales}.items():
        name, test = ("mann_whitney", statistics.mann_whitney) if measure in scales else ("z", statistics.z_test)
        for a, b in pairs:
            x, y = (np.sort(present(values.get(side, []))) for side in (a, b))
            if len(x) and len(y):
                statistic, p = test(x, y)
                sides = Sides(measure=measure, a=a, b=b, n_a=len(x), n_b=len(y))
                yield {**sides, "test": name, "statistic": statistic, "p": p, "descriptive": True}
