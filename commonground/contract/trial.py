"""A small session of any game, played through its pages on a clock that is moved by hand."""

import json
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import count
from random import Random
from unittest import mock

from django.test import Client
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, JsonValue

from language import replies
from language.errors import InputError
from sessions import engine, game_packages
from sessions.engine.conversation.absence import drop_absent
from sessions.engine.scripted import play_scripted
from sessions.engine.views import prompt_for, views_of
from sessions.game import GAMES, Game, View
from sessions.models import Seat, Session, Turn
from sessions.models.play import TALKING
from sessions.seating.lifecycle import open_session, start_session
from studies.design import add_condition, create_study
from studies.models import Endpoint, Participant, Study
from studies.schema import GameSettings
from studies.talk_settings import FEWEST_ABSENT_SECONDS, TalkSettings

SMALL: dict[str, JsonValue] = {"seats": 8, "rounds": 4}
Silence = Callable[[Turn], bool]  # whether a turn is left to run into its deadline


class Example(BaseModel):
    """What a person sends or a model replies, and the text that it is read as. With no text it must be refused."""

    model_config = ConfigDict(extra="forbid")
    role: str | None = None
    step: str | None = None
    view: dict[str, JsonValue] = {}  # what differs from the game's made-up view
    form: dict[str, JsonValue] | None = None
    reply: str | None = None
    text: str | None = None
    values: dict[str, JsonValue] = {}

    def is_for(self, view: View) -> bool:
        return self.role in (None, view.get("role")) and self.step in (None, view.get("step"))


class Examples(BaseModel):
    """A game's examples.toml."""

    model_config = ConfigDict(extra="forbid")
    settings: dict[str, JsonValue] = {}
    answers: list[Example] = []


