"""Knowing a text again after a model or a researcher has copied it."""

import json
import re
import unicodedata

# Shorter texts, such as "cat", occur inside other words by chance, so they must be the whole reply.
SHORTEST_PART = 5
# In a conversation everybody writes "hello" and "I agree". A character of Chinese or Japanese counts as 2.5 letters.
SHORTEST_IN_A_MESSAGE, FEWEST_DIGITS = 12, 5
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|[\n。！？]")
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[nrtbf])+")


def normalise(text: str) -> str:
    """A text without what a model changes as it copies: case, spacing, punctuation, markdown and JSON escapes."""
    text = unicodedata.normalize("NFKC", _JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)).casefold()
    dropped = (ord(char) for char in set(text) if unicodedata.category(char)[0] in "PZC" or char == "`")
    return text.translate(dict.fromkeys(dropped)) or text.strip()


def telling_parts(message: str) -> set[str]:
    """Return a message and its sentences, normalised, without those so short that others write them by themselves."""

    def is_telling(part: str) -> bool:
        letters = sum(2.5 if unicodedata.east_asian_width(char) == "W" and char.isalpha() else 1 for char in part)
        return letters >= SHORTEST_IN_A_MESSAGE or sum(map(str.isdigit, part)) >= FEWEST_DIGITS

    return set(filter(is_telling, map(normalise, [message, *_SENTENCE_END.split(message)])))


def contains(normalised: str, part: str) -> bool:
    return part in normalised if len(part) >= SHORTEST_PART else part == normalised
