"""A study's numeric and choice questions, and the names of the outcomes that their answers give."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from analysis.part_paths import split, title_of
from language.errors import InputError

Changes = Mapping[str, Sequence[str]]
"""By a change's name, the names of the item before and of the item after."""

BEFORE, AFTER = "before", "after"
FAMILIES = ("answers.", "changes.")
OF_A_SCALE = {"is_numeric", "options", "rows"}
PROBE = re.compile(r"(?:(.+)_)?round_(\d+)")
CHANGE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
WHOSE = {"": "", "human.": " (people)", "agent.": " (agents)", "pooled.": " (people and agents pooled)"}
HOW_MEASURED = (
    "A session's answers are those of its people, or of its agents if it had no person, unless an outcome names a "
    "kind or pools both. Mediators and committed seats do not count. A change is after minus before, averaged over "
    "the players who answered both questions."
)
# These outcomes are 0 if nothing changes, so one condition is enough to test them.
_DIFFERENCE = re.compile(r"changes\.\w+\.(human\.|agent\.|pooled\.)?(mean|shares\..+)")


class AskedQuestion(BaseModel):
    """A question on one occasion: `before` or `after` the game, `round_N` for a probe, or "" if that is not known.

    With parts, an occasion is a part's name, or `PART_round_N` for a probe, and `place` puts the occasions in order.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    key: str
    text: str
    occasion: str = ""
    is_numeric: bool = True
    options: dict[str, float | None] = {}  # the code of each label
    rows: list[str] = []
    place: int | None = None
    title: str = ""  # of the occasion's part

    @property
    def when(self) -> str:
        """The occasion in words."""
        if self.occasion in (BEFORE, AFTER):
            return f"{self.occasion} the game" + "s" * (self.place is not None)
        if self.place is None:
            return f"after {self.occasion.replace('_', ' ')}"
        part, number = probe.groups("") if (probe := PROBE.fullmatch(self.occasion)) else (self.occasion, "")
        title = f"“{self.title or title_of(part)}”"
        return f"after round {number}{f' of {title}' * bool(part)}" if number else f"in {title}"


class Item(NamedTuple):
    """What a player has one value of. With several occasions, or all rows of a matrix, that value is their mean."""

    path: tuple[str, ...]
    question: AskedQuestion
    occasions: tuple[str, ...]
    row: int | None
    wording: str
    when: str  # It is empty if the wording alone tells the item from all others.

    @property
    def label(self) -> str:
        return f"{self.wording} {self.when}".strip()


class Change(NamedTuple):
    before: Item
    after: Item

    @property
    def is_numeric(self) -> bool:
        return self.before.question.is_numeric and self.after.question.is_numeric

    @property
    def options(self) -> list[str]:
        """The options of both questions, or none if they have none in common."""
        first, second = self.before.question.options, list(map(self.as_before, self.after.question.options))
        return list(dict.fromkeys([*first, *second])) if first.keys() & second else []

    def as_before(self, option: str) -> str:
        """Return an option of the later question as the earlier one spells it, if they differ only in case."""
        first = self.before.question.options
        alike = (each for each in first if each.casefold() == option.casefold())
        return option if option in first else next(alike, option)

    @property
    def label(self) -> str:
        before, after = self
        if before.wording != after.wording:
            return f"from {before.label} to {after.label}"
        is_whole_game = (before.occasions, after.occasions) == ((BEFORE,), (AFTER,))
        return f"in {before.wording}" + ("" if is_whole_game else f" from {_when(before)} to {_when(after)}")

    def outcome(self, name: str) -> str:
        """The path of the outcome that sums it up."""
        return f"changes.{name}.{'mean' if self.is_numeric else 'switched'}"


def _when(item: Item) -> str:
    return item.question.when.removeprefix("in ")


def _time(question: AskedQuestion) -> tuple[int, bool, bool, int, str]:
    occasion = question.occasion
    return question.place or 0, occasion != BEFORE, occasion == AFTER, len(occasion), occasion


def between_parts(changes: Changes) -> dict[str, list[str]]:
    """Return the changes that name a part's outcome, where the others name questions."""
    return {name: list(pair) for name, pair in changes.items() if any(split(side)[0] for side in pair)}


def items_of(questions: Iterable[AskedQuestion]) -> dict[str, Item]:
    """Every item by its name: KEY, then the occasion if the key is asked more than once, then `row_N` of a matrix."""
    by_key: dict[str, list[AskedQuestion]] = {}
    for question in questions:
        by_key.setdefault(question.key, []).append(question)
    items: list[Item] = []
    uses = Counter(asked[0].text for asked in by_key.values())
    for key, asked in by_key.items():
        first, *later = sorted(asked, key=_time)
        if all(each.model_dump(include=OF_A_SCALE) == first.model_dump(include=OF_A_SCALE) for each in later):
            occasions = tuple(each.occasion for each in (first, *later))
            when = first.when if uses[first.text] > 1 and first.occasion else ""
            items += _with_rows((key,), first, occasions, "over all the times that it is asked" if later else when)
        for each in (first, *later) if later else ():
            items += _with_rows((key, each.occasion), each, (each.occasion,), each.when)
    return {".".join(item.path): item for item in items}


