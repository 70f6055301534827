"""The spread between sessions, as a pilot shows it."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import pandas as pd

from analysis.code_outcomes import is_corrected
from analysis.coding.codebook import Code
from analysis.design import AnalysisPlan
from analysis.measures.power import pooled_spread
from analysis.measures.statistics import SLACK, present
from analysis.options import Options
from analysis.part_contrasts import NamedOutcomes
from analysis.pipeline import analyse_session, split_sessions
from analysis.reading.answer_file import Answers
from analysis.reading.exclusion_rules import by_rules
from analysis.reading.exclusions import Tables, without_excluded
from analysis.results import SessionResult
from analysis.summaries.answers import AnswerMeasures
from analysis.summaries.codes import CodeMeasures
from analysis.summaries.conditions import by_condition, values_of
from analysis.summaries.label_needs import LabelNoise, observed_noise, true_spread
from analysis.summaries.parts import game_titles, whole_session
from language.errors import InputError

SCRIPTED = "Scripted players vary less than people do, so a spread is never taken from a session that has any."


class Spread(NamedTuple):
    """`upper` is the one-sided upper 80% limit of a spread that was estimated from `sessions`."""

    value: float
    upper: float | None = None
    sessions: int = 0
    noise: LabelNoise | None = None  # With it, the spread is that of a code's true values.


def measure_pilot(
    tables: Tables,
    plan: AnalysisPlan,
    answers: Answers | None = None,
    codes: Sequence[Code] = (),
    labels: pd.DataFrame | None = None,
) -> list[SessionResult]:
    """The result of each session that has no scripted seat and that neither a mark nor the plan's rules exclude."""
    turns = by_rules(without_excluded(tables), plan.exclude)[0].turns
    real = [rows for rows in split_sessions(turns).values() if "scripted" not in set(rows.get("kind", ()))]
    if not real:
        raise InputError(f"Every session of the pilot has scripted seats. {SCRIPTED}")
    asked = AnswerMeasures(answers, plan)
    if asked.planned and answers is None:
        raise InputError("The plan has outcomes of answers, so give the pilot's answers too, with --pilot-answers.")
    if plan.code_outcomes and labels is None:
        raise InputError("The plan has outcomes of codes, so give the pilot's labels too, with --pilot-labels.")
    titles, coded = game_titles(turns, None), CodeMeasures.of(codes, labels, turns, plan)
    return [coded.added_to(asked.added_to(whole_session(rows, None, _measure, titles), rows)) for rows in real]


def _measure(part: str, turns: pd.DataFrame, ratings: pd.DataFrame | None) -> SessionResult:
    return analyse_session(turns, options=Options(clustering_range=False))


def pilot_spreads(sessions: Iterable[SessionResult], plan: AnalysisPlan) -> dict[str, Spread]:
    """Each outcome's standard deviation between the sessions of a condition, pooled over the conditions."""
    named = NamedOutcomes(plan.named_paths, plan.part_contrasts, {path: path for path in plan.named_paths})
    groups = by_condition([named.added_to(one) for one in sessions if not one["rehearsal"]]).values()
    spreads = {}
    for outcome in plan.outcomes:
        values = [present(values_of(results, outcome)).tolist() for results in groups]
        spread, upper, _ = pooled_spread(values)
        if math.isnan(spread):
            raise InputError(
                f"The pilot gives no spread for {outcome}: that takes two finished sessions of one condition which "
                f"have this outcome. {SCRIPTED}"
                + " A pilot on the site needs this change in its own plan, too."
                * (outcome.startswith("changes.") and not plan.is_between_parts(outcome))
                + " A corrected value needs a finished sample of people's labels." * is_corrected(outcome)
            )
        if spread < SLACK:
            raise InputError(f"The pilot gives no spread for {outcome}: it is the same in a condition's sessions.")
        noise = None
        if is_corrected(outcome):
            noise, sampling = observed_noise(chain(*groups), outcome)
            spread, upper = true_spread(spread, sampling), true_spread(upper, sampling)
        spreads[outcome] = Spread(spread, upper, sum(len(each) for each in values if len(each) > 1), noise)
    return spreads
