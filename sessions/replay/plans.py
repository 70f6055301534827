"""What a replay is asked to do, and the checks that turn that into settings, seats and models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from language.errors import InputError
from sessions.game import COMMITTED
from sessions.models import Replay, Seat, Session
from sessions.replay.branching import require_replayable
from sessions.replay.clearance import agreement_of
from studies.endpoints import find_endpoint
from studies.models import Endpoint
from studies.schema import GameSettings, SettingsError, validate_settings

MAX_VARIANTS, MAX_RUNS, LONGEST_NAME = 8, 100, 60
SEAT_KINDS = ("human", "agent", "all")
# With the prompts, these are the settings that say how a model is asked.
OF_REQUESTS = ("temperature", "top_p", "reasoning_effort", "request_fields", "max_tokens", "retries", "turn_seconds")
ONE_MODEL = {"other_models": [], "fallback_endpoint": "", "fallback_model": ""}


@dataclass(frozen=True)
class Variant:
    """One model or prompt that is compared. What is empty is as the session had it, or else the site's default."""

    name: str = ""
    endpoint: str = ""
    model: str = ""
    settings: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """`sessions` are the rows of one game of a study. `seats` is one of `SEAT_KINDS`, or a list of seats' names."""

    sessions: Sequence[Session]
    mode: str
    seats: str | Sequence[str] = "human"
    variants: Sequence[Variant] = (Variant(),)
    from_round: int | None = None
    runs: int = 1
    shows_figure: bool = True


def check(plan: Plan) -> None:
    if plan.mode not in Replay.Mode.values:
        raise InputError(f"A replay's mode is predict or rerun, and not {plan.mode!r}.")
    if not plan.sessions or len({(each.study_id, each.part, each.design["game"]) for each in plan.sessions}) > 1:
        raise InputError("Choose at least one session, and only sessions of one study that play the same game.")
    if len(set(plan.sessions)) < len(plan.sessions):
        raise InputError("A session is chosen twice.")
    if not 1 <= len(plan.variants) <= MAX_VARIANTS:
        raise InputError(f"A replay compares 1 to {MAX_VARIANTS} models or prompts.")
    if not 1 <= plan.runs <= (MAX_RUNS if plan.mode == Replay.Mode.RERUN else 1):
        raise InputError(f"A rerun has 1 to {MAX_RUNS} runs, and a prediction has one.")
    for source in plan.sessions:
        if source.source_id:
            raise InputError(f"{source.name} is itself a replay. Replay its source.")
        if source.games.filter(ended_at=None).exists():
            raise InputError(f"The session {source.name} has not ended, so it cannot be replayed yet.")
        require_replayable(source)
        played = source.rounds.order_by("number").values_list("number", flat=True)
        if plan.from_round is not None and plan.from_round not in played:
            raise InputError(f"{source.name} has no round {plan.from_round}. It has {min(played)} to {max(played)}.")


def seats_in(source: Session, chosen: str | Sequence[str]) -> list[str]:
    """The names of the chosen seats. A kind never takes in a committed seat, whose part is fixed by the design."""
    if not isinstance(chosen, str):
        if unknown := set(chosen) - set(source.seats.values_list("name", flat=True)):
            raise InputError(f"The session {source.name} has no seat named {min(unknown)!r}.")
        return sorted(set(chosen))
    if chosen not in SEAT_KINDS:
        raise InputError(f"The seats are human, agent, all or a list of names, and not {chosen!r}.")
    seats = source.seats.exclude(role=COMMITTED).values_list("name", "kind")
    return [name for name, kind in seats if chosen in ("all", "agent" if kind == Seat.Kind.AGENT else "human")]


def completed(plan: Plan) -> list[Variant]:
    """The variants, each with its endpoint, its model and a name of its own."""
    frozen = {(each["endpoint_id"], each["model"]) for game in plan.sessions for each in game.design.get("models", ())}
    found: dict[str, Variant] = {}
    for number, variant in enumerate(plan.variants, 1):
        if not variant.model and not variant.endpoint and len(frozen) > 1:
            raise InputError("These sessions were played with several models. Name the one to use.")
        former = Endpoint.objects.filter(id__in=[pk for pk, _ in frozen]).first()
        endpoint = find_endpoint(variant.endpoint) if variant.endpoint else former or Endpoint.named("")
        models = [model for pk, model in frozen if endpoint and pk == endpoint.id]
        model = variant.model.strip() or (models[0] if len(models) == 1 else endpoint.model if endpoint else "")
        name = variant.name.strip() or model[-LONGEST_NAME + 4 :] or "The model"
        name += f" ({number})" if name in found and not variant.name else ""
        if name in found or len(name) > LONGEST_NAME or not name.isprintable():
            raise InputError(f"Each model or prompt needs a name of its own, in at most {LONGEST_NAME} characters.")
        found[name] = replace(variant, name=name, endpoint=endpoint.name if endpoint else "", model=model)
    return list(found.values())


def changes_in(source: Session, variant: Variant) -> dict[str, object]:
    """The settings that a completed variant changes. Its one model plays every chosen seat, with no fallback."""
    schema, own = type(source.settings), dict(variant.settings)
    # A transcript lacks most of its settings, so a variant may supply any.
    is_imported = source.purpose == Session.Purpose.IMPORTED
    allowed = schema.model_fields if is_imported else (*schema.prompt_settings(), *OF_REQUESTS)
    if refused := own.keys() - allowed:
        raise SettingsError({min(refused): "A replay changes only the prompts, and how the model is asked."})
    endpoint = Endpoint.named(variant.endpoint)
    if endpoint and "request_fields" not in own:
        is_former = any(each["endpoint_id"] == endpoint.id for each in source.design.get("models", ()))
        kept = source.settings.request_fields if is_former else {}  # Another server would not know these.
        own["request_fields"] = agreement_of(source).pinned(endpoint, kept)
    personas = validate_settings(source.design["game"], source.design["settings"] | own).personas
    own["personas"] = [{key: cell for key, cell in each.items() if key != "model"} for each in personas]
    return own | ONE_MODEL | {"endpoint": variant.endpoint, "model": variant.model}


def settings_with(source: Session, changes: Mapping[str, object]) -> GameSettings:
    return validate_settings(source.design["game"], source.design["settings"] | changes)
