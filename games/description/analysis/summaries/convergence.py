"""The description game's measures that need only embeddings."""

from collections.abc import Mapping

import numpy as np

from analysis.measures import adoption, influence, movement
from analysis.measures.consensus import by_pair, consensus
from analysis.measures.statistics import mann_whitney
from analysis.measures.vectors import Floats, count, divide, mean, mean_pairwise_cosine
from analysis.results import Kind
from analysis.summaries.chance import Shuffles
from analysis.summaries.session import KINDS, SessionTurns
from analysis.summaries.undefined import Undefined, explain
from games.description.analysis.results import ByKind, Consensus, Form, Habit, Influence, Movement, PhaseMeans

PAIRS = {"human_human": "human with human", "agent_agent": "agent with agent", "mixed": "human with agent"}
MISSING = "A text that this needs is missing."
UNEQUAL_STAYS = "Seats come and go, and one that stays longer ranks higher, so the kinds cannot be compared."


def consensus_summary(session: SessionTurns) -> Consensus[Undefined]:
    measured, missing = consensus(session.e), session.lacks_rounds(2) or MISSING
    means = explain(measured.by_round, "The round has fewer than two texts.")
    errors = explain(measured.standard_error, missing)
    curves = {
        pair: explain(
            curve, session.lacks_kind(*PAIRS[pair].split(" with ")) or "The round has no such pair with both its texts."
        )
        for pair, curve in by_pair(session.e, *session.is_kind.values()).items()
    }
    return {
        "final": means[-1],
        "by_round": means,
        "final_se": errors[-1],
        "se_by_round": errors,
        "centred_final": explain(session.by_player(session.where_present(measured.centred[:, -1], -1)), missing),
        "n_by_round": (session.texts != "").sum(axis=0),
        "final_by_pair": {pair: curve[-1] for pair, curve in curves.items()},
        "by_round_by_pair": curves,
    }


def initial_similarity_summary(session: SessionTurns) -> ByKind[Undefined]:
    summary: ByKind[Undefined] = {}
    e = session.e[:, :1] * (np.nan if session.lacks_start else 1)
    for kind in KINDS:
        reason = session.lacks_kind(kind, during=slice(1)) or f"Fewer than two {kind}s have a text in the first round."
        summary[kind] = explain(mean_pairwise_cosine(e[session.is_kind[kind], 0]), session.lacks_start or reason)
    return summary | {"n": {kind: count(e[session.is_kind[kind], 0, 0]) for kind in KINDS}}


def _excess(shuffles: Shuffles, means: ByKind[Undefined], shuffled: Mapping[Kind, Floats]) -> ByKind[Undefined]:
    human, agent = (shuffles.excess(means[kind], shuffled[kind]) for kind in KINDS)
    return {"human_excess": human[0], "human_chance": human[1], "agent_excess": agent[0], "agent_chance": agent[1]}


def movement_summary(session: SessionTurns) -> dict[Form, Movement[Undefined]]:
    lacking = session.lacks_kind(*KINDS, during=slice(1)) or session.lacks_rounds(2)
    human, agent = session.is_kind.values()

    shuffles = Shuffles(session)
    of_humans = movement.mean_movement(session.e, shuffles.human, shuffles.agent)
    of_agents = movement.mean_movement(session.e, shuffles.agent, shuffles.human)
    projected, gained = (dict(zip(KINDS, means, strict=True)) for means in zip(of_humans, of_agents, strict=True))

    def form(values: Floats, shuffled: dict[Kind, Floats], reason: str) -> Movement[Undefined]:
        u, p = mann_whitney(values[human], values[agent])
        means: ByKind[Undefined] = {}
        for kind in KINDS:
            gone = session.lacks_kind(kind, during=slice(-1, None))
            means[kind] = explain(mean(values[session.is_kind[kind]]), lacking or gone or reason)
        return {
            **means,
            "n": {kind: count(values[session.is_kind[kind]]) for kind in KINDS},
            "by_player": explain(session.by_player(session.where_present(values, 0, -1)), lacking or reason),
            "test": explain({"u": u, "p": p}, lacking or "One kind has no movement to rank, or all moved alike."),
            **_excess(shuffles, means, shuffled),
        }

    missing = "A first or last text is missing"
    return {
        "projection": form(
            movement.projection(session.e, human, agent), projected, f"{missing}, or both kinds began alike."
        ),
        "cosine_gain": form(movement.cosine_gain(session.e, human, agent), gained, f"{missing}."),
    }


