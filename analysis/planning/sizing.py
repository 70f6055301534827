"""The sessions that a study's planned tests need."""

import math
from collections.abc import Mapping
from functools import cache
from itertools import groupby
from operator import itemgetter

from analysis.design import StudyDesign, plan_of
from analysis.measures.power import power_of, sessions_needed
from analysis.offered_outcomes import planned_titles
from analysis.planning.assumptions import Assumptions
from analysis.planning.needs import Sizing, TestNeeds
from analysis.planning.pilot import Spread
from analysis.questions import answer_titles
from language.errors import InputError


def size(
    design: StudyDesign, assumed: Assumptions, pilot: Mapping[str, Spread], blocked: set[str], held: int
) -> Sizing:
    """What each planned test needs, and its power with `held` sessions. In the `blocked` conditions runs are blocks."""
    plan, planned = plan_of(design), design.planned_family()
    family = len(planned)

    @cache
    def needed(weights: tuple[float, ...], effect: float, spread: float, by_run: bool) -> int:
        sessions = sessions_needed(weights, effect, spread, family, plan.power, plan.alpha, blocked=by_run)
        if math.isnan(sessions):
            raise InputError(f"An effect of {effect:g} with a spread of {spread:g} takes over a million sessions.")
        return int(sessions)

    tests: list[TestNeeds] = []
    for outcome, contrasts in groupby(planned, key=itemgetter(0)):
        effect, spread = _effect_and_spread(design, outcome, assumed, pilot)
        for _, name, weights in contrasts:
            by_run = all(each in blocked for each, weight in zip(design.names, weights, strict=True) if weight)
            sizes = tuple(sorted(abs(weight) for weight in weights if weight))
            power = power_of(sizes, effect, spread.value, held, family, plan.alpha, blocked=by_run)
            test: TestNeeds = {
                "name": name,
                "outcome": outcome,
                "weights": weights,
                "blocked": by_run,
                "effect": effect,
                "spread": spread.value,
                "spread_upper": spread.upper,
                "pilot_sessions": spread.sessions,
                "sessions_per_condition": needed(sizes, effect, spread.value, by_run),
                "sessions_at_upper_limit": needed(sizes, effect, spread.upper, by_run) if spread.upper else None,
                "power_as_designed": None if math.isnan(power) else power,
            }
            tests.append(test)
    return {
        "sessions_per_condition": max(test["sessions_per_condition"] for test in tests),
        "sessions_at_upper_limit": max(test["sessions_at_upper_limit"] or 0 for test in tests) if pilot else None,
        "sessions_as_designed": held,
        "power": plan.power,
        "alpha": plan.alpha,
        "tests": tests,
    }


def _effect_and_spread(
    design: StudyDesign, outcome: str, assumed: Assumptions, pilot: Mapping[str, Spread]
) -> tuple[float, Spread]:
    if pilot and assumed.spread:
        raise InputError("Give a spread or a pilot, not both.")
    plan = plan_of(design)
    effect, stated = assumed.effect or plan.effect_of(outcome), assumed.spread or plan.spread_of(outcome)
    spread = pilot.get(outcome) or (Spread(stated) if stated else None)
    if effect and spread:
        return effect, spread
    missing = [
        *([] if effect else ["no smallest effect (the difference worth finding, in the outcome's units)"]),
        *([] if spread else ["no spread (the standard deviation between sessions; a pilot can give it)"]),
    ]
    title = (planned_titles(design) | answer_titles(design.questions, plan.changes)).get(outcome, outcome)
    raise InputError(f"{title}: the analysis plan has {' and '.join(missing)}, so the sessions cannot be worked out.")
