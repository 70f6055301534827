"""The analysis of the description game (Chen, Liu, Hu and Li 2026)."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from analysis.game import Analysed, GameAnalysis
from analysis.labels import as_model_labelled
from analysis.measures.adoption import adoption, persistence, phases
from analysis.measures.vectors import Floats, cosine_with_others
from analysis.report.chance import inside_chance
from analysis.report.parts import ReportSection, count, spelled
from analysis.report.terminal import measures_table, text_table
from analysis.summaries.session import KINDS, SessionTurns
from analysis.summaries.undefined import Undefined
from games.description.analysis.codebook import CODEBOOK
from games.description.analysis.report.methods import methods
from games.description.analysis.results import Description, DescriptionResult, DescriptionSession, Found
from games.description.analysis.summaries import convergence, questionnaire
from games.description.analysis.summaries.across import across_sessions
from games.description.analysis.summaries.content import content_summary
from games.description.analysis.summaries.contribution import contribution_summary
from games.description.analysis.summaries.convergence import PAIRS

PLAIN = (
    "initial_similarity.human",
    *map(".".join, product(("adoption", "persistence"), KINDS, ("early", "late"))),
    *(f"content.{name}" for name in ("concreteness", "idea_density")),
)
JUDGED = ("content.analogical", "content.holistic", "content.event")
# These change with the share of agents even if all seats behave alike, so conditions are compared on their excess.
OF_KINDS = {
    "contribution.lexical": "Lexical contribution",
    "contribution.conceptual": "Conceptual contribution",
    "contribution.clr": "Conceptual-lexical ratio",
    **{
        f"movement.{form}.{kind}": f"Movement of {kind}s ({spelled(form).lower()})"
        for form, kind in product(("projection", "cosine_gain"), KINDS)
    },
    **{f"influence.by_kind.{kind}": f"Influence of {kind}s" for kind in KINDS},
}
# With few seats of the kind these rest on a pair or two, and their tests fire too often in the calibration.
SKEWED = {
    "initial_similarity.agent": "Initial similarity, agent",
    **{f"consensus.final_by_pair.{pair}": f"Final consensus, {PAIRS[pair]}" for pair in ("human_human", "agent_agent")},
}
PRINTED = {
    "consensus.final": "consensus",
    "contribution.lexical": "lexical",
    "contribution.conceptual": "conceptual",
    "contribution.clr": "ratio",
    "content.concreteness": "concreteness",
    "content.idea_density": "idea density",
}


class DescriptionAnalysis(GameAnalysis[Description[Undefined], DescriptionSession, DescriptionResult]):
    outcomes = {
        "consensus.final": "Final consensus",
        "consensus.final_by_pair.mixed": f"Final consensus, {PAIRS['mixed']}",
        **{f"{path}_excess": f"{title}, excess over chance" for path, title in OF_KINDS.items()},
        **{path: spelled(path) for path in PLAIN},
        **{path: as_model_labelled(spelled(path)) for path in JUDGED},
    }
    spellings = {"similarity": "recorded_similarity"}
    meanings = {
        "consensus.final_by_pair": "How alike a person's and an agent's last texts are. Cosine, at most 1.",
        "consensus": "How alike the players' texts are. Cosine, at most 1.",
        "contribution.lexical": "The agents' part in bringing in the words that lasted. A share, minus chance.",
        "contribution.conceptual": "The agents' part in bringing in the ideas that lasted. A share, minus chance.",
        "contribution.clr": "The agents' part in the ideas over their part in the words. A ratio, minus chance.",
        "movement": "How far their texts moved toward the other kind's first texts. In cosine, minus chance.",
        "influence": "How strongly they pull their partners' next texts. PageRank, minus chance.",
        "initial_similarity": "How alike their first texts are. Cosine.",
        "adoption": "How far a text moves toward the one just shown, in that half of the game. In cosine.",
        "persistence": "How alike a player's successive texts are, in that half of the game. Cosine.",
        "content.concreteness": "The mean rating of the last rounds' words, from 1 to 5. It needs the norms.",
        "content.idea_density": "Verbs, modifiers and connecting words for every ten words of the last rounds.",
        "content.analogical": "From pure geometry (0) to a real thing (1). It needs a judge.",
        "content.holistic": "From a list of parts (0) to one whole (1). It needs a judge.",
        "content.event": "From bare naming (0) to a rich scene (1). It needs a judge.",
    }
    descriptive = OF_KINDS | SKEWED
    curves = {
        "consensus.by_round": "Consensus",
        **{f"consensus.by_round_by_pair.{pair}": f"Consensus, {words}" for pair, words in PAIRS.items()},
    }
    plays_every_round = True
    may_have_steps = False
    families = {
        "consensus": convergence.consensus_summary,
        "initial_similarity": convergence.initial_similarity_summary,
        "movement": convergence.movement_summary,
        "adoption": convergence.adoption_summary,
        "persistence": convergence.persistence_summary,
        "contribution": contribution_summary,
        "content": content_summary,
        "influence": convergence.influence_summary,
    }
    codebook = CODEBOOK
    recognised_by = frozenset()
    # Programs that read a result count on `willingness` and its neighbours, even where they are null.
    in_every_result = True

    def measure(self, session: SessionTurns) -> Description[Undefined]:
        same_round, placebo, minus_placebo = convergence.adoption_controls(session)
        return {
            "players": session.by_player(session.kinds),
            "phases": {phase: session.rounds[span] for phase, span in phases(len(session.rounds)).items()},
            "consensus": convergence.consensus_summary(session),
            "initial_similarity": convergence.initial_similarity_summary(session),
            "movement": convergence.movement_summary(session),
            "adoption": convergence.adoption_summary(session),
            "persistence": convergence.persistence_summary(session),
            "contribution": contribution_summary(session),
            "content": content_summary(session),
            "influence": convergence.influence_summary(session),
            "adoption_same_round": same_round,
            "adoption_placebo": placebo,
            "adoption_minus_placebo": minus_placebo,
            "ratings": [] if session.ratings is None else questionnaire.rating_rows(session, session.ratings),
        }

    def turn_values(self, session: SessionTurns) -> dict[str, Floats]:
        """Adoption and persistence show in the next text, and count for the turn whose partner they answer."""
        return {
            "consensus": cosine_with_others(session.e),
            "adoption": np.roll(adoption(session.e, session.partners), -1, axis=1),
            "persistence": np.roll(persistence(session.e), -1, axis=1),
        }

    def notes(self, session: SessionTurns, measured: Description[Undefined]) -> Iterator[str]:
        if isinstance(fit := measured["contribution"]["clustering"], dict) and "sampled_seats" in fit:
            yield (
                f"The conceptual contribution rests on a sample of {fit['sampled_seats']:,} of the "
                f"{len(session.players):,} seats, drawn with the seed {session.options.seed}, since the session has "
                f"more than {session.options.clustering_limit:,} distinct texts."
            )
        if session.lacks_start:
            yield (
                f"The transcript begins in round {session.rounds[0]}, so movement and the early and late halves count "
                "from there, and say nothing of the rounds before."
            )
        if session.seats_change:
            yield (
                "Seats come and go, so movement covers only those that were there in the first and the last round, "
                "and contribution only the words and ideas that came up while both kinds were there."
            )

    def across(self, sessions: Sequence[DescriptionSession], analysed: Analysed) -> dict[str, object]:
        return across_sessions(sessions, analysed)

    def sections(self, found: Found) -> list[ReportSection]:
        from games.description.analysis.report import convergence, questionnaire, wording

        return [
            convergence.consensus(found),
            convergence.movement(found),
            wording.contribution(found),
            wording.content(found),
            convergence.habits(found),
            convergence.influence(found),
            questionnaire.willingness(found),
            questionnaire.questionnaire(found),
            questionnaire.tests_between_players(found),
        ]

    def methods(self, found: Found) -> Iterator[str]:
        return methods(found)

    def printed(self, found: Found) -> Iterator[str]:
        yield measures_table(found, PRINTED)
        if inside := inside_chance(found, {path: title for path, title in OF_KINDS.items() if path in PRINTED}):
            yield "\n".join(inside)
        if fitted := found.result["willingness"]["coefficients"]:
            rows = {
                term: {"estimate": fit["estimate"]}
                | {end: None if fit.get("descriptive") else fit[end] for end in ("low", "high")}
                for term, fit in fitted.items()
            }
            yield f"Willingness, {count(found.result['willingness']['n'], 'rating')}\n{text_table(rows)}"
