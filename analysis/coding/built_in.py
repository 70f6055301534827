"""A codebook that a game declares itself, and what a judge must offer to score texts by it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from analysis.coding.codebook import Code
from language.replies import Unreadable

Scores = dict[str, float]


@dataclass(frozen=True)
class BuiltInCodebook:
    """Its codes are scales, and one `prompt` asks for all of them in one call for each text.

    `version` is part of every cache key. Scores cost calls, so change it only when a reply would give other scores.
    """

    codes: Sequence[Code] = ()
    prompt: str = ""
    version: str = ""

    @property
    def scales(self) -> dict[str, list[float]]:
        return {code.key: code.scale for code in self.codes if code.scale}

    def read_scores(self, reply: str) -> Scores:
        """Read the one JSON object in a reply, which must give a number on its scale for every code."""
        try:
            (body,) = map(json.loads, set(re.findall(r"\{[^{}]*\}", reply)))
        except (ValueError, RecursionError):
            raise Unreadable("The reply is not one JSON object.") from None
        scores = {key.lower(): value for key, value in body.items()}
        for key, (low, high) in self.scales.items():
            if type(scores.get(key)) not in (int, float) or not low <= scores[key] <= high:
                raise Unreadable(f"The reply does not give {key} a score from {low:g} to {high:g}.")
        return {key: float(scores[key]) for key in self.scales}


class Judge(Protocol):
    name: str
    identity: str
    """Changes whenever the scores might."""
    failure: str
    """Why the judge stopped working, or ""."""

    def score(self, texts: Sequence[str]) -> dict[str, Scores]:
        """The scores of those texts that could be scored."""
