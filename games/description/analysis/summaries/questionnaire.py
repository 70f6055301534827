"""What people said after the game: the willingness regression, and the gaps between partners judged AI and human."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from analysis.inference.cells import run_of
from analysis.measures.results import Estimate
from analysis.measures.statistics import estimate, present, welch
from analysis.measures.vectors import Floats, centroid, dot, mean, unit
from analysis.measures.willingness import SCALED, Regression, design, regress, regress_between
from analysis.results import SessionResult
from analysis.summaries.session import KINDS, SessionTurns, in_order
from analysis.summaries.undefined import Undefined, explain
from games.description.analysis.results import Answers, DescriptionSession, Gap, Willingness
from language.english import UNSPACED

Scales = Mapping[str, Mapping[str, Floats]]
SCALES = ("agreement", "ai_leadership")
MIN_SESSION_CLUSTERS = 10
COLUMNS = ("session", "unit", "condition", "player", "judged", "partner_kind", "willingness", *SCALED)
NOT_ESTIMABLE = (
    "This cannot be estimated: the ratings are too few, willingness or this predictor does not vary apart from the "
    "others, or the fit passes exactly through a rating."
)
ONE_SESSION = "This cannot be estimated between sessions: it rests on one session, or its predictor does not vary."


def rating_rows(session: SessionTurns, ratings: pd.DataFrame) -> list[dict[str, str | float]]:
    """Each rating with its predictors. A predictor that cannot be computed is left out of the row."""
    texts = sorted({*ratings["own_text"], *ratings["partner_text"]} - {""})
    vectors = dict(zip(session.distinct, session.vectors, strict=False))
    unplayed = [text for text in texts if text not in vectors]
    vectors |= zip(unplayed, session.embed(unplayed), strict=True)
    missing = session.vectors[-1]
    centroids = dict(zip(session.rounds, unit(centroid(session.e)), strict=True))
    rows = []
    for rating in ratings.to_dict("records"):
        own, peer = (vectors.get(rating[side], missing) for side in ("own_text", "partner_text"))
        row = {
            **{key: rating.get(key) for key in ("round", "player", "judged", "willingness")},
            "partner_kind": _partner_kind(session, rating),
            "self_peer_similarity": dot(own, peer),
            "peer_length": _length(rating["partner_text"]),
            "peer_centroid_similarity": dot(peer, centroids.get(rating["round"], missing)),
        }
        rows.append({key: value for key, value in row.items() if pd.notna(value)})
    return rows


def _length(text: str) -> int | None:
    return None if UNSPACED.search(text) else len(text.split()) or None


def _partner_kind(session: SessionTurns, rating: Mapping[Hashable, Any]) -> str | None:
    """The kind that the rating states, else the partner's, else the one that all writers of the text share."""
    if isinstance(stated := rating.get("partner_kind"), str):
        return "human" if stated == "scripted" else stated
    column = rating["round"] - session.rounds[0]
    if not 0 <= column < len(session.rounds):
        return None
    rater = session.row.get(rating.get("player", ""))
    if rater is not None and session.partners[rater, column] >= 0:
        kinds = {session.kinds[session.partners[rater, column]]}
    else:
        words = rating["partner_text"].casefold().split()
        written = zip(session.kinds, session.texts[:, column], strict=True)
        kinds = {kind for kind, text in written if text and text.casefold().split() == words}
    return kinds.pop() if len(kinds) == 1 and kinds <= set(KINDS) else None


def ratings_table(results: Sequence[DescriptionSession]) -> pd.DataFrame:
    """`unit` is what is independent: the session, or its run if models rated in a simulation."""
    rows = [
        {"session": result["name"], "condition": result["condition"], **row}
        | {"unit": f"run {run}" if (run := run_of(result)) else f"session {result['name']}"}
        for result in results
        for row in result["ratings"]
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(("willingness", *SCALED), float))


