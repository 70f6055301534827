"""What Commonground asks of a game. Only the abstract parts are needed: every other has a neutral default."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from random import Random
from statistics import fmean
from typing import Any, ClassVar, cast

from django.db.models import QuerySet
from django.utils.translation import gettext, gettext_noop

from language import replies
from language.errors import InputError
from language.quoting import quoted
from sessions import signals
from sessions.closeness import Closeness, by_kind
from sessions.made_up_talk import made_up_talk
from sessions.models import Seat, Session, Turn, Turns, View
from sessions.pictures import Picture, Source
from sessions.seat_index import SeatIndex
from sessions.seating.pairing import draw_pairs
from sessions.step_rules import S, StepRules
from sessions.steps import Step
from sessions.values import Cell, Value
from studies.by_game import ByGame
from studies.schema import GameSettings, RoleSettings
from studies.talk_settings import TalkSettings

__all__ = [
    "Closeness",
    "Curve",
    "Game",
    "Move",
    "Past",
    "Picture",
    "Prompt",
    "S",
    "Seat",
    "Seats",
    "Session",
    "Standing",
    "Step",
    "Turn",
    "Turns",
    "Value",
    "View",
    "quoted",
]

HIDDEN_TEXT = gettext_noop("[hidden by the researcher]")
LABEL_WORDS = {"human": "a person", "ai": "an AI", "": ""}
ADAPTIVE, COMMITTED = "adaptive", "committed"

Seats = Mapping[int, Seat]  # by id
Past = Mapping[int, Mapping[int, Turn]]  # round > seat id > the seat's last turn of that round
Words = Mapping[str, Mapping[str, str]]  # the study's wording, by group and name

GAMES: ByGame["Game[Any]"] = ByGame()
# Naming one of these in a game's `columns` declares it.
PREDECLARED = (
    Value("stance", int, "The stance after the turn."),
    Value("proposed_stance", int, "The stance that was answered."),
    Value("similarity", float, "The similarity of the two partners' texts."),
)
KEYS_OF_EVERY_TURN = ("stance", "similarity")  # in my-data.json, whatever the game


@dataclass(frozen=True)
class Move:
    """A player's answer as the game read it. `values` are those of the turn that it sets."""

    text: str
    stance: int | None = None
    values: Mapping[str, Cell] = field(default_factory=dict)

    def with_all_values(self) -> "Move":
        return self if self.stance is None else replace(self, values={"stance": self.stance, **self.values})


@dataclass(frozen=True)
class Prompt:
    """What a model is sent, apart from the session's figure. `schema` is the JSON schema of the wanted reply."""

    system: str
    user: str
    schema: dict[str, Any] | None = None
    pictures: tuple[Source, ...] = ()  # The engine takes them from the view.


@dataclass(frozen=True)
class Curve:
    """The monitor's curve: by round, the mean of a turn's `value` over the seats that are not committed."""

    title: str
    value: str = "payoff"
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Standing:
    """Which answer leads, for the monitor and the session's page. `counts` holds each round's answers by their label.

    `outcome` is a word or two on how the session stands, and `explanation` a sentence that says why.
    """

    title: str
    counts: Mapping[int, Mapping[str, int]]
    outcome: str = ""
    explanation: str = ""


