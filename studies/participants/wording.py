"""The words of the participant's path: the defaults, a study's own, and their placeholders."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from language.codes import ENGLISH, is_english
from language.errors import InputError
from language.validation_messages import unknown_name
from studies.design.freeze import latest_version
from studies.languages import language_of
from studies.models import Study, Wording
from studies.models.protocol import DesignVersion
from studies.participants.singulars import in_singular
from studies.parts import games_of
from studies.placeholders import PLACEHOLDER, fill, unknown_placeholders
from studies.request_cache import once_per_design
from studies.schema import SettingsError
from studies.translation import translated

MAX_TEXT = 20_000
GROUPS: dict[str, dict[str, str]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
DEFAULTS = {f"{group}.{name}": text for group, texts in GROUPS.items() for name, text in texts.items()}
GAMES_OF: dict[str, set[str]] = {}  # the games that use a text, unless all do
OF_WAVES = ("wave.", "exit.wave_pay", "closed.not_asked")  # Only a study with a later wave uses these.


def add(groups: Mapping[str, Mapping[str, str]], games: Iterable[str]) -> None:
    """Take in the texts of a game, which these games use."""
    for key, text in by_key(groups).items():
        if not isinstance(text, str) or DEFAULTS.setdefault(key, text) != text:
            raise InputError(f"its wording's {key} is {'taken' if isinstance(text, str) else 'not a text'}.")
        group, _, name = key.partition(".")
        GROUPS.setdefault(group, {})[name] = text
        GAMES_OF.setdefault(key, set()).update(games)


def keys_of(study: Study) -> list[str]:
    """The texts that its participants can meet, and any others that it has reworded, group by group."""
    games, own = games_of(study), set(study.wording.values_list("key", flat=True))
    own = {key.rpartition(":")[2] for key in own}
    unused = () if study.parts.exclude(after_days=0).exists() else OF_WAVES
    used = {key for key in DEFAULTS if (key not in GAMES_OF or GAMES_OF[key] & games) and not key.startswith(unused)}
    return [key for key in by_key(GROUPS) if key in own or key in used]


def placeholders_of(key: str) -> list[str]:
    """A text may use only its group's placeholders, so that the number of agents cannot be shown before the debrief."""
    texts = GROUPS[key.partition(".")[0]].values() if not key.startswith("consent.") else [DEFAULTS[key]]
    return sorted({"study", *(name for text in texts for name in PLACEHOLDER.findall(text))})


def by_key(groups: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    return {f"{group}.{name}": text for group, texts in groups.items() for name, text in texts.items()}


@cache
def _first_release() -> dict[str, str]:
    return by_key(tomllib.loads(Path(__file__).with_name("wording-1.0.0.toml").read_text(encoding="utf-8")))


def as_frozen(stored: Mapping[str, str], language: str = ENGLISH) -> dict[str, str]:
    """Every text, given those in a frozen file. One that is newer than the file takes its default."""
    approved = (_first_release() if is_english(language) else {}) | dict(stored)
    return {key: approved.get(key, default) for key, default in defaults_in(language).items()}


def defaults_in(language: str) -> dict[str, str]:
    return DEFAULTS if is_english(language) else _translated(language, tuple(DEFAULTS.items()))


@lru_cache(maxsize=64)
def _translated(language: str, defaults: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {key: translated(text, language) for key, text in defaults}


@lru_cache(maxsize=64)
def _stored_in(version: DesignVersion, sha256: str) -> dict[str, dict[str, str]]:
    """Return the frozen texts by language. [wording] serves each language that has no [translations]."""
    design = tomllib.loads(version.design)
    used = {(design["defaults"] | each).get("language", ENGLISH) for each in design.get("conditions", [])}
    tables = dict.fromkeys(used or [ENGLISH], design.get("wording", {})) | design.get("translations", {})
    return {language: by_key(groups) for language, groups in tables.items()}


def _standing(study: Study, language: str) -> dict[str, str]:
    """The defaults, or once the design is frozen the words that were approved in this language."""
    version = latest_version(study)
    stored = _stored_in(version, version.sha256).get(language) if version else None
    return defaults_in(language) if stored is None else as_frozen(stored, language)


@once_per_design
def texts_of(study: Study, language: str = "") -> dict[str, str]:
    """Return the texts in that language, or the study's. A rewording for that language comes before a general one."""
    language, own = language or language_of(study), dict(study.wording.values_list("key", "text"))
    standing = _standing(study, language)
    return {key: own.get(f"{language}:{key}", own.get(key, text)) for key, text in standing.items()}


def words(study: Study, **values: object) -> dict[str, dict[str, str]]:
    """Every text by group and name, filled in."""
    return words_in(language_of(study), study, values)


def words_in(language: str, study: Study, values: Mapping[str, object]) -> dict[str, dict[str, str]]:
    return _filled(language, study, tuple((name, str(value)) for name, value in values.items()))


@once_per_design
def _filled(language: str, study: Study, given: tuple[tuple[str, str], ...]) -> dict[str, dict[str, str]]:
    known = defaultdict(str, given, study=study.name)
    filled: dict[str, dict[str, str]] = {group: {} for group in GROUPS}
    for key, text in in_singular(texts_of(study, language), dict(given), language).items():
        group, _, name = key.partition(".")
        filled[group][name] = fill(text, known) if "{" in text else text.strip()
    return filled


def problem_with(key: str, text: object) -> str:
    if key not in DEFAULTS:
        return unknown_name("text", key, DEFAULTS)
    if not isinstance(text, str) or "\0" in text or len(text) > MAX_TEXT:
        return f"It must be plain text of {MAX_TEXT:,} characters at most."
    if unknown := unknown_placeholders(text, placeholders_of(key)):
        allowed = ", ".join(f"{{{name}}}" for name in placeholders_of(key))
        return f"Unknown placeholder {{{unknown[0]}}}. This text can use: {allowed}."
    if key == "consent.providers" and text.strip() and "providers" not in PLACEHOLDER.findall(text):
        return "It must hold {providers}, as the form has to name them."
    return ""


def reword(study: Study, texts: Mapping[str, str], further_language: str = "") -> None:
    """Store the texts that differ from their defaults. An empty one goes back to its default.

    So does the English default, as it stands in a file that was downloaded before the language was changed.
    """
    if problems := {key: problem for key, text in texts.items() if (problem := problem_with(key, text))}:
        raise SettingsError(problems)
    language, prefix = further_language or language_of(study), further_language and f"{further_language}:"
    study.wording.filter(key__in=[prefix + key for key in texts]).delete()
    defaults, standing = defaults_in(language), texts_of(study, language)
    given = {key: text.replace("\r\n", "\n").strip() for key, text in texts.items()}
    own = {
        key: defaults[key] if not text or text == DEFAULTS[key] != standing[key] else text
        for key, text in given.items()
    }
    Wording.objects.bulk_create(
        Wording(study=study, key=prefix + key, text=text)
        for key, text in own.items()
        if text != defaults[key] or text != standing[key]
    )
