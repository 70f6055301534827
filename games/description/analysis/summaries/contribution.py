"""Lexical and conceptual contribution, with the words and clusters behind them."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from analysis.measures.clustering import NOISE, Clustering
from analysis.measures.content import by_centrality
from analysis.measures.contribution import (
    StableItems,
    conceptual_lexical_ratio,
    contribution,
    item_scores,
    stable_items,
)
from analysis.measures.vectors import Flags
from analysis.summaries.chance import Shuffles
from analysis.summaries.session import KINDS, SessionTurns
from analysis.summaries.undefined import Undefined, explain
from games.description.analysis.results import ClusteringFit, Contribution, Range, Setting, StableItem, Unit
from games.description.analysis.summaries.clusters import DEFAULT_SETTING, ClusteredSeats, Clusterings

EXAMPLES = 3
NO_FEASIBLE_TRIAL = "No trial gave 2 to 30 clusters with at most 65% noise: the texts are too few, alike or scattered."


def stable_words(session: SessionTurns) -> StableItems:
    parses = {} if session.lacks_english else session.parses
    used = [[parses[text].words if text in parses else () for text in player] for player in session.texts]
    return stable_items(used, session.options.final_rounds)


def contribution_summary(session: SessionTurns) -> Contribution[Undefined]:
    options, clustered = session.options, ClusteredSeats(session)
    unfit = session.lacks_start or session.lacks_english
    lacking = unfit or session.lacks_kind(*KINDS) or session.lacks_rounds(options.final_rounds)
    declined = unfit or session.lacks_rounds(options.final_rounds) or clustered.why_declined()
    clusterings = {} if declined else clustered.search()
    chosen = clusterings.get(DEFAULT_SETTING)
    words = clustered.stable(None) if session.lacks_start else stable_words(session)
    stable: dict[Unit, StableItems] = {"lexical": words, "conceptual": clustered.stable(chosen)}
    present = {"lexical": _present(session), "conceptual": _present(session, clustered)}
    reasons = {
        "lexical": lacking or _none_stable(session, "word"),
        "conceptual": lacking or declined or _why_no_concept(session, chosen),
    }
    scores = {name: _score(session, items, options.window, present[name]) for name, items in stable.items()}
    ratio = conceptual_lexical_ratio(scores["conceptual"], scores["lexical"])
    values = {name: explain(score, reasons[name]) for name, score in scores.items()}
    clr = explain(ratio, reasons["lexical" if math.isnan(scores["lexical"]) else "conceptual"])
    shuffles = Shuffles(session)
    shuffled = {
        name: contribution(items, shuffles.human, shuffles.agent, options.window, present[name])
        for name, items in stable.items()
    }
    chance = {name: shuffles.excess(values[name], shuffled[name]) for name in stable}
    clr_excess, clr_chance = shuffles.excess(
        clr, np.asarray(conceptual_lexical_ratio(shuffled["conceptual"], shuffled["lexical"]))
    )
    windows = sorted({1, 2, 3, options.window})
    return {
        "lexical": values["lexical"],
        "conceptual": values["conceptual"],
        "clr": clr,
        "lexical_excess": chance["lexical"][0],
        "lexical_chance": chance["lexical"][1],
        "conceptual_excess": chance["conceptual"][0],
        "conceptual_chance": chance["conceptual"][1],
        "clr_excess": clr_excess,
        "clr_chance": clr_chance,
        "windows": {
            name: explain({str(w): _score(session, items, w, present[name]) for w in windows}, reasons[name])
            for name, items in stable.items()
        },
        "shuffled": {name: {"low": level["low"], "high": level["high"]} for name, (_, level) in chance.items()},
        "words": _words(session, stable["lexical"]),
        "clusters": _clusters(clustered, stable["conceptual"], chosen) if chosen else [],
        "clustering": _clustering(clustered, chosen) if chosen else Undefined(declined or NO_FEASIBLE_TRIAL),
        "range": Undefined(lacking or declined) if lacking or declined else _range(clustered, clusterings),
    }


def _none_stable(session: SessionTurns, item: str) -> str:
    both = " and came up while both kinds were there" if session.seats_change else ""
    return f"No {item} is used in each of the last {session.options.final_rounds} rounds{both}."


def _why_no_concept(session: SessionTurns, clustering: Clustering | None) -> str:
    return _none_stable(session, "cluster") if clustering else NO_FEASIBLE_TRIAL


def _present(session: SessionTurns, clustered: ClusteredSeats | None = None) -> Flags | None:
    """[player, round]: the turns in which an item could be used, or None if that is all of them."""
    if clustered and clustered.is_sample:
        return session.present & clustered.seats[:, None]
    return session.present if session.seats_change else None


def _score(session: SessionTurns, stable: StableItems, window: int, present: Flags | None) -> float:
    return contribution(stable, session.is_kind["human"], session.is_kind["agent"], window, present)


def _items(
    session: SessionTurns, stable: StableItems, present: Flags | None
) -> Iterator[tuple[int, StableItem[Undefined]]]:
    """Each stable item's row and its figures, the most used first."""
    human, agent = session.is_kind.values()
    scores = item_scores(stable, human, agent, session.options.window, present)
    uses = stable.window_uses(session.options.window)
    for row in np.argsort(-stable.weight, kind="stable").tolist():
        introducers = np.flatnonzero(stable.uses[row, :, stable.first[row]])
        window = slice(stable.first[row], stable.first[row] + session.options.window)
        reason = session.lacks_kind(*KINDS, during=window) or "Only players of unknown kind used it in its window."
        figures: StableItem[Undefined] = {
            "score": explain(scores[row], reason),
            "weight": stable.weight[row],
            "first_round": session.rounds[stable.first[row]],
            "agent_uses": uses[row, agent].sum(),
            "human_uses": uses[row, human].sum(),
            "introduced_by": sorted(session.players[player] for player in introducers),
        }
        yield row, figures


