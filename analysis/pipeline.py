"""The one way from clean tables to a result: each session by itself, then what crosses sessions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import pandas as pd

from analysis import provenance
from analysis.coding.built_in import Judge
from analysis.coding.codebook import Code
from analysis.combining import combine
from analysis.design import StudyDesign
from analysis.game import GameAnalysis
from analysis.inference.factors import from_columns
from analysis.inference.splits import session_splits
from analysis.installed import analysis_of, game_of
from analysis.offered_outcomes import by_part_names, outcomes_by_part
from analysis.options import Options, read_groups
from analysis.part_contrasts import NamedOutcomes
from analysis.played import as_played
from analysis.questions import Changes
from analysis.reading.answer_file import Answers
from analysis.reading.exclusion_rules import by_rules
from analysis.reading.exclusions import Tables
from analysis.reading.parts import split_parts
from analysis.reading.transcript import known_columns
from analysis.report.parts import some
from analysis.results import Labels, LeftOut, PhaseStart, SessionResult, StudyResult, TurnCounts
from analysis.summaries.answers import AnswerMeasures
from analysis.summaries.attrition import dropouts
from analysis.summaries.codes import CodeMeasures
from analysis.summaries.parts import game_titles, whole_session
from analysis.summaries.replies import reply_counts, reply_notes
from analysis.summaries.session import KINDS, SessionTurns, in_order, own_options, were_answered
from analysis.summaries.stragglers import without_stragglers
from analysis.summaries.undefined import settle
from analysis.summaries.waves import Visit, visits_of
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
    contrasts: Changes | None = None,
    visits: Sequence[Visit] | None = None,
    codes: Sequence[Code] = (),
    labels: pd.DataFrame | None = None,
) -> StudyResult:
    """Every measure of every session, with the comparisons between conditions.

    The first of the `judges` gives the content scores. `cache` keeps each session's result under its fingerprint, so
    that only a session whose data, options or models changed is computed again. `design` holds factors and plan.
    `contrasts` are changes between parts besides the plan's, and `visits` is the site's record of the later waves.
    `labels` answer the `codes`, which are by default those of the design.
    """
    codes = codes or (design.codes if design else ())
    if design:
        tables, design = as_played(Tables(turns, ratings, reflections), design, options.pool_designs)
        turns, ratings, reflections = tables
    left_out, turns = list[LeftOut](turns.attrs.get("left_out", [])), _without_left_out(turns)
    _check_choices(options, judges, {*turns["condition"], *(design.names if design else ())})
    titles = game_titles(turns, design)
    design, named = _with_part_names(turns, titles, design, contrasts or {})
    asked = AnswerMeasures(answers, design.plan if design else None)
    given = Tables(turns, ratings, reflections)
    if design and design.plan:
        (turns, ratings, reflections), broke_rules = by_rules(given, design.plan.exclude)
        left_out, turns = left_out + broke_rules, _without_left_out(turns)
    coded = CodeMeasures.of(codes, labels, turns, design.plan if design else None)
    factors = from_columns(split_sessions(turns) if options.factors else {}, options, design)
    # A column that was kept only as a factor is nothing that was played.
    sessions = split_sessions(turns.drop(columns=list(factors.keys() - set(known_columns()))))
    rated = {} if ratings is None else split_sessions(ratings)
    abridged = _abridged(sessions, options)
    source_of = lru_cache(lambda own: provenance.describe(own, judges, norms))

    def measure(part: str, rows: pd.DataFrame, own_ratings: pd.DataFrame | None) -> SessionResult:
        aligned = (part, rows["session"].iloc[0]) not in abridged
        key = provenance.fingerprint(rows, own_ratings, source_of(own_options(rows, options)), aligned)
        result = None if cache is None else cache.get(key)
        if result is None:
            result = analyse_session(rows, own_ratings, options, judges=judges, norms=norms, aligned=aligned)
            result["fingerprint"] = key
            if cache is not None and not any(judge.failure for judge in judges):
                cache[key] = result
        return result

    results: list[SessionResult] = []
    for done, (name, rows) in enumerate(sessions.items()):
        if progress:
            progress(done, len(sessions) + 1, f"Analysing session {name}")
        played = whole_session(rows, rated.get(name), measure, titles)
        results.append(named.added_to(coded.added_to(asked.added_to(played, rows))))
    if progress:
        progress(len(sessions), len(sessions) + 1, "Comparing conditions")
    visits = visits_of(sessions, answers, design, visits)
    combined = coded.completed(combine(results, reflections, options, design, factors, left_out, visits))
    inputs = (turns, ratings, reflections, labels)
    read = [note for table in inputs if table is not None for note in table.attrs.get("notes", [])]
    read += asked.notes(results)
    combined["notes"] = [*read, *combined["notes"], *(judge.failure for judge in judges if judge.failure)]
    combined["preparation"] = list(given.turns.attrs.get("preparation", []))
    # Described again: the embedding model may have been downloaded since.
    used = " and ".join(dict.fromkeys(one["embedder"] for one in results))
    source = provenance.describe(options.model_copy(update={"embedding_model": used}), judges, norms)
    answered = [pd.DataFrame(answers.given)] if answers and answers.given else []
    labelled = [] if labels is None else [labels]
    combined["provenance"] = source | {"input_hash": provenance.input_hash(*given, *answered, *labelled)}
    if codes:
        combined["provenance"]["coding"] = provenance.coding(codes, labels)
    if asked.items:
        combined["questions"] = asked.described()
    return combined


def _without_left_out(table: pd.DataFrame) -> pd.DataFrame:
    """pandas would copy the whole study's list of what is left out at every step of every session."""
    table = table.copy(deep=False)
    table.attrs.pop("left_out", None)
    return table


def split_sessions(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    table = _without_left_out(table)
    rows = table.groupby("session").indices
    return {name: table.iloc[rows[name]] for name in in_order(rows)}


def _with_part_names(
    turns: pd.DataFrame, titles: Mapping[str, str], design: StudyDesign | None, contrasts: Changes
) -> tuple[StudyDesign | None, NamedOutcomes]:
    """Return the design with its plan's outcomes named by part, and the outcomes that are made from others."""
    plan, games = design.plan if design else None, dict(design.games) if design and design.parts else {}
    if design and design.parts and not titles:
        raise InputError(f"{design.name!r} has parts, so its transcript needs the columns part and part_number.")
    for part, rows in turns.groupby("part") if titles else ():
        played = (game_of(own.dropna(axis="columns", how="all")) for _, own in rows.groupby("session"))
        games[str(part)] = list(dict.fromkeys([*games.get(str(part), ()), *played]))
    paths = [*(plan.named_paths if plan else ()), *(side for pair in contrasts.values() for side in pair)]
    offered = outcomes_by_part(games, titles, paths)
    if design and plan and titles:
        design = design.model_copy(update={"plan": (plan := by_part_names(plan, offered))})
    return design, NamedOutcomes.of(plan, contrasts, offered)


def _abridged(sessions: Mapping[str, pd.DataFrame], options: Options) -> set[tuple[str, str]]:
    """Return each part and session in which the costly measures are left out."""
    played: dict[tuple[str, str], dict[str, pd.DataFrame]] = defaultdict(dict)
    for name, turns in sessions.items():
        for part, rows in split_parts(turns).items():
            played[part, game_of(rows)][name] = rows
    return {(part, name) for (part, game), own in played.items() for name in analysis_of(game).abridged(own, options)}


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
            "people": len(people),
            "dropped_out": len(dropped_out),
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
    if taken := measured.keys() & {*summary, "run", "last_rounds", "notes", "undefined", "fingerprint", "parts"}:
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
