"""Flags that several commands share."""

from argparse import ArgumentParser
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from analysis.reading.layout import Layout
from language.errors import InputError
from language.validation_messages import validation_message

Model = TypeVar("Model", bound=BaseModel)


def add_reading_flags(parser: ArgumentParser) -> None:
    """Add the flags that say how a transcript is laid out."""
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="OURS=THEIRS",
        help="the files' own header for a column, as in player=speaker; may be repeated. With one row per "
        "pair, name second_player and second_text too. With nothing after =, the column is not read",
    )
    for name, field in Layout.model_fields.items():
        is_repeated = get_origin(field.annotation) is tuple
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            action="append" if is_repeated else "store",
            choices=None if field.examples else get_args(field.annotation),
            metavar=field.examples[0] if field.examples else None,
            help=f"{field.description}{' May be repeated.' * is_repeated}",
        )


def from_flags(kind: type[Model], defaults: dict[str, Any], flags: dict[str, Any]) -> Model:
    try:
        return kind(**defaults | {name: flags[name] for name in kind.model_fields if flags[name] is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {validation_message(first)}") from None


def add_budget_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--max-calls", type=int, metavar="N", help="pause before making more calls than this")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="pause before using more tokens than this")
    parser.add_argument("--max-cost", type=float, metavar="X", help="pause before spending more than this")
    parser.add_argument(
        "--allow-failures", action="store_true", help="let a turn fail when its retries end, and play on"
    )
