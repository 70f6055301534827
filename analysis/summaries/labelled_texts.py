"""Each text of a session with the labels that models and people gave it."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from analysis.coding.codebook import MODEL, Code
from analysis.coding.texts import PLACE, texts_of
from analysis.measures.vectors import Floats


@dataclass
class LabelledText:
    """`models` and `people` hold each coder's label. `sample` holds those of the people that came with a chance."""

    kind: str
    models: dict[str, Floats] = field(default_factory=dict)
    people: dict[str, Floats] = field(default_factory=dict)
    sample: dict[str, Floats] = field(default_factory=dict)
    chance: float | None = None

    @property
    def weight(self) -> float:
        return 1 / (self.chance or 1)


@dataclass
class LabelledTexts:
    """One code's texts by session. The first of the `models` gives the estimates."""

    code: Code
    sessions: Mapping[str, list[LabelledText]]
    models: list[str]


def as_numbers(code: Code, label: str) -> Floats:
    """Return a label as `analysis.measures.coding` takes it."""
    return np.array([float(label)] if code.scale else [float(label == option) for option in code.options])


def labelled_texts(code: Code, turns: pd.DataFrame, labels: pd.DataFrame | None) -> LabelledTexts:
    """Join the labels to the texts of `turns`. An erased or excluded text is none of those, so its labels drop out."""
    kinds = turns.reindex(columns=["session", "player", "kind"]).groupby(["session", "player"])["kind"].first()
    kind_of = kinds.replace("scripted", "human").to_dict()
    sessions, texts = defaultdict(list), dict[Hashable, LabelledText]()
    for text in texts_of(turns, code.model_copy(update={"context": 0})):
        texts[text.place] = LabelledText(kind_of[text.session, text.player])
        sessions[text.session].append(texts[text.place])
    models: dict[str, None] = {}
    for row in () if labels is None else labels[labels["code"] == code.key].to_dict("records"):
        given = {row["coder"].removeprefix(MODEL): as_numbers(code, row["label"])} if row["label"] else {}
        if (labelled := texts.get(tuple(row[column] for column in PLACE))) is None:
            continue
        if row["coder"].startswith(MODEL):
            labelled.models |= given
            models |= dict.fromkeys(given)
            continue
        labelled.people |= given
        if row["chance"]:
            labelled.sample |= given
            labelled.chance = row["chance"]
    return LabelledTexts(code, dict(sessions), list(models))
