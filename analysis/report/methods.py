"""A methods paragraph from the options that a result was computed with. It tells only of what was computed."""

from collections.abc import Iterator

from analysis.report.parts import Findings, count, dig


def methods(found: Findings) -> str:
    provenance = found.result["provenance"]
    texts = {key: sum(session["texts"][key] for session in found.sessions) for key in ("used", "missing")}
    version = provenance["packages"].get("commonground", "")
    sentences = [
        f"We analysed {count(len(found.sessions), 'session')} in {count(len(found.result['conditions']), 'condition')} "
        f"with {f'Commonground {version}'.strip()}: {count(texts['used'], 'text')}, with {texts['missing']:,} missing "
        "and left out of every mean.",
        f"Texts were embedded with {found.options['embedding_model']} and compared by their cosine.",
        *(_description(found) if found.descriptions else []),
        *(_opinion(found) if found.opinions else []),
        _comparisons(found),
        f"Random steps used the seed {found.options['seed']}.",
    ]
    return " ".join(filter(None, sentences))


def _description(found: Findings) -> Iterator[str]:
    def computed(*paths: str) -> bool:
        return any(dig(session, path) is not None for session in found.descriptions for path in paths)

    options, models = found.options, found.result["provenance"]["models"]
    last = f"the last {count(options['final_rounds'], 'round')}"
    if computed("consensus.final"):
        yield (
            "Consensus is the mean cosine between a player's text and those of all the others in a round, following "
            "Chen, Liu, Hu and Li (2026)."
        )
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
            f"contribution is the agents' share of its uses in the {count(options['window'], 'round')} from its first "
            f"use, adjusted for their share of the seats, and its chance range comes from {options['shuffles']:,} "
            "shuffles of the labels."
        )
    if computed("contribution.conceptual"):
        yield (
            "Conceptual contribution is the same score over clusters of texts, found by HDBSCAN (min_samples 1, leaf "
            "selection) on soft SPICE distances between scene graphs, with the minimum cluster size and the selection "
            f"epsilon chosen in {count(options['clustering_trials'], 'Optuna trial')}."
        )
    if computed("contribution.range.low"):
        yield "Its range is over min_samples of 1, 3 and the cluster size, with leaf or excess-of-mass selection."
    if computed("content.concreteness", "content.idea_density"):
        yield f"Concreteness (norms: {models['norms']}) and idea density are means over the texts of {last}."
    if computed("content.analogical", "content.holistic", "content.event"):
        yield f"The analogical, holistic and event scores are model-labelled ({models['judges'][0]})."
    if computed("influence.pagerank"):
        pairs = "the previous round" if options["influence_pairs"] == "previous" else "the same round"
        yield f"Influence is the weighted PageRank (damping 0.85) of the pull between the partners of {pairs}."
    fit = found.result["willingness"]
    if dig(fit, "coefficients.intercept.estimate") is not None:
        units = [unit for unit in ("person", "session") if dig(fit, f"clustered_by_{unit}.coefficients")]
        again = f", and again with errors clustered by {' and by '.join(units)}" if units else ""
        yield f"Willingness ({count(fit['n'], 'rating')}) was regressed by least squares with HC3 errors{again}."


def _opinion(found: Findings) -> list[str]:
    covered = len(found.result["opinion"]["alignment_sessions"] or [])
    aligned = any(camp["alignment"] is not None for one in found.opinions for camp in dig(one, "opinion.camps") or [])
    return [
        "In the opinion game (Berjawi, Fenza and Khatoun), shift is the adaptive seats' mean final minus initial "
        "stance, and distance is their mean absolute final distance from the anchor.",
        "Friedkin-Johnsen baselines were run on each session's own starting stances and network, with a weight of "
        f"{found.options['baseline_stubbornness']:g} on an adaptive seat's first, or else its current, stance.",
        "Alignment is the mean cosine between adaptive and committed justifications, computed for "
        f"{covered:,} of {count(len(found.opinions), 'session')}."
        if aligned
        else "",
    ]


def _comparisons(found: Findings) -> str:
    if not any(test["p_welch"] is not None for test in found.result["comparisons"]["tests"] or []):
        return "The session is the unit of inference, and these sessions allowed no test between conditions."
    return (
        "With the session as the unit, conditions were compared by Welch's t test and a permutation test (exact up to "
        f"{found.options['permutations']:,} splits, else that many draws), with Holm's correction; "
        "intervals are 95% t intervals."
    )
