"""How NaN becomes null with a reason."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeVar, overload

import numpy as np

from analysis.measures.vectors import Floats

Tree = dict[str, Any]
"""What the `measure` of a game from outside may return. The shipped games declare their keys."""
T = TypeVar("T")


@dataclass(frozen=True)
class Undefined:
    reason: str


@overload
def explain(value: float, reason: str) -> float | Undefined: ...
@overload
def explain(value: Floats | list[float], reason: str) -> list[float | Undefined]: ...
@overload
def explain(value: T, reason: str) -> T: ...
def explain(value: object, reason: str) -> object:
    """The value in plain Python, with the reason in the place of each NaN. A reason given earlier stays."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: explain(item, reason) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [explain(item, reason) for item in value]
    return Undefined(reason) if isinstance(value, float) and not math.isfinite(value) else value


def settle(tree: Mapping[str, object]) -> tuple[Any, dict[str, str]]:
    """The tree as strict JSON, and the reason for each null by its dotted path. A list of numbers has one entry.

    This turns a `Shape[Undefined]` into a `Shape[None]`, which Python's types cannot say, so the caller names the type.
    """
    reasons: dict[str, str] = {}

    def walk(value: object, path: str) -> object:
        if isinstance(value, Undefined):
            reasons.setdefault(path[1:], value.reason)
            return None
        if isinstance(value, dict):
            return {key: walk(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item, f"{path}.{i}" if isinstance(item, dict) else path) for i, item in enumerate(value)]
        return value

    return walk(explain(tree, "There are too few values to compute this."), ""), reasons


def merged(tree: T, more: object) -> T:
    """A copy of the tree with the keys of `more` added at every depth. Where both have a value, `more` wins."""
    both = copy(tree)
    if isinstance(both, dict) and isinstance(more, dict):
        for key, value in more.items():
            both[key] = (
                merged(both[key], value) if isinstance(both.get(key), dict) and isinstance(value, dict) else value
            )
    return both


def reason_at(reasons: Mapping[str, str], path: str) -> str | None:
    """Return why the value at a path is null. The reason may be given for a whole branch that it is in."""
    while path and path not in reasons:
        path = path.rpartition(".")[0]
    return reasons.get(path)


def under(tree: Mapping[str, T], prefix: str) -> dict[str, T]:
    """Return the entries whose keys begin with the prefix, without it."""
    return {key.removeprefix(prefix): value for key, value in tree.items() if key.startswith(prefix)}
