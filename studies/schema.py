"""The settings that every game shares. A game's schema drives the admin form, the study file and the stored JSON."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic.fields import FieldInfo

from language import codes
from language.embedder import DEFAULT_MODEL
from language.errors import SettingsError
from language.validation_messages import unknown_name, validation_message
from studies import events as timeline
from studies import personas as persona_table
from studies.by_game import ByGame
from studies.events import MAX_EVENTS, Phase
from studies.placeholders import answers_in, unknown_placeholders
from studies.request_fields import OptionalShare, RequestFields
from studies.translation import has_catalog, translated

MAX_SEATS = 500  # in any session but a simulation
MAX_SIMULATED_SEATS = 10_000
MAX_LINKS = MAX_SEATS**2 // 2
MAX_TEMPLATE = 20_000
LANGUAGE_PROMPT = (
    "Write your own sentences in {language}. Keep any keys, labels and options that you were given exactly as they are."
)
DEFAULT_GAME = "description"  # of a study file that names none

# Filled by the games, which live a layer above.
SCHEMAS: ByGame[type["GameSettings"]] = ByGame()
GAME_PROBLEMS: dict[str, Callable[["GameSettings"], Iterable[tuple[str, str]]]] = {}


def setting(
    default: Any, group: str, title: str, description: str, *, labels: Mapping[Any, str] | None = None, **limits: Any
) -> Any:
    """`labels` gives words to those options of a choice that would not read well as they are stored."""
    extra: dict[str, Any] = {"group": group, **({"labels": list(labels.items())} if labels else {})}
    return Field(default, title=title, description=description, json_schema_extra=extra, **limits)


def seats_setting(default: int, description: str = "Players in a session, people and agents together.") -> Any:
    limit = f"Only a simulation can have more than {MAX_SEATS}."
    return setting(default, "Group", "Seats", f"{description} {limit}", ge=2, le=MAX_SIMULATED_SEATS)


def template(default: str, title: str, description: str, placeholders: Iterable[str] = ()) -> Any:
    """A prompt that the researcher can edit."""
    extra: dict[str, Any] = {"group": "Prompts", "placeholders": list(placeholders)}
    return Field(default, title=title, description=description, json_schema_extra=extra, max_length=MAX_TEMPLATE)


def group_of(field: FieldInfo) -> str:
    return str(_extra(field).get("group", "Game"))


def labels_in(field: FieldInfo) -> dict[object, str]:
    return dict(_extra(field).get("labels", ()))


def placeholders_in(field: FieldInfo) -> list[str] | None:
    """Return the placeholders that a prompt may use, or None for a setting that is no prompt."""
    known: list[str] | None = _extra(field).get("placeholders")
    return known


def _extra(field: FieldInfo) -> dict[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


class GameSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=(), str_max_length=1000
    )

    # What an event may set, besides the prompts, and its first possible round.
    changeable: ClassVar[tuple[str, ...]] = (
        *("agents", "temperature", "max_tokens"),
        *("scripted_adoption", "scripted_persistence"),
    )
    earliest_event: ClassVar[int] = 2
    # Whether committed seats are among the `agents`. If not, the rules play them with no model.
    commits_agents: ClassVar[bool] = True
    # The settings whose default is a text that people read, and so comes in their language.
    shown_settings: ClassVar[tuple[str, ...]] = ()
    # The values of a seat that a persona's column may set, each with a type that pydantic checks.
    starting_values: ClassVar[Mapping[str, Any]] = {}
    # The game's own placeholders that a persona's column may fill in its stead.
    left_to_personas: ClassVar[tuple[str, ...]] = ()
    # Settings of the game, its timing or its pay that no question may show, as they would give agents away.
    untold: ClassVar[tuple[str, ...]] = ("committed", "replace_dropouts", "min_humans")
    # What a new condition starts with, where a setting's own default is there to keep stored designs as they are.
    when_new: ClassVar[Mapping[str, Any]] = {}
    # The settings that a condition's form opens with, after its seats. With none, they are the game's first few.
    main_settings: ClassVar[tuple[str, ...]] = ()
    # Inherited settings that the game has no use for. The form leaves them out while they have their defaults.
    unused_settings: ClassVar[tuple[str, ...]] = ()

    seats: int = seats_setting(24)
    agents: int = setting(0, "Group", "Agents", "Seats held by a model. The others are for people.", ge=0)
    rounds: int = setting(40, "Group", "Rounds", "How many rounds are played.", ge=1, le=1000)
    group_size: int = setting(
        0, "Group", "Group size", "Splits the session into groups that never meet. 0 keeps it whole.", ge=0
    )
    identity: Literal["hidden", "truth", "random"] = setting(
        "hidden",
        "Group",
        "What players are told about each other",
        "Nothing, the truth, or a label (person or AI) drawn at random. Random labels need ethical approval.",
        labels={"hidden": "Nothing", "truth": "The truth", "random": "A random label"},
    )

    language: str = setting(codes.ENGLISH, "Group", "Language", "Of the pages and the players' texts.")
    embedder: str = setting(
        DEFAULT_MODEL,
        "Group",
        "Embedder",
        "The sentence-transformers model that compares texts. Empty means the language's default.",
        max_length=150,
    )
    language_prompt: str = template("", "Language clause", "Ends every prompt. It follows the language until edited.")

    network: Literal["complete", "ring", "small-world", "scale-free", "two-communities", "edge-list"] = setting(
        "complete", "Network", "Network", "Who can meet whom. In a complete network everyone can meet everyone."
    )
    degree: int = setting(
        4, "Network", "Mean degree", "Neighbours per seat in a ring, small-world or scale-free network; even.", ge=2
    )
    rewiring: float = setting(
        0.1,
        "Network",
        "Share of far links",
        "The chance that a small-world link is rewired, or that two seats of different communities are linked.",
        ge=0,
        le=1,
    )
    edges: list[tuple[int, int]] = setting(
        [], "Network", "Edge list", "Pairs of linked seat numbers, counted from 1.", max_length=MAX_LINKS
    )
    placement: Literal["random", "hubs"] = setting(
        "random", "Network", "Placement", "Whether agents and committed seats sit at random or where links are most."
    )

    endpoint: str = setting("", "Agents", "Endpoint", "The model server.")
    model: str = setting("", "Agents", "Model", "Empty means the endpoint's own model.", max_length=200)
    other_models: list[str] = setting(
        [],
        "Agents",
        "Other models",
        "More models in the same group, dealt to the agents in turn.",
        max_length=50,
    )
    personas: list[dict[str, Any]] = setting(
        [],
        "Agents",
        "Personas",
        "Kinds of agent, dealt evenly. Each column, such as Age, can be inserted into a prompt.",
        max_length=persona_table.MAX_PERSONAS,
    )
    remember_parts: bool = setting(
        True, "Agents", "Remember earlier parts", "In a study with parts, agents are told what they saw and did before."
    )
    fallback_endpoint: str = setting(
        "", "Agents", "Fallback endpoint", "Takes over a turn whose own endpoint hangs or fails. Each use is recorded."
    )
    fallback_model: str = setting(
        "", "Agents", "Fallback model", "Empty means the fallback endpoint's own model.", max_length=200
    )
    temperature: float = setting(0.7, "Agents", "Temperature", "Higher gives more varied replies.", ge=0, le=2)
    top_p: OptionalShare = setting(
        None, "Agents", "Top p", "The share of probability that is sampled from. Empty leaves it to the server."
    )
    reasoning_effort: Literal["", "none", "minimal", "low", "medium", "high", "xhigh", "max"] = setting(
        "",
        "Agents",
        "Reasoning effort",
        "Thinking counts against the reply tokens.",
        labels={"": "Left to the server", "xhigh": "Extra high", "max": "The most"},
    )
    request_fields: RequestFields = setting(
        {}, "Agents", "Further request fields", "Sent with every call, as the server names them. Never a secret key."
    )
    max_tokens: int = setting(
        100, "Agents", "Reply tokens", "A reply cut off here is a failed attempt.", ge=1, le=10**5
    )
    retries: int = setting(3, "Agents", "Retries", "Further calls after a reply that cannot be read.", ge=0, le=10)

    pacing: Literal["lockstep", "flow"] = setting(
        "lockstep",
        "Timing",
        "Pacing",
        "In lockstep everyone waits for the whole round. In flow a player waits only for those they are shown.",
    )
    advised_seconds: float = setting(60, "Timing", "Advised seconds", "The time that players should aim for.", gt=0)
    turn_seconds: float = setting(90, "Timing", "Seconds per turn", "After this a turn is missed.", gt=0, le=86_400)
    drop_after: int = setting(
        3, "Timing", "Missed turns before dropping", "Counted in a row, by round, for people only.", ge=1, le=1000
    )
    replace_dropouts: bool = setting(False, "Timing", "Replace dropouts", "Give a dropped person's seat to an agent.")
    min_humans: int = setting(1, "Timing", "Fewest people", "A session ends when dropouts leave fewer than this.", ge=1)

    currency: str = setting("USD", "Pay", "Currency", "Three letters, such as GBP.")
    base_fee: Decimal = setting(
        Decimal("5.00"), "Pay", "Base fee", "Paid for taking part.", ge=0, le=10**6, decimal_places=2
    )

    scripted_adoption: float = setting(
        0.3, "Rehearsal", "Scripted adoption", "How often a scripted player follows what it was shown.", ge=0, le=1
    )
    scripted_persistence: float = setting(
        0.6, "Rehearsal", "Scripted persistence", "How often it repeats itself instead.", ge=0, le=1
    )

    events: list[dict[str, Any]] = setting(
        [],
        "Events",
        "Events",
        "Changes from a given round on. Players are not told of them.",
        max_length=MAX_EVENTS,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_lookalikes(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("this is not a yes-or-no setting")
        if any(isinstance(item, str) and "\0" in item for item in (value if isinstance(value, list) else [value])):
            raise ValueError("a NUL character is not allowed")
        return value

    @field_validator("language")
    @classmethod
    def _read_language(cls, written: str) -> str:
        return codes.language_code(written)

    @field_validator("currency")
    @classmethod
    def _read_currency(cls, written: str) -> str:
        if not re.fullmatch("[A-Za-z]{3}", written.strip()):
            raise ValueError("give the currency's code of three letters, such as GBP, EUR or USD")
        return written.strip().upper()

    @model_validator(mode="before")
    @classmethod
    def _follow_language(cls, values: Any) -> Any:
        """An embedder that is not named, and the prompts that are not edited, become those of the language."""
        if isinstance(values, Mapping):
            with suppress(ValueError):  # The field refuses it.
                own = cls.defaults_in(codes.language_code(str(values.get("language", codes.ENGLISH))))
                unset = {name: cls.model_fields[name].default for name in own} | {"embedder": ""}
                return {**values, **{k: v for k, v in own.items() if values.get(k, unset[k]) == unset[k]}}
        return values

    @classmethod
    def defaults_in(cls, language: str) -> dict[str, str]:
        """The defaults that depend on the language."""
        own = {"embedder": codes.default_embedder(language)}
        if not codes.is_english(language):
            prompts = {k: v.default for k, v in cls.model_fields.items() if placeholders_in(v) is not None}
            own |= {name: codes.renamed(prompt, language) for name, prompt in prompts.items()}
            own |= {name: translated(cls.model_fields[name].default, language) for name in cls.shown_settings}
            own["language_prompt"] = LANGUAGE_PROMPT.format(language=codes.name_of(language))
        return own

    @classmethod
    def changed(cls, values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """Stored values with changes. The defaults of the old language do not outlast a change of language."""
        old = cls.defaults_in(values.get("language", codes.ENGLISH)) if "language" in changes else {}
        return {k: v for k, v in values.items() if k not in old or old[k] != v} | dict(changes)

    @property
    def humans(self) -> int:
        return self.seats - self.agents - self.seats_apart

    @property
    def seats_per_group(self) -> int:
        return self.group_size or self.seats

    @property
    def committed_seats(self) -> int:
        """How many seats are committed, in a game that has a setting `committed`."""
        return int(getattr(self, "committed", 0))

    @property
    def seats_apart(self) -> int:
        return 0 if self.commits_agents else self.committed_seats

    @property
    def free_agents(self) -> int:
        """The agents that are not committed."""
        return self.agents + self.seats_apart - self.committed_seats

    @property
    def added_roles(self) -> Sequence[str]:
        """The roles of further seats in each group of a game with steps, beyond `seats`. A model always plays them."""
        return ()

    @property
    def deceptions(self) -> dict[str, str]:
        """What misleads players and so needs approval: a clause on each, by the name of its text in the debrief."""
        return {"random_labels": "Random identity labels can be false"} if self.identity == "random" else {}

    @property
    def shown_figure(self) -> tuple[str, str] | None:
        """The figure that all players see and its background, in a game that has those two settings."""
        figure = getattr(self, "figure", None)
        return (figure, getattr(self, "background", "black")) if figure else None

    @property
    def picture_names(self) -> Sequence[str]:
        """The figures that a view may name, in a game whose views hold pictures."""
        return ()

    @property
    def longest_text(self) -> int:
        return int(getattr(self, "max_characters", 300))

    def phases(self) -> list[Phase[Self]]:
        return list(timeline.phases(self))

    @classmethod
    def changeable_settings(cls) -> list[str]:
        fields = cls.model_fields.items()
        return [name for name, field in fields if name in cls.changeable or placeholders_in(field) is not None]

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        return self.model_validate(self.model_dump() | self.after(changes))

    def later_problems(self) -> Iterator[tuple[str, str]]:
        """Yield the problems of settings that an event brings. The network was drawn before, and is not checked."""
        found = self.model_copy(update={"network": "complete", "edges": []}).problems()
        return (each for each in found if each[0] != "advised_seconds")

    def after(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """An event's changes, with those that they imply. People stay, so the number of seats follows the others.

        More committed seats are taken from the agents, as far as there are any. With fewer, they leave.
        """
        committed = changes.get("committed", self.committed_seats)
        free = max(self.free_agents - max(committed - self.committed_seats, 0), 0)
        if self.commits_agents:
            agents = changes.get("agents", free + committed)
            committed = committed if "committed" in changes else min(committed, agents)
            implied = {"agents": agents, "seats": self.humans + agents}
        else:
            agents = changes.get("agents", free)
            implied = {"agents": agents, "seats": self.humans + agents + committed}
        return {**changes, **implied, **({"committed": committed} if "committed" in self.changeable else {})}

    @property
    def most_agents(self) -> int:
        return max(phase.settings.agents + len(phase.settings.added_roles) for phase in self.phases())

    @property
    def uses_models(self) -> bool:
        return self.replace_dropouts or self.most_agents > 0

    @property
    def models(self) -> list[tuple[str, str]]:
        """(endpoint name, model) for each model of the group. Empty parts mean the defaults."""
        shared, entries = self.shared_models, filter(None, map(persona_table.model_of, self.personas))
        return [*shared, *(each for each in dict.fromkeys(map(self.model_named, entries)) if each not in shared)]

    @property
    def shared_models(self) -> list[tuple[str, str]]:
        """The models that are dealt in turn to the agents whose persona names none."""
        if self.personas and all(map(persona_table.model_of, self.personas)):
            return []
        return [(self.endpoint, self.model), *map(self.model_named, self.other_models)]

    def model_named(self, entry: str) -> tuple[str, str]:
        at, _, model = entry.rpartition("|")
        return at.strip() or self.endpoint, model.strip()

    def model_shares(self) -> list[float]:
        """The share of the agents that each of `models` plays. With personas, that is the mean over sessions."""
        agents, shared, models = self.most_agents, len(self.shared_models), self.models
        entries = list(map(persona_table.model_of, self.personas)) or [""]
        in_turn = entries.count("") / len(entries) / max(agents, 1)
        shares = [len(range(at, agents, shared)) * in_turn if at < shared else 0.0 for at in range(len(models))]
        for entry in filter(None, entries):
            shares[models.index(self.model_named(entry))] += 1 / len(entries)
        return shares

    @classmethod
    def prompt_settings(cls) -> dict[str, list[str]]:
        """The settings that are prompts, with the placeholders that the game fills in each."""
        found = {name: placeholders_in(field) for name, field in cls.model_fields.items()}
        return {name: known for name, known in found.items() if known is not None}

    @property
    def endpoint_names(self) -> set[str]:
        """The names of the endpoints that may be sent a prompt. An empty name means the default."""
        names = {name for name, _ in self.models} | ({self.fallback_endpoint} - {""})
        return names if self.uses_models else set()

    def bonus(self, points: float) -> Decimal:
        """The money that a seat's points are worth, on top of the base fee."""
        return Decimal("0.00")

    def problems(self) -> Iterator[tuple[str, str]]:
        """(field, message) for each setting that does not fit the others."""
        if self.humans < 0:
            apart = f" and {self.seats_apart} committed seats" if self.seats_apart else ""
            yield "agents", f"There are {self.agents} agents{apart} but only {self.seats} seats."
        elif 0 < self.humans < self.min_humans:
            yield "min_humans", f"Only {self.humans} seats are for people."
        if "advised_seconds" in self.model_fields_set and self.advised_seconds > self.turn_seconds:
            yield "advised_seconds", f"The turn closes after {self.turn_seconds:g} seconds."
        if self.scripted_adoption + self.scripted_persistence > 1 + 1e-9:
            yield "scripted_adoption", "Scripted adoption and persistence may add up to 1 at most."
        if self.fallback_model and not self.fallback_endpoint:
            yield "fallback_endpoint", "A fallback model needs a fallback endpoint, which may be the same server."
        yield from self._network_problems()
        yield from self._group_problems()
        if problem := next(persona_table.problems(self), None):
            yield "personas", problem
        for name, own in self.prompt_settings().items():
            known = own and list(dict.fromkeys([*own, *persona_table.placeholders(self)]))
            quoted = answers_in(getattr(self, name)) if own else []
            if unknown := unknown_placeholders(getattr(self, name), [*known, *quoted]):
                allowed = ", ".join(f"{{{each}}}" for each in known) or "none"
                yield name, f"Unknown placeholder {{{unknown[0]}}}. This prompt can use: {allowed}."

    def _group_problems(self) -> Iterator[tuple[str, str]]:
        if not self.group_size:
            return
        if self.group_size == 1:
            yield "group_size", "A group needs at least two seats."
        elif self.seats % self.group_size:
            yield "group_size", f"{self.seats} seats do not divide into groups of {self.group_size}."
        elif self.network != "complete":
            yield "network", "A session that is split into groups has no network."
        elif any(event.keys() & {"agents", "committed"} for event in self.events):
            yield "events", "In a session that is split into groups, no event can change who has the seats."

    def warnings(self) -> Iterator[tuple[str, str]]:
        """(field, message) for what can be played, but may not be what the researcher means."""
        yield from (("events", warning) for warning in timeline.warnings(self))
        if self.humans and any(phase.settings.seats > MAX_SEATS for phase in self.phases()):
            yield "seats", f"A session with people has at most {MAX_SEATS} seats, so this can only be simulated."
        language = codes.name_of(self.language)
        if self.embedder == DEFAULT_MODEL and not codes.is_english(self.language):
            yield "embedder", f"The embedder {self.embedder} cannot read {language}. Leave it out to get one that can."
        if self.humans and not has_catalog(self.language):
            yield (
                "language",
                f"No translation into {language} is installed. The pages stay in English unless the study rewords "
                "them, and a researcher must review any screening.",
            )
        phases = [phase.settings for phase in self.phases()]
        yield from (("personas", warning) for warning in persona_table.warnings(self, phases) if self.uses_models)
        for name, field in type(self).model_fields.items():
            if placeholders_in(field) and self.uses_models and not getattr(self, name).strip():
                yield name, f"The prompt {field.title!r} is empty, so agents are told less than people are."

    def _network_problems(self) -> Iterator[tuple[str, str]]:
        if self.network in ("ring", "small-world", "scale-free") and (self.degree % 2 or self.degree >= self.seats):
            yield "degree", f"The degree must be even and below the {self.seats} seats."
        if self.network != "edge-list":
            if self.edges:
                yield "edges", "An edge list is used only when it is chosen as the network."
            return
        linked, seats = {seat for edge in self.edges for seat in edge}, set(range(1, self.seats + 1))
        if linked - seats:
            yield "edges", f"There is no seat {min(linked - seats)}; seats run from 1 to {self.seats}."
        elif loops := [a for a, b in self.edges if a == b]:
            yield "edges", f"Seat {loops[0]} is linked to itself."
        elif seats - linked:
            yield "edges", f"Seat {min(seats - linked)} has no link."


