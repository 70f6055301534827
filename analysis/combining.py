"""What crosses sessions: the conditions, the tests, and what each game adds to them."""

from collections.abc import Iterator, Sequence

import pandas as pd

from analysis.design import StudyDesign
from analysis.game import Analysed
from analysis.inference.cells import count_runs
from analysis.inference.factors import Factors, all_factors, order_factor
from analysis.inference.findings import findings
from analysis.installed import analyses, analysis_of, by_game, by_part
from analysis.options import Options, read_groups
from analysis.report.parts import some
from analysis.results import LeftOut, SessionResult, StudyResult, fixed_groups, order_of
from analysis.summaries import conditions, waves
from analysis.summaries.groups import Averager, group_name, groups_of
from analysis.summaries.parts import orders
from analysis.summaries.undefined import Tree, merged, settle


def combine(
    results: Sequence[SessionResult],
    reflections: pd.DataFrame | None,
    options: Options,
    design: StudyDesign | None,
    factors: Factors,
    left_out: Sequence[LeftOut],
    visits: Sequence[waves.Visit] = (),
) -> StudyResult:
    """The whole result, from those of the sessions, which are left unchanged."""
    order = orders(results, design)
    results = [one | {"order": order[one["name"]]} if one["name"] in order else one for one in results]
    groups = conditions.by_condition(results)
    control = design and design.plan and design.plan.control or options.control
    pairs = conditions.compared_pairs(groups, control)
    analysed = Analysed(results, groups, pairs, reflections, options, all_factors(groups, design, factors), control)
    found = findings(analysed, design, left_out)
    if returned := waves.returns(visits, groups, design.titles if design else {}):
        found["waves"] = returned
    across: Tree = {
        "conditions": {name: conditions.condition_summary(members) for name, members in groups.items()},
        "comparisons": conditions.comparisons(groups, pairs, options),
        "findings": found,
    }
    notes = _notes(analysed)
    for more in _of_games(analysed):
        notes += more.pop("notes", [])
        across = merged(across, more)
    sessions = {one["name"]: {key: value for key, value in one.items() if key != "undefined"} for one in results}
    undefined = {f"sessions.{one['name']}.{path}": why for one in results for path, why in one["undefined"].items()}
    settled, reasons = settle(across)
    # A game's `across` may add to the sessions, which come first.
    settled = {"sessions": merged(sessions, settled.pop("sessions", {}))} | settled
    return settled | {"notes": notes, "undefined": undefined | reasons}


def _of_games(analysed: Analysed) -> Iterator[Tree]:
    """Yield what each game adds to the result. A part's goes under `parts.NAME`, at the top and in each session."""
    played: dict[str, list[SessionResult]] = {}
    for part, _, sessions in by_part(analysed.sessions):
        played.setdefault(part, []).extend(sessions)
    for part, sessions in played.items():
        own = _of_groups(analysed, sessions) if part or any(map(fixed_groups, sessions)) else analysed
        games = {game.name: results for game, results in by_game(own.sessions)}
        always = [name for name, game in analyses().items() if game.in_every_result and not part]
        for name in sorted({*games, *always}):
            more: Tree = dict(analysis_of(name).across(games.get(name, []), own))
            added, notes = _by_session(more.pop("sessions", {}), sessions), more.pop("notes", [])
            if part:
                title = sessions[0]["title"]
                added = {session: {"parts": {part: tree}} for session, tree in added.items()}
                more, notes = {"parts": {part: {"title": title, **more}}}, [f"{title}: {note}" for note in notes]
            yield more | {"sessions": added, "notes": notes}


def _of_groups(analysed: Analysed, sessions: Sequence[SessionResult]) -> Analysed:
    """Return the study as one part's game is shown it, with each fixed group as a session of its own."""
    session_of = {own["name"]: one["name"] for one in sessions for own in groups_of(one)}
    results = [own for one in sessions for own in groups_of(one)]
    factors = {
        factor: {name: levels[session] for name, session in session_of.items() if session in levels}
        for factor, levels in analysed.factors.items()
    }
    reflections, groups = analysed.reflections, conditions.by_condition(results)
    if reflections is not None:  # They are only ever pooled by condition.
        first = {session: name for name, session in reversed(session_of.items())}
        reflections = reflections.assign(session=reflections["session"].map(first))
    pairs = conditions.compared_pairs(groups, analysed.control)
    return Analysed(results, groups, pairs, reflections, analysed.options, factors, analysed.control)


def _by_session(added: Tree, sessions: Sequence[SessionResult]) -> Tree:
    """Return what a game added to each group as additions to its session: each group's own, and their mean."""
    found = {one["name"]: added[one["name"]] for one in sessions if one["name"] in added}
    for one in sessions:
        groups = fixed_groups(one)
        if own := {name: added[group_name(one, name)] for name in groups if group_name(one, name) in added}:
            found[one["name"]] = Averager(groups, one["rounds"]).mean(own, "") | {"groups": own}
    return found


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
    orders = order_factor(results, analysed.factors)
    if any(
        len({sum(order_of(one) == level for one in own) for level in set(levels.values())}) > 1
        for levels in orders.values()
        for own in groups.values()
    ):
        notes.append(
            "The orders of the parts were not played equally often in each condition, so an effect of order is part "
            "of the means and of any contrast between parts."
        )
    for factor, levels in {**analysed.factors, **orders}.items():
        if lacking := [result["name"] for result in results if result["name"] not in levels]:
            notes.append(
                f"The tests of factors leave out the sessions that have no level of {factor!r}: {some(lacking)}."
            )
    for name, members in pooled.items():
        notes += [f"The group {name!r} lists {c!r}, which is no condition here." for c in members if c not in groups]
    return notes
