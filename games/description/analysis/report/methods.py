"""The description game's sentences in the methods paragraph. They tell only of what was computed."""

from collections.abc import Iterator

from analysis.report.methods import embedded
from analysis.report.parts import count
from analysis.results import dig
from games.description.analysis.results import Found


def final_rounds(found: Found) -> str:
    """The rounds that a mean over a session's end covers: a short session has fewer than the option asks for."""
    wanted, lengths = found.options.final_rounds, {len(one["rounds"]) for one in found.sessions}
    if all(length <= wanted for length in lengths):
        return "all rounds"
    return f"the last {count(wanted, 'round')}" + (" (or all, if fewer)" if min(lengths) < wanted else "")


def methods(found: Found) -> Iterator[str]:
    def computed(*paths: str) -> bool:
        return any(dig(session, path) is not None for session in found.sessions for path in paths)

    options, models = found.options, found.result["provenance"]["models"]
    last = f"the last {count(options.final_rounds, 'round')}"
    yield embedded(found)
    if computed("consensus.final"):
        yield (
            "Consensus is the mean cosine between a player's text and those of all the others in a round, following "
            "Chen, Liu, Hu and Li (2026)."
        )
    if computed("consensus.final_by_pair.mixed"):
        yield "Consensus by pair is the mean cosine over all pairs of two humans, of two agents, or of one of each."
    if computed("movement.projection.human", "movement.projection.agent"):
        yield (
            "Movement is a player's change from the first round to the last toward the other kind's first-round "
            "centroid, as a projection and as a gain in cosine."
        )
    if computed("adoption.all.late"):
        yield "Adoption is the gain in cosine with the text that a player had just been shown."
    if computed("persistence.all.late"):
        yield "Persistence is the cosine with the player's own previous text."
    if computed("contribution.lexical"):
        yield (
            f"A word (a lemma from {models['syntax']}) is stable if it was used in each of {last}; lexical "
            f"contribution is the agents' share of its uses in the {count(options.window, 'round')} from its first "
            f"use, adjusted for their share of the seats."
        )
    if computed("contribution.conceptual"):
        yield (
            "Conceptual contribution is the same score over clusters of texts, found by HDBSCAN (min_samples 1, leaf "
            "selection) on soft SPICE distances between scene graphs, with the minimum cluster size and the selection "
            f"epsilon chosen by Optuna on a fixed grid of up to {count(options.clustering_trials, 'point')}."
        )
    if computed("contribution.clustering.sampled_seats"):
        yield (
            f"In a session with more than {options.clustering_limit:,} distinct texts, it was computed on a random "
            f"sample of seats whose texts fit that limit (seed {options.seed})."
        )
    if computed("contribution.range.low"):
        yield "Its range is over min_samples of 1, 3 and the cluster size, with leaf or excess-of-mass selection."
    if computed("content.concreteness", "content.idea_density"):
        over = final_rounds(found)
        yield f"Concreteness (norms: {models['norms']}) and idea density are means over the texts of {over}."
    if computed("content.analogical", "content.holistic", "content.event"):
        yield f"The analogical, holistic and event scores are model-labelled ({models['judges'][0]})."
    if computed("influence.pagerank"):
        pairs = "the previous round" if options.influence_pairs == "previous" else "the same round"
        yield f"Influence is the weighted PageRank (damping 0.85) of the pull between the partners of {pairs}."
    if computed("contribution.lexical_excess", "movement.cosine_gain.human_excess", "influence.by_kind.agent_excess"):
        used = "compared between conditions" if len(found.conditions) > 1 else "also taken"
        yield (
            f"Contribution, movement and influence were {used} as their excess over chance: the "
            f"value minus its mean in {options.shuffles:,} shuffles of the human and agent labels among the seats "
            "of a session that were there for the same rounds."
        )
    fit = found.result["willingness"]
    if (terms := fit["coefficients"]) and terms["intercept"]["estimate"] is not None:
        units = [
            key.removeprefix("clustered_by_") for key in ("clustered_by_person", "clustered_by_session") if fit[key]
        ]
        again = f", and again with errors clustered by {' and by '.join(units)}" if units else ""
        yield f"Willingness ({count(fit['n'], 'rating')}) was regressed by least squares with HC3 errors{again}."
        if any(term.get("between_sessions") for term in terms.values()):
            yield (
                "Terms about conditions were tested between sessions, with CR2 errors clustered by session and "
                "Satterthwaite's degrees of freedom (Bell and McCaffrey, 2002)."
            )