class PointSettings(GameSettings):
    """The settings of a game whose points, kept in `seat.total`, become a bonus."""

    point_value: Decimal = setting(
        Decimal("0.05"), "Pay", "Value of a point", "The bonus is the total times this.", ge=0, le=1000
    )

    def bonus(self, points: float) -> Decimal:
        # From the total as the player saw it.
        return (Decimal(f"{max(points, 0):.2f}") * self.point_value).quantize(Decimal("0.01"), ROUND_HALF_UP)


Seconds = Annotated[float, Field(gt=0, le=86_400, strict=True)]


class RoleSettings(GameSettings):
    """The settings of a game with steps or roles. Other games lack them, so their stored designs keep their hashes."""

    untold = (*GameSettings.untold, "agent_roles", "human_roles")

    groups: Literal["redrawn", "fixed"] = setting(
        "redrawn", "Roles", "Groups", "Whether groups are drawn afresh in each round, or stay together."
    )
    roles: Literal["fixed", "redrawn", "rotated"] = setting(
        "fixed", "Roles", "Roles", "Whether a seat keeps its role, or roles are redrawn or passed on in each round."
    )
    agent_roles: list[str] = setting(
        [], "Roles", "Roles of agents", "Only agents play these. Other roles are drawn without regard to kind."
    )
    human_roles: list[str] = setting([], "Roles", "Roles of people", "Only people play these.")
    step_seconds: dict[str, Seconds] = setting(
        {}, "Timing", "Seconds by step", "In place of the game's own time for a step."
    )
    role_seconds: dict[str, Seconds] = setting(
        {}, "Timing", "Seconds by role", "For every turn of a role, whatever its step."
    )


