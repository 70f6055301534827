"""The one way from clean tables to a result: each session by itself, then what crosses sessions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import pandas as pd

from analysis import provenance
from analysis.design import StudyDesign
from analysis.game import Analysed, GameAnalysis
from analysis.inference.cells import count_runs
from analysis.inference.factors import Factors, all_factors, from_columns
from analysis.inference.findings import findings
from analysis.inference.splits import session_splits
from analysis.installed import analyses, analysis_of, by_game, game_of
from analysis.judge import Judge
from analysis.options import Options, read_groups
from analysis.played import as_played
from analysis.reading.answer_file import Answers
from analysis.reading.exclusion_rules import by_rules
from analysis.reading.exclusions import Tables
from analysis.reading.transcript import known_columns
from analysis.report.parts import some
from analysis.results import Labels, LeftOut, PhaseStart, SessionResult, StudyResult, TurnCounts
from analysis.summaries import conditions
from analysis.summaries.answers import AnswerMeasures
from analysis.summaries.attrition import dropouts
from analysis.summaries.last_rounds import with_last_rounds
from analysis.summaries.replies import reply_counts, reply_notes
from analysis.summaries.session import KINDS, SessionTurns, check_size, in_order, own_options, were_answered
from analysis.summaries.stragglers import without_stragglers
from analysis.summaries.undefined import Tree, merged, settle
from language.cache import Cache
from language.errors import InputError
from language.legibility import warning_about

Progress = Callable[[int, int, str], None]

DEFAULTS = Options()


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
    design: StudyDesign | None = None,
    answers: Answers | None = None,
) -> StudyResult:
    """Every measure of every session, with the comparisons between conditions.

    The first of the `judges` gives the content scores. `cache` keeps each session's result under its fingerprint, so
    that only a session whose data, options or models changed is computed again. `design` holds factors and plan.
    """
    if design:
        tables, design = as_played(Tables(turns, ratings, reflections), design, options.pool_designs)
        turns, ratings, reflections = tables
    _check_choices(options, judges, {*turns["condition"], *(design.names if design else ())})
    asked = AnswerMeasures(answers, design.plan if design else None)
    given, left_out = Tables(turns, ratings, reflections), list[LeftOut](turns.attrs.get("left_out", []))
    if design and design.plan:
        (turns, ratings, reflections), broke_rules = by_rules(given, design.plan.exclude)
        left_out += broke_rules
    factors = from_columns(split_sessions(turns), options, design)
    # A column that was kept only as a factor is nothing that was played.
    sessions = split_sessions(turns.drop(columns=list(factors.keys() - set(known_columns()))))
    rated = {} if ratings is None else split_sessions(ratings)
    for rows in sessions.values():
        check_size(rows)
    games = {name: game_of(rows) for name, rows in sessions.items()}
    abridged: set[str] = set()
    for game in set(games.values()):
        abridged |= analysis_of(game).abridged({name: sessions[name] for name in games if games[name] == game}, options)
    source_of = lru_cache(lambda own: provenance.describe(own, judges, norms))
    results: list[SessionResult] = []
    for done, (name, rows) in enumerate(sessions.items()):
        if progress:
            progress(done, len(sessions) + 1, f"Analysing session {name}")
        aligned = name not in abridged
        key = provenance.fingerprint(rows, rated.get(name), source_of(own_options(rows, options)), aligned)
        result = None if cache is None else cache.get(key)
        if result is None:
            result = analyse_session(rows, rated.get(name), options, judges=judges, norms=norms, aligned=aligned)
            result["fingerprint"] = key
            if cache is not None and not any(judge.failure for judge in judges):
                cache[key] = result
        results.append(asked.added_to(result, rows))
    if progress:
        progress(len(sessions), len(sessions) + 1, "Comparing conditions")
    combined = _combine(results, reflections, options, design, factors, left_out)
    read = [
        note for table in (turns, ratings, reflections) if table is not None for note in table.attrs.get("notes", [])
    ]
    read += asked.notes(results)
    combined["notes"] = [*read, *combined["notes"], *(judge.failure for judge in judges if judge.failure)]
    combined["preparation"] = list(given.turns.attrs.get("preparation", []))
    # Described again: the embedding model may have been downloaded since.
    used = " and ".join(dict.fromkeys(one["embedder"] for one in results))
    source = provenance.describe(options.model_copy(update={"embedding_model": used}), judges, norms)
    answered = [pd.DataFrame(answers.given)] if answers and answers.given else []
    combined["provenance"] = source | {"input_hash": provenance.input_hash(*given, *answered)}
    if asked.items:
        combined["questions"] = asked.described()
    return combined


def split_sessions(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows = table.groupby("session").indices
    return {name: table.iloc[rows[name]] for name in in_order(rows)}


def _check_choices(options: Options, judges: Sequence[Judge], known: set[str]) -> None:
    if len({judge.name for judge in judges}) < len(judges):
        raise InputError("Two judges have the same name. Give each a name of its own.")
    if options.control and options.control not in known:
        raise InputError(f"The control {options.control!r} is no condition here. They are: {some(in_order(known))}.")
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
) -> SessionResult:
    """One session's measures, with its own `undefined`. `aligned=False` leaves out the costly ones."""
    game = analysis_of(game_of(turns))
    people, dropped_out = dropouts(turns, game.plays_every_round)
    turns, cut = without_stragglers(turns) if game.plays_every_round else (turns, "")
    if cut and ratings is not None:
        ratings = ratings[ratings["round"] <= turns["round"].max()]
    session = SessionTurns(turns, options, judges, norms, ratings=ratings, abridged=not aligned)
    expected = session.due(game.plays_every_round)
    used = int((turns["text"] != "").sum())
    runs = set(session.column("run").flat) - {None}
    run: Labels = {"run": runs.pop()} if len(runs) == 1 else {}
    language: Labels = {"language": session.options.language} if session.options.language else {}
    summary: SessionResult = {
        "name": turns["session"].iloc[0],
        "game": game.name,
        "condition": turns["condition"].iloc[0],
        **run,
        "rounds": session.rounds,
        "phase_starts": list(_phase_starts(session)),
        "seats": {
            "total": len(session.players),
            **{kind: session.kinds.count(kind) for kind in KINDS},
            "scripted": session.scripted,
            "people": people,
            "dropped_out": dropped_out,
        },
        "turns": _turns(turns, expected.sum()),
        "agent_turns": expected[session.is_kind["agent"]].sum(),
        "texts": {"used": used, "missing": expected.sum() - used, "distinct": len(session.distinct)},
        "replies": reply_counts(turns),
        "agent_models": in_order(set(session.column("model", "")[session.is_kind["agent"]].flat) - {""}),
        "rehearsal": session.scripted > 0,
        "splits": session_splits(session, game),
        **language,
        "embedder": session.options.embedding_model,
        "unread_texts": False,
    }
    measured = game.measure(session)
    if taken := measured.keys() & {*summary, "run", "last_rounds", "notes", "undefined", "fingerprint"}:
        raise InputError(f"The analysis of {game.name!r} may not call a measure {min(taken)!r}: every session has one.")
    notes = [*_session_notes(session, game), *reply_notes(summary["replies"]), *game.notes(session, measured)]
    notes = [cut, *notes] if cut else notes
    if session.was_embedded and (warning := warning_about(session.texts_to_read, summary["embedder"])):
        summary["unread_texts"], notes = True, [warning, *notes]
    settled, reasons = settle({**summary, **measured, "notes": notes})
    return settled | {"undefined": reasons}


