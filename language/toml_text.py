"""Reading TOML that anyone may have written."""

import re
import tomllib
from typing import Any

from language.encodings import decode
from language.errors import InputError

MAX_KEY_PARTS = 16
INTEGERS = range(-(2**63), 2**63)  # as TOML defines them

# tomllib's time and memory grow with the square of a key's parts.
_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:^|[{{,])[ \t\[]*+(?:{_PART}[ \t]*+\.[ \t]*+){{{MAX_KEY_PARTS}}}", re.MULTILINE)


def read_toml(content: bytes | str, name: str) -> dict[str, Any]:
    """The file's tables. `name` begins each refusal."""
    text = decode(content, name)[0] if isinstance(content, bytes) else content
    if "\0" in text:
        raise InputError(f"{name} is not text. Save it as UTF-8.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if deep := _DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise InputError(f"{name}, line {line}: a dotted key may have {MAX_KEY_PARTS} parts at most.")
    try:
        data = tomllib.loads(text)
        too_large = _keys_of_huge_integers(data, "")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None
    except ValueError:  # Python refuses to convert so many digits.
        raise InputError(f"{name} holds a whole number with thousands of digits, which is too large.") from None
    if too_large:
        raise InputError(f"{name}, {too_large[0][:100]}: the whole number is too large.")
    return data


def _keys_of_huge_integers(value: object, key: str) -> list[str]:
    if isinstance(value, dict):
        return [found for name, each in value.items() for found in _keys_of_huge_integers(each, name)]
    if isinstance(value, list):
        return [found for each in value for found in _keys_of_huge_integers(each, key)]
    return [key] if isinstance(value, int) and value not in INTEGERS else []
