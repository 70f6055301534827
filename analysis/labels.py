"""Words for the keys of settings and for the names of tests, which a result keeps as they are."""

import re
from collections.abc import Iterable, Mapping

from analysis.part_paths import split, title_of
from studies.by_game import SETTING_LABELS

OTHERS = {"told": "What players were told", "order": "Order", "model": "Model", "persona": "Persona"}
LEVELS = {"true": "yes", "false": "no"}
MODEL_LABELLED = "(model-labelled, descriptive)"


def setting_label(key: str, games: Mapping[str, Iterable[str]], titles: Mapping[str, str]) -> str:
    """Return the title of a setting or a factor. `games` and `titles` are by the name of the part."""
    part, setting = split(key)
    played = (game for name, own in games.items() if part in ("", name) for game in own)
    label = next(filter(None, (SETTING_LABELS.get(game, {}).get(setting) for game in played)), None)
    label = label or OTHERS.get(setting) or setting.replace("_", " ")
    return f"{titles.get(part) or title_of(part)}: {label}" if part else label


def level_label(level: object) -> str:
    return LEVELS.get(str(level), str(level))


def as_model_labelled(title: str) -> str:
    """Return the title of an outcome that rests on a model's labels alone. Its tests are then marked as descriptive."""
    return f"{title} {MODEL_LABELLED}"


def is_model_labelled(title: str) -> bool:
    """Whether the title is that of such an outcome, or of a contrast between parts that is made from one."""
    return MODEL_LABELLED in title


def in_words(test: str, labels: Mapping[str, str]) -> str:
    """Return a test's name with the label of each factor in place of its key, and yes and no for true and false."""
    if not labels:
        return test
    factor = rf"(^| by )({'|'.join(map(re.escape, labels))})(?= \(| by |$)"
    worded, found = re.subn(factor, lambda match: match[1] + labels[match[2]], test)
    for one, other in (("true", "false"), ("false", "true")) if found else ():
        worded = worded.replace(f"({one} against {other})", f"({LEVELS[one]} against {LEVELS[other]})")
    return worded
