"""A result's main figures as plain text, for a terminal."""

import pandas as pd

from analysis.report.parts import Findings, Row, count, dig

DESCRIPTION = {
    "consensus": "consensus.final",
    "lexical": "contribution.lexical",
    "conceptual": "contribution.conceptual",
    "ratio": "contribution.clr",
    "concreteness": "content.concreteness",
    "idea density": "content.idea_density",
}
OPINION = {
    "shift": "opinion.shift",
    "baseline shift": "opinion.baseline.shift",
    "distance": "opinion.distance",
    "alignment": "opinion.alignment",
}


def summary(result: Row) -> str:
    found = Findings(result)
    blocks = []
    for sessions, measures in ((found.descriptions, DESCRIPTION), (found.opinions, OPINION)):
        if sessions:
            rows = {one["name"]: {title: dig(one, path) for title, path in measures.items()} for one in sessions}
            reasons = found.session_reasons(*measures.values(), sessions=sessions)
            blocks.append("\n".join([_table(rows), *(f"Undefined: {reason}" for reason in reasons)]))
    if coefficients := dig(result, "willingness.coefficients"):
        rows = {term: {key: dig(fit, key) for key in ("estimate", "low", "high")} for term, fit in coefficients.items()}
        blocks.append(f"Willingness, {count(result['willingness']['n'], 'rating')}\n{_table(rows)}")
    return "\n\n".join(blocks)


def _table(rows: dict[str, Row]) -> str:
    # Adding 0 turns the -0.0 that rounding leaves into 0.0.
    return (pd.DataFrame.from_dict(rows, orient="index", dtype=float).round(3) + 0.0).to_string(
        float_format="%.3f", na_rep="-"
    )
