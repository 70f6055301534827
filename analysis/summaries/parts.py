"""A session's result from those of its games and their groups, and the order in which it took its parts."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.design import StudyDesign
from analysis.installed import analysis_of, game_of
from analysis.part_paths import title_of
from analysis.reading.columns import FIXED_GROUP, OF_PARTS
from analysis.reading.parts import FROM_SITE, leavers, split_groups, split_parts
from analysis.results import SessionResult
from analysis.summaries.attrition import dropouts
from analysis.summaries.groups import OF_EVERY_SESSION, group_name, mean_of_groups, pooled, where_alike
from analysis.summaries.session import in_order, is_conversation
from analysis.summaries.undefined import Tree, Undefined, settle

Measure = Callable[[str, pd.DataFrame, pd.DataFrame | None], SessionResult]
"""Gives the result of a game alone, from the part's name, the turns and the ratings."""

UNPLAYED = Undefined("The session did not play this game.")


def game_titles(turns: pd.DataFrame, design: StudyDesign | None) -> dict[str, str]:
    """Return the title of each game of a transcript with parts: those of the design as listed, and then any other."""
    if not turns.attrs.get("has_parts"):
        return {}
    listed = {part.name: part.title for part in design.parts if part.game} if design else {}
    return listed | {name: listed.get(name) or title_of(name) for name in turns["part"].unique()}


def whole_session(
    turns: pd.DataFrame, ratings: pd.DataFrame | None, measure: Measure, titles: Mapping[str, str]
) -> SessionResult:
    """Return one session's result. With parts, `titles` names each game that it could have played."""
    parts = split_parts(turns)
    if "" in parts:
        return _of_game("", turns, ratings, measure)
    games = Counter(map(game_of, parts.values()))
    played: dict[str, Any] = {}
    for name, rows in parts.items():
        # Ratings that name no part could be of either, where one game is played twice.
        own = ratings if games[game_of(rows)] == 1 else None
        if ratings is not None and "part" in ratings:
            own = ratings[ratings["part"] == name].drop(columns="part")
        number = {"part_number": rows["part_number"].iloc[0]} if "part_number" in rows else {}
        played[name] = {**_of_game(name, rows, own, measure), "title": titles[name], **number}
    whole = pooled(list(played.values()))
    people, lost = people_of(list(parts.values()))
    whole["seats"] = {key: max(one["seats"][key] for one in played.values()) for key in whole["seats"]}
    whole["seats"] |= {"people": len(people), "dropped_out": len(lost)}
    whole["splits"] = {column: [each | {"means": {}} for each in own] for column, own in whole["splits"].items()}
    notes = [f"{titles[name]}: {note}" for name, one in played.items() for note in one["notes"]]
    notes += _absences(parts, titles)
    whole |= {"game": "", "rounds": [], "phase_starts": [], "notes": notes}
    return _with_branches(whole, "parts", {name: played.get(name, UNPLAYED) for name in titles})


def people_of(parts: Sequence[pd.DataFrame]) -> tuple[set[str], set[str]]:
    """Return a session's people, and those who dropped out in one of its games or between two."""
    people, lost = zip(*(dropouts(own, analysis_of(game_of(own)).plays_every_round) for own in parts), strict=True)
    return set[str]().union(*people), set[str]().union(*lost, *leavers(parts))


def _absences(parts: Mapping[str, pd.DataFrame], titles: Mapping[str, str]) -> Iterator[str]:
    yield from (f"{title} was not played." for name, title in titles.items() if name not in parts)
    everyone = {player for rows in parts.values() for player in rows["player"]}
    for name, rows in parts.items():
        if is_conversation(rows) and not rows.attrs.get(FROM_SITE) and everyone - set(rows["player"]):
            yield (
                f"{titles[name]}: Some players of other parts have no row here, and do not count as its members. If "
                "they were there and silent, give each an empty row."
            )


def _with_branches(whole: Tree, key: str, branches: Mapping[str, Mapping[str, object] | Undefined]) -> SessionResult:
    """Settle a result and put results that are settled already under one of its keys, with their reasons."""
    settled, reasons = settle(whole | {key: {n: own for n, own in branches.items() if isinstance(own, Undefined)}})
    settled[key] = dict.fromkeys(branches)
    for name, own in branches.items():
        if not isinstance(own, Undefined):
            settled[key][name] = branch = dict(own)
            reasons |= {f"{key}.{name}.{path}": why for path, why in branch.pop("undefined").items()}  # type: ignore[attr-defined]
    result: SessionResult = settled | {"undefined": reasons}
    return result