def _by_phase(session: SessionTurns, values: Floats, lacking: str = "", reason: str = MISSING) -> Habit[Undefined]:
    lacking = lacking or session.lacks_rounds(2)
    phases = adoption.by_phase(values)
    early, late = phases.values()
    # With under four rounds, "rounds 2 to T/2" holds none.
    no_early = lacking or session.lacks_rounds(4) or reason

    def of(kind: str) -> PhaseMeans[Undefined]:
        rows, absent = session.is_kind.get(kind, np.full(len(values), True)), session.lacks_kind(kind)
        away_early, away_late = (
            session.lacks_kind(kind, during=span) if session.seats_change and not lacking else absent
            for span in adoption.phases(len(session.rounds)).values()
        )
        return {
            "early": explain(mean(early[rows]), away_early or no_early),
            "late": explain(mean(late[rows]), away_late or lacking or reason),
            "change": explain(mean((late - early)[rows]), away_early or away_late or no_early),
            "n": {phase: count(means[rows]) for phase, means in phases.items()},
            "by_round": explain(
                mean(values[rows], axis=0), absent or lacking or "The first round has no value, nor one without texts."
            ),
        }

    pairs = zip(explain(early, no_early), explain(late, lacking or reason), strict=True)
    return {
        "human": of("human"),
        "agent": of("agent"),
        "all": of("all"),
        "by_player": session.by_player({"early": first, "late": second} for first, second in pairs),
    }


def adoption_summary(session: SessionTurns) -> Habit[Undefined]:
    return _by_phase(session, adoption.adoption(session.e, session.partners), session.lacks_partners())


def adoption_controls(session: SessionTurns) -> tuple[Habit[Undefined], Habit[Undefined], Habit[Undefined]]:
    """The same-round form, the placebo, and adoption minus the placebo."""
    e, partners, lacking = session.e, session.partners, session.lacks_partners()
    placebo = adoption.adoption_placebo(e, partners)
    unseen = "A text is missing, or nobody but the partner wrote one."
    return (
        _by_phase(session, adoption.adoption_same_round(e, partners), lacking),
        _by_phase(session, placebo, lacking, unseen),
        _by_phase(session, adoption.adoption(e, partners) - placebo, lacking, unseen),
    )


def persistence_summary(session: SessionTurns) -> Habit[Undefined]:
    return _by_phase(session, adoption.persistence(session.e))


def influence_summary(session: SessionTurns) -> Influence[Undefined]:
    current = session.options.influence_pairs == "current"
    edges = influence.influence_edges(session.e, session.partners, current=current)
    ranks = influence.reverse_pagerank(len(session.players), edges)
    reason = (
        session.lacks_partners() or session.lacks_rounds(2) or "No player changed a text that a partner could pull."
    )
    means: ByKind[Undefined] = {}
    for kind in KINDS:
        means[kind] = explain(mean(ranks[session.is_kind[kind]]), session.lacks_kind(kind) or reason)
    shuffles = Shuffles(session)
    shuffled = {kind: divide(rows @ ranks, rows.sum(axis=1)) for kind, rows in shuffles.of_kind.items()}
    excess = _excess(shuffles, means, shuffled)
    if session.seats_change:
        # The shuffles keep each kind's stays, so the excess can be compared where the means cannot.
        means["human"] = means["agent"] = Undefined(UNEQUAL_STAYS)
    return {
        "pagerank": session.by_player(ranks) if edges else Undefined(reason),
        "by_kind": means | excess,
        "edges": [
            {"source": session.players[source], "target": session.players[target], "weight": weight, "n": n}
            for source, target, weight, n in edges
        ],
    }
