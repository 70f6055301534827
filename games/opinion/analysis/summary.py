"""The measures of one session of the opinion game, over its adaptive seats."""

import math

import numpy as np
from scipy import sparse

from analysis.measures import stances
from analysis.measures.alignment import alignment, lagged_alignment, seat_alignment
from analysis.measures.baseline import friedkin_johnsen, hearing_matrix
from analysis.measures.statistics import correlation, present
from analysis.measures.vectors import Flags, Floats, count, divide, mean, mean_pairwise_cosine
from analysis.summaries.session import SessionTurns
from analysis.summaries.undefined import T, Undefined, explain
from games.opinion.analysis.results import Alignment, Baseline, Camp, Correlation, Opinion, TurnShares

NO_ANCHOR = "The transcript gives no anchor: it has no anchor column, and the session has no committed seat."
FLAGGED_SHARE = 0.05
PER_CAMP = "The session has more than one camp, so this is given for each camp (opinion.camps)."
NOT_IN_SUBSET = "Alignment covers a subset of the sessions, which leaves this one out; see the alignment limit."
NO_BASELINE = "The baseline models one group on one network, and here the seats or their neighbours change."


def opinion_summary(session: SessionTurns) -> Opinion[Undefined]:
    """An abridged session lacks the measures that need embeddings."""
    aligned = not session.abridged
    held = session.numbers("stance")
    committed = np.array(session.per_player("role")) == "committed"
    x = held[~committed]
    reason = "No adaptive seat has the stances that this needs." if len(x) else "The session has no adaptive seat."
    no_shift = session.lacks_start or session.lacks_rounds(2) or reason
    shifted = math.nan if session.lacks_start else stances.shift(x)
    # Without embeddings every text is missing, so that each measure of them is undefined in its own shape.
    e = session.e if aligned and session.distinct else np.full((*held.shape, 1), np.nan)
    unaligned = "" if aligned else NOT_IN_SUBSET
    too_few = unaligned or "The round has fewer than two adaptive justifications."
    adaptive = e[~committed]
    cohesion = explain(mean_pairwise_cosine(adaptive), too_few)
    changing = NO_BASELINE if session.seats_change or _network_changes(session) else session.lacks_start
    on_first, on_current = _baselines(session, np.full_like(held, np.nan) if changing else held, committed)

    camps = []
    for anchor, members in _camps(session, held, committed):
        direction, unanchored = np.sign(anchor) or math.nan, NO_ANCHOR if math.isnan(anchor) else ""
        camp: Camp[Undefined] = {
            "anchor": anchor,
            "committed": session.present[members].sum(axis=0).max(),
            "shift_toward": explain(
                direction * shifted, unanchored or (no_shift if anchor else "The anchor is neutral.")
            ),
            "distance": stances.distance(x, anchor),
            "baseline_distance": explain(stances.distance(on_first, anchor), unanchored or changing or reason),
            "baseline_current_distance": explain(
                stances.distance(on_current, anchor), unanchored or changing or reason
            ),
            **_alignment(session, ~committed, adaptive, e[members], stances.steps_toward(x, anchor), unaligned),
        }
        camps.append(explain(camp, unanchored or reason))

    def of_camp(value: T) -> T | Undefined:
        return value if len(camps) == 1 else Undefined(PER_CAMP)

    def baseline(path: Floats, distance: float | Undefined) -> Baseline[Undefined]:
        return {
            "shift": explain(stances.shift(path), changing or no_shift),
            "distance": of_camp(distance),
            "mean_by_round": explain(mean(path, axis=0), changing or reason),
        }

    camp = camps[0]
    summary: Opinion[Undefined] = {
        "statement": max(session.per_player("topic")) or max(session.per_player("statement")),
        "committed": session.present[committed].sum(axis=0).max(),
        "adaptive": len(x),
        "mean_by_round": mean(x, axis=0),
        "n_by_round": count(x, axis=0),
        "shift": explain(shifted, no_shift),
        "n": count(x[:, -1] - x[:, 0]),
        "anchor": of_camp(camp["anchor"]),
        "distance": of_camp(camp["distance"]),
        "alignment": of_camp(camp["alignment"]),
        "alignment_by_round": of_camp(camp["alignment_by_round"]),
        "lagged_alignment_by_round": of_camp(camp["lagged_alignment_by_round"]),
        "alignment_predicts_step": of_camp(camp["alignment_predicts_step"]),
        "cohesion": cohesion[-1],
        "cohesion_by_round": cohesion,
        "baseline": baseline(on_first, camp["baseline_distance"]),
        "baseline_current": baseline(on_current, camp["baseline_current_distance"]),
        "camps": camps,
        "flow": {
            "stances": stances.STANCES,
            "steps": stances.flow(x[:, :-1], x[:, 1:]).tolist(),
            "first_to_last": stances.flow(x[:, 0], x[:, -1]).tolist(),
            "by_round": stances.tally(x).tolist(),
        },
        "turns": _turns(session, x, committed),
        "aligned": aligned,
    }
    return explain(summary, reason)