def _phase_starts(session: SessionTurns) -> Iterator[PhaseStart]:
    """Each phase's first round and number of seats, and how many seats entered and left as it began."""
    for place, phase in session.phase_starts.items():
        now, before = session.present[:, place], session.present[:, max(0, place - 1)]
        entered, left = (now & ~before).sum(), (before & ~now).sum()
        yield {"phase": phase, "round": session.rounds[place], "seats": now.sum(), "entered": entered, "left": left}


def _turns(turns: pd.DataFrame, total: int) -> TurnCounts:
    status, erased = (turns.get(column, pd.Series(None, turns.index, object)) for column in ("status", "erased"))
    answered, failed = were_answered(turns), (status == "failed").sum()
    counts: TurnCounts = {"answered": answered.sum(), "missed": total - answered.sum() - failed, "failed": failed}
    # All of an erased player's turns are marked, but only those that were answered held anything.
    lost = erased[answered].dropna()
    return {"total": total, **counts, "erased": len(lost), "erased_copies": lost.isin(["copy", "match"]).sum()}


def _session_notes(session: SessionTurns, game: GameAnalysis) -> list[str]:
    notes = []
    if session.scripted:
        notes.append(
            f"A rehearsal: scripted seats ({session.scripted}) are taken as the humans that they stand in for."
        )
    if game.plays_every_round and (gaps := len(session.rounds) - session.turns["round"].nunique()):
        notes.append(f"Rounds with no row ({gaps}) count as rounds in which every text is missing.")
    if 0 < (unknown := session.kinds.count("unknown")) < len(session.players):
        notes.append(f"Players with no kind ({unknown}) are left out of the measures by kind.")
    return notes


