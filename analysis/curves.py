"""One session's curve for its own page, while it runs or after: consensus, or the mean stance."""

import hashlib
import json
from collections import defaultdict

from django.core.cache import cache
from django.db.models import Avg

from analysis.models import Result
from language.embedder import DEFAULT_MODEL
from sessions.models import Session


def curve_points(session: Session) -> dict[int, float | None]:
    """The value in each round that has settled, without excluded seats."""
    unsettled = session.turns.filter(settled_at=None).exclude(status="cancelled").values("round")
    turns = session.turns.filter(seat__excluded_at=None).exclude(settled_at=None).exclude(round__in=unsettled)
    if session.design["game"] == "opinion":
        means = turns.exclude(seat__role="committed").values("round").annotate(mean=Avg("stance")).order_by("round")
        return {row["round"]: row["mean"] for row in means}
    if session.ended_at and (stored := _stored(session)):
        return stored
    texts = defaultdict(list)
    for number, text in turns.order_by("round", "seat").values_list("round", "text"):
        texts[number].append(text)
    return {number: _consensus(said) for number, said in texts.items()}


def _stored(session: Session) -> dict[int, float | None]:
    result = (
        Result.objects.defer("data", "report")
        .filter(study=session.study_id, study__analysis__include_excluded=False)
        .first()
    )
    usable = result and not result.is_stale and result.provenance["options"]["embedding_model"] == DEFAULT_MODEL
    return dict(result.curves.get(session.name, [])) if result and usable else {}


def _consensus(texts: list[str]) -> float | None:
    """A round at a time, so that a live answer never waits long for the embedder."""
    from analysis.measures.curve import consensus_curve

    key = "consensus:" + hashlib.sha256(json.dumps(texts).encode()).hexdigest()
    return cache.get_or_set(key, lambda: consensus_curve([0] * len(texts), texts)[0], timeout=24 * 3600)


def session_curve_svg(session: Session) -> str | None:
    """An `<svg>` element that holds no user's text, or None while there is nothing to draw."""
    points = curve_points(session)
    if all(value is None for value in points.values()):
        return None
    import pandas as pd

    from analysis.figures.canvas import render
    from analysis.figures.curves import curves

    opinion = session.design["game"] == "opinion"
    axis, limits = ("Mean adaptive stance", (-2.1, 2.1)) if opinion else ("Consensus (mean cosine)", (-0.05, 1.05))
    data = pd.DataFrame({"round": list(points), "value": list(points.values())})
    svg = render(lambda figure, rows: curves(figure, rows, axis=axis, limits=limits), data, ["svg"])["svg"].decode()
    element = f'<svg role="img" aria-label="{axis} by round" style="max-width:100%;height:auto"'
    return element + svg.partition("<svg")[2]
