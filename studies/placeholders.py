"""Prompt templates: plain text with named placeholders such as {rounds}. Other braces, as in JSON, stay as they are."""

import re
from collections.abc import Iterable, Mapping

PLACEHOLDER = re.compile(r"""\{\s*([^{}\s"',]+)\s*\}""")


def unknown_placeholders(template: str, known: Iterable[str]) -> list[str]:
    return sorted(set(PLACEHOLDER.findall(template)) - set(known))


def fill(template: str, values: Mapping[str, object]) -> str:
    """Substitute in one pass, so that braces inside a value stay text."""
    return PLACEHOLDER.sub(lambda match: str(values[match[1]]), template).strip()