def willingness_summary(ratings: pd.DataFrame, control: str = "") -> Willingness[Undefined]:
    rows = ratings.dropna(subset=["willingness", "judged", *SCALED])
    rows = rows.assign(judged_ai=rows["judged"] == "ai")
    left_out = len(ratings) - len(rows)
    if rows.empty:
        incomplete = "No rating has a judgement, a willingness, both texts and a round that the transcript holds."
        if (ratings["peer_length"].isna() & ratings["self_peer_similarity"].notna()).any():
            incomplete = "This counts words by spaces, as in English, and the texts are in a script that has none."
        absent = Undefined(incomplete if len(ratings) else "No ratings of the description game were given.")
        empty: Willingness[Undefined] = {"n": 0, "left_out": left_out, "r_squared": absent, "reference": absent}
        for part in ("coefficients", "clustered_by_person", "clustered_by_session", "interaction"):
            empty[part] = absent
        return empty

    conditions = sorted(in_order(rows["condition"]), key=lambda name: name != control)
    outcome, predictors, sessions = rows["willingness"], design(rows, conditions), rows["unit"]
    people = rows.groupby(["session", "player"], dropna=False).ngroup()
    by_session: Regression[Undefined] = regress_between(outcome, predictors, sessions)
    summary: Willingness[Undefined] = {
        **_about_conditions(regress(outcome, predictors), by_session),
        "left_out": left_out,
        "reference": conditions[0],
        "clustered_by_person": (
            _about_conditions(regress(outcome, predictors, people), by_session)
            if rows["player"].notna().all() and people.nunique() > 1
            else Undefined("This needs a player in every rating, and two or more players.")
        ),
        "clustered_by_session": (
            explain(by_session, ONE_SESSION)
            if sessions.nunique() >= MIN_SESSION_CLUSTERS
            else Undefined(f"This needs ratings from {MIN_SESSION_CLUSTERS} or more sessions.")
        ),
        "interaction": Undefined("The ratings come from one condition."),
    }
    if len(conditions) > 1:
        crossed = design(rows, conditions, crossed=True)
        summary["interaction"] = _about_conditions(
            regress(outcome, crossed), regress_between(outcome, crossed, sessions)
        )
    return explain(summary, NOT_ESTIMABLE)


def _about_conditions(model: Regression[Undefined], by_session: Regression[Undefined]) -> Regression[Undefined]:
    """The model, with its terms about conditions tested between sessions, or else marked as descriptive.

    The intercept is such a term, as it is the level of the reference condition.
    """
    for term, fit in model["coefficients"].items():
        if term == "intercept" or "condition[" in term:
            between = by_session["coefficients"][term]
            is_tested = isinstance(between["p"], float) and not math.isnan(between["p"])
            fit.update({**between, "between_sessions": True} if is_tested else {"descriptive": True})
    return model


def scale_answers(results: Sequence[SessionResult], reflections: pd.DataFrame | None) -> Scales:
    """The answers on each scale, by condition."""
    if reflections is None:
        return {}
    groups = reflections.groupby(reflections["session"].map({r["name"]: r["condition"] for r in results}))
    return {scale: {str(name): np.sort(present(rows[scale])) for name, rows in groups} for scale in SCALES}


def questionnaire_summary(
    ratings: pd.DataFrame, scales: Scales, groups: Mapping[str, Sequence[str]]
) -> dict[str, Answers[Undefined]] | Undefined:
    """The answers of each condition in which anyone answered, and of each group of conditions."""
    answered = {*ratings["condition"], *(condition for answers in scales.values() for condition in answers)}
    summary: dict[str, Answers[Undefined]] = {}
    for name, conditions in ({condition: [condition] for condition in in_order(answered)} | dict(groups)).items():
        rows = ratings[ratings["condition"].isin(conditions)]
        agreement, ai_leadership = (_pooled(scales.get(scale, {}), conditions) for scale in SCALES)
        summary[name] = {
            "conditions": list(conditions),
            "willingness": _gap(rows, "willingness"),
            "centroid_similarity": _gap(rows, "peer_centroid_similarity"),
            "agreement": agreement,
            "ai_leadership": ai_leadership,
            "accuracy": _accuracy(rows),
            "descriptive": True,
        }
    return summary if answered else Undefined("No ratings or reflections were given.")


def _pooled(answers: Mapping[str, Floats], conditions: Sequence[str]) -> Estimate[Undefined]:
    pooled: Estimate[Undefined] = estimate([answer for name in conditions for answer in answers.get(name, ())])
    return explain(pooled, "Too few people answered this.")


def _gap(rows: pd.DataFrame, column: str) -> Gap[Undefined]:
    ai, human = (present(rows.loc[rows["judged"] == judged, column]) for judged in ("ai", "human"))
    test = welch(ai, human)
    gap: Gap[Undefined] = {
        "judged_ai": mean(ai),
        "judged_human": mean(human),
        "gap": test["difference"],
        "low": test["low"],
        "high": test["high"],
        "n_ai": len(ai),
        "n_human": len(human),
    }
    return explain(gap, "Too few partners were judged AI, or too few human, or the values do not vary.")


def _accuracy(rows: pd.DataFrame) -> dict[Literal["share", "n", "unsure"], float | Undefined]:
    decided = rows[rows["judged"].isin(["ai", "human"]) & rows["partner_kind"].notna()]
    right = (decided["judged"] == "ai") == (decided["partner_kind"] == "agent")
    return {
        "share": explain(right.mean() if len(right) else math.nan, "No judged partner's kind is known."),
        "n": len(right),
        "unsure": (rows["judged"] == "unsure").sum(),
    }
