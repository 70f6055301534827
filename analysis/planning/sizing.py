"""The sessions that a study's planned tests need."""

import math
from collections.abc import Mapping
from functools import cache, partial
from itertools import groupby
from operator import itemgetter

from analysis.code_outcomes import code_outcomes, is_corrected, not_coded
from analysis.coding.codebook import Code
from analysis.design import StudyDesign, plan_of
from analysis.labels import is_model_labelled
from analysis.measures.power import power_of, sessions_needed
from analysis.offered_outcomes import planned_titles
from analysis.planning.assumptions import Assumptions
from analysis.planning.needs import Sizing, TestNeeds
from analysis.planning.pilot import Spread
from analysis.questions import answer_titles
from analysis.summaries.label_needs import LabelNoise, label_needs
from language.errors import InputError


def size(
    design: StudyDesign, assumed: Assumptions, pilot: Mapping[str, Spread], blocked: set[str], held: int
) -> Sizing:
    """What each planned test needs, and its power with `held` sessions. In the `blocked` conditions runs are blocks."""
    plan, planned = plan_of(design), design.planned_family()
    family, titles = len(planned), planned_titles(design)

    @cache
    def needed(weights: tuple[float, ...], effect: float, spread: float, by_run: bool) -> int:
        sessions = sessions_needed(weights, effect, spread, family, plan.power, plan.alpha, blocked=by_run)
        if math.isnan(sessions):
            raise InputError(f"An effect of {effect:g} with a spread of {spread:g} takes over a million sessions.")
        return int(sessions)

    tests: list[TestNeeds] = []
    for outcome, contrasts in groupby(planned, key=itemgetter(0)):
        effect, spread = _effect_and_spread(design, outcome, assumed, pilot)
        code = _code_of(design, outcome)
        noise = code and (spread.noise or _assumed_noise(code, assumed))
        value, upper = spread.value, spread.upper
        if code and noise:
            value, upper = noise.spread(value, code.sample), None if upper is None else noise.spread(upper, code.sample)
        for _, name, weights in contrasts:
            by_run = all(each in blocked for each, weight in zip(design.names, weights, strict=True) if weight)
            sizes = tuple(sorted(abs(weight) for weight in weights if weight))
            power_at = partial(power_of, sizes, effect, tests=family, alpha=plan.alpha, blocked=by_run)
            power = power_at(value, held)
            test: TestNeeds = {
                "name": name,
                "outcome": outcome,
                "weights": weights,
                "blocked": by_run,
                "effect": effect,
                "spread": spread.value,
                "spread_upper": spread.upper,
                "pilot_sessions": spread.sessions,
                "sessions_per_condition": needed(sizes, effect, value, by_run),
                "sessions_at_upper_limit": needed(sizes, effect, upper, by_run) if upper else None,
                "power_as_designed": None if math.isnan(power) else power,
            }
            if is_model_labelled(titles.get(outcome, "")):
                test["descriptive"] = True
            if code and noise:
                run = assumed.sessions or held
                at_run = partial(power_at, sessions=run)
                test["labels"] = label_needs(noise, spread.value, code.sample, run, plan.power, at_run)
            tests.append(test)
    return {
        "sessions_per_condition": max(test["sessions_per_condition"] for test in tests),
        "sessions_at_upper_limit": max(test["sessions_at_upper_limit"] or 0 for test in tests) if pilot else None,
        "sessions_as_designed": held,
        "power": plan.power,
        "alpha": plan.alpha,
        "tests": tests,
    }


def _code_of(design: StudyDesign, outcome: str) -> Code | None:
    """Return the code whose corrected value the outcome is."""
    code = next((each.code for each in code_outcomes(design.codes) if each.corrected == outcome), None)
    if is_corrected(outcome) and code is None:
        raise InputError(not_coded(outcome, planned_titles(design) if design.codes else {}))
    return code


def _assumed_noise(code: Code, assumed: Assumptions) -> LabelNoise:
    """The mean square of the model's errors is at least their variance, so this errs high."""
    variance = (assumed.label_error * (code.scale[1] - code.scale[0])) ** 2 if code.scale else assumed.label_error
    return LabelNoise([(variance, assumed.texts or math.inf)])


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
