"""How well a model and people agree on a code, and whether the model errs more in some condition or for some kind."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

from analysis.coding.codebook import Code
from analysis.coding.results import Agreement, ErrorRate, ModelErrors
from analysis.inference.cells import Cell, jointly, per_run, value_of, weighed
from analysis.measures import coding
from analysis.measures.power import pooled_spread
from analysis.measures.results import Test
from analysis.measures.vectors import Floats
from analysis.results import SessionResult
from analysis.summaries.conditions import by_condition
from analysis.summaries.labelled_texts import LabelledText, LabelledTexts
from analysis.summaries.undefined import Undefined, explain

KINDS = ("agent", "human")
NOT_BOTH = Undefined("No text was labelled by both a model and a person.")
NOT_TWO = Undefined("No text was labelled by two people.")
ALL_THE_SAME = "All the labels that are compared are the same."
MOST_POINTS = 11


def _checked(texts: Iterable[LabelledText], model: str) -> list[LabelledText]:
    return [text for text in texts if text.people and model in text.models]


def agreement(labelled: LabelledTexts, model: str) -> Agreement[Undefined]:
    """Each text weighs 1 / chance, and the people who labelled it share that weight."""
    texts = [text for own in labelled.sessions.values() for text in own]
    checked, repeated = _checked(texts, model), [text for text in texts if len(text.people) > 1]
    found: Agreement[Undefined] = {
        "texts": len(checked),
        "kappa": NOT_BOTH,
        "confusions": NOT_BOTH,
        "coders": len({coder for text in texts for coder in text.people}),
        "texts_with_two_coders": len(repeated),
        "alpha": NOT_TWO,
    }
    if repeated:
        labels = [np.array(list(text.people.values())) for text in repeated]
        found["alpha"] = explain(coding.alpha(labels, np.array([text.weight for text in repeated])), ALL_THE_SAME)
    if checked:
        pairs = [(y, t.models[model], t.weight / len(t.people)) for t in checked for y in t.people.values()]
        people, models, weights = map(np.array, zip(*pairs, strict=True))
        found["kappa"] = explain(coding.kappa(people, models, weights), ALL_THE_SAME)
        found["confusions"] = _confusions(labelled.code, people, models, weights)
    return found


def _confusions(code: Code, people: Floats, model: Floats, weights: Floats) -> dict[str, dict[str, float]]:
    """The weighted share of texts, by the people's label and then the model's. A score goes to the nearest point."""
    if code.scale:
        span = code.scale[1] - code.scale[0]
        points = np.linspace(code.scale[0], code.scale[1], int(span) + 1 if span in range(2, MOST_POINTS) else 5)
        names = [f"{point:g}" for point in points]
        rows, columns = (np.abs(own - points).argmin(axis=1) for own in (people, model))
    else:
        names, rows, columns = list(code.options), people.argmax(axis=1), model.argmax(axis=1)
    table = np.zeros((len(names), len(names)))
    np.add.at(table, (rows, columns), weights / weights.sum())
    return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, table.tolist(), strict=True)}


def _errors(texts: Sequence[LabelledText], model: str) -> list[float]:
    """For each text, the share of its people whom the model contradicts, or on a scale its mean distance from them."""
    return [fmean(np.abs(y - text.models[model]).max() for y in text.people.values()) for text in texts]


def _error(texts: Sequence[LabelledText], model: str) -> float:
    return fmean(_errors(texts, model), [text.weight for text in texts])


def _rate(sessions: Iterable[Sequence[LabelledText]], model: str) -> ErrorRate[Undefined]:
    checked = list(filter(None, sessions))
    texts = [text for own in checked for text in own]
    return {"error": _error(texts, model) if texts else NOT_BOTH, "texts": len(texts), "sessions": len(checked)}


def model_errors(
    labelled: LabelledTexts, model: str, sessions: Sequence[SessionResult], alpha: float
) -> ModelErrors[Undefined]:
    """The rates pool the texts, and the tests take one value from each session."""
    checked = {one["name"]: _checked(labelled.sessions.get(one["name"], ()), model) for one in sessions}
    of_kind = {kind: {name: [t for t in own if t.kind == kind] for name, own in checked.items()} for kind in KINDS}
    groups = by_condition(sessions)
    cells = {
        name: [value for one in own if (t := checked[one["name"]]) and (value := value_of(one, _error(t, model)))]
        for name, own in groups.items()
    }
    return {
        "overall": _rate(checked.values(), model),
        "by_condition": {name: _rate((checked[one["name"]] for one in own), model) for name, own in groups.items()},
        "by_kind": {kind: _rate(own.values(), model) for kind, own in of_kind.items()},
        "between_conditions": _between_conditions(cells, alpha),
        "between_kinds": _between_kinds(of_kind, model, sessions, alpha),
    }


def _between_conditions(cells: Mapping[str, Cell], alpha: float) -> Test[Undefined] | Undefined:
    tested = {name: cell for name, cell in cells.items() if len(per_run(cell)) > 1}
    if len(tested) < 2:
        return Undefined("Comparing the model's errors takes two conditions with two checked sessions each.")
    if len(tested) == 2:
        return {"name": "{1} minus {0}".format(*tested), **weighed(list(tested.values()), [-1, 1], alpha)}
    test = jointly(list(tested.values()), np.eye(len(tested)) - 1 / len(tested))
    return {"name": f"any difference among {len(tested)} conditions", **test}


def _between_kinds(
    of_kind: Mapping[str, Mapping[str, list[LabelledText]]], model: str, sessions: Sequence[SessionResult], alpha: float
) -> Test[Undefined] | Undefined:
    """The error on agents' texts minus that on people's, within each session that has both.

    A kind with few sampled texts often shows no error at all, and the gaps then vary too little. So the test must also
    pass with the variance that the gaps would have if errors fell on a session's texts at random.
    """
    gaps, errors, shares = [], [], []
    for one in sessions:
        agents, people = (of_kind[kind][one["name"]] for kind in KINDS)
        if agents and people and (gap := value_of(one, _error(agents, model) - _error(people, model))):
            gaps.append(gap)
            errors.append(_errors([*agents, *people], model))
            weights = [np.array([text.weight for text in own]) for own in (agents, people)]
            shares.append(sum(np.square(own / own.sum()).sum() for own in weights))
    if len(gaps) < 2:
        return Undefined("Comparing the kinds takes two sessions in which texts of both were checked.")
    spread, _, df = pooled_spread(errors)
    pooled = (spread**2 * fmean(shares), df) if spread else None
    return {"name": "agents’ texts minus people’s", **weighed([gaps], [1], alpha, pooled)}
