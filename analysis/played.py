"""The design as it was played. Sessions of one condition that played different designs are not taken for alike."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
from pydantic import JsonValue

from analysis.design import DesignCondition, PlayedSession, StudyDesign
from analysis.factor_weights import factors_of
from analysis.measures.results import Level
from analysis.reading.design_versions import version_name
from analysis.reading.exclusions import Tables
from analysis.report.parts import count, some

Sessions = Mapping[str, PlayedSession]
LONGEST_VALUE = 60
HOW_TO_POOL = "The option to pool designs (--pool-designs) counts them all as one condition."


def as_played(tables: Tables, design: StudyDesign, pool: bool) -> tuple[Tables, StudyDesign]:
    """The tables and the design, with each condition described by the frozen settings of its sessions.

    Where those differ, one design stands for the condition, unless `pool` is set. Live sessions of any other design
    become a condition of their own, and simulations and rehearsals of one are set aside.
    """
    analysed = set(tables.turns["session"])
    by_condition: dict[str, dict[str, PlayedSession]] = defaultdict(dict)
    for name, session in design.played.items():
        if name in analysed:
            by_condition[session.condition.name][name] = session
    if not by_condition:
        return tables, design

    present = {each.name: each for each in design.conditions}
    groups: dict[str, dict[str, PlayedSession]] = defaultdict(dict)
    set_aside: dict[str, PlayedSession] = {}
    for condition, sessions in by_condition.items():
        main = max(reversed(list(sessions.values())), key=_precedence).version
        for name, session in sessions.items():
            if pool or session.version == main:
                groups[condition][name] = session
            elif session.is_live:
                groups[_free_name(version_name(condition, session.version), present)][name] = session
            else:
                set_aside[name] = session

    described = {name: _described(name, list(sessions.values())) for name, sessions in groups.items()}
    edited = {name: own for name, own in groups.items() if name in present and not _plays_present(own)}
    notes = [
        *_edited_notes(edited, present),
        *_apart_notes({name: own for name, own in groups.items() if name not in by_condition}, groups),
        *_set_aside_notes(set_aside, groups),
        *_pooled_notes(groups),
    ]
    played = design.model_copy(
        update={
            # A condition without a session keeps its place in the plan, but none of its settings was played.
            "conditions": [
                described.get(each.name, DesignCondition(name=each.name, game=each.game, parts=each.parts))
                for each in design.conditions
            ],
            "other_versions": [each for name, each in described.items() if name not in present],
            "factors": _factors([described.get(each.name, each) for each in design.conditions], design.conditions),
            "frozen_hash": design.first_hash or design.frozen_hash if edited else design.frozen_hash,
        }
    )
    return _regrouped(tables, groups, set_aside, notes), played


def _precedence(session: PlayedSession) -> tuple[bool, bool, bool]:
    """Neither a rehearsal nor a session that was broken off displaces finished sessions."""
    return not session.is_rehearsal, session.is_finished, session.is_present_design


def _plays_present(sessions: Sessions) -> bool:
    return any(session.is_present_design for session in sessions.values())


def _free_name(name: str, taken: Mapping[str, object]) -> str:
    return _free_name(f"{name}*", taken) if name in taken else name


def _described(name: str, sessions: Sequence[PlayedSession]) -> DesignCondition:
    """The condition, with only the settings that all of these sessions share."""
    last, differing = sessions[-1].condition, _differing([session.condition for session in sessions])
    shared = {key: value for key, value in last.settings.items() if key not in differing}
    return last.model_copy(update={"name": name, "settings": shared})


def _differing(conditions: Sequence[DesignCondition]) -> list[str]:
    first, *others = (each.settings for each in conditions)
    return [key for key, value in first.items() if any(other.get(key) != value for other in others)]


def _factors(played: Sequence[DesignCondition], present: Sequence[DesignCondition]) -> dict[str, list[Level]]:
    """A prompt that was edited everywhere is no factor for being out of date in a condition that has no models."""
    designed = set(_differing(present)) if present else set()
    in_use: dict[str, set[str]] = defaultdict(set)
    for each in played:
        for key, value in each.settings.items():
            if key not in each.unused:
                in_use[key].add(json.dumps(value, sort_keys=True))
    varying = designed | {key for key, values in in_use.items() if len(values) > 1}
    return factors_of(
        [
            {"game": each.game} | {key: value for key, value in each.settings.items() if key in varying}
            for each in played
        ]
    )


def _regrouped(tables: Tables, groups: Mapping[str, Sessions], set_aside: Sessions, notes: list[str]) -> Tables:
    def kept(table: pd.DataFrame) -> pd.DataFrame:
        return table[~table["session"].isin(list(set_aside))].reset_index(drop=True)

    turns, condition_of = kept(tables.turns), {name: group for group, sessions in groups.items() for name in sessions}
    names = (condition_of.get(*each) for each in zip(turns["session"], turns["condition"], strict=True))
    turns["condition"] = pd.Series(list(names), dtype=turns["condition"].dtype)
    left_out = [
        {"session": name, "condition": session.condition.name, "player": None}
        | {"rule": "other_design", "reason": "Set aside, as it played another design of its condition."}
        for name, session in set_aside.items()
    ]
    attrs = tables.turns.attrs
    turns.attrs = attrs | {
        "notes": [*attrs.get("notes", []), *notes],
        "left_out": [*attrs.get("left_out", []), *left_out],
    }
    return Tables(turns, *(None if answers is None else kept(answers) for answers in tables[1:]))


def _edited_notes(edited: Mapping[str, Sessions], present: Mapping[str, DesignCondition]) -> Iterator[str]:
    by_change = defaultdict(list)
    for name, sessions in edited.items():
        by_change[_contrast(_last(sessions).condition, present[name], "is now")].append(name)
    if by_change:
        listed = some([f"{some(names, 3)} ({change})" for change, names in by_change.items()], 4)
        yield f"The design was edited after these conditions were played, and they are reported as played: {listed}."


def _apart_notes(apart: Mapping[str, Sessions], groups: Mapping[str, Sessions]) -> Iterator[str]:
    listed = [f"{name} ({count(len(own), 'session')}: {_against(_last(own), groups)})" for name, own in apart.items()]
    if listed:
        yield (
            "Live sessions that played another design of their condition are reported as conditions of their own, "
            f"and are in no planned test: {some(listed, 4)}. {HOW_TO_POOL}"
        )


def _set_aside_notes(set_aside: Sessions, groups: Mapping[str, Sessions]) -> Iterator[str]:
    one_each = {(session.condition.name, session.version): session for session in set_aside.values()}
    if changes := list(dict.fromkeys(_against(session, groups) for session in one_each.values())):
        yield (
            "Simulations and rehearsals of an earlier or other design of their condition were set aside: "
            f"{count(len(set_aside), 'session')} ({some(changes, 3)}). {HOW_TO_POOL}"
        )


def _pooled_notes(groups: Mapping[str, Sessions]) -> Iterator[str]:
    by_difference = defaultdict(list)
    for name, sessions in groups.items():
        conditions = [session.condition for session in sessions.values()]
        keys = [key for key in _differing(conditions) if any(key not in each.unused for each in conditions)]
        if keys or len({session.version for session in sessions.values()}) > 1:
            by_difference[some(keys) or "their models or probes"].append(name)
    for difference, names in by_difference.items():
        yield f"Sessions that differ in {difference} are pooled in: {some(names)}."


def _last(sessions: Sessions) -> PlayedSession:
    return list(sessions.values())[-1]


def _against(session: PlayedSession, groups: Mapping[str, Sessions]) -> str:
    """How a session differs from those that stand for its condition."""
    main = _last(groups[session.condition.name])
    models = f"the model was {some(session.models)}, not {some(main.models)}" if session.models != main.models else ""
    return _contrast(session.condition, main.condition, "not") or models or "the probes differed"


def _contrast(one: DesignCondition, other: DesignCondition, link: str) -> str:
    if one.game != other.game:
        return f"the game was {one.game}, {link} {other.game}"
    if one.parts != other.parts:
        return "the games differed"
    changes = []
    for key in _differing([one, other]):
        if key not in one.unused or key not in other.unused:
            was, now = _shown(one.settings[key]), _shown(other.settings.get(key))
            changes.append(f"{key} was {was}, {link} {now}" if was and now else f"{key} differed")
    return "; ".join(changes[:4]) + (f"; and {len(changes) - 4} more" if changes[4:] else "")


def _shown(value: JsonValue) -> str:
    """A setting as JSON, or "" if it is too long to quote."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= LONGEST_VALUE else ""
