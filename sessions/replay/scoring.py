"""The table of predictions: each one's closeness to the real move, beside that of the two baselines."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from sessions.engine import groups
from sessions.game import Closeness, Move, Seats, game_of
from sessions.models import Prediction, Session, Turn
from sessions.values import Cell, Value
from studies.models import Study

COLUMNS = (
    *("variant", "session", "part", "player", "round", "step", "message", "status", "real", "predicted"),
    *("scale", "model", "repeat_own", "copy_partner"),
)


class Earlier(NamedTuple):
    """The moves that the baselines play. `others` has one for each partner or neighbour."""

    own: list[Turn]
    others: list[Turn]


def prediction_rows(study: Study) -> Iterator[dict[str, Cell]]:
    """Yield a row for each prediction of a replay's study. It may embed texts, so no transaction may be open."""
    for branch in study.sessions.select_related("source", "condition"):
        yield from rows_of(branch)


def rows_of(branch: Session) -> Iterator[dict[str, Cell]]:
    predictions = Prediction.objects.filter(turn__session=branch).in_bulk()
    if not (predictions and branch.source):
        return
    game, seats = game_of(branch), branch.seats.in_bulk()
    turns = list(branch.turns.defer("embedding").order_by("round", "step_number", "repeat", "seat"))
    groups.by_group([turn for turn in turns if not turn.repeat], seats)  # It tells each turn its group's members.
    made = [turn for turn in turns if turn.status == Turn.Status.ANSWERED and not turn.erased]
    made = [turn for turn in made if not (turn.message and turn.is_hidden)]  # No view has it, so no baseline may.
    real = {turn.id: Move(turn.text, values=_declared(turn, game.values_of("turn"))) for turn in made}
    guesses = {k: Move(p.text, values=p.values) for k, p in predictions.items() if p.status == p.Status.ANSWERED}
    by_step: dict[str, list[Turn]] = defaultdict(list)
    for turn in made:
        if turn.message or not turn.is_conversation:
            by_step[turn.step].append(turn)
    scales = {
        step: game.closeness(branch.settings, [each[t.id] for t in own for each in (real, guesses) if t.id in each])
        for step, own in by_step.items()
    }
    earlier = _last_messages(turns) | _last_round(branch, seats, turns, real, scales)
    for step, own in by_step.items():
        asked, tried = [turn for turn in own if turn.id in predictions], {}
        for turn in asked:
            tried[turn.id, "model"] = [guesses[turn.id]] if turn.id in guesses else []
            for name, played in zip(("repeat_own", "copy_partner"), earlier[turn.id], strict=True):
                tried[turn.id, name] = [real[each.id] for each in played if each.id in real]
        pairs = [(move, real[key]) for (key, _), moves in tried.items() for move in moves]
        measured = iter(scales[step].measure(pairs) if pairs else ())
        scores = {key: _mean([next(measured) for _ in moves]) for key, moves in tried.items()}
        for turn in asked:
            guess = guesses.get(turn.id)
            row: dict[str, Cell] = {
                "variant": branch.condition.name,
                "session": branch.source.name,
                "part": branch.part,
                "player": seats[turn.seat_id].name,
                "round": turn.round,
                "step": step,
                "message": turn.message,
                "status": predictions[turn.id].status,
                "real": _in_words(real[turn.id], guess),
                "predicted": _in_words(guess, guess) if guess else None,
                "scale": scales[step].title,
            }
            yield row | {name: scores[turn.id, name] for name in ("model", "repeat_own", "copy_partner")}


def _declared(turn: Turn, values: Sequence[Value]) -> dict[str, Cell]:
    return {value.name: cell for value in values if (cell := value.read(turn)) is not None}


def _mean(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return fmean(known) if known else None


def _in_words(move: Move, guess: Move | None) -> str:
    """Return the move's text, with those of its values that the model's move has and the text does not state."""
    names = guess.values if guess else () if move.text else move.values
    given = [f"{name}: {move.values[name]}" for name in names if str(move.values.get(name, move.text)) != move.text]
    return f"{move.text} [{', '.join(given)}]".strip() if given else move.text


def _last_messages(turns: Sequence[Turn]) -> dict[int, Earlier]:
    """Return for each message its author's last one, and the last by someone else in a group that they were in."""
    members = {(turn.round, turn.group): turn.members for turn in turns if not turn.repeat}
    last: dict[int, Earlier] = defaultdict(lambda: Earlier([], []))
    found = {}
    for turn in sorted((turn for turn in turns if turn.message), key=lambda turn: turn.message or 0):
        found[turn.id] = last[turn.seat_id]
        for seat in members[turn.round, turn.group]:
            last[seat] = last[seat]._replace(**{"own" if seat == turn.seat_id else "others": [turn]})
    return found


def _last_round(
    session: Session, seats: Seats, turns: Sequence[Turn], real: Mapping[int, Move], scales: Mapping[str, Closeness]
) -> dict[int, Earlier]:
    """Return for each turn outside a conversation the moves of the round before.

    A seat's move is that of the same step. If it had none, as a partner in another role, it is its last on that scale.
    Where only some players meet in a round, the round before is the last that the player had, as in their view.
    """
    game, played = game_of(session), defaultdict(list)
    answered = [turn for turn in turns if turn.id in real and not turn.is_conversation]
    for turn in answered:
        played[turn.round, turn.seat_id].append(turn)

    def move_of(seat: int, turn: Turn, number: int) -> list[Turn]:
        alike = [t for t in played.get((number, seat), ()) if scales[t.step].title == scales[turn.step].title]
        return ([each for each in alike if each.step == turn.step] or alike)[-1:]

    before, latest, found = dict[tuple[int, int], Turn](), dict[int, Turn](), {}
    for (number, seat), turn in {(turn.round, turn.seat_id): turn for turn in turns if not turn.repeat}.items():
        if seat in latest and (session.design["own_rounds"] or latest[seat].round == number - 1):
            before[number, seat] = latest[seat]
        latest[seat] = turn
    for turn in answered:
        found[turn.id] = Earlier([], [])
        if last := before.get((turn.round, turn.seat_id)):
            heard = [each for seat in game.hears(last, seats) for each in move_of(seat, turn, last.round)]
            found[turn.id] = Earlier(move_of(turn.seat_id, turn, last.round), heard)
    return found
