"""Installed fonts for the characters that the figures' own font lacks, such as Chinese."""

from contextlib import suppress

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

FONT = "DejaVu Sans"


def fallbacks(text: str) -> list[str]:
    """The families to try after `FONT`, the one that has most of the missing characters first."""
    missing = _lacking(str(font_manager.findfont(FONT)), {ord(each) for each in text if each.isprintable()})
    if not missing:
        return []
    lacking = {}
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name, font.fname)):
        # The Last Resort font answers every character with a box.
        if font.style == "normal" and font.name not in lacking and not font.name.startswith("Last Resort"):
            lacking[font.name] = _lacking(font.fname, missing)
    chosen = []
    for name in sorted(lacking, key=lambda name: len(lacking[name])):
        if missing - lacking[name]:
            chosen.append(name)
            missing &= lacking[name]
    return chosen


def _lacking(path: str, characters: set[int]) -> set[int]:
    with suppress(OSError, RuntimeError):
        font = FT2Font(path)
        return {each for each in characters if not font.get_char_index(each)}
    return characters