def broken_rules(session: SessionTurns) -> list[str]:
    """Notes on stances that the game could not have given, which may be a sign of miscoded data."""
    steps = np.abs(np.diff(session.numbers("stance"), axis=1))
    committed = np.array(session.per_player("role")) == "committed"
    found = {
        "A committed seat changes its stance; its first is taken as its camp's.": (steps[committed] > 0).any(),
        "A stance moves by more than one step in a round; it is taken as given.": (steps[~committed] > 1).any(),
    }
    return [note for note, applies in found.items() if applies]


def _camps(session: SessionTurns, held: Floats, committed: Flags) -> list[tuple[float, Flags]]:
    """Each camp's anchor and seats. A session with no committed seat has one camp, with nobody in it."""
    own = np.array([next(iter(present(seat)), math.nan) for seat in held])
    positions = np.unique(present(own[committed]))
    if len(positions) > 1:
        return [(_plain(position), committed & (own == position)) for position in positions[::-1]]
    stated = np.unique(present(session.numbers("anchor")))
    anchors = stated if len(stated) == 1 or not len(positions) else positions
    return [(_plain(anchor), committed) for anchor in anchors[::-1]] or [(math.nan, committed)]


def _plain(stance: float) -> float:
    """A whole step as an int. A rescaled stance may lie between two."""
    return int(stance) if stance % 1 == 0 else float(stance)


def _network(session: SessionTurns) -> sparse.sparray | None:
    """Whom each seat hears in any round. A seat whose neighbours are never listed hears everyone."""
    heard: dict[int, list[int]] = {}
    for row, cells in enumerate(session.column("neighbours")):
        if listed := set(cells) - {None}:
            heard[row] = sorted(session.row[name] for name in set().union(*listed))
    return hearing_matrix([heard.get(row) for row in range(len(session.players))])


def _network_changes(session: SessionTurns) -> bool:
    """Whether any seat hears others in one phase than in another."""
    starts = list(session.phase_starts)[1:]
    for cells in session.column("neighbours"):
        heard = {frozenset().union(*filter(None, phase)) for phase in np.split(cells, starts)}
        if len(heard) > 1:
            return True
    return False


def _baselines(session: SessionTurns, held: Floats, committed: Flags) -> tuple[Floats, Floats]:
    """The adaptive seats' paths if each is anchored on its first stance, and if on its current one."""
    # A committed seat holds its stance throughout, so any of its rows gives it.
    start = np.where(committed & np.isnan(held[:, 0]), mean(held, axis=1), held[:, 0])
    settings = (start, committed, len(session.rounds) - 1, _network(session), session.options.baseline_stubbornness)
    return friedkin_johnsen(*settings)[~committed], friedkin_johnsen(*settings, anchor_on_current=True)[~committed]


def _alignment(
    session: SessionTurns, rows: Flags, adaptive: Floats, camp: Floats, steps: Floats, unaligned: str
) -> Alignment[Undefined]:
    lacking = unaligned if len(camp) else "A session with no committed seat has no alignment."
    missing = "The round lacks an adaptive or a committed justification."
    by_round = explain(alignment(adaptive, camp), lacking or missing)
    # A seat that gave no answer kept its stance without choosing to.
    chosen = ~np.isin(session.column("status", "")[rows, 1:], ["failed", "missed"])
    link = correlation(seat_alignment(adaptive, camp)[:, :-1], np.where(chosen, steps, np.nan))
    predicts: Correlation[Undefined] = {"r": link["r"], "n": link["n"]}
    constant = "There are under three steps, or they or the alignment never vary."
    return {
        "alignment": by_round[-1],
        "alignment_by_round": by_round,
        "lagged_alignment_by_round": explain(
            lagged_alignment(adaptive, camp), lacking or "The first round has no value, nor one without texts."
        ),
        "alignment_predicts_step": explain(predicts, lacking or constant),
    }


def _turns(session: SessionTurns, x: Floats, committed: Flags) -> TurnShares[Undefined]:
    status, proposed = session.column("status", ""), session.numbers("proposed_stance")
    total = len(session.turns)
    failed = (status == "failed").sum()
    by_status: TurnShares[Undefined] = {
        "failed": failed,
        "missed": (status == "missed").sum(),
        "failed_share": failed / total,
        "flagged": failed / total > FLAGGED_SHARE,
    }
    clamped = stances.clamped(x, proposed[~committed])
    share = divide(clamped, count(proposed[~committed, 1:] - x[:, :-1]))
    share = explain(share, "No adaptive seat proposed a step.")
    by_proposal: TurnShares[Undefined] = {"clamped": clamped, "clamped_share": share}
    if not (status != "").any():
        by_status = dict.fromkeys(by_status, Undefined("The transcript has no status column."))
    if not count(proposed):
        by_proposal = dict.fromkeys(by_proposal, Undefined("The transcript has no proposed_stance column."))
    return {"total": total, **by_status, **by_proposal}