def _combine(
    results: Sequence[SessionResult],
    reflections: pd.DataFrame | None,
    options: Options,
    design: StudyDesign | None,
    factors: Factors,
    left_out: Sequence[LeftOut],
) -> StudyResult:
    """The whole result, from those of `analyse_session`, which are left unchanged."""
    results = [with_last_rounds(one, design.plan.outcomes if design and design.plan else ()) for one in results]
    groups = conditions.by_condition(results)
    control = design and design.plan and design.plan.control or options.control
    pairs = conditions.compared_pairs(groups, control)
    analysed = Analysed(results, groups, pairs, reflections, options, all_factors(groups, design, factors), control)
    across: dict[str, object] = {
        "conditions": {name: conditions.condition_summary(members) for name, members in groups.items()},
        "comparisons": conditions.comparisons(groups, pairs, options),
        "findings": findings(analysed, design, left_out),
    }
    notes = _notes(analysed)
    played = {game.name: own for game, own in by_game(results)}
    for name in sorted({*played, *(name for name, game in analyses().items() if game.in_every_result)}):
        more: Tree = dict(analysis_of(name).across(played.get(name, []), analysed))
        notes += more.pop("notes", [])
        across = merged(across, more)
    sessions = {one["name"]: {key: value for key, value in one.items() if key != "undefined"} for one in results}
    undefined = {f"sessions.{one['name']}.{path}": why for one in results for path, why in one["undefined"].items()}
    settled, reasons = settle(across)
    # A game's `across` may add to the sessions, which come first.
    settled = {"sessions": merged(sessions, settled.pop("sessions", {}))} | settled
    return settled | {"notes": notes, "undefined": undefined | reasons}


def _notes(analysed: Analysed) -> list[str]:
    results, groups, pooled = analysed.sessions, analysed.by_condition, read_groups(analysed.options.condition_groups)
    notes = []
    if unread := sum(result["unread_texts"] for result in results):
        notes.append(
            f"The embedder cannot read the texts of {unread} of {len(results)} sessions, so what is measured from "
            "their similarities means nothing. Give the analysis their language, or an embedder that knows it."
        )
    if len({result["embedder"] for result in results}) > 1:
        notes.append("The sessions' embedders differ, so their similarities cannot be compared. Choose one for all.")
    if rehearsals := sum(result["rehearsal"] for result in results):
        notes.append(
            f"Rehearsals: {rehearsals} of {len(results)} sessions have scripted seats, "
            "which are taken as the humans that they stand in for."
        )
    if erased := sum(result["turns"]["erased"] for result in results):
        copies = sum(result["turns"]["erased_copies"] for result in results)
        notes.append(
            f"Erased answers count as missing: {erased - copies:,} erased with their authors, "
            f"and {copies:,} for holding those authors' words."
        )
    if repeated := [name for name, own in groups.items() if count_runs(own) < len(own)]:
        notes.append(
            f"A run appears more than once in: {some(repeated)}. Sessions of one run share their starting draws, so "
            "they count as one in every test and interval."
        )
    if conditions.has_too_many_pairs(groups):
        against = analysed.control if analysed.control in groups else next(iter(groups))
        notes.append(f"With {len(groups)} conditions, each is compared only with {against!r}.")
    for factor, levels in analysed.factors.items():
        if lacking := [result["name"] for result in results if result["name"] not in levels]:
            notes.append(
                f"The tests of factors leave out the sessions that have no level of {factor!r}: {some(lacking)}."
            )
    for name, members in pooled.items():
        notes += [f"The group {name!r} lists {c!r}, which is no condition here." for c in members if c not in groups]
    return notes
