"""What pydantic finds wrong with a value, in words for whoever typed it."""

import difflib
from collections.abc import Iterable
from decimal import Decimal

from pydantic_core import ErrorDetails

WHOLE, NUMBER, YES_OR_NO = "It must be a whole number", "It must be a number", "It must be true or false"
WORDS = {
    "greater_than": "It must be more than {gt}",
    "greater_than_equal": "It must be {ge} or more",
    "less_than": "It must be less than {lt}",
    "less_than_equal": "It must be {le} or less",
    "multiple_of": "It must be a multiple of {multiple_of}",
    "decimal_max_places": "It may have {decimal_places} decimal places at most",
    "decimal_max_digits": "It may have {max_digits} digits at most",
    "string_too_long": "It may have {max_length} characters at most",
    "string_too_short": "It needs {min_length} or more characters",
    "string_pattern_mismatch": "It is not written as it should be",
    "string_type": "It must be text",
    "too_long": "It may have {max_length} entries at most",
    "too_short": "It needs {min_length} or more entries",
    "literal_error": "It must be {expected}",
    "enum": "It must be {expected}",
    "missing": "A value is missing",
    "finite_number": NUMBER,
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float", "int_parsing_size"), WHOLE),
    **dict.fromkeys(("float_type", "float_parsing", "decimal_type", "decimal_parsing"), NUMBER),
    **dict.fromkeys(("bool_type", "bool_parsing"), YES_OR_NO),
    **dict.fromkeys(("list_type", "tuple_type", "set_type"), "It must be a list"),
    **dict.fromkeys(("dict_type", "model_type"), "It must be a table"),
}


def validation_message(problem: ErrorDetails) -> str:
    """One sentence, with the value as it was given. A validator of our own keeps its words."""
    limits = {name: _written(limit) for name, limit in problem.get("ctx", {}).items()}
    words = limits.get("error") if problem["type"] in ("value_error", "assertion_error") else None
    words = words or WORDS.get(problem["type"], "It cannot take this value").format_map(limits)
    given = str(problem["input"])
    return f"{words[0].upper()}{words[1:].rstrip('.')}" + (f" (got {given[:40]!r})." if given else ".")


def _written(limit: object) -> str:
    return f"{Decimal(str(limit)).normalize():,f}" if isinstance(limit, int | float | Decimal) else str(limit)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.4)
    return f"Unknown {kind}." + (f" Did you mean {nearest[0]!r}?" if nearest else "")
