"""Every p value and interval that a result can hold, and the kind of evidence that it is.

`claims` refuses one that is not listed here, and the tests require a null study for each kind in `EVIDENCE`. So a new
test cannot reach a report without being calibrated, or being listed as descriptive.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, get_origin

from analysis.measures.results import Curve, Estimate
from analysis.measures.statistics import ALPHA
from analysis.summaries.undefined import Tree
from games.opinion.analysis.results import CampSummary, CellMeans

OPINION_KEYS = CellMeans.__annotations__ | CampSummary.__annotations__
OPINION_MEANS = "|".join(key for key, shape in OPINION_KEYS.items() if get_origin(shape) in (Curve, Estimate))
# By its path, in which * is one name or place. An exploratory test names its own kind.
PATHS = {
    "findings/planned/*": "planned contrast",
    "findings/exploratory/*": "[kind]",
    "comparisons/tests/*": "pair of conditions",
    "conditions/*/(measures/*|curves/*|consensus_by_round)": "mean over sessions",
    f"opinion/cells/*/(camps/*/)?({OPINION_MEANS})": "mean over sessions",
    "codes/*/(other_models/*/)?errors/between_conditions": "model's error between conditions",
    "codes/*/(other_models/*/)?errors/between_kinds": "model's error between kinds",
    "reference/*/*": "mean over sessions",
    "(comparisons/*/differences|departures)/*": "mean over sessions",  # of a replay
    "opinion/cells/*/net_shift": "net shift",
    "naming/bias/*": "equal chances",
    "naming/bias/*/names/*/(individual|collective)": "share",
    "naming/tipping/*/points/*/flipped": "share",
    "willingness/clustered_by_session/coefficients/*": "willingness, errors by session",
    "willingness/clustered_by_person/coefficients/*": "willingness, errors by person",
    "willingness/(interaction/)?coefficients/*": "willingness, HC3 errors",
    "comparisons/descriptive/*": "between players",
    "sessions/*/movement/*/test": "between players",
    "sessions/*/consensus": "between players",
    "questionnaire/*/*": "between players",
    "late_minus_early/*/*": "between players",
    "opinion/alignment_against_distance": "correlation over all sessions",
    "sessions/*/(*/)+(*_chance|shuffled/*)": "chance range",
    "sessions/*/contribution/range": "range over settings",
}
EVIDENCE = {
    *("planned contrast", "main effect", "interaction", "trend", "level", "control", "event", "change"),
    *("split within session", "split within condition", "split within study"),
    *("pair of conditions", "pair of conditions, permuted", "mean over sessions", "net shift"),
    *("equal chances", "share", "willingness, about conditions", "willingness, errors by session"),
    *("model's error between conditions", "model's error between kinds"),
}
# The report says of each of these that it is no evidence, or does not print it.
DESCRIPTIVE = {
    *("willingness, HC3 errors", "willingness, errors by person", "willingness, from one session"),
    *("between players", "correlation over all sessions", "chance range", "range over settings", "model-labelled"),
}
INFERENTIAL = re.compile(r"p|p_.+|low|high|se|se_.+|.+_se")
PATTERNS = {re.compile(path.replace("*", "[^/]*")): kind for path, kind in PATHS.items()}


class Claim(NamedTuple):
    kind: str
    path: str
    test: Tree


def claims(node: object, path: str = "") -> Iterator[Claim]:
    """Each part of a result that holds a p value, an interval or a standard error."""
    if isinstance(node, dict) and any(INFERENTIAL.fullmatch(key) for key in node):
        kind = _kind(node, path)
        if kind not in EVIDENCE | DESCRIPTIVE:
            raise LookupError(f"The test at {path} is of no calibrated kind. List it in {__name__}.")
        yield Claim(kind, path, node)
        if "p_permutation" in node:
            yield Claim(f"{kind}, permuted", path, node)
    for key, item in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        if isinstance(item, dict | list):
            yield from claims(item, f"{path}/{str(key).replace('/', ' ')}".removeprefix("/"))


def is_false(claim: Claim, truth: float = 0) -> bool:
    """A test that could not be made claims nothing."""
    keys = ("p_permutation",) if claim.kind.endswith("permuted") else ("p", "p_welch")
    if p := [claim.test[key] for key in keys if key in claim.test]:
        return isinstance(p[0], float) and bool(p[0] < ALPHA)
    low, high = claim.test["low"], claim.test["high"]
    return isinstance(low, float) and bool(low > truth + 1e-9 or high < truth - 1e-9)


def _kind(test: Tree, path: str) -> str:
    path = re.sub(r"(^|(?<=/))(parts|groups)/[^/]*/", "", path)  # A part and a group hold what the game has alone.
    kind = next((kind for pattern, kind in PATTERNS.items() if pattern.fullmatch(path)), "")
    if path.startswith("findings/") and test.get("descriptive"):
        return "model-labelled"
    if "is_baseline" in test and test["descriptive"]:
        return "between players"
    if kind == "[kind]":
        return f"split within {test['within']}" if test["kind"] == "split" else str(test["kind"])
    if kind.startswith("willingness") and re.search(r"/intercept$|condition\[", path):
        return "willingness, from one session" if test.get("descriptive") else "willingness, about conditions"
    return kind
