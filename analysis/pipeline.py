"""The one way from clean tables to a result: each session by itself, then what crosses sessions.

A result is strict JSON. Wherever it holds null, `undefined` gives the reason under the dotted path.
"""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from analysis import provenance
from analysis.judge import Cache, Judge
from analysis.measures.adoption import phases
from analysis.options import Options, read_groups
from analysis.summaries import conditions, description, questionnaire
from analysis.summaries.content import content_summary, judge_agreement
from analysis.summaries.contribution import contribution_summary
from analysis.summaries.opinion import broken_rules, opinion_summary
from analysis.summaries.session import KINDS, Session, check_size, in_order, is_opinion
from analysis.summaries.sweep import left_out_of_alignment, sweep_summary
from analysis.summaries.undefined import Tree, settle
from language.errors import InputError

Progress = Callable[[int, int, str], None]

DEFAULTS = Options()
DESCRIPTION_MEASURES: dict[str, Callable[[Session], Tree]] = {
    "consensus": description.consensus_summary,
    "initial_similarity": description.initial_similarity_summary,
    "movement": description.movement_summary,
    "adoption": description.adoption_summary,
    "persistence": description.persistence_summary,
    "contribution": contribution_summary,
    "content": content_summary,
    "influence": description.influence_summary,
}


def analyse(
    turns: pd.DataFrame,
    ratings: pd.DataFrame | None = None,
    reflections: pd.DataFrame | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
    *,
    judges: Sequence[Judge] = (),
    norms: Mapping[str, float] | None = None,
    cache: Cache | None = None,
) -> Tree:
    """Every measure of every session, with the comparisons between conditions.

    The first of the `judges` gives the content scores. `cache` keeps each session's result under its fingerprint, so
    that only a session whose data, options or models changed is computed again.
    """
    sessions = split_sessions(turns)
    rated = {} if ratings is None else split_sessions(ratings)
    for rows in sessions.values():
        check_size(rows)
    _check_choices(options, judges, set(turns["condition"]))
    unaligned = left_out_of_alignment(sessions, options.alignment_limit)
    source = provenance.describe(options, judges, norms)
    results = []
    for done, (name, rows) in enumerate(sessions.items()):
        if progress:
            progress(done, len(sessions) + 1, f"Analysing session {name}")
        aligned = name not in unaligned
        key = provenance.fingerprint(rows, rated.get(name), source, aligned)
        result = None if cache is None else cache.get(key)
        if result is None:
            result = analyse_session(rows, rated.get(name), options, judges=judges, norms=norms, aligned=aligned)
            result["fingerprint"] = key
            if cache is not None and not any(judge.failure for judge in judges):
                cache[key] = result
        results.append(result)
    if progress:
        progress(len(sessions), len(sessions) + 1, "Comparing conditions")
    combined = combine(results, reflections, options)
    read = [
        note for table in (turns, ratings, reflections) if table is not None for note in table.attrs.get("notes", [])
    ]
    combined["notes"] = [*read, *combined["notes"], *(judge.failure for judge in judges if judge.failure)]
    # Described again: the embedding model may have been downloaded since.
    source = provenance.describe(options, judges, norms)
    combined["provenance"] = source | {"input_hash": provenance.input_hash(turns, ratings, reflections)}
    return combined


