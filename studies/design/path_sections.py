"""The [consent], [recruitment], [wording] and [translations] tables of a study file."""

from collections.abc import Mapping
from typing import Any

from django.db import models

from language.errors import InputError
from studies.design import save_valid
from studies.design.file_tables import checked_table, keys_of
from studies.design.study_file import SECTIONS, FileSection
from studies.languages import languages_of
from studies.models import Recruitment, Study, User
from studies.models.recruitment import SECRET_URLS
from studies.participants import consent, earlier_studies, wording
from studies.participants.recruitment import recruitment_of
from studies.schema import SettingsError

# Whether a study is open just now is no part of its design.
RECRUITMENT_KEYS = keys_of(
    Recruitment,
    (each.name for each in Recruitment._meta.fields if each.editable and each.name not in ("id", "study", "is_open")),
) | {"excluded_studies": list, "link_parameters": list}


def save_at(where: str, row: models.Model) -> None:
    try:
        save_valid(row)
    except SettingsError as error:
        problems = {f"{where}.{key}".removesuffix(".__all__"): why for key, why in error.problems.items()}
        raise SettingsError(problems) from None


def _load_recruitment(actor: User | None, study: Study, table: object) -> None:
    """A published file has no completion codes or platforms' URLs, so a study keeps those that a file leaves out."""
    row, usual = recruitment_of(study), Recruitment()
    defaults = {k: getattr(usual, k) for k in RECRUITMENT_KEYS if k not in SECRET_URLS and not k.startswith("code_")}
    excluded_before = set(row.excluded_studies)
    vars(row).update(defaults | checked_table("recruitment", table, RECRUITMENT_KEYS))
    row.study = study
    save_at("recruitment", row)
    try:
        earlier_studies.check_named(actor, set(row.excluded_studies) - excluded_before)
    except InputError as error:
        raise SettingsError({"recruitment.excluded_studies": str(error)}) from None


def _recruitment_table(recruitment: Recruitment) -> dict[str, Any]:
    """The platforms' URLs stay out: each holds a secret, and study files get published."""
    values = {key: getattr(recruitment, key) for key in RECRUITMENT_KEYS if key not in SECRET_URLS}
    return {key: v if isinstance(v, int | list) else str(v) for key, v in values.items() if v not in ("", None, [])}


def _dump_recruitment(study: Study) -> dict[str, Any]:
    return _recruitment_table(recruitment_of(study))


def _complete_recruitment(table: dict[str, Any]) -> dict[str, Any]:
    return _recruitment_table(Recruitment()) | table


def _load_wording(actor: User | None, study: Study, table: object, language: str = "") -> None:
    where = f"translations.{language}" if language else "wording"
    groups = checked_table(where, table, dict.fromkeys(wording.GROUPS, dict))
    try:
        wording.reword(study, wording.by_key(groups), language)
    except SettingsError as error:
        raise SettingsError({f"{where}.{key}": why for key, why in error.problems.items()}) from None


def _load_translations(actor: User | None, study: Study, tables: object) -> None:
    further = languages_of(study)[1:]
    if not isinstance(tables, dict) or tables.keys() - further:
        listed = ", ".join(further) or "this study has none"
        raise SettingsError({"translations": f"It holds a table for each language after the study's first: {listed}."})
    for language, table in tables.items():
        _load_wording(actor, study, table, language)


def _dump_translations(study: Study) -> dict[str, object] | None:
    return {language: _dump_wording(study, language) for language in languages_of(study)[1:]} or None


def _complete_translations(tables: dict[str, dict[str, dict[str, str]]] | None) -> dict[str, object]:
    return {language: _complete_wording(table, language) for language, table in (tables or {}).items()}


def _wording_table(texts: Mapping[str, str]) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {}
    for key, text in sorted(texts.items()):
        group, _, name = key.partition(".")
        groups.setdefault(group, {})[name] = text
    return groups


def _dump_wording(study: Study, language: str = "") -> dict[str, dict[str, str]]:
    texts = wording.texts_of(study, language)
    return _wording_table({key: texts[key] for key in wording.keys_of(study)})


def _complete_wording(table: dict[str, dict[str, str]] | None, language: str) -> dict[str, dict[str, str]]:
    return _wording_table(wording.as_frozen(wording.by_key(table or {}), language))


def _load_consent(actor: User | None, study: Study, table: object) -> None:
    values = checked_table("consent", table, {"text": str, "flags_activity": bool})
    try:
        consent.publish(study, values.get("text", ""), values.get("flags_activity", False))
    except InputError as error:
        raise SettingsError({"consent.text": str(error)}) from None


def _dump_consent(study: Study) -> dict[str, Any] | None:
    latest = study.consent_versions.last()
    return {"text": latest.body, "flags_activity": latest.flags_activity} if latest else None


SECTIONS["recruitment"] = FileSection(_load_recruitment, _dump_recruitment, complete=_complete_recruitment)
SECTIONS["wording"] = FileSection(_load_wording, _dump_wording, needs_conditions=True, complete_in=_complete_wording)
SECTIONS["translations"] = FileSection(
    _load_translations, _dump_translations, needs_conditions=True, complete=_complete_translations
)
SECTIONS["consent"] = FileSection(_load_consent, _dump_consent, needs_conditions=True)  # it names their providers
