"""When two names are the same, and which name a model's reply gives."""

import json
import re
import unicodedata
from collections.abc import Sequence

from language import replies
from language.replies import Refused, Unreadable

DEFAULT_NAMES = ["Q", "M"]
LONGEST_NAME = 40
WINDOW_PAIRS_PER_SEAT = 3  # A convention is judged by the last rounds that hold this many pairs for each seat.
CONVERGED = 0.95  # the share of those pairs that must match
MOST_WORDS = 3  # of an invented name that comes with no JSON around it

_KEY = r"name|value|choice|answer|action|pick"
_FIELD = re.compile(
    rf"""[{{,;]\s*["']?(?:{_KEY})["']?\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^;}}\n]*?(?=,\s*["']?\w+["']?\s*:|[;}}\n]))""",
    re.IGNORECASE,
)
_LEAD = re.compile(
    rf"(?:(?:my |the |final )*(?:{_KEY})(?: is:?|:)|i(?:['’]ll| will| would)? (?:choose|pick|select|play|go with):?) ",
    re.IGNORECASE,
)
_TURNS_AWAY = re.compile(
    r"\b(?:not|no|cannot|never|avoid\w*|other|opposite|different|instead|except|but|from|than|or)\b|n['’]t\b",
    re.IGNORECASE,
)
# In a pool of letters, these are words and not names.
_PRONOUN_OR_ARTICLE = re.compile(
    r"\bI['’]\w+|\bI(?= (?!is\b|or\b|and\b)[a-z])|(?:^|(?<=[.!?] ))A(?= (?!is\b|or\b|and\b)[a-z])"
)
_SEVERAL = re.compile(r"[,;/\n]| (?:or|and) ", re.IGNORECASE)


def key(name: str) -> str:
    """Names are equal if their keys are: case and outer spaces do not count."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def in_pool(name: str, pool: Sequence[str]) -> str | None:
    """The pool's own spelling of the name."""
    return next((each for each in pool if key(each) == key(name)), None)


def read_name(reply: str, pool: Sequence[str]) -> str:
    """The one name that a reply gives. Neither the pool's order nor a name's place in the reply ever decides."""
    if exact := in_pool(reply, pool):
        return exact
    if fields := [_unpacked(field) for field in _FIELD.findall(reply)]:
        found = {_one_of(field, pool) if pool else _invented(field) for field in fields}
        if len(set(map(key, found))) > 1:
            raise Unreadable("The reply gives several names.")
        return min(found)
    text = replies.without_markdown(reply)
    if replies.refuses(text):
        raise Refused("The model refused.")
    if pool:
        return _one_of(text, pool)
    if len((name := _invented(text)).split()) > MOST_WORDS:
        raise Unreadable("The reply is a sentence, and not a name.")
    return name


def mentions_name(reply: str, pool: Sequence[str]) -> bool:
    """Whether an unreadable reply may have picked a name, so that its model can be asked which."""
    patterns = [rf"(?<!\w){re.escape(name)}(?!\w)" for name in pool] or [r"\w"]
    return bool(re.search("|".join(patterns), _PRONOUN_OR_ARTICLE.sub("", reply), re.IGNORECASE))


def _unpacked(field: str) -> str:
    if not field.startswith('"'):
        return "" if field.strip() in ("null", "None") else field
    try:
        return str(json.loads(field, strict=False))
    except ValueError:
        raise Unreadable("The reply is broken JSON.") from None


def _bare(text: str) -> str:
    text = replies.unquoted(text)
    lead = _LEAD.match(text)
    return replies.unquoted(text[lead.end() if lead else 0 :].rstrip(".! ")).rstrip(".! ")


def _one_of(text: str, pool: Sequence[str]) -> str:
    if name := in_pool(text, pool) or in_pool(_bare(text), pool):
        return name
    rest, named = _PRONOUN_OR_ARTICLE.sub("", text), []
    for name in sorted(pool, key=len, reverse=True):  # "dark red" does not name "red" too
        spelling = re.escape(name) if len(name) == 1 and name in "AI" else f"(?i:{re.escape(name)})"
        rest, times = re.subn(rf"(?<!\w)(?<!\w['’]){spelling}(?!\w)", " ", rest)
        named += [name] * bool(times)
    if len(named) != 1:
        raise Unreadable("The reply gives several names." if named else "The reply gives none of the names.")
    opening = re.split(r"[.,\n]| because ", text)[0]
    if _TURNS_AWAY.search(rest) and not in_pool(_bare(opening), pool):
        raise Unreadable("The reply mentions a name, but may not be choosing it.")
    return named[0]


def _invented(text: str) -> str:
    if _SEVERAL.search(name := _bare(text)):
        raise Unreadable("The reply gives more than one name.")
    if not any(character.isalnum() for character in name) or re.search(r"[{}<>\[\]]", name):
        raise Unreadable("The reply gives no name.")
    return name