def _of_game(part: str, turns: pd.DataFrame, ratings: pd.DataFrame | None, measure: Measure) -> SessionResult:
    """Return one game's result, which with several fixed groups is their mean."""

    def alone(rows: pd.DataFrame, rated: pd.DataFrame | None) -> SessionResult:
        return measure(part, rows.drop(columns=rows.columns.intersection(OF_PARTS * bool(_marks(turns)))), rated)

    def of_group(rows: pd.DataFrame) -> SessionResult:
        rated = ratings
        if ratings is not None:
            theirs, own = ("player", "player") if "player" in ratings else ("own_text", "text")
            rated = ratings[ratings[theirs].isin(rows[own])]
        return alone(rows, rated) | {"members": in_order(rows["player"]), "group_of": rows["session"].iloc[0]}

    matched: SessionResult = _matched(turns)  # type: ignore[assignment]
    if not (groups := split_groups(turns)):
        return alone(turns, ratings) | matched
    results = {name: of_group(rows) for name, rows in groups.items()}
    curves = analysis_of(game_of(turns)).curves
    whole: Tree = {**mean_of_groups(results, curves), **matched}
    if len(unplaced := turns[turns[FIXED_GROUP].isna()]) and is_conversation(turns):
        widened = {name: turns[turns[FIXED_GROUP].isna() | (turns[FIXED_GROUP] == name)] for name in groups}
        other = mean_of_groups({name: of_group(rows) for name, rows in widened.items()}, curves)
        whole |= {key: where_alike(whole[key], other.get(key)) for key in whole.keys() - OF_EVERY_SESSION}
    if len(unplaced):
        whole["notes"].append(f"Players with no group are in no group's measures: {unplaced['player'].nunique():,}.")
    named = {name: own | {"name": group_name(own, name)} for name, own in results.items()}
    return _with_branches(whole, "groups", named)


def _marks(turns: pd.DataFrame) -> bool:
    """Whether `OF_PARTS` are the columns that reading added. Otherwise a game may have its own of such a name."""
    return bool(turns.attrs.get("has_parts")) or FIXED_GROUP in turns


def _matched(turns: pd.DataFrame) -> Tree:
    if not (_marks(turns) and "group_matched" in turns):
        return {}
    known = turns[turns["group_matched"].notna()]
    got = known["group_matched"].groupby(known[FIXED_GROUP] if FIXED_GROUP in known else known["session"]).all()
    return {"matched_groups": {"total": len(got), "with_their_mix": int(got.sum())}} if len(got) else {}


def orders(sessions: Sequence[SessionResult], design: StudyDesign | None) -> dict[str, str]:
    """Return the order of each session for which it is known, if the sessions differ in it.

    The order names the parts whose place varies. A session that stopped early gets the one order that fits it.
    """
    moving = {part.name for part in design.parts if part.is_counterbalanced} if design else set()
    places: dict[str, dict[str, int]] = {}
    for one in sessions:
        frozen = design.played[one["name"]].order if design and one["name"] in design.played else []
        games = {name: own["part_number"] for name, own in one.get("parts", {}).items() if own and "part_number" in own}
        listed = {name: place for place, name in enumerate(filter(moving.__contains__, frozen), 1)}
        places[one["name"]] = listed if frozen else games
    seen = Counter(name for name, _ in {item for own in places.values() for item in own.items()})
    varying = {name for name, count in seen.items() if count > 1}
    known = {session: frozenset(i for i in own.items() if i[0] in varying) for session, own in places.items()}
    whole = {own for own in known.values() if len(own) == len(varying)}
    titles = {part.name: part.title for part in design.parts} if design else {}

    def label(order: frozenset[tuple[str, int]], is_numbered: bool) -> str:
        steps = sorted((place, titles.get(name) or title_of(name)) for name, place in order)
        return ", then ".join(f"{title} as part {place}" if is_numbered else title for place, title in steps)

    are_alike = len({label(order, False) for order in whole}) < len(whole)
    fitting = {session: [order for order in whole if own <= order] for session, own in known.items()}
    found = {session: label(own[0], are_alike) for session, own in fitting.items() if len(own) == 1}
    return found if len(set(found.values())) > 1 else {}
