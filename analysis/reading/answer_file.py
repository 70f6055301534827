"""Answers to numeric and choice questions, from the Answers file, a data package's tables or the site."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from analysis.questions import AFTER, BEFORE, AskedQuestion, Changes
from analysis.reading.cells import Cells, read_frame, whole_number
from analysis.reading.columns import label
from analysis.reading.parts import part_name
from analysis.reading.transcript import KIND
from analysis.report.parts import some
from language.errors import InputError
from language.tables import MISSING, Source, parse_number

REQUIRED = ("player", "question")
# A data package has `number` and `option` in place of `answer`.
OPTIONAL = ("session", "answer", "stage", "round", "row", "kind", "condition", "number", "option", "part")
STAGES = {BEFORE: BEFORE, "pre": BEFORE, AFTER: AFTER, "post": AFTER, "probe": ""}
MAX_OPTIONS, LONGEST_OPTION, MAX_QUESTIONS = 50, 100, 1000
NO_ANSWER = MISSING - {"none"}  # "None" is an option of many questions.


class Answer(NamedTuple):
    session: str
    player: str
    question: str
    occasion: str
    row: int
    number: float | None
    option: str | None


@dataclass(frozen=True)
class Answers:
    """`kinds` and `conditions` hold what the file says of a seat or a session that the transcript may lack."""

    questions: Sequence[AskedQuestion] = ()
    given: Sequence[Answer] = ()
    changes: Changes = field(default_factory=dict)
    kinds: Mapping[tuple[str, str], str] = field(default_factory=dict)
    conditions: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    with_people: Collection[str] = ()  # the sessions that had a person before anybody was excluded
    with_free_text: Collection[tuple[str, str]] = ()  # the seats that gave one, which is not among `given`


class _Row(NamedTuple):
    """An answer as it is written. `place` names its file and row."""

    place: str
    session: str
    player: str
    question: str
    occasion: str
    row: int
    text: str
    code: str
    kind: object
    condition: str


def read_answers(source: Source, name: str | None = None, mapping: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The file's cells. A header that was named for the transcript is taken here only if this file has it."""
    named = {ours: theirs for ours, theirs in (mapping or {}).items() if theirs and ours in (*REQUIRED, *OPTIONAL)}
    if named:
        header = {each.casefold() for each in read_frame(source, name, (), (), None).attrs["header"]}
        named = {ours: theirs for ours, theirs in named.items() if theirs.casefold() in header}
    return read_frame(source, name, REQUIRED, OPTIONAL, named)


def clean_answers(
    frames: Sequence[pd.DataFrame],
    turns: pd.DataFrame,
    questions: Sequence[AskedQuestion] = (),
    missing: Collection[str] = (),
) -> Answers:
    """The checked answers. A question that is not among the study's `questions` is described by its answers.

    `turns` is the clean transcript before any exclusion, and `missing` holds further codes for no answer.
    """
    tables = [Cells(frame, "The answers", REQUIRED, OPTIONAL) for frame in frames]
    notes, skipped = [note for cells in tables for note in cells.notes], {code.casefold() for code in missing}
    rows = [row for cells in tables for row in _rows(cells, turns)]
    by_key: dict[str, list[_Row]] = {question.key: [] for question in questions}
    for row in rows:
        by_key.setdefault(row.question, []).append(row)
    if len(by_key) > MAX_QUESTIONS + len(questions):
        raise InputError(f"The answers name {len(by_key):,} questions; the limit is {MAX_QUESTIONS:,}.")
    known: list[AskedQuestion] = []
    given: dict[tuple[object, ...], Answer] = {}
    wrote: set[tuple[str, str]] = set()
    for key, own in by_key.items():
        filled = [row for row in own if row.text.casefold() not in skipped]
        asked = [each for each in questions if each.key == key] or _described(key, own, filled, notes)
        known += asked
        wrote |= {(row.session, row.player) for row in filled if not asked and row.text.casefold() not in NO_ANSWER}
        for row in filled if asked else ():
            if (answer := _answer(row, asked)) and given.setdefault(answer[:5], answer) != answer:
                raise InputError(
                    f"{row.place}: {row.player!r} of session {row.session!r} has answered {key!r} differently in an "
                    "earlier row. If it was asked twice, add a column `stage` (before or after) or `round`."
                )
    if turns.attrs.get("has_parts"):
        known = _in_order_asked(known, rows, notes)
    return Answers(
        known,
        list(given.values()),
        kinds={(row.session, row.player): str(row.kind) for row in rows if row.kind},
        conditions={row.session: row.condition for row in rows if row.condition},
        notes=notes,
        with_people=set(turns["session"][turns["kind"] == "human"]) if "kind" in turns else (),
        with_free_text=wrote,
    )


