"""Prompt templates: plain text with named placeholders such as {rounds}. Other braces, as in JSON, stay as they are."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal

PLACEHOLDER = re.compile(r"""\{\s*([^{}\s"',]+)\s*\}""")
ANSWER = "answer."  # {answer.support} stands for the player's own earlier answer to the question `support`.
NO_ANSWER = "(no answer)"
_FURTHER: ContextVar[Mapping[str, str]] = ContextVar("further placeholders")


def unknown_placeholders(template: str, known: Iterable[str]) -> list[str]:
    return sorted(set(PLACEHOLDER.findall(template)) - set(known))


def answers_in(template: str) -> list[str]:
    return [name for name in PLACEHOLDER.findall(template) if name.startswith(ANSWER)] if ANSWER in template else []


def in_words(value: object, currency: str) -> object:
    """A setting as a participant reads it."""
    if isinstance(value, Decimal):
        return f"{value:.2f} {currency}" if value == round(value, 2) else f"{value:f} {currency}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.10g}" if isinstance(value, float) else value


def fill(template: str, values: Mapping[str, object]) -> str:
    """Substitute in one pass, so that braces inside a value stay text."""
    unanswered = dict.fromkeys(answers_in(template), NO_ANSWER)
    further = {**unanswered, **_FURTHER.get({})}
    return PLACEHOLDER.sub(lambda m: str(further[m[1]] if m[1] in further else values[m[1]]), template).strip()


@contextmanager
def also_filling(values: Mapping[str, str]) -> Iterator[None]:
    """Have `fill` know these too, so that a game fills a persona's columns in the same pass as its own values."""
    before = _FURTHER.set({**_FURTHER.get({}), **values})
    try:
        yield
    finally:
        _FURTHER.reset(before)


def without_sentences(template: str, names: Iterable[str]) -> str:
    """The template less each sentence whose only placeholders are among these."""
    unwanted, sentences = set(names), re.split(r"(?<=[.!?]\s)|(?<=[\n。])", template)
    return "".join(each for each in sentences if not set() < set(PLACEHOLDER.findall(each)) <= unwanted)