def examples_of(name: str) -> Examples:
    paths = game_packages.folders("examples.toml")
    path = next((paths[each] for each in GAMES[name].lineage if each in paths), None)
    examples = Examples.model_validate(tomllib.loads(path.read_text(encoding="utf-8")) if path else {})
    game = GAMES[name]
    if size := sum(game.roles(game.schema().model_copy(update=examples.settings)).values()):
        examples.settings.setdefault("seats", size * max(8 // size, 2))
    return examples


def nobody(turn: Turn) -> bool:
    return False


def _who(turn: Turn) -> tuple[int, ...]:
    return (turn.seat.position, turn.repeat) if turn.repeat else (turn.seat.position,)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


@dataclass
class Trial:
    """Half the seats are agents. The others are people, or in a rehearsal two people and scripted seats."""

    game: Game[GameSettings]
    examples: Examples
    session: Session
    skip: Callable[[float], None]
    client: Client = field(default_factory=lambda: Client(SERVER_NAME="localhost"))
    asked_agents: set[tuple[str, str]] = field(default_factory=set)  # the steps and roles in which one replied
    forms_taken: set[tuple[str, str]] = field(default_factory=set)  # and those in which a person's form was taken

    @property
    def people(self) -> list[Seat]:
        return list(self.session.seats.filter(kind=Seat.Kind.HUMAN).select_related("participant"))

    def page(self, person: Participant | None, path: str = "") -> str:
        assert person
        reply = self.client.get(person.path + path, follow=True)
        require(reply.status_code == 200, f"A participant's page answered {reply.status_code}.")
        return reply.text

    def open_turns(self, kind: Seat.Kind, is_silent: Silence) -> list[tuple[Turn, View, Random]]:
        found = self.session.turns.filter(status=Turn.Status.OPEN, seat__kind=kind).select_related("seat")
        # In a conversation a person acts in their own turn, and an agent in the further turns that ask it.
        found = found.filter(answered_at=None) if kind == Seat.Kind.HUMAN else found.exclude(TALKING)
        turns = [turn for turn in found.order_by("id") if not is_silent(turn)]
        views = zip(turns, views_of(self.session, turns), strict=True)
        return [(turn, view, self.session.random("example", *turn.topic, *_who(turn))) for turn, view in views]

    def _examples_for(self, view: View, random: Random) -> list[Example]:
        fitting = [each for each in self.examples.answers if each.text is not None and each.is_for(view)]
        return random.sample(fitting, len(fitting))

    def answer_as_person(self, turn: Turn, view: View, random: Random) -> None:
        """Send an example form. Where the round's earlier steps rule out every one, make the scripted move."""
        person = turn.seat.participant
        if turn.is_conversation and not self._talks_and_decides(turn, view):
            return
        require(json.loads(self.page(person, "state/"))["phase"] == "answer", "An open turn asks for no answer.")
        scripted = partial(self.game.scripted, self.session.at(turn.round).settings, view, random)
        forms = [each.form for each in self._examples_for(view, random) if each.form is not None]
        if not forms:
            move = scripted()
            forms = [{name: str(cell) for name, cell in (vars(move) | dict(move.values)).items() if name != "values"}]
        place = {"round": turn.round} | ({"step": turn.step} if turn.step else {})
        for form in forms:
            assert person
            reply = self.client.post(f"{person.path}answer/", {**form, **place}, "application/json")
            if reply.status_code == 200:
                self.forms_taken.add((turn.step, turn.role))
                return
        require(self.game.has_steps, f"No example form was taken in round {turn.round}: {reply.text}")
        if engine.record(turn, scripted()):
            engine.follow_up(turn)

    def _talks_and_decides(self, turn: Turn, view: View) -> bool:
        """Send the person's one message. True once it was sent earlier, if their role has a decision to make."""
        if not self.session.turns.talking().filter(id=turn.id).exists():
            return False
        if any(line["own"] and line["round"] == turn.round for line in view["messages"]):
            return self.game.decides(self.session.at(turn.round).settings, turn.role)
        assert turn.seat.participant
        message = {"round": turn.round, "step": turn.step, "text": f"My note {turn.id}.", "key": f"key-{turn.id}"}
        reply = self.client.post(f"{turn.seat.participant.path}message/", message | {"seen": 0}, "application/json")
        require(reply.status_code == 200, f"A message was not taken in round {turn.round}: {reply.text}")
        return False

    def _drop_absent(self, is_silent: Silence) -> None:
        """Keep every person's page open, but for those who are silent in a conversation."""
        gone = [turn.seat_id for turn in self.session.turns.talking().select_related("seat") if is_silent(turn)]
        self.session.seats.filter(kind=Seat.Kind.HUMAN).exclude(id__in=gone).update(seen_at=timezone.now())
        drop_absent()

    def answer_as_agents(self, is_silent: Silence) -> list[Turn]:
        answered = []
        for turn, view, random in self.open_turns(Seat.Kind.AGENT, is_silent):
            settings = self.session.at(turn.round).settings
            require(prompt_for(self.game, settings, view).user.strip(), "An agent's prompt is empty.")
            move, said = None, [each.reply for each in self._examples_for(view, random) if each.reply]
            for reply in said or [self.game.scripted(settings, view, random).text]:
                with suppress(InputError, replies.Unreadable) if self.game.has_steps else nullcontext():
                    move = self.game.read_reply(settings, view, replies.answer_text(reply, "stop"))
                    break
            self.asked_agents.add((turn.step, turn.role))
            answered += [turn] if engine.record(turn, move or self.game.scripted(settings, view, random)) else []
        return answered

    def play(
        self, is_silent: Silence = nobody, until: int | None = None, watch: Callable[[], None] = lambda: None
    ) -> None:
        """Play to the end, or until a round has been planned. Machines answer at once, and people take their time."""
        settings = self.session.settings
        steps = [(view.get("step", ""), view.get("role", "")) for view in self.game.longest_views(settings)]
        seconds = [self.game.seconds_for(settings, step, role) for step, role in steps]
        for _ in range(6 * settings.seats * len(steps) * (settings.rounds + 1)):
            self.session.refresh_from_db()
            if self.session.ended_at or (until is not None and (self.session.round or 0) >= until):
                break
            watch()
            people = self.open_turns(Seat.Kind.HUMAN, is_silent)
            for turn in self.answer_as_agents(is_silent):
                engine.follow_up(turn)
            play_scripted(self.session)
            is_idle = all(map(is_silent, self.session.turns.filter(status=Turn.Status.OPEN).select_related("seat")))
            # An agent needs several moments to be asked, to type and to send its message.
            self.skip((max(seconds) if is_idle else min(seconds)) / (5 if self.game.has_conversation(settings) else 3))
            if isinstance(settings, TalkSettings):
                self._drop_absent(is_silent)
            for each in people:
                self.answer_as_person(*each)
            engine.advance(self.session.id)
        if until is None:
            require(self.session.status == Session.Status.FINISHED, f"The session is {self.session.status}.")


@contextmanager
def trial(name: str, purpose: Session.Purpose = Session.Purpose.REHEARSAL, **values: JsonValue) -> Iterator[Trial]:
    examples = examples_of(name)
    values = SMALL | examples.settings | values
    if issubclass(GAMES[name].schema, TalkSettings):
        values.setdefault("absent_seconds", FEWEST_ABSENT_SECONDS)
    values.setdefault("agents", int(str(values["seats"])) // 2)
    Endpoint.objects.get_or_create(is_default=True, defaults={"name": "unused", "url": "http://localhost/v1"})
    slug = next(f"trial-{n}" for n in count(1) if not Study.objects.filter(slug=f"trial-{n}").exists())
    study = create_study(None, Study(name=slug, slug=slug, seed=1, origin=Study.Origin.DEMO))
    condition = add_condition(study, "Trial", name, values)
    humans = condition.settings.humans if purpose == Session.Purpose.LIVE else min(condition.settings.humans, 2)
    humans = 0 if purpose == Session.Purpose.SIMULATION else humans
    with mock.patch.object(timezone, "now", return_value=timezone.now()) as now:

        def skip(seconds: float) -> None:
            now.return_value += timedelta(seconds=seconds)

        people = [Participant.objects.create(study=study, step=Participant.Step.GAME) for _ in range(humans)]
        yield Trial(GAMES[name], examples, start_session(None, open_session(None, condition, purpose), people), skip)
