"""Which turns of a conversation are rows of the transcript, and what a message's row takes from its author's own turn.

Each released message is a row. A seat's own turn is an empty row only where the messages would leave something out:
a seat that never wrote, a round in which its whole group was silent, an absence, or a payoff.
"""

from collections.abc import Callable, Iterable
from typing import Any

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from sessions.game import Game
from sessions.models import Session, Turn
from studies.schema import GameSettings
from studies.talk_settings import TalkSettings

Status = Turn.Status
Row = dict[str, Any]

COLUMNS = ("alias", "message", "seen")
POINTS = ("payoff", "total")
IN_CONVERSATION, HAS_ENDED = Q(seen__isnull=False), Q(session__ended_at__isnull=False)


def has_conversation(game: Game[GameSettings]) -> bool:
    """An uninstalled game has no schema of its own, but its columns were stored."""
    return issubclass(game.schema, TalkSettings) or set(COLUMNS) <= set(game.columns)


def _same(*fields: str) -> dict[str, OuterRef]:
    return {field: OuterRef(field) for field in fields}


def own_turns(turns: QuerySet[Turn]) -> QuerySet[Turn]:
    """Keep the seats' own turns of conversations that were scored, or that the session's end cut short."""
    return turns.filter(IN_CONVERSATION, Q(settled_at__isnull=False) | HAS_ENDED, repeat=0)


def with_a_row(turns: QuerySet[Turn], games: Iterable[Game[GameSettings]]) -> QuerySet[Turn]:
    """Keep the turns that are rows of the transcript. They are from sessions of these games."""
    talking = [game for game in games if has_conversation(game)]
    if not talking:
        return turns.exclude(settled_at=None)
    messages = Turn.objects.messages()
    earlier = Turn.objects.own().filter(IN_CONVERSATION, id__lt=OuterRef("id"))
    of_group = _same("session", "round", "step", "group")
    wrote_here = Exists(messages.filter(**_same("seat", "round", "step")))
    never_wrote = ~Exists(messages.filter(**_same("seat"))) & ~Exists(earlier.filter(**_same("seat")))
    group_wrote = Exists(messages.filter(**of_group))
    opens_silent_round = ~group_wrote & ~Exists(earlier.filter(**of_group))
    showing_payoffs = [game.name for game in talking if "payoff" in game.columns]
    was_paid = Q(session__design__game__in=showing_payoffs) & (Q(payoff__gt=0) | Q(payoff__lt=0))
    is_needed = ~IN_CONVERSATION | never_wrote | opens_silent_round | was_paid
    scored = Q(settled_at__isnull=False) & (Q(status=Status.MISSED) | (~wrote_here & is_needed))
    cut_short = HAS_ENDED & group_wrote & never_wrote
    return turns.filter(Q(message__isnull=False) | (Q(repeat=0) & (scored | cut_short)))


def completer(session: Session, turns: QuerySet[Turn]) -> Callable[[Row], Row]:
    """Return a function that gives each of these turns the values and the points that its row shows.

    A message has the values of its author's own turn. That turn's points are on one row alone, so that they add up.
    """
    around = session.turns.filter(round__in=turns.order_by().values("round"))
    stored = around.own().values("seat", "round", "step", "status", "erased", "settled_at", "values", *POINTS)
    own = {(each["seat"], each["round"], each["step"]): each for each in stored}
    ends = around.messages().values_list("seat", "round", "step").annotate(last=Max("message"))
    last_messages = {last for *_, last in ends}
    is_imported = session.purpose == Session.Purpose.IMPORTED

    def complete(turn: Row) -> Row:
        if turn["message"] is None:
            status = Status.PASSED if turn["status"] == Status.CANCELLED else turn["status"]
            return turn | {"status": status, "seen": None}
        if is_imported:  # Each row keeps what its file said.
            return turn
        author = own[turn["seat"], turn["round"], turn["step"]]
        has_points = turn["message"] in last_messages and author["status"] != Status.MISSED
        # An erased person's decision is kept until the round is scored, for the scoring alone.
        values = {} if author["erased"] == Turn.Erased.AUTHOR and not author["settled_at"] else author["values"]
        points = {name: author[name] if has_points else None for name in POINTS}
        return turn | points | {"values": values}

    return complete