def schema_of(game: object) -> type[GameSettings]:
    if not isinstance(game, str) or game not in SCHEMAS:
        raise SettingsError({"game": f"Unknown game {game!r}. The games are {', '.join(SCHEMAS)}."})
    return SCHEMAS[game]


def stored_settings(game: str, values: Mapping[str, Any]) -> GameSettings:
    """Return a condition's or a session's settings. Validation is cached, since every request reads them."""
    if game not in SCHEMAS:
        return SCHEMAS[game].model_validate(values)
    return _checked_once(schema_of(game), game, json.dumps(values))


@lru_cache(maxsize=64)
def _checked_once(schema: type[GameSettings], game: str, values: str) -> GameSettings:
    return validate_settings(game, json.loads(values))


def validate_settings(game: str, values: Mapping[str, Any]) -> GameSettings:
    schema = schema_of(game)
    try:
        settings = schema.model_validate(values)
    except ValidationError as error:
        raise SettingsError(
            {
                str(each["loc"][0]): unknown_name(f"key for the {game} game", str(each["loc"][0]), schema.model_fields)
                if each["type"] == "extra_forbidden"
                else validation_message(each)
                for each in error.errors()
            }
        ) from None
    if problems := dict(settings.problems()):
        raise SettingsError(problems)
    if problem := next(timeline.problems(settings), None):
        raise SettingsError({"events": problem})
    for name, problem in GAME_PROBLEMS[game](settings) if game in GAME_PROBLEMS else ():
        raise SettingsError({name: problem})
    # A short turn shortens the default advice with it.
    return settings.model_copy(update={"advised_seconds": min(settings.advised_seconds, settings.turn_seconds)})
