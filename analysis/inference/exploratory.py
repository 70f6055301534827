"""Every test that the design allows and nobody planned. Holm's correction runs over those of one outcome."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from analysis.game import Analysed
from analysis.inference import splits
from analysis.inference.cells import Cell, Value, value_of, weighed, with_holm
from analysis.inference.effects import effects
from analysis.inference.events import changes
from analysis.inference.factors import order_factor
from analysis.measures.results import Test
from analysis.questions import is_difference
from analysis.results import dig
from analysis.summaries.conditions import outcomes
from analysis.summaries.undefined import Undefined


def exploratory(analysed: Analysed, alpha: float) -> list[Test[Undefined]]:
    families = defaultdict(list)
    for test in (*_of_outcomes(analysed, alpha), *splits.within_sessions(analysed.sessions, alpha)):
        families[test["outcome"]].append(test)
    return [
        test
        for family in families.values()
        for test in with_holm(family, sum(not isinstance(test["p"], Undefined) for test in family))
    ]


def _of_outcomes(analysed: Analysed, alpha: float) -> Iterator[Test[Undefined]]:
    sessions = analysed.sessions
    conditions = {one["name"]: name for name, own in analysed.by_condition.items() for one in own}
    factors = analysed.factors or {"condition": conditions}
    whole = splits.of_whole_sessions(sessions, factors)

    def cells(values: Mapping[str, Value]) -> dict[str, Cell]:
        return {
            name: cell
            for name, own in analysed.by_condition.items()
            if (cell := [values[one["name"]] for one in own if one["name"] in values])
        }

    def compared(values: Mapping[str, Value]) -> Iterator[Test[Undefined]]:
        yield from effects(values, factors, alpha, by_level=bool(analysed.factors))
        # The other factors are tested over all orders, whose cells would otherwise be too small.
        for order, levels in order_factor(sessions, factors).items():
            with_order = effects(values, {**factors, order: levels}, alpha, by_level=bool(analysed.factors))
            yield from (test for test in with_order if order in test["factors"])
        others = cells(values)
        if control := others.pop(analysed.control, None):
            for name, cell in others.items():
                test = weighed([cell, control], [1, -1], alpha)
                yield {"kind": "control", "name": f"{name} against {analysed.control}", **test}
        yield from splits.between_sessions(values, conditions, whole, alpha)

    for path, title in outcomes(sessions).items():
        values = {one["name"]: value for one in sessions if (value := value_of(one, dig(one, path)))}
        about: Test[Undefined] = {"outcome": path, "title": title}
        yield from (about | test for test in compared(values))
        for name, cell in cells(values).items() if is_difference(path) else ():
            yield about | {"kind": "change", "name": f"after minus before in {name}", **weighed([cell], [1], alpha)}
    for change in changes(sessions, analysed.options.final_rounds):
        about = {"outcome": change.outcome, "title": change.title, "window": change.window}
        own = {session: value for session, value in change.values.items() if session in change.with_event}
        for name, cell in cells(own).items():
            yield about | {"kind": "event", "name": f"after minus before in {name}", **weighed([cell], [1], alpha)}
        yield from (about | test for test in compared(change.values))
