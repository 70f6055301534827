"""The description game's measures that need only embeddings."""

import numpy as np

from analysis.measures import adoption, influence, movement
from analysis.measures.consensus import consensus
from analysis.measures.statistics import mann_whitney
from analysis.measures.vectors import Floats, count, mean, mean_pairwise_cosine
from analysis.summaries.session import KINDS, Session
from analysis.summaries.undefined import Tree, Undefined, explain

MISSING = "A text that this needs is missing."


def consensus_summary(session: Session) -> Tree:
    measured = consensus(session.e)
    errors = {
        "final_se": measured.standard_error[-1],
        "se_by_round": measured.standard_error,
        "centred_final": session.by_player(measured.centred[:, -1]),
    }
    means = {"final": measured.by_round[-1], "by_round": measured.by_round}
    return {
        **explain(means, "The round has fewer than two texts."),
        **explain(errors, session.lacks_rounds(2) or MISSING),
        "n_by_round": (session.texts != "").sum(axis=0),
    }


def initial_similarity_summary(session: Session) -> Tree:
    summary: Tree = {}
    for kind, rows in session.is_kind.items():
        reason = session.lacks_kind(kind) or f"Fewer than two {kind}s have a text in the first round."
        summary[kind] = explain(mean_pairwise_cosine(session.e[rows, 0]), reason)
    return summary | {"n": {kind: count(session.e[rows, 0, 0]) for kind, rows in session.is_kind.items()}}


def movement_summary(session: Session) -> Tree:
    lacking = session.lacks_kind(*KINDS) or session.lacks_rounds(2)
    human, agent = session.is_kind.values()

    def form(values: Floats, reason: str) -> Tree:
        test = dict(zip(("u", "p"), mann_whitney(values[human], values[agent]), strict=True))
        summary = {
            **{kind: mean(values[rows]) for kind, rows in session.is_kind.items()},
            "n": {kind: count(values[rows]) for kind, rows in session.is_kind.items()},
            "by_player": session.by_player(values),
            "test": explain(test, lacking or "One kind has no movement to rank, or all moved alike."),
        }
        return explain(summary, lacking or reason)

    missing = "A first or last text is missing"
    return {
        "projection": form(movement.projection(session.e, human, agent), f"{missing}, or both kinds began alike."),
        "cosine_gain": form(movement.cosine_gain(session.e, human, agent), f"{missing}."),
    }


def _by_phase(session: Session, values: Floats, lacking: str = "", reason: str = MISSING) -> Tree:
    lacking = lacking or session.lacks_rounds(2)
    phases = adoption.by_phase(values)
    early, late = phases.values()
    # With under four rounds, "rounds 2 to T/2" holds none.
    no_early = lacking or session.lacks_rounds(4) or reason
    summary = {}
    for kind, rows in (session.is_kind | {"all": np.full(len(values), True)}).items():
        absent = session.lacks_kind(kind)
        summary[kind] = {
            "early": explain(mean(early[rows]), absent or no_early),
            "late": explain(mean(late[rows]), absent or lacking or reason),
            "change": explain(mean((late - early)[rows]), absent or no_early),
            "n": {phase: count(means[rows]) for phase, means in phases.items()},
            "by_round": explain(
                mean(values[rows], axis=0), absent or lacking or "The first round has no value, nor one without texts."
            ),
        }
    summary["by_player"] = session.by_player(
        {"early": explain(first, no_early), "late": explain(second, lacking or reason)}
        for first, second in zip(early, late, strict=True)
    )
    return summary


def adoption_summary(session: Session) -> Tree:
    return _by_phase(session, adoption.adoption(session.e, session.partners), session.lacks_partners())


def adoption_controls(session: Session) -> Tree:
    """The same-round form and the placebo, each under its own key."""
    e, partners, lacking = session.e, session.partners, session.lacks_partners()
    placebo = adoption.adoption_placebo(e, partners)
    unseen = "A text is missing, or nobody but the partner wrote one."
    return {
        "adoption_same_round": _by_phase(session, adoption.adoption_same_round(e, partners), lacking),
        "adoption_placebo": _by_phase(session, placebo, lacking, unseen),
        "adoption_minus_placebo": _by_phase(session, adoption.adoption(e, partners) - placebo, lacking, unseen),
    }


def persistence_summary(session: Session) -> Tree:
    return _by_phase(session, adoption.persistence(session.e))


def influence_summary(session: Session) -> Tree:
    current = session.options.influence_pairs == "current"
    edges = influence.influence_edges(session.e, session.partners, current=current)
    ranks = influence.reverse_pagerank(len(session.players), edges)
    reason = (
        session.lacks_partners() or session.lacks_rounds(2) or "No player changed a text that a partner could pull."
    )
    return {
        "pagerank": session.by_player(ranks) if edges else Undefined(reason),
        "by_kind": {
            kind: explain(mean(ranks[rows]), session.lacks_kind(kind) or reason)
            for kind, rows in session.is_kind.items()
        },
        "edges": [
            edge._asdict() | {"source": session.players[edge.source], "target": session.players[edge.target]}
            for edge in edges
        ],
    }
