"""Checking an `[analysis]` section against a study's conditions and their games."""

import math
from collections.abc import Iterator, Mapping, Sequence

from pydantic import ValidationError

from analysis.code_outcomes import code_titles, not_coded
from analysis.coding.codebook import Code
from analysis.design import MAX_CHANGES, AnalysisPlan, DesignCondition, ExclusionRules, StudyDesign
from analysis.offered_outcomes import by_part_names, offered_curves, offered_outcomes
from analysis.part_contrasts import check_contrast
from analysis.part_paths import CODES, split
from analysis.questions import FAMILIES, AskedQuestion, change_of, items_of, not_offered, outcome_titles
from language.errors import InputError
from language.validation_messages import unknown_name, validation_message
from studies.schema import SettingsError

# Thirds are written as 0.3333.
ROUNDING = 1e-3
LONGEST_NAME = 200


def read_plan(
    section: object,
    conditions: Sequence[DesignCondition],
    questions: Sequence[AskedQuestion] | None = None,
    codes: Sequence[Code] | None = None,
) -> AnalysisPlan:
    """The plan, or a SettingsError whose keys are dotted from `analysis`.

    Without `questions`, the outcomes of answers are not checked until the answers are read, and likewise for `codes`.
    """
    if not isinstance(section, dict):
        raise SettingsError({"analysis": "Write it as a table: [analysis]."})
    try:
        plan = AnalysisPlan.model_validate(section, strict=True)
    except ValidationError as error:
        problems = dict(reversed(list(_wrong_types(error))))
    else:
        plan = by_part_names(plan, _offered(conditions, plan))
        problems = dict(_wrong_names(plan, conditions))
        problems |= {} if questions is None else dict(_wrong_answers(plan, questions))
        problems |= {} if codes is None else dict(_wrong_codes(plan, codes))
    if problems:
        raise SettingsError({f"analysis.{key}": problem for key, problem in problems.items()})
    return plan


def _offered(conditions: Sequence[DesignCondition], plan: AnalysisPlan) -> dict[str, str]:
    return offered_outcomes(StudyDesign(name="", conditions=list(conditions), factors={}), plan.named_paths)


def _wrong_types(error: ValidationError) -> Iterator[tuple[str, str]]:
    for each in error.errors():
        path = [str(step) for step in each["loc"]]
        key = ".".join(path[:2] if path[0] in ("exclude", "contrasts", "changes") else path[:1])
        if each["type"] == "extra_forbidden":
            yield key, unknown_name("key", path[-1], (ExclusionRules if path[1:] else AnalysisPlan).model_fields)
        elif key == "outcomes":
            yield key, "List the primary outcomes by name, from 1 to 50 of them."
        elif key in ("effect", "spread"):
            yield key, "It must be a number above 0, or a table with one for each outcome."
        elif key.startswith("contrasts."):
            yield key, "It must be a list with a number for each condition, or a table of numbers by condition."
        elif key.startswith("changes"):
            yield key, f'Under [analysis.changes], write at most {MAX_CHANGES} of NAME = ["KEY_BEFORE", "KEY_AFTER"].'
        elif key in ("exclude", "contrasts"):
            yield key, f"Write it as a table of at most 1,000 entries: [analysis.{key}]."
        else:
            yield key, validation_message(each)


def _wrong_names(plan: AnalysisPlan, conditions: Sequence[DesignCondition]) -> Iterator[tuple[str, str]]:
    names, known = [each.name for each in conditions], _offered(conditions, plan)
    for name, pair in plan.part_contrasts.items():
        try:
            check_contrast(name, pair, known)
        except InputError as error:
            yield f"changes.{name}", str(error)
    for outcome in plan.outcomes:
        if outcome not in known and not outcome.startswith((*FAMILIES, CODES)):
            yield "outcomes", _not_offered(outcome, known, conditions)
    if len(set(plan.outcomes)) < len(plan.outcomes):
        yield "outcomes", "An outcome is listed twice."
    if plan.control is not None and plan.control not in names:
        yield "control", unknown_name(f"condition {plan.control!r}", plan.control, names)
    for key, given in (("effect", plan.effect), ("spread", plan.spread)):
        for outcome in given if isinstance(given, dict) else ():
            if outcome not in plan.outcomes:
                yield key, unknown_name(f"primary outcome {outcome!r}", outcome, plan.outcomes)
    for test, weights in plan.contrasts.items():
        if not test.strip() or len(test) > LONGEST_NAME or not test.isprintable():
            yield "contrasts", f"A contrast's name is one line of 1 to {LONGEST_NAME} characters."
        elif problem := _wrong_weights(weights, names):
            yield f"contrasts.{test}", problem
    primary = known.keys() & plan.outcomes
    for test, weights in plan.contrasts.items():
        weighed = weights if isinstance(weights, dict) else dict(zip(names, weights, strict=False))
        for each in conditions:
            if weighed.get(each.name) and (absent := primary - _offered([each], plan).keys()):
                yield f"contrasts.{test}", f"The game of {each.name!r} has no outcome {min(absent)!r}."


def _wrong_answers(plan: AnalysisPlan, questions: Sequence[AskedQuestion]) -> Iterator[tuple[str, str]]:
    items, changes = items_of(questions), {}
    for name, pair in plan.answer_changes.items():
        try:
            changes[name] = change_of(name, pair, items)
        except InputError as error:
            yield f"changes.{name}", str(error)
            return
    titles = outcome_titles(items, changes)
    for outcome in plan.answer_outcomes:
        if outcome not in titles:
            yield "outcomes", not_offered(outcome, titles)


def _wrong_codes(plan: AnalysisPlan, codes: Sequence[Code]) -> Iterator[tuple[str, str]]:
    titles = code_titles(codes)
    yield from (("outcomes", not_coded(outcome, titles)) for outcome in plan.code_outcomes if outcome not in titles)


def _not_offered(outcome: str, known: Mapping[str, str], conditions: Sequence[DesignCondition]) -> str:
    if own := [path for path in known if split(path)[1] == outcome]:
        return f"Several games have the outcome {outcome!r}. Name one: {', '.join(own)}."
    if (excess := f"{outcome}_excess") in known:
        return f"{outcome!r} changes with the share of agents even if all seats behave alike. Name {excess!r}."
    offered = ", ".join(known) or "none"
    if curves := ", ".join(offered_curves(StudyDesign(name="", conditions=list(conditions), factors={}))):
        offered += f". For the mean of a curve's last 5 rounds, add _last_5 to one of: {curves}"
    answers = "A question gives answers.KEY.mean, and a change between two changes.NAME.mean."
    return f"{unknown_name(f'outcome {outcome!r}', outcome, known)} The game offers: {offered}. {answers}"


def _wrong_weights(weights: Sequence[float] | Mapping[str, float], names: Sequence[str]) -> str | None:
    if isinstance(weights, Mapping):
        if unknown := [name for name in weights if name not in names]:
            return unknown_name(f"condition {unknown[0]!r}", unknown[0], names)
        weights = list(weights.values())
    elif len(weights) != len(names):
        return f"It has {len(weights)} weights, and needs one for each of the {len(names)} conditions, in their order."
    if (size := math.fsum(map(abs, weights))) < 1e-9:
        return "All of its weights are 0."
    if abs(total := math.fsum(weights)) > ROUNDING * size:
        return f"Its weights add up to {total:g}. Those of a contrast add up to 0; write a third as 0.3333."
    return None
