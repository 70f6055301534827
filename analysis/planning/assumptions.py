"""What a plan assumes. The page's form and the command's flags come from here."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from language.validation_messages import validation_message
from studies.schema import SettingsError


def _assumed(default: float | None, title: str, description: str, **limits: Any) -> Any:
    limits = {"ge": 0, "le": 10**6} | limits
    return Field(default, title=title, description=description, **limits)


class Assumptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    effect: float | None = _assumed(None, "Smallest effect", "In place of the plan's.", ge=1e-9)
    spread: float | None = _assumed(None, "Spread between sessions", "In place of the plan's.", ge=1e-9)
    sessions: int | None = _assumed(None, "Sessions per condition", "Cost this many, not those needed.", ge=1)
    label_error: float = _assumed(
        0.15, "The coding model's error", "The share that it labels wrongly, or its error as a share of a scale.", le=1
    )
    texts: int | None = _assumed(None, "Texts per session", "Of those that are coded; else very many.", ge=1)
    no_shows: float = _assumed(0.15, "No-shows", "The share of those booked who do not come.", le=0.9)
    fill_chance: float = _assumed(
        0.9, "Chance of a full session", "Enough are booked to fill every seat this often.", ge=0.5, le=0.999
    )
    screened_out: float = _assumed(0, "Screened out", "The share of recruits who fail the screening.", le=0.99)
    bonus: float | None = _assumed(None, "Mean bonus", "For each player; else the most that the game can pay.")
    platform_fee: float | None = _assumed(
        None, "Platform fee", "A share of all pay; else a third with Prolific, and nothing otherwise.", le=10
    )
    round_seconds: float | None = _assumed(None, "Seconds per round", "Else each condition's advised time.", ge=0.1)
    other_minutes: float = _assumed(15, "Other minutes", "Consent, practice, the lobby and questionnaires.")
    input_price: float | None = _assumed(None, "Prompt price", "Per million tokens; else the endpoint's.")
    output_price: float | None = _assumed(None, "Reply price", "Per million tokens; else the endpoint's.")
    call_seconds: float = _assumed(5, "Seconds per model call", "For the hours of sessions without people.")
    calls_at_once: int | None = _assumed(None, "Calls at once", "Else the endpoint's limit, or 1 without one.", ge=1)


def read_assumptions(given: Mapping[str, object]) -> Assumptions:
    """Reads the assumptions from flags or a form, in which an empty value means the default."""
    try:
        return Assumptions.model_validate(
            {name: given[name] for name in Assumptions.model_fields if given.get(name) not in (None, "")}
        )
    except ValidationError as error:
        raise SettingsError({str(each["loc"][0]): validation_message(each) for each in error.errors()}) from None
