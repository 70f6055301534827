"""What a preregistration states of a stored study besides its conditions and its plan."""

import base64
import hashlib
import tomllib
from typing import Any

from analysis.planning.whole_design import Materials
from studies.design.study_file import SECTIONS, dump_study
from studies.languages import language_of
from studies.models import Endpoint, Study
from studies.participants import wording
from studies.schema import GameSettings, schema_of


def read_materials(study: Study) -> Materials:
    """A picture is given by its hash. Of the pages' hundreds of texts, only the study's own are given."""
    file = tomllib.loads(dump_study(study, codes=False))
    sections = {
        key: file[key] for key in ["parts", "counterbalance", *sorted(SECTIONS)] if key in file and key != "analysis"
    }
    sections["figures"] = {
        name: f"SHA-256 {hashlib.sha256(base64.b64decode(picture)).hexdigest()}"
        for name, picture in file.get("figures", {}).items()
    }
    sections["wording"] = _own_words(file.get("wording", {}), language_of(study))
    sections["translations"] = {
        language: _own_words(table, language) for language, table in file.get("translations", {}).items()
    }
    if "parts" in sections:  # The games' settings are stated with the conditions.
        sections["parts"] = [_without_settings(part) for part in sections["parts"]]
        sections["counterbalance"] = (
            {"sessions take in turn the orders of": sections.get("counterbalance")}
            if "counterbalance" in sections
            else {}
        )
    models = {
        each.name: list(dict.fromkeys(model for own in each.all_settings for model in _models(own)))
        for each in study.conditions.all()
    }
    return Materials(models, {key: content for key, content in sections.items() if content}, study.seed)


def _without_settings(part: dict[str, Any]) -> dict[str, Any]:
    settings = schema_of(part["game"]).model_fields if "game" in part else {}
    return {key: value for key, value in part.items() if key not in settings}


def _own_words(table: dict[str, Any], language: str) -> dict[str, str]:
    defaults = wording.defaults_in(language)
    return {key: text for key, text in wording.by_key(table).items() if text != defaults.get(key)}


def _models(settings: GameSettings) -> list[str]:
    if not settings.uses_models:
        return []
    models = [_model(*each) for each in settings.models]
    if settings.fallback_endpoint:
        models.append(f"{_model(settings.fallback_endpoint, settings.fallback_model)}, as a fallback")
    return models


def _model(endpoint_name: str, model: str) -> str:
    endpoint = Endpoint.named(endpoint_name)
    named = model or (endpoint.model if endpoint else "") or "[name the model]"
    return f"{named} at {endpoint.name}" if endpoint else named
