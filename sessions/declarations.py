"""Games' declarations are stored, so that pay, exports and erasure go on when a game's code is uninstalled.

A stand-in then takes the game's place. It describes the stored data, and refuses to play.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import cache, partial
from typing import Any, NoReturn

from django.db.models import Min, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.dispatch import receiver
from pydantic import ConfigDict

from language.errors import InputError
from sessions import conversation_rows, signals, transcript
from sessions.game import GAMES, Curve, Game, Seats, game_of
from sessions.models import Seat, Session, Turn
from sessions.values import Value
from studies import jobs
from studies.models import Condition, GameDeclaration, Part, Study
from studies.schema import SCHEMAS, GameSettings, PointSettings

Declared = dict[str, Any]

TYPES = {kind.__name__: kind for kind in (bool, int, float, str)}
GAME_PLAYED = Cast(KT("design__game"), TextField())


class NotInstalled(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"The game {name!r} is not installed.")


def missing_games(studies: QuerySet[Study]) -> list[tuple[int, str]]:
    """Each study's id with each game that it has played, or is designed to play, and that is not installed."""
    designed = Condition.objects.filter(study__in=studies).exclude(game__in=list(GAMES)).values_list("study", "game")
    played = Session.objects.filter(study__in=studies).annotate(game=GAME_PLAYED).exclude(game__in=list(GAMES))
    listed = Part.objects.filter(study__in=studies).exclude(game__in=["", *GAMES]).values_list("study", "game")
    return sorted(designed.order_by().union(listed.order_by(), played.order_by().values_list("study", "game")))


def store_all() -> None:
    """Store the declaration of every game in use. One that is gone and has none is described from its data."""
    played = Session.objects.values_list(GAME_PLAYED, flat=True).order_by().distinct()
    listed = Part.objects.exclude(game="").values_list("game", flat=True)
    for name in sorted({*played, *listed, *Condition.objects.values_list("game", flat=True)}):
        jobs.attempt(f"Storing what the game {name!r} declares", None, partial(_store_one, name))


def _store_one(name: str) -> None:
    if name in GAMES:
        with_people = Session.objects.filter(design__game=name, seats__kind=Seat.Kind.HUMAN).values("id")
        _store(name, Session.objects.filter(id__in=with_people).exclude(purpose=Session.Purpose.IMPORTED).iterator())
    elif not GameDeclaration.objects.filter(name=name).exists():
        GameDeclaration.objects.get_or_create(name=name, defaults={"declared": _inferred(name)})


@receiver(signals.session_opening)
def store_before_play(session: Session, **_: object) -> None:
    if (name := session.design["game"]) not in GAMES:
        raise NotInstalled(name)
    _store(name, [session])


def _store(name: str, sessions: Iterable[Session]) -> None:
    stored = GameDeclaration.objects.filter(name=name).values_list("declared", flat=True).first() or {}
    texts = stored.get("texts", {}) | {_digest(each): list(text_rules(each)) for each in sessions}
    if (declared := _declared(GAMES[name]) | {"texts": texts}) != stored:
        GameDeclaration.objects.update_or_create(name=name, defaults={"declared": declared})


def _digest(session: Session) -> str:
    return hashlib.sha256(json.dumps(session.design["settings"], sort_keys=True).encode()).hexdigest()[:16]


def text_rules(session: Session) -> tuple[bool, int]:
    """Whether the session's texts are free, and from how many earlier rounds a view shows them."""
    game = game_of(session)
    if isinstance(game, StandIn) and (stored := game.declared["texts"].get(_digest(session))):
        return bool(stored[0]), int(stored[1])
    is_free = game.has_free_text(session.settings) or conversation_rows.has_conversation(game)
    return is_free, max(game.rounds_shown(phase.settings) for phase in session.phases)


def _declared(game: Game[Any]) -> Declared:
    values = [
        asdict(each) | {"type": each.type.__name__, "categories": list(each.categories.items())} for each in game.values
    ]
    declared = {
        "values": values,
        "columns": transcript.columns_of(game),
        "first_round": game.first_round,
        "is_paired": game.is_paired,
        "has_steps": game.has_steps,
        "has_own_hearing": type(game).hears is not Game.hears,
        "has_own_aliases": type(game).alias is not Game.alias,
        "curve": asdict(game.curve),
        "pays_for_points": game.schema.bonus is PointSettings.bonus,
        "commits_agents": game.schema.commits_agents,
        "changeable": game.schema.changeable_settings(),
    }
    return dict(json.loads(json.dumps(declared)))