def _in_order_asked(questions: Sequence[AskedQuestion], rows: Sequence[_Row], notes: list[str]) -> list[AskedQuestion]:
    """Without a study file, a question's occasions are in the order in which the players' rows have them."""
    times: dict[str, dict[tuple[str, str], dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        times[row.question][row.session, row.player][row.occasion] = None
    orders = {}
    for key in dict.fromkeys(each.key for each in questions if each.place is None):
        # A player who missed an occasion does not show where it belongs, so those with the most come first.
        listed = dict.fromkeys(
            occasion for own in sorted(times[key].values(), key=len, reverse=True) for occasion in own
        )
        orders[key] = sorted(listed, key=lambda occasion: occasion != BEFORE)
    for order in dict.fromkeys(tuple(own) for own in orders.values() if len(own) > 1 and own != [BEFORE, AFTER]):
        notes.append(f"The stages of the answers are taken in the file's order: {some(order, 12)}.")
    places = {key: {occasion: place for place, occasion in enumerate(order)} for key, order in orders.items()}
    return [
        each.model_copy(update={"place": places[each.key].get(each.occasion, 0)}) if each.key in places else each
        for each in questions
    ]


def _occasions(cells: Cells, turns: pd.DataFrame) -> list[str]:
    """With parts, a stage is a part's name, and a probe has that of its game as its `part` or its stage."""
    rounds = cells.parsed("round", lambda cell: whole_number(cell, 0, 10**6), "a whole number")
    probes = ["" if number is None else f"round_{number}" for number in rounds]
    if not turns.attrs.get("has_parts"):
        stages = cells.parsed("stage", STAGES.get, "before, after or probe")
        return [stage or probe for stage, probe in zip(stages, probes, strict=True)]
    games, occasions = {"", *turns["part"].unique()}, []
    for stage, part, probe in zip(label(cells, "stage"), label(cells, "part"), probes, strict=True):
        name = part_name((part if stage in (None, "probe", "part") else stage) or "")
        occasions.append(f"{name}_{probe}".lstrip("_") if probe and (stage == "probe" or name in games) else name)
    return occasions


def _rows(cells: Cells, turns: pd.DataFrame) -> Iterator[_Row]:
    is_exported = "answer" not in cells.columns
    if is_exported and not {"number", "option"} <= cells.columns.keys():
        raise InputError(f"{cells.name} is missing the column 'answer'. It needs session, player, question and answer.")
    if is_exported:  # A package also has the answers of people who never got a seat.
        cells = cells.only([row for row, player in enumerate(cells.columns["player"]) if player])
    if "session" in cells.columns:
        sessions = cells.names("session")
    elif turns["session"].nunique() == 1:
        sessions = [turns["session"].iloc[0]] * len(cells)
    else:
        raise InputError(f"{cells.name} is missing the column 'session', which says where each row belongs.")
    for column in OPTIONAL:
        cells.columns.setdefault(column, [""] * len(cells))
    occasions = _occasions(cells, turns)
    matrix_rows = cells.parsed("row", lambda cell: whole_number(cell, 0, MAX_OPTIONS), "a matrix's row, from 1")
    players, keys, kinds = cells.names("player"), cells.names("question"), KIND(cells, "kind")
    answers, options, numbers, conditions = map(cells.texts, ("answer", "option", "number", "condition"))
    for at, (row, occasion) in enumerate(zip(cells.row_labels, occasions, strict=True)):
        text = options[at] or numbers[at] if is_exported else answers[at]
        if text or not is_exported:
            owner = (f"{cells.name}, row {row}", sessions[at], players[at])
            yield _Row(*owner, keys[at], occasion, matrix_rows[at] or 0, text, numbers[at], kinds[at], conditions[at])


def _described(key: str, rows: Sequence[_Row], filled: Sequence[_Row], notes: list[str]) -> list[AskedQuestion]:
    """A question is numeric if most of its answers are numbers, a choice if they are few and short, or else a text."""
    texts = [row for row in filled if row.text.casefold() not in NO_ANSWER]
    words = [row for row in texts if parse_number(row.text) is None]
    is_numeric, options = 2 * len(words) <= len(texts), dict[str, str]()
    if is_numeric:
        _check_numbers(key, texts, words)
    else:
        for text, _ in Counter(sorted(row.text for row in texts)).most_common():
            options.setdefault(text.casefold(), text)
        if len(options) > MAX_OPTIONS or max(map(len, options)) > LONGEST_OPTION:
            notes.append(f"The answers to {key!r} are free text, so they are not measured.")
            return []
    occasions = sorted({row.occasion for row in rows})
    if len(occasions) > 1 and (undated := next((row for row in rows if not row.occasion), None)):
        raise InputError(f"{undated.place}: the stage or round is empty, but other answers to {key!r} have one.")
    question = AskedQuestion(
        key=key,
        text=key.replace("_", " "),
        is_numeric=is_numeric,
        options=dict.fromkeys(sorted(options.values())),
        rows=[f"row {row}" for row in range(1, max(row.row for row in rows) + 1)],
    )
    return [question.model_copy(update={"occasion": occasion}) for occasion in occasions]


def _check_numbers(key: str, rows: Sequence[_Row], words: Sequence[_Row]) -> None:
    if word := next((row for row in words if row.text.casefold() not in MISSING), None):
        raise InputError(
            f"{word.place}: the answer is {word.text[:60]!r}, but most answers to {key!r} are numbers. If it stands "
            "for no answer, name it (--missing answer=CODE)."
        )
    with_comma = [row for row in rows if "," in row.text]
    if with_comma and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", row.text) for row in with_comma):
        raise InputError(
            f"{with_comma[0].place}: the comma in {with_comma[0].text!r} may mark thousands or decimals. Save the "
            "numbers with a decimal point and no other mark."
        )


def _answer(row: _Row, asked: Sequence[AskedQuestion]) -> Answer | None:
    """None if the question was skipped. An option may be given by its label or by its code."""
    alone = asked[0] if len(asked) == 1 and not (row.occasion and asked[0].occasion) else None
    question = next((each for each in asked if each.occasion == row.occasion), alone)
    # A probe that only one game has needs no part.
    probes = [each for each in asked if row.occasion.startswith("round_") and each.occasion.endswith(row.occasion)]
    question = question or (probes[0] if len(probes) == 1 else None)
    if question is None:
        times = some([each.occasion.replace("_", " ") for each in asked])
        raise InputError(f"{row.place}: the `stage` or `round` must say when {row.question!r} was asked: {times}.")
    options, number = question.options, parse_number(row.text)
    named = [row.text] if row.text in options else [each for each in options if each.casefold() == row.text.casefold()]
    # A package has the label as the player saw it, with its placeholders filled, so its code comes first.
    named = _coded(options, parse_number(row.code)) or named
    if not named and row.text.casefold() in MISSING:
        return None
    if row.row > len(question.rows) or (question.rows and not row.row):
        raise InputError(f"{row.place}: the `row` does not fit {row.question!r}, which has {len(question.rows)} rows.")
    option = next(iter(named or _coded(options, number)), None)
    if (option if options else number) is None:
        expected = f"one of: {some(list(options), 12)}" if options else "a number"
        raise InputError(f"{row.place}: the answer to {row.question!r} is {row.text[:60]!r}, but must be {expected}.")
    number = (number if option is None else options[option]) if question.is_numeric else None
    return Answer(row.session, row.player, row.question, question.occasion, row.row, number, option)


def _coded(options: Mapping[str, float | None], number: float | None) -> list[str]:
    return [label for label, code in options.items() if code is not None and code == number]


def by_session(answers: Answers) -> dict[str, list[Answer]]:
    grouped = defaultdict(list)
    for answer in answers.given:
        grouped[answer.session].append(answer)
    return grouped
