"""The design as it was played, the planned tests and the exploratory ones."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from math import prod
from operator import itemgetter

from analysis.design import DesignCondition, StudyDesign
from analysis.game import Analysed
from analysis.inference.cells import cell_of, weighed, with_holm
from analysis.inference.exploratory import exploratory
from analysis.inference.factors import order_factor
from analysis.labels import is_model_labelled
from analysis.measures.results import Level, Test
from analysis.measures.statistics import ALPHA
from analysis.offered_outcomes import planned_titles
from analysis.report.parts import some, spelled
from analysis.results import LeftOut, SettingValue, StudyFindings
from analysis.summaries import attrition
from analysis.summaries.conditions import outcomes
from analysis.summaries.undefined import Undefined, merged


def findings(analysed: Analysed, design: StudyDesign | None, left_out: Sequence[LeftOut]) -> StudyFindings[Undefined]:
    plan, groups, factors = design.plan if design else None, analysed.by_condition, analysed.factors
    alpha = plan.alpha if plan else ALPHA
    names = list(dict.fromkeys([*(design.names if design else []), *groups]))
    sizes = {factor: Counter(levels.values()) for factor, levels in factors.items()}
    orders = {factor: Counter(levels.values()) for factor, levels in order_factor(analysed.sessions, factors).items()}
    played = {tuple(levels.get(one["name"]) for levels in factors.values()) for one in analysed.sessions}
    return {
        "design": {
            "name": design.name if design else "",
            "frozen_hash": design and design.frozen_hash or "",
            "conditions": [{"name": name, "sessions": len(groups.get(name, ()))} for name in names],
            "factors": [
                {"name": name, "levels": [*own], "sessions": [*own.values()]} for name, own in (sizes | orders).items()
            ],
            "crossed": len(factors) > 1 and sum(None not in cell for cell in played) == prod(map(len, sizes.values())),
            "control": analysed.control,
            "alpha": alpha,
            "plan": plan.model_dump(exclude_none=True) if plan else {},
            "levels": _levels(analysed),
            "settings": _settings([*design.conditions, *design.other_versions] if design else []),
            "prompts": list(
                dict.fromkeys(key for each in (design.conditions if design else []) for key in each.prompts)
            ),
        },
        "left_out": [_without_blank_player(entry.copy()) for entry in left_out],
        "attrition": list(attrition.by_condition(groups, left_out)),
        "planned": _marked(_planned(analysed, design)) if design else [],
        "exploratory": _marked(exploratory(analysed, alpha)),
    }


def _marked(tests: Sequence[Test[Undefined]]) -> list[Test[Undefined]]:
    return [test | {"descriptive": True} if is_model_labelled(test["title"]) else test for test in tests]


def _without_blank_player(entry: LeftOut) -> LeftOut:
    if entry.get("player") is None:
        entry.pop("player", None)
    return entry


def _levels(analysed: Analysed) -> dict[str, dict[str, Level]]:
    """By factor, the level of each condition whose sessions all have the same."""
    found: dict[str, dict[str, Level]] = defaultdict(dict)
    for factor, levels in analysed.factors.items():
        for name, sessions in analysed.by_condition.items():
            level, *others = {levels.get(one["name"]) for one in sessions}
            if factor != "condition" and level is not None and not others:
                found[factor][name] = level
    return dict(found)


def _settings(conditions: Sequence[DesignCondition]) -> dict[str, list[SettingValue]]:
    """Each setting's values, with the conditions that have them. A list or a table is given as JSON text."""
    held: dict[str, dict[Level, list[str]]] = defaultdict(lambda: defaultdict(list))
    for each in conditions:
        for key, value in each.settings.items():
            plain = value if isinstance(value, str | int | float) else json.dumps(value, ensure_ascii=False)
            held[key][plain].append(each.name)
    return {key: [{"value": value, "conditions": own[value]} for value in own] for key, own in held.items()}


def _planned(analysed: Analysed, design: StudyDesign) -> list[Test[Undefined]]:
    if design.plan is None:
        return []
    tests: list[Test[Undefined]] = []
    titles = planned_titles(design) | outcomes(analysed.sessions)
    for outcome, family in groupby(design.planned_family(), key=itemgetter(0)):
        cells = [cell_of(analysed.by_condition.get(name, ()), outcome) for name in design.names]
        for _, name, weights in family:
            test = weighed(cells, weights, design.plan.alpha)
            short = [c for c, cell, w in zip(design.names, cells, weights, strict=True) if w and len(cell) < 2]
            if short:
                why = Undefined(f"A test needs two or more sessions with this measure in: {some(short)}.")
                test = merged(test, {key: why for key, value in test.items() if isinstance(value, Undefined)})
            title = titles.get(outcome, spelled(outcome))
            tests.append({"name": name, "outcome": outcome, "title": title, "weights": weights, **test})
    # A planned test that cannot be made stays in the family, so that missing data never ease the others.
    return with_holm(tests, len(tests))