def _inferred(name: str) -> Declared:
    """With no declaration, every stored value counts as a response, so that an erasure leaves none behind."""
    turns, seats = Turn.objects.filter(session__design__game=name), Seat.objects.filter(session__design__game=name)
    values = [*_values_in(turns, "turn"), *_values_in(seats, "seat")]
    is_paired, first_round = turns.exclude(partner=None).exists(), turns.aggregate(first=Min("round"))["first"]
    columns = ["payoff", "total", *(["partner", "told"] * is_paired), *(["role"] * seats.exclude(role="").exists())]
    return {
        "values": values,
        "columns": [*conversation_rows.COLUMNS, *columns] if turns.filter(repeat__gt=0).exists() else columns,
        "first_round": 1 if first_round is None else first_round,
        "is_paired": is_paired,
        "has_steps": turns.exclude(step="").exists(),
        "has_own_hearing": True,
        "curve": asdict(Game.curve),
        "pays_for_points": False,
        "commits_agents": True,
        "changeable": list(GameSettings.changeable),
        "texts": {},
    }


def _values_in(rows: QuerySet[Turn] | QuerySet[Seat], holder: str) -> Iterator[Declared]:
    kinds: dict[str, set[type]] = {}
    for cells in rows.values_list("values", flat=True).iterator():
        for name, cell in cells.items():
            if cell is not None and name != transcript.AS_IMPORTED:
                kinds.setdefault(name, set()).add(type(cell))
    for name, found in sorted(kinds.items()):
        kind = next((each for each in (bool, int) if found == {each}), float if found <= {int, float} else str)
        label = "A value of a game that was uninstalled before its declaration was stored."
        yield {"name": name, "type": kind.__name__, "label": label, "of": holder, "categories": []}


@cache
def _schema(pays_for_points: bool, commits_agents: bool, changeable: tuple[str, ...]) -> type[GameSettings]:
    """Any other rule for a bonus is the game's code. The ledger holds what it gave, and adds more once it is back."""
    members = {"model_config": ConfigDict(extra="allow"), "commits_agents": commits_agents, "changeable": changeable}
    return type("StoredSettings", (PointSettings if pays_for_points else GameSettings,), members)


class StandIn(Game[GameSettings]):
    """An uninstalled game, as far as its stored declaration tells."""

    columns = ()  # Those that were declared are complete, so none is implied.

    def __init__(self, name: str) -> None:
        stored = GameDeclaration.objects.filter(name=name).values_list("declared", flat=True).first()
        self.declared = declared = stored or _inferred(name)
        vars(self).update(
            name=name,
            schema=_schema(declared["pays_for_points"], declared["commits_agents"], tuple(declared["changeable"])),
            values=tuple(map(self._value, declared["values"])),
            columns=tuple(declared["columns"]),
            first_round=declared["first_round"],
            is_paired=declared["is_paired"],
            has_steps=declared.get("has_steps", False),
            curve=Curve(**declared["curve"]),
        )

    @staticmethod
    def _value(stored: Mapping[str, Any]) -> Value:
        return Value(**{**stored, "type": TYPES[stored["type"]], "categories": dict(stored["categories"])})

    def hears(self, turn: Turn, seats: Seats) -> list[int]:
        """If the game had its own rule for this, any seat may have been heard."""
        if self.declared["has_own_hearing"]:
            return [seat_id for seat_id in seats if seat_id != turn.seat_id]
        return list(super().hears(turn, seats))

    def alias(self, session: Session, seat: Seat, role: str) -> str:
        """If the game had its own rule for this, the alias is not known."""
        return "" if self.declared.get("has_own_aliases", True) else super().alias(session, seat, role)

    def memory(self, settings: GameSettings) -> int:
        return settings.rounds + 1

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise NotInstalled(self.name)

    plan = open = view = prompt = longest_view = read_form = read_reply = scripted = outcome = settle = _refuse


GAMES.stand_in = StandIn
SCHEMAS.stand_in = lambda name: StandIn(name).schema
