"""One session's curve for its own pages, while it runs or after."""

from django.utils.html import escape

from analysis.models import Result
from analysis.part_paths import joined
from sessions.game import game_of
from sessions.models import Session

SAMPLED_SEATS = 100


def curve_points(session: Session) -> dict[int, float | None]:
    """The value in each round that has settled, without excluded seats."""
    game = game_of(session)
    if game.needs_embeddings and session.ended_at and (stored := _stored(session)):
        return stored
    unsettled = session.turns.own().filter(settled_at=None).exclude(status="cancelled").values("round")
    turns = session.turns.own().filter(seat__excluded_at=None).exclude(settled_at=None).exclude(round__in=unsettled)
    if game.needs_embeddings and session.is_large:
        positions = range(1, max(phase.settings.seats for phase in session.phases) + 1)
        turns = turns.filter(seat__position__in=session.random("curve").sample(positions, SAMPLED_SEATS))
    return game.curve_points(session, turns)


def curve_note(session: Session) -> str:
    """Say so if the curve may rest on a sample, as embedding all the texts of a large session would take minutes."""
    is_sampled = game_of(session).needs_embeddings and session.is_large
    return f"Until the study is analysed, this is of a random sample of {SAMPLED_SEATS} seats." if is_sampled else ""


def _stored(session: Session) -> dict[int, float | None]:
    result = (
        Result.objects.defer("data", "report")
        .filter(study=session.study_id, study__analysis__include_excluded=False)
        .first()
    )
    model = session.settings.embedder
    usable = result and not result.is_stale and result.provenance["options"]["embedding_model"] == model
    return dict(result.curves.get(joined(session.part, session.name), [])) if result and usable else {}


def session_curve_svg(session: Session, points: dict[int, float | None]) -> str | None:
    """An `<svg>` element that holds no user's text, or None while there is nothing to draw."""
    if all(value is None for value in points.values()):
        return None
    import pandas as pd

    from analysis.figures.canvas import render
    from analysis.figures.curves import curves

    axis, (low, high) = game_of(session).curve.title, curve_limits(session, points)
    limits = (low - (high - low) / 30, high + (high - low) / 30)
    data = pd.DataFrame({"round": list(points), "value": list(points.values())})
    svg = render(lambda figure, rows: curves(figure, rows, axis=axis, limits=limits), data, ["svg"])["svg"].decode()
    element = f'<svg role="img" aria-label="{escape(axis)} by round" style="max-width:100%;height:auto"'
    return element + svg.partition("<svg")[2]


def curve_limits(session: Session, points: dict[int, float | None]) -> tuple[float, float]:
    """The game's own, or else those that hold 0, 1 and every point."""
    shown = [0, 1, *(value for value in points.values() if value is not None)]
    return game_of(session).curve.limits or (min(shown), max(shown))
