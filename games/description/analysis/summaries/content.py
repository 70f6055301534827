"""What the group's last texts are like."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from analysis.coding.built_in import Judge
from analysis.measures.content import by_centrality, concreteness, idea_density
from analysis.measures.statistics import correlation
from analysis.measures.vectors import count, mean
from analysis.summaries.session import KINDS, SessionTurns
from analysis.summaries.undefined import Undefined, explain
from games.description.analysis.codebook import CODEBOOK
from games.description.analysis.results import Content, DescriptionSession, JudgeAgreement, Score, Scores
from games.description.analysis.summaries.contribution import stable_words
from language.norms import default_norms

NO_JUDGE = "No judge was chosen, and no judge scores were given."
NO_SCORE = "The judge gave no such score."


def content_summary(session: SessionTurns) -> Content[Undefined]:
    ending = slice(-session.options.final_rounds, None)
    final = session.texts[:, ending]
    texts = sorted(set(final.flat) - {""})
    empty = "" if texts else "The final rounds have no text."
    norms = session.norms or default_norms()
    # Norms of the researcher's own may be of any language.
    parsed = [] if session.lacks_english else texts
    rated = texts if session.norms else parsed
    judged = {judge.name: _judged(judge, texts) for judge in session.judges}
    first_judge = next(iter(judged.values()), {})
    scores: dict[Score, dict[str, float]] = {
        "concreteness": {text: concreteness(text, norms) for text in rated},
        "idea_density": {text: idea_density(session.parses[text].tags) for text in parsed},
        **{
            dimension: {text: row[dimension] for text, row in first_judge.items()}
            for dimension in ("analogical", "holistic", "event")
        },
    }
    reasons = {
        "concreteness": (not rated and session.lacks_english)
        or "No text of the final rounds has a word that the norms know.",
        "idea_density": session.lacks_english or "No text of the final rounds has a word.",
        **dict.fromkeys(CODEBOOK.scales, _why_unscored(session.judges[0]) if judged else NO_JUDGE),
    }

    def means(written: np.ndarray, lacking: str) -> Scores[Undefined]:
        values = {name: [score.get(text, math.nan) for text in written.flat] for name, score in scores.items()}
        summary: Scores[Undefined] = {}
        for name in values:
            summary[name] = explain(mean(values[name]), lacking or reasons[name])
        return summary | {"n": {name: count(values[name]) for name in values}}

    words = stable_words(session)
    return {
        **means(final, empty),
        "rounds": session.rounds[-session.options.final_rounds :],
        "by_kind": {k: means(final[session.is_kind[k]], session.lacks_kind(k, during=ending) or empty) for k in KINDS},
        "vocabulary": (
            Undefined(session.lacks_english)
            if session.lacks_english
            else dict(zip(words.items, words.weight, strict=True))
        ),
        "representative_text": Undefined(empty) if empty else _medoid(session),
        "judges": {judge.name: _judge_summary(judge, judged[judge.name], final) for judge in session.judges},
    }


def _judged(judge: Judge, texts: list[str]) -> dict[str, dict[str, float]]:
    scores = judge.score(texts)
    # The texts scored before a judge broke down are the first in the alphabet, which is no sample to report on.
    return {} if judge.failure and len(scores) < len(texts) else dict(sorted(scores.items()))


def _why_unscored(judge: Judge) -> str:
    return judge.failure or f"The judge {judge.name!r} has no such score for any text of the final rounds."


def _judge_summary(judge: Judge, scores: dict[str, dict[str, float]], final: np.ndarray) -> Scores[Undefined]:
    summary: Scores[Undefined] = {}
    for name in ("analogical", "holistic", "event"):
        summary[name] = explain(mean([scores[t][name] for t in final.flat if t in scores]), _why_unscored(judge))
    by_text = {text: {name: explain(score, NO_SCORE) for name, score in own.items()} for text, own in scores.items()}
    return summary | {"scores": by_text}


def _medoid(session: SessionTurns) -> str:
    rows = session.text_rows[:, -session.options.final_rounds :]
    uses = Counter(sorted(rows[rows >= 0].tolist()))
    members = list(uses)
    return session.distinct[members[by_centrality(session.vectors[members], list(uses.values()))[0]]]


def judge_agreement(results: Sequence[DescriptionSession]) -> list[JudgeAgreement[Undefined]] | Undefined:
    """Each pair of judges, over the distinct texts that both scored."""
    scores: dict[str, dict[str, dict[str, float | None]]] = {}
    for result in results:
        for name, judged in result["content"]["judges"].items():
            scores.setdefault(name, {}).update(judged["scores"])
    rows: list[JudgeAgreement[Undefined]] = []
    for a, b in combinations(sorted(scores), 2):
        shared = sorted(scores[a].keys() & scores[b].keys())
        for dimension in CODEBOOK.scales:
            x, y = (np.array([scores[name][text][dimension] for text in shared], dtype=float) for name in (a, b))
            agreement: JudgeAgreement[Undefined] = {
                "a": a,
                "b": b,
                "measure": dimension,
                "n": count(x - y),
                "pearson": correlation(x, y)["r"],
                "spearman": correlation(x, y, ranks=True)["r"],
                "mean_absolute_difference": mean(np.abs(x - y)),
            }
            rows.append(agreement)
    reason = "The two judges share too few texts, or one gave them all the same score."
    return explain(rows, reason) or Undefined("Comparing judges takes two or more.")
