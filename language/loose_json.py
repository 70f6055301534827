"""Reading the JSON that models write, which they break in small ways: single quotes, a last comma, a bare quote."""

import json
import re

from language.replies import unquoted

OPENS_JSON = re.compile(r"""\{\s{0,40}["'“]?[\w ]{1,40}["'”]?\s{0,9}:""")
PAIR = re.compile(
    r"""[{,\n]\s{0,40}["'“]?(?P<key>[A-Za-z_ ]{1,40})["'”]?\s{0,9}:\s{0,40}"""
    r"""(?P<value>"(?:[^\\]|\\.)*?"|'(?:[^\\]|\\.)*?'|“[^”]*”|[^"'“{\[,}\s][^,}\n]*)"""
    r"""(?=\s{0,40}(?:\}|\Z|,\s{0,40}\}|[,\n]\s{0,40}(?:["'“][\w ]{1,40}["'”]|\w{1,40})\s{0,9}:))""",
    re.DOTALL,
)


def value_of(pair: re.Match[str]) -> str:
    """Return a pair's value as text, without its quotes."""
    value = pair["value"].strip()
    try:
        return str(json.loads(value, strict=False)) if value[0] == '"' else unquoted(value).replace("\\'", "'")
    except ValueError:
        return value[1:-1]


def read_object(text: str) -> dict[str, str] | None:
    """Return the plain values of the text's first object as text, by keys in lower case. A null is left out."""
    if not (opening := OPENS_JSON.search(text)):
        return None
    try:
        whole = json.JSONDecoder(strict=False).raw_decode(text, opening.start())[0]
        pairs = [(key, str(value)) for key, value in whole.items() if isinstance(value, str | int | float)]
    except (ValueError, RecursionError):
        found = PAIR.finditer(text, opening.start())
        pairs = [(pair["key"], value_of(pair)) for pair in found if pair["value"].strip() not in ("null", "None")]
    return {key.strip().lower(): value for key, value in reversed(pairs)}