def split_sessions(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows = table.groupby("session").indices
    return {name: table.iloc[rows[name]] for name in in_order(rows)}


def _check_choices(options: Options, judges: Sequence[Judge], known: set[str]) -> None:
    if len({judge.name for judge in judges}) < len(judges):
        raise InputError("Two judges have the same name. Give each a name of its own.")
    if clash := known & read_groups(options.condition_groups).keys():
        raise InputError(f"The group {min(clash)!r} has the name of a condition. Give it another.")


def analyse_session(
    turns: pd.DataFrame,
    ratings: pd.DataFrame | None = None,
    options: Options = DEFAULTS,
    *,
    judges: Sequence[Judge] = (),
    norms: Mapping[str, float] | None = None,
    aligned: bool = True,
) -> Tree:
    """One session's measures, with its own `undefined`. A session with stances is one of the opinion game."""
    session = Session(turns, options, judges, norms)
    used = int((session.texts != "").sum())
    summary: Tree = {
        "name": turns["session"].iloc[0],
        "game": "opinion" if is_opinion(turns) else "description",
        "condition": turns["condition"].iloc[0],
        "rounds": session.rounds,
        "seats": {
            "total": len(session.players),
            **{kind: session.kinds.count(kind) for kind in KINDS},
            "scripted": session.scripted,
        },
        "texts": {"used": used, "missing": session.texts.size - used, "distinct": len(session.distinct)},
        "rehearsal": session.scripted > 0,
    }
    if summary["game"] == "opinion":
        summary["opinion"] = opinion_summary(session, aligned=aligned)
    else:
        summary |= {
            "players": session.by_player(session.kinds),
            "phases": {phase: session.rounds[span] for phase, span in phases(len(session.rounds)).items()},
            **{name: summarise(session) for name, summarise in DESCRIPTION_MEASURES.items()},
            **description.adoption_controls(session),
            "ratings": [] if ratings is None else questionnaire.rating_rows(session, ratings),
        }
    settled, reasons = settle(summary | {"notes": _session_notes(session, summary)})
    return settled | {"undefined": reasons}


def _session_notes(session: Session, summary: Tree) -> list[str]:
    notes = []
    if session.scripted:
        notes.append(
            f"A rehearsal: scripted seats ({session.scripted}) are taken as the humans that they stand in for."
        )
    if gaps := len(session.rounds) - session.turns["round"].nunique():
        notes.append(f"Rounds with no row ({gaps}) count as rounds in which every text is missing.")
    if 0 < (unknown := session.kinds.count("unknown")) < len(session.players):
        notes.append(f"Players with no kind ({unknown}) are left out of the measures by kind.")
    if opinion := summary.get("opinion"):
        if session.rounds[0]:
            notes.append(f"There is no round 0, so the stances of round {session.rounds[0]} are the starting stances.")
        if not any(session.per_player("role")):
            notes.append("No role is given, so every seat is taken as adaptive.")
        notes += broken_rules(session)
        if opinion["turns"]["flagged"] is True:
            notes.append(f"Flagged: {opinion['turns']['failed_share']:.1%} of the turns failed, which is over 5%.")
    return notes


def combine(results: Sequence[Tree], reflections: pd.DataFrame | None = None, options: Options = DEFAULTS) -> Tree:
    """The whole result, from those of `analyse_session`, which are left unchanged."""
    groups = conditions.by_condition(results)
    ratings = questionnaire.ratings_table(results)
    scales = questionnaire.scale_answers(results, reflections)
    pooled = read_groups(options.condition_groups)
    across: Tree = {
        "conditions": {name: conditions.condition_summary(members) for name, members in groups.items()},
        "willingness": questionnaire.willingness_summary(ratings),
        "questionnaire": questionnaire.questionnaire_summary(ratings, scales, pooled),
        "comparisons": conditions.comparisons(groups, scales, options),
        "judge_agreement": judge_agreement(results),
    }
    if described := [result for result in results if result["game"] == "description"]:
        across["late_minus_early"] = conditions.late_minus_early(described)
    net_shifts: Tree = {}
    if debated := [result for result in results if result["game"] == "opinion"]:
        across["opinion"], net_shifts = sweep_summary(debated)

    sessions: Tree = {}
    undefined: dict[str, str] = {}
    for result in results:
        name = result["name"]
        sessions[name] = {key: value for key, value in result.items() if key != "undefined"}
        reasons = result["undefined"]
        if name in net_shifts:
            net, why = settle({"opinion": {"net_shift": net_shifts[name]}})
            sessions[name]["opinion"] = result["opinion"] | net["opinion"]
            reasons = reasons | why
        undefined |= {f"sessions.{name}.{path}": reason for path, reason in reasons.items()}
    settled, reasons = settle(across)
    return {"sessions": sessions, **settled, "notes": _notes(groups, pooled), "undefined": undefined | reasons}


def _notes(groups: conditions.Groups, pooled: Mapping[str, Sequence[str]]) -> list[str]:
    results = [result for members in groups.values() for result in members]
    notes = []
    if rehearsals := sum(result["rehearsal"] for result in results):
        notes.append(
            f"Rehearsals: {rehearsals} of {len(results)} sessions have scripted seats, "
            "which are taken as the humans that they stand in for."
        )
    aligned = [result["opinion"]["aligned"] for result in results if result["game"] == "opinion"]
    if not all(aligned):
        notes.append(
            f"Alignment and cohesion cover {sum(aligned)} of {len(aligned)} sessions: the first by name in each "
            "condition, up to the alignment limit. The measures of stances cover every session."
        )
    if conditions.has_too_many_pairs(groups):
        notes.append(f"With {len(groups)} conditions, each is compared only with {next(iter(groups))!r}.")
    for name, members in pooled.items():
        notes += [f"The group {name!r} lists {c!r}, which is no condition here." for c in members if c not in groups]
    return notes
