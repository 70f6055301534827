"""What a sequence of parts must be like, and what may be played but may not be meant."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import factorial

from language.errors import InputError
from studies.matching import Match, read_match
from studies.models import Part, Study
from studies.models.part import MAX_PARTS
from studies.parts import AFTER, BEFORE, always_before, orders_of, parts_of, waves
from studies.schema import SettingsError

MAX_COUNTERBALANCED = 4
RESERVED_NAME = re.compile(rf"{BEFORE}|{AFTER}|probe|part|round_\d+")  # Answers are given under these stages.


def check_sequence(parts: Sequence[Part]) -> None:
    """Refuse listed parts that cannot be played in this order. It makes no query."""
    if len(parts) > MAX_PARTS:
        raise SettingsError({"parts": f"A study may have {MAX_PARTS} parts at most."})
    visit, *later = waves(parts)
    names = [part.name for part in parts]
    for at, part in enumerate(parts):
        if problem := _problem_with(part, is_later=at >= len(visit), is_twice=names.count(part.name) > 1):
            raise SettingsError({f"parts.{part.name}": problem})
    if not any(part.is_game for part in visit):
        raise SettingsError({"parts": "A study needs at least one game."})
    for one, other in pairwise(wave[0] for wave in later):
        if other.after_days <= one.after_days:
            why = f"Days count from the first visit, so it must be more than the {one.after_days} of {one.name!r}."
            raise SettingsError({f"parts.{other.name}.after_days": why})
    moving = [part.name for part in parts if part.is_counterbalanced]
    if len(moving) == 1:
        raise SettingsError({"counterbalance": f"The part {moving[0]!r} needs another with which to trade places."})
    if len(moving) > MAX_COUNTERBALANCED:
        orders = f"{', '.join(moving)} have {factorial(len(moving)):,} orders"
        raise SettingsError({"counterbalance": f"The parts {orders}. Counterbalance {MAX_COUNTERBALANCED} at most."})


def _problem_with(part: Part, *, is_later: bool, is_twice: bool) -> str:
    if is_twice:
        return "Two parts have this name."
    if RESERVED_NAME.fullmatch(part.name):
        return "This name stands for something else in the data. Choose another."
    if is_later and part.is_game:
        return "A game cannot be in a later wave, since people come back alone."
    if is_later and part.is_counterbalanced:
        return "Only parts of the first visit can be counterbalanced, and this one is in a later wave."
    if part.pay and not part.after_days:
        return "Only a part that begins a later wave has a pay of its own."
    return ""


def match_of(part: Part) -> Match | None:
    try:
        return read_match(part.match)
    except InputError as error:
        raise SettingsError({f"parts.{part.name}.match": str(error)}) from None


def check_matches(study: Study) -> None:
    """Refuse groups that could not be formed from the answer that their part names."""
    for part in study.parts.all():
        if match := match_of(part):
            try:
                _check_question(study, part, match)
                for game in (game for each in study.conditions.all() for game in each.games if game.part == part.name):
                    match.check_size(game.values.get("group_size") or game.values["seats"])
            except InputError as error:
                raise SettingsError({f"parts.{part.name}.match": str(error)}) from None


def _check_question(study: Study, part: Part, match: Match) -> None:
    parts, key = parts_of(study), match.question
    asking = {
        (each.part.name if each.part else each.stage): each
        for each in study.questionnaires.filter(questions__key=key).exclude(stage="probe")
    }
    if not asking:
        raise InputError(f"No questionnaire has a question with the key {key!r}.")
    if not (earlier := [each for name, each in asking.items() if always_before(parts, name, part.name)]):
        raise InputError(f"It needs the answer to {key!r}, so {next(iter(asking))!r} must precede it in every order.")
    for question in (each.questions.get(key=key) for each in earlier):
        if question.kind in ("text", "matrix"):
            raise InputError(f"Groups cannot be formed from {key!r}, whose answer is not one number or one option.")
        for side in match.sides:
            if unknown := [each for each in side.options if each not in question.option_list]:
                raise InputError(f"The question {key!r} has no option {unknown[0]!r}.")
            if not side.options and question.kind == "choice":
                raise InputError(f"The question {key!r} is a choice, so the side {side.name!r} must list options.")


def order_warnings(parts: Sequence[Part], sessions_per_condition: int) -> Iterator[str]:
    if sessions_per_condition % (orders := len(orders_of(parts))):
        enough = (sessions_per_condition // orders + 1) * orders
        yield (
            f"The counterbalanced parts have {orders} orders, and the sessions of a condition ({sessions_per_condition}"
            f") are no multiple of that, so some orders are played more often. With {enough} they are balanced."
        )