def _with_rows(path: tuple[str, ...], question: AskedQuestion, occasions: tuple[str, ...], when: str) -> Iterator[Item]:
    yield Item(path, question, occasions, None, f"“{question.text}”" + " (all rows)" * bool(question.rows), when)
    for row, text in enumerate(question.rows, 1):
        yield Item((*path, f"row_{row}"), question, occasions, row, f"“{question.text}” ({text})", when)


def change_of(name: str, pair: Sequence[str], items: Mapping[str, Item]) -> Change:
    """A key that is asked more than once stands for its first occasion before, and for its last one after."""
    if not CHANGE_NAME.fullmatch(name):
        raise InputError("A change's name has at most 40 letters, digits and _, and starts with a letter.")
    before, after = (_candidates(each, items) for each in pair)
    change = Change(before[0], after[-1])
    if change.before == change.after:
        raise InputError(f"Both sides are {'.'.join(change.before.path)!r}. Name two questions, or two occasions.")
    if not (change.is_numeric or change.options):
        raise InputError("The two questions must both have numeric answers, or be choices with the same options.")
    return change


def _candidates(name: str, items: Mapping[str, Item]) -> list[Item]:
    single = {own: item for own, item in items.items() if len(item.occasions) == 1}
    found = [item for own, item in single.items() if name in (own, own.replace(f".{item.occasions[0]}", "", 1))]
    if not found:
        listed = f"The questions are: {', '.join(list(single)[:30])}." if single else "Add one to a questionnaire."
        raise InputError(f"There is no numeric or choice question {name!r}.{_nearest(name, single)} {listed}")
    return found


def outcome_titles(items: Mapping[str, Item], changes: Mapping[str, Change], *, by_kind: bool = True) -> dict[str, str]:
    """The title of every outcome that these items and changes offer, by its path in a session's result."""
    offered: dict[tuple[str, str], str] = {}
    for name, change in changes.items():
        own = {"mean": f"Change {change.label}"} if change.is_numeric else {}
        own |= {f"shares.{each}": f"Change in the share of “{each}” {change.label}" for each in change.options}
        if change.options:
            own["switched"] = f"Share who changed their answer {change.label}"
        if change.is_numeric:
            own["spread_before"] = f"Spread of {change.before.label}, among those who answered twice"
            own["spread_after"] = f"Spread of {change.after.label}, among those who also answered before"
        offered |= {(f"changes.{name}", measure): title for measure, title in own.items()}
    for name, item in items.items():
        own = {"mean": f"Mean of {item.label}", "spread": f"Spread of {item.label}"} if item.question.is_numeric else {}
        own |= {f"shares.{each}": f"Share of “{each}” in {item.label}" for each in item.question.options}
        offered |= {(f"answers.{name}", measure): title for measure, title in own.items()}
    return {
        f"{branch}.{whose}{measure}": title + suffix
        for whose, suffix in WHOSE.items()
        for (branch, measure), title in offered.items()
        if by_kind or not whose
    }


def answer_titles(questions: Iterable[AskedQuestion], changes: Changes, *, by_kind: bool = True) -> dict[str, str]:
    items = items_of(questions)
    return outcome_titles(items, changes_of(changes, items), by_kind=by_kind)


def changes_of(changes: Changes, items: Mapping[str, Item]) -> dict[str, Change]:
    found = {}
    for name, pair in changes.items():
        try:
            found[name] = change_of(name, pair, items)
        except InputError as error:
            raise InputError(f"The change {name!r}: {error}") from None
    return found


def not_offered(outcome: str, titles: Mapping[str, str]) -> str:
    """Why an outcome of answers is refused, with the nearest that there is."""
    family, branch = outcome.partition(".")[0], outcome.rpartition(".")[0]
    if not (alike := [path for path in titles if path.startswith(family)]):
        lack = "[analysis.changes] defines no change" if family == "changes" else "no question is numeric or a choice"
        return f"There is no outcome {outcome!r}, since {lack}."
    shares = [path for path in alike if path.startswith(f"{branch}.shares.")]
    if shares and f"{branch}.mean" not in titles:
        return f"There is no outcome {outcome!r}, since the options are words. Name a share, such as {shares[0]!r}."
    return f"There is no outcome {outcome!r}.{_nearest(outcome, alike)}"


def _nearest(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {each!r}?" for each in difflib.get_close_matches(name, list(known), 1, 0.4))


def is_difference(outcome: str) -> bool:
    return bool(_DIFFERENCE.fullmatch(outcome))
