"""A quiz: marking a try, and what follows from a player's tries so far."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from questionnaires.items import Item
from questionnaires.models import Attempt, Question, Questionnaire
from questionnaires.models.design import PASSED, SCORE, TRIES

RESULTS = {SCORE: "Right answers at the first try", PASSED: "Passed (1) or not (0)", TRIES: "Tries used"}


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_right(question: Question, number: float | None, text: str) -> bool:
    """Typed text may differ from a right answer in case and spacing."""
    if question.kind in Question.WITH_OPTIONS:
        return text in question.correct_list
    if question.kind == Question.Kind.TEXT:
        return _plain(text) in map(_plain, question.correct_list)
    return any(number == float(right) for right in question.correct_list)


class Quiz:
    """One player's tries. `whose` gives the keys of their rows, and is None in a preview."""

    def __init__(self, questionnaire: Questionnaire, whose: Mapping[str, object] | None) -> None:
        self.questionnaire = questionnaire
        self.whose = {key: value for key, value in (whose or {}).items() if key != "round"}
        self.attempts = self._read()

    def _read(self) -> list[Attempt]:
        rows = Attempt.objects.filter(question__questionnaire=self.questionnaire, **self.whose)
        return list(rows) if self.whose else []

    @property
    def used(self) -> int:
        return max((each.try_number for each in self.attempts), default=0)

    @property
    def last_try(self) -> dict[int, Attempt]:
        """The latest try, by question."""
        return {each.question_id: each for each in self.attempts if each.try_number == self.used}

    @property
    def is_passed(self) -> bool:
        return bool(self.attempts) and all(each.is_right for each in self.last_try.values())

    @property
    def tries_left(self) -> int:
        return 0 if self.is_passed else max(self.questionnaire.tries - self.used, 0)

    @property
    def screens_out(self) -> bool:
        return self.questionnaire.on_failure == Questionnaire.OnFailure.SCREEN_OUT

    def is_current(self) -> bool:
        """Whether no other tab has handed in a try since these were read."""
        return len(self._read()) == len(self.attempts)

    def mark(self, items: Iterable[Item], given: Mapping[str, str | float]) -> bool:
        """Store a try, and return whether it has a wrong answer. A question that was not shown does not count."""
        rows = []
        for item in items:
            if item.listed.correct and item.is_shown:
                value = given[item.fields[0].name]
                number, text = item.meaning(value)
                columns = {"number": number, "text": text, "is_right": is_right(item.listed, number, text)}
                rows.append(Attempt(**self.whose, **columns, question=item.listed, try_number=self.used + 1))
        self.attempts += Attempt.objects.bulk_create(rows)
        return not all(row.is_right for row in rows)


def results_of(marks: Sequence[tuple[int, bool]], tries: int) -> dict[str, int]:
    """Return a player's results from the (try, is right) of their attempts. An unfinished quiz has only a score."""
    used = max(number for number, _ in marks)
    is_passed = all(right for number, right in marks if number == used)
    score = {SCORE: sum(right for number, right in marks if number == 1)}
    return score | {PASSED: int(is_passed), TRIES: used} if is_passed or used >= tries else score
