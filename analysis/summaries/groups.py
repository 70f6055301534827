"""A game that was played in several fixed groups. The session's measures are the means over its groups."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, TypeVar

from analysis.results import SessionResult, Split, fixed_groups
from analysis.summaries.session import in_order
from analysis.summaries.undefined import Tree, Undefined, reason_at, under

DIFFERS = Undefined("This differs between the session's groups, and has no mean. Each group has it under `groups`.")
UNPLACED = Undefined("A silent member's group is not known, and this depends on it. Give them an empty row.")
OF_ONE_GROUP = Undefined("A range, an error or a test holds for one group only. Each group has it under `groups`.")
# The groups' ranges or tests are not those of the groups' mean, even if they are all equal.
NOT_AVERAGED = ("low", "high", "inside", "p", "u", "final_se", "se_by_round")
OF_EVERY_SESSION = {*SessionResult.__annotations__}
K = TypeVar("K")


def summed(counts: Iterable[Mapping[K, int]]) -> dict[K, int]:
    total: Counter[K] = Counter()
    for own in counts:
        total.update(own)
    return dict(total)


def pooled(results: Sequence[SessionResult]) -> Tree:
    """Return what every session has, for one that is made up of these groups or games."""
    first, replies = results[0], defaultdict(list)
    for own in (own for one in results for own in one["replies"]):
        replies[own["model"]].append({key: number for key, number in own.items() if isinstance(number, int)})
    return {
        **{key: first.get(key) for key in ("name", "game", "condition", "run", "language", "embedder") if key in first},
        **{key: summed(one.get(key) for one in results) for key in ("seats", "turns", "texts")},  # type: ignore[misc]
        "agent_turns": sum(one["agent_turns"] for one in results),
        "replies": [{"model": model, **summed(replies[model])} for model in in_order(replies)],
        "agent_models": in_order(model for one in results for model in one["agent_models"]),
        "rehearsal": any(one["rehearsal"] for one in results),
        "unread_texts": any(one["unread_texts"] for one in results),
        "splits": _splits(results),
    }


def _splits(results: Sequence[SessionResult]) -> dict[str, list[Split]]:
    found: dict[str, dict[str, list[Split]]] = defaultdict(lambda: defaultdict(list))
    for one in results:
        for column, entries in one["splits"].items():
            for entry in entries:
                found[column][entry["level"]].append(entry)

    def of_level(level: str, own: Sequence[Split]) -> Split:
        names = dict.fromkeys(name for entry in own for name in entry["means"])
        means = {name: fmean(entry["means"][name] for entry in own if name in entry["means"]) for name in names}
        return {"level": level, "turns": sum(entry["turns"] for entry in own), "means": means}

    return {column: [of_level(level, own[level]) for level in in_order(own)] for column, own in found.items()}


def mean_of_groups(groups: Mapping[str, SessionResult], curves: Container[str] = ()) -> Tree:
    """Return the session's result before it is settled. What one of its groups lacks, the session lacks."""
    results = list(groups.values())
    rounds = list(range(min(one["rounds"][0] for one in results), max(one["rounds"][-1] for one in results) + 1))
    phases = defaultdict(list)
    for phase in (phase for one in results for phase in one["phase_starts"]):
        phases[phase["phase"]].append(phase)
    starts = [summed(own) | {"phase": at, "round": min(each["round"] for each in own)} for at, own in phases.items()]
    measures = {
        name: {key: value for key, value in one.items() if key not in OF_EVERY_SESSION} for name, one in groups.items()
    }
    notes = list(dict.fromkeys(note for one in results for note in one.get("notes", ())))
    return {
        **pooled(results),
        "rounds": rounds,
        "phase_starts": sorted(starts, key=lambda phase: phase["round"]),
        **Averager(groups, rounds, curves).mean(measures, ""),
        "notes": notes,
    }


class Averager:
    """Takes the mean of the groups' trees, key by key. A curve is averaged by round."""

    def __init__(self, groups: Mapping[str, SessionResult], rounds: Sequence[int], curves: Container[str] = ()) -> None:
        self.groups, self.rounds, self.curves = groups, rounds, curves
        self.members = {player for one in groups.values() for player in one.get("members", ())}

    def mean(self, values: Mapping[str, Any], path: str) -> Any:
        """`values` holds each group's value at the path."""
        for name, value in values.items():
            if value is None or isinstance(value, Undefined):
                why = value.reason if value else reason_at(self.groups[name].get("undefined", {}), path)
                is_of_all = all(each is None or isinstance(each, Undefined) for each in values.values())
                return Undefined(why if why and is_of_all else f"Group {name} has no value. {why or ''}".strip())
        first, *others = values.values()
        if all(isinstance(value, dict) for value in values.values()):
            return self._of_tables(values, path)
        is_curve = path in self.curves or "by_round" in path or "by_repetition" in path
        if is_curve and all(isinstance(value, list) for value in values.values()):
            return self._of_lists(values, path)
        if others and path.rpartition(".")[2] in NOT_AVERAGED:
            return OF_ONE_GROUP
        if all(other == first for other in others):
            return first
        if all(isinstance(v, int | float) for v in values.values()):
            return fmean(values.values())
        return DIFFERS

    def _of_tables(self, tables: Mapping[str, Tree], path: str) -> Tree:
        by_key: dict[str, Tree] = defaultdict(dict)
        for name, table in tables.items():
            for key, value in table.items():
                by_key[key][name] = value
        is_by_player = all(key in self.members and len(own) == 1 for key, own in by_key.items())
        lacking = {} if is_by_player else dict.fromkeys(tables)
        return {key: self.mean(lacking | own, f"{path}.{key}".lstrip(".")) for key, own in by_key.items()}

    def _of_lists(self, lists: Mapping[str, list[Any]], path: str) -> object:
        rounds = {name: self.groups[name]["rounds"] for name in lists}
        if any(own != self.rounds for own in rounds.values()) and all(len(lists[n]) == len(rounds[n]) for n in lists):
            by_round = {name: dict(zip(rounds[name], own, strict=True)) for name, own in lists.items()}
            lists = {name: list(map(own.get, self.rounds)) for name, own in by_round.items()}
        if len(set(map(len, lists.values()))) > 1:
            return DIFFERS
        return [self.mean(dict(zip(lists, each, strict=True)), path) for each in zip(*lists.values(), strict=True)]


def where_alike(one: Any, other: Any) -> Any:
    """Return the first tree, undefined wherever the second differs from it."""
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: where_alike(value, other.get(key)) for key, value in one.items()}
    return one if one == other else UNPLACED


def groups_of(session: SessionResult) -> list[SessionResult]:
    """Return what a game's own analysis is given: the result of each group under its own name, or else the session's.

    A session's groups count as one in every test and interval, by `run_of`.
    """
    if not (groups := fixed_groups(session)):
        return [session]
    reasons: dict[str, dict[str, str]] = {name: {} for name in groups}
    for path, why in under(session.get("undefined", {}), "groups.").items():
        for dot in re.finditer(r"\.", path):  # A group's name may have a dot of its own.
            if (name := path[: dot.start()]) in reasons:
                reasons[name][path[dot.end() :]] = why
    return [own | {"name": group_name(session, name), "undefined": reasons[name]} for name, own in groups.items()]


def group_name(session: SessionResult, group: str) -> str:
    return f"{session['name']} (group {group})"