def _words(session: SessionTurns, stable: StableItems) -> list[StableItem[Undefined]]:
    def examples(row: int) -> list[str]:
        """The first text to use the word, then the commonest ones."""
        players, columns = np.nonzero(stable.uses[row])
        texts = session.texts[players, columns]
        first, common = min(texts[columns == stable.first[row]]), Counter(sorted(texts)).most_common(EXAMPLES)
        return list(dict.fromkeys([first, *dict(common)]))[:EXAMPLES]

    items = _items(session, stable, _present(session))
    return [{"word": stable.items[row], **item, "examples": examples(row)} for row, item in items]


def _clusters(clustered: ClusteredSeats, stable: StableItems, clustering: Clustering) -> list[StableItem[Undefined]]:
    session = clustered.session
    uses = np.bincount(session.text_rows[session.text_rows >= 0])
    clusters: list[StableItem[Undefined]] = []
    for row, item in _items(session, stable, _present(session, clustered)):
        members = clustered.rows[clustering.labels == stable.items[row]]
        central = members[by_centrality(session.vectors[members], uses[members].tolist())[:EXAMPLES]]
        examples = [session.distinct[member] for member in central]
        clusters.append({"cluster": stable.items[row], "size": len(members), **item, "examples": examples})
    return clusters


def _clustering(clustered: ClusteredSeats, clustering: Clustering) -> ClusteringFit:
    sample: ClusteringFit = {"sampled_seats": clustered.seats.sum()} if clustered.is_sample else {}
    return sample | {
        "texts": len(clustering.labels),
        "clusters": clustering.labels.max() + 1,
        "noise": float(np.mean(clustering.labels == NOISE)),
        "silhouette": clustering.silhouette,
        "min_cluster_size": clustering.min_cluster_size,
        "epsilon": clustering.epsilon,
    }


def _range(clustered: ClusteredSeats, clusterings: Clusterings) -> Range[Undefined] | Undefined:
    session = clustered.session
    present = _present(session, clustered)
    if not session.options.clustering_range:
        return Undefined("The clustering range was not asked for.")
    scores = []
    settings: list[Setting[Undefined]] = []
    for (min_samples, selection), clustering in clusterings.items():
        scores.append(_score(session, clustered.stable(clustering), session.options.window, present))
        conceptual = explain(scores[-1], _why_no_concept(session, clustering))
        name = str(min_samples or "cluster size")
        settings.append({"min_samples": name, "selection": selection, "conceptual": conceptual})
    low, high = explain([np.fmin.reduce(scores), np.fmax.reduce(scores)], "No setting gave a stable cluster.")
    return {"low": low, "high": high, "settings": settings}