class Game(StepRules[S], ABC):
    """The rules of a game, with no state of its own. A subclass that has a `name` is registered under it.

    A method's `settings`, and those of its `session`, are the ones in force in the round at hand.
    """

    name: ClassVar[str]
    schema: ClassVar[type[GameSettings]]
    first_round: ClassVar[int] = 1
    is_paired: ClassVar[bool] = False  # the engine draws each round's partners
    # Not inherited: `view`, `open` and `settle` read no rows but those of a turn's seat, and of the partner, group or
    # neighbours that the seat had in the same round. The engine then loads no others.
    is_local: ClassVar[bool] = False
    needs_embeddings: ClassVar[bool] = False  # `settle` finds each text's unit vector in `turn.embedding`
    values: ClassVar[tuple[Value, ...]] = ()
    columns: ClassVar[tuple[str, ...]] = ("payoff", "total")  # of the transcript, in order; the values follow them
    curve: ClassVar[Curve] = Curve("Mean points")
    screening: ClassVar[tuple[str, ...]] = ("sentence", "goal")  # "descriptions" is a third task

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.has_steps = cls.roles is not Game.roles or cls.steps is not Game.steps
        undeclared = set(cls.columns) - {value.name for value in cls.values}
        cls.values = (*cls.values, *(value for value in PREDECLARED if value.name in undeclared))
        cls.is_local = vars(cls).get("is_local", False)
        if "name" in vars(cls):
            signals.game_defined.send(cls)

    @property
    def lineage(self) -> list[str]:
        """The game's name and those of the games that it extends, whose pages and words serve where it has none."""
        return [vars(each)["name"] for each in type(self).__mro__ if "name" in vars(each)]

    def settings_of(self, session: Session) -> S:
        return cast(S, session.settings)

    def values_of(self, holder: str) -> list[Value]:
        return [value for value in self.values if value.of == holder]

    # Seats and rounds

    def arrange(self, session: Session, seats: Sequence[Seat]) -> None:  # noqa: B027
        """Give the seats their values before the first round. Committed seats come first, then agents."""

    def admit(self, session: Session, seat: Seat, before: Seat | None) -> None:
        """Prepare a seat that an event brings in. It has the values of the seat `before` it in its place, if any."""
        if before is None:
            self.arrange(session, [seat])

    def committed_seats(self, session: Session, seats: Iterable[Seat]) -> list[Seat]:
        """Return the seats that the setting `committed` counts."""
        return [seat for seat in seats if seat.role == COMMITTED]

    def plan(self, session: Session, seats: Seats, turns: Sequence[Turn]) -> None:
        """Say who meets whom in a new round."""
        if not self.is_paired:
            return
        number = turns[0].round
        pairs = draw_pairs([seats[turn.seat_id] for turn in turns], session.random("pairs", number))
        partners = {a.id: b for a, b in pairs} | {b.id: a for a, b in pairs}
        for turn in turns:
            if partner := partners.get(turn.seat_id):
                turn.partner_id, turn.told = partner.id, draw_label(session, partner, number)
            else:
                seats[turn.seat_id].byes += 1

    def hears(self, turn: Turn, seats: Seats) -> Collection[int]:
        """The ids of the seats whose turns of this round the turn's seat is shown: its group, partner or neighbours."""
        if self.has_steps:
            return [seat_id for seat_id in turn.members if seat_id != turn.seat_id]
        if self.is_paired:
            return [turn.partner_id] if turn.partner_id else []
        if (near := seats[turn.seat_id].neighbours) is None:
            return [key for key in seats if key != turn.seat_id]
        index = seats if isinstance(seats, SeatIndex) else SeatIndex(seats)
        return [key for key in index.ids_at(near) if key != turn.seat_id]

    def open(self, session: Session, seat: Seat, turn: Turn, previous: Turn | None) -> Move | None:
        """Prepare a turn. A move returned here is made at once, and nobody is asked."""
        return None

    # What a seat is shown

    def memory(self, settings: S) -> int:
        """How many earlier rounds a view needs."""
        return 1

    def rounds_shown(self, settings: S) -> int:
        """How many earlier rounds a view shows texts from."""
        return self.memory(settings)

    @abstractmethod
    def view(self, session: Session, seats: Seats, turn: Turn, past: Past) -> View:
        """All that the turn's player, person or agent, is shown."""

    @abstractmethod
    def prompt(self, settings: S, view: View) -> Prompt:
        """The view in words, for a model."""

    @abstractmethod
    def longest_view(self, settings: S) -> View:
        """A made-up view as long as a real one gets, for previews, estimates and the endpoint check."""

    def longest_views(self, settings: S) -> list[View]:
        """The longest view of each step and role that acts in it."""
        if not self.has_steps:
            return [self.longest_view(settings)]
        roles, steps, view = self.all_roles(settings), self.steps(settings), self.longest_view(settings)
        if seconds := sum(self.seconds_for(settings, step.name, "") for step in steps if step.repeats):
            shown = range(max(settings.rounds - self.memory(settings), self.first_round), settings.rounds + 1)
            view = made_up_talk(sum(roles.values()), seconds, shown, settings.longest_text) | view
        return [view | {"step": step.name, "role": role} for step in steps for role in roles if step.includes(role)]

    def sample_views(self, settings: S) -> dict[str, View]:
        """Made-up views by title, which between them use every prompt."""
        if self.has_steps:
            views = self.longest_views(settings)
            return {f"Step {view['step']}, as {view['role'] or 'any player'}": view for view in views}
        return {"The last round": self.longest_view(settings)}

    def agent_turns(self, settings: S) -> int:
        """How many turns of one session ask a model, if these settings hold and no step is skipped or cut short."""
        rounds, roles = settings.rounds - self.first_round + 1, self.roles(settings) or {"": 1}
        if not isinstance(settings, RoleSettings):
            return settings.agents * rounds
        asks = settings.max_calls if isinstance(settings, TalkSettings) else 1
        steps, added = self.steps(settings), self.added_seats(settings)
        turns = {role: sum(asks if s.repeats else 1 for s in steps if s.includes(role)) for role in (*roles, *added)}
        places = [role for role, seats in roles.items() for _ in range(seats)] * (settings.seats // sum(roles.values()))
        given = [turns[role] for role in places if role in settings.agent_roles][: settings.agents]
        drawn = [turns[role] for role in places if role not in (*settings.agent_roles, *settings.human_roles)]
        of_agents = sum(given) + (settings.agents - len(given)) * fmean(drawn or [0])
        return ceil(rounds * (of_agents + sum(turns[role] for role in added)))

    # Answers

    def has_free_text(self, settings: S) -> bool:
        """False where a text is one of a few choices or a number, so that an equal one is nobody's copy."""
        return True

    def read_form(self, settings: S, turn: Turn, form: Mapping[str, object]) -> Move:
        """A person's answer, or an InputError."""
        return Move(clean_text(form.get("text"), settings.longest_text))

    def read_reply(self, settings: S, view: View, reply: str) -> Move:
        """A model's answer. After an InputError or `language.replies.Unreadable` the model is asked again."""
        return Move(clean_text(replies.read_sentence(reply), settings.longest_text))

    @abstractmethod
    def scripted(self, settings: S, view: View, random: Random) -> Move:
        """A scripted player's answer."""

    def scripted_views(self, session: Session, turns: Sequence[Turn], views: Sequence[View]) -> Sequence[View]:
        """The views that `scripted` gets. Add here what its rule remembers: no browser or prompt is sent these."""
        return views

    def outcome(self, turn: Turn, answer: Move) -> dict[str, object]:
        """The fields and declared values that an answer sets on its turn, by name."""
        return {"text": answer.text}

    def settle(self, session: Session, seats: Seats, turns: Turns) -> None:  # noqa: B027
        """Score closed turns of one round, and carry the result to their seats. The engine saves both.

        In a game with steps they are all the turns of one group.
        """

    # Around the game

    def practise(self, settings: S, say: Words, form: Mapping[str, object]) -> list[tuple[str, str]]:
        """The labelled lines that answer a practice turn, or an InputError."""
        if any(step.repeats and step.name == form.get("step") for step in self.steps(settings)):
            return [(say["practice"]["you"], clean_text(form.get("text"), settings.longest_text))]
        views = self.longest_views(settings)
        asked = (view for view in views if all(view.get(key) == form.get(key) for key in ("step", "role")))
        move = self.read_form(settings, self.made_up_turn(next(asked, views[0])), form)
        return [(say["practice"]["you"], move.text)] if move.text else []

    def made_up_turn(self, view: View) -> Turn:
        """Return an unsaved turn with that view, for `read_form` outside a session."""
        turn = Turn(step=view["step"], role=view["role"]) if self.has_steps else Turn()
        turn.view = view
        return turn

    def curve_points(self, session: Session, turns: QuerySet[Turn]) -> dict[int, float | None]:
        """The curve's value in each round of these settled turns."""
        path = next((value.path for value in self.values_of("turn") if value.name == self.curve.value), None)
        cells: dict[int, list[float]] = {}
        for number, cell in (
            turns.filter(repeat=0).exclude(seat__role=COMMITTED).values_list("round", path or self.curve.value)
        ):
            cells.setdefault(number, []).extend([] if cell is None else [cell])
        return {number: sum(each) / len(each) if each else None for number, each in sorted(cells.items())}

    def standing(self, session: Session, turns: QuerySet[Turn]) -> Standing | None:
        """Return which answer leads in these settled turns, in a game whose answers compete."""
        return None

    def closeness(self, settings: S, moves: Sequence[Move]) -> Closeness:
        """Return how a replay scores a guess at a move. `moves` are those of one step, real and predicted.

        By default that is minus the distance for numbers, the cosine for free texts, and else a match.
        """
        return by_kind(moves, self.values_of("turn"), settings.embedder, has_free_text=self.has_free_text(settings))

    def baseline(self, session: Session, seats: Sequence[Seat]) -> Iterator[dict[str, Cell]]:
        """The rows of `simulate --baseline`: what a theory expects of these arranged seats."""
        return iter(())

    def transcript_values(self, session: Session, seat: Seat, seats: Iterable[Seat]) -> dict[str, Cell]:
        """The cells of any `columns` that are worked out for all of a seat's turns, and not stored."""
        return {}


def game_of(session: Session) -> Game[GameSettings]:
    """Return the session's game. If it is not installed, that is a stand-in which refuses to play."""
    return GAMES[session.design["game"]]


def is_playable(session: Session) -> bool:
    return session.design["game"] in GAMES


def games_named(names: Iterable[str]) -> list[Game[GameSettings]]:
    """Return these games in an order that no database decides, with stand-ins last."""
    wanted = set(names)
    return [GAMES[name] for name in (*GAMES, *sorted(wanted - GAMES.keys())) if name in wanted]


def played_by_models(seats: QuerySet[Seat]) -> QuerySet[Seat]:
    """The agents, without committed seats that the rules play."""
    return seats.filter(kind=Seat.Kind.AGENT).exclude(role=COMMITTED, endpoint=None)


def clean_text(text: object, limit: int) -> str:
    """The rule that people's and models' texts both meet."""
    if not isinstance(text, str) or not (text := text.replace("\r\n", "\n").strip()):
        raise InputError(gettext("Please write something first."))
    if re.search(r"[\0\ud800-\udfff]", text):
        raise InputError(gettext("The text holds a character that cannot be stored (such as NUL). Please retype it."))
    if len(text) > limit:
        refusal = gettext("The text has {length} characters, and the limit is {limit}.")
        raise InputError(refusal.format(length=len(text), limit=limit))
    return text


def shown_text(turn: Turn | None) -> str | None:
    """A turn's text as others see it. A missed turn, a failed one and no turn at all look the same."""
    if turn is None or not turn.text:
        return None
    return HIDDEN_TEXT if turn.is_hidden else turn.text


def draw_label(session: Session, seat: Seat, *topic: object) -> str:
    """What others are told that a seat is. A scripted seat stands in for a person."""
    if session.settings.identity == "truth":
        return "ai" if seat.kind == Seat.Kind.AGENT else "human"
    if session.settings.identity == "random":
        if game_of(session).speaks_at_once(session.settings, seat.role):  # Players know that a model has this role.
            return "ai"
        return session.random("label", seat.position, *topic).choice(["human", "ai"])
    return ""
