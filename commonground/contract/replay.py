"""The contract's checks of replay: a branch gives the same turns and views, and models can take its seats."""

from dataclasses import replace
from math import isfinite

from commonground.contract.trial import Trial, require
from sessions import transcript
from sessions.engine.views import views_of
from sessions.game import Move, View
from sessions.models import Session, Turn
from sessions.replay.branching import branch, play_recorded

# A branch has these cells of its own. Outside conversations, `seconds` are a real clock's.
OWN_CELLS = {"id", "session", "run", "participant", "kind", "opened_at", "answered_at", *transcript.OF_BRANCH}


def rows_of(session: Session) -> list[dict[str, object]]:
    return [
        {
            name: cell
            for name, cell in row.items()
            if name not in OWN_CELLS and (name != "seconds" or row.get("message"))
        }
        for row in transcript.rows(session)
    ]


def views_by_turn(session: Session) -> dict[str, View]:
    """Return the view of each own turn and each message, by words that name it."""
    turns = list((session.turns.own() | session.turns.messages()).select_related("seat"))
    names = (f"{t.seat.name} in round {t.round} {t.step} {t.message or ''}".strip() for t in turns)
    return dict(zip(names, views_of(session, turns), strict=True))


def require_reproduced(source: Session, again: Session) -> None:
    require(again.status == Session.Status.FINISHED, f"A replay of the session is {again.status}.")
    rows, replayed = rows_of(source), rows_of(again)
    require(len(rows) == len(replayed), f"A replay has {len(replayed)} rows, and its source {len(rows)}.")
    for row, own in zip(rows, replayed, strict=True):
        differing = sorted(name for name in row if row[name] != own[name])
        require(not differing, f"In a replay, {row['player']} has another {differing} in round {row['round']}.")
    views = views_by_turn(again)
    for name, view in views_by_turn(source).items():
        differing = sorted(key for key in view if view[key] != views[name].get(key))
        require(
            not differing,
            f"In a replay, the view of {name} differs in {differing}. Draw with `session.random`, by a seat's "
            "position, and put no id or clock time into a view.",
        )


def require_replays(played: Trial) -> None:
    """The finished session is played again as it was, and then with a model in a person's seat from its last round."""
    source, last = played.session, played.session.settings.rounds
    play_recorded(again := branch(source, source.condition, None, 1))
    require_reproduced(source, again)

    taken = next(seat for seat in reversed(played.people) if not seat.left_at)
    play_recorded(rerun := branch(source, source.condition, None, 2, [taken.name], last))
    for _ in range(1000):
        if rerun.ended_at:
            break
        replace(played, session=rerun).answer_as_agents(lambda turn: False)
        play_recorded(rerun)
    require(rerun.status == Session.Status.FINISHED, f"A rerun with a model in one seat is {rerun.status}.")
    before, after = ([row for row in rows_of(each) if row["round"] != last] for each in (source, rerun))
    require(before == after, "A rerun changed the rounds before the one from which a model played.")
    left_open = rerun.turns.filter(status__in=Turn.UNCLOSED)
    require(not left_open.exists(), "A rerun left turns open.")


def require_closeness(played: Trial) -> None:
    """Each step's moves are set against themselves and against each other, as a prediction's guesses would be."""
    answered = played.session.turns.filter(status=Turn.Status.ANSWERED).exclude(text="", values={})
    for step in played.game.steps(played.session.settings):
        turns = answered.filter(step=step.name)
        moves = [Move(t.text, values=t.values) for t in (turns.messages() if step.repeats else turns).order_by("id")]
        if not moves:
            continue
        closeness = played.game.closeness(played.session.settings, moves)
        same = closeness.measure(list(zip(moves, moves, strict=True)))
        other = closeness.measure(list(zip([moves[-1], *moves], moves, strict=False)))
        require(
            len(same) == len(other) == len(moves) and all(each is None or isfinite(each) for each in (*same, *other)),
            f"The closeness {closeness.title!r} must give a finite number or None for each pair.",
        )
        gains = [round(a - b, 6) for a, b in zip(same, other, strict=True) if a is not None and b is not None]
        require(
            not any(gains) or max(gains) > 0,
            f"By the closeness {closeness.title!r}, a wrong guess scores higher than the move itself.",
        )
