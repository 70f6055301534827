"""Which earlier question a key refers to, and the check that every such reference of a study can be followed."""

from collections.abc import Iterator, Mapping, Sequence

from django.dispatch import receiver

from language.errors import InputError
from language.validation_messages import unknown_name
from questionnaires import placeholders
from questionnaires.models import Question, Questionnaire
from questionnaires.models.design import QUIZ_KEYS
from studies.models import Part, Study
from studies.parts import AFTER, always_before, parts_of, waves
from studies.placeholders import ANSWER, PLACEHOLDER, answers_in
from studies.signals import design_saved, study_created

Stage = Questionnaire.Stage


class Outline:
    """A study's parts with their questions."""

    def __init__(self, study: Study) -> None:
        self.study, self.parts = study, parts_of(study)
        found = Questionnaire.objects.filter(study=study).select_related("part").prefetch_related("questions")
        self.questionnaires = list(found)
        self.questions = {each.name: list(each.questions.all()) for each in found if each.stage != Stage.PROBE}

    def before(self, *names: str) -> dict[str, Question]:
        """Return, by key, the nearest question that comes before all of these parts in every order."""
        return {
            question.key: question
            for part in self.parts
            if all(always_before(self.parts, part.name, name) for name in names)
            for question in self.questions.get(part.name, ())
        }

    def before_questionnaire(self, questionnaire: Questionnaire) -> dict[str, Question]:
        if questionnaire.stage == Stage.PROBE:
            games = [questionnaire.part] if questionnaire.part else [part for part in self.parts if part.is_game]
            return self.before(*(game.name for game in games))
        if questionnaire.stage == Stage.AFTER:  # It may not be stored yet.
            visit = [part.name for part in waves(self.parts)[0] if part.name != AFTER]
            return {question.key: question for name in visit for question in self.questions.get(name, ())}
        return self.before(questionnaire.name)

    def is_early(self, name: str) -> bool:
        """Whether people reach the part before they have a seat, and so before they have a condition."""
        seated = [part for part in self.parts if part.is_game or part.is_counterbalanced]
        return all(always_before(self.parts, name, part.name) for part in seated)

    def problems(self) -> Iterator[str]:
        for questionnaire in self.questionnaires:
            yield from (f"“{questionnaire}”: {problem}" for problem in self._of_questionnaire(questionnaire))
        for part in self.parts:
            if part.kind == Part.Kind.PAGE:
                yield from (f"“{part}”: {problem}" for problem in self._of_page(part))
        yield from self._of_prompts()

    def _of_questionnaire(self, questionnaire: Questionnaire) -> Iterator[str]:
        earlier, questions = self.before_questionnaire(questionnaire), list(questionnaire.questions.all())
        above: dict[str, Question] = {}
        for question in questions:
            if question.dependency and (problem := self._of_dependency(question, earlier | above)):
                yield f"“{question.text}” depends on {problem}"
            if question.key in QUIZ_KEYS and any(each.correct for each in questions):
                yield f"A quiz gives its own results the key {question.key!r}. Choose another."
            above[question.key] = question
        yield from self._of_quoted(placeholders.names_in(questionnaire, *questions), earlier)
        if questionnaire.on_failure == Questionnaire.OnFailure.SCREEN_OUT and not self.is_early(questionnaire.name):
            yield "A quiz can screen people out only before the first game and any counterbalanced part."
        if questionnaire.stage == Stage.PART:
            yield from self._of_settings(questionnaire.name, placeholders.names_in(questionnaire, *questions))

    def _of_page(self, part: Part) -> Iterator[str]:
        names = set(PLACEHOLDER.findall(part.text))
        yield from self._of_quoted(names, self.before(part.name))
        yield from self._of_settings(part.name, names)

    def _of_settings(self, part: str, names: set[str]) -> Iterator[str]:
        texts = {name: f"{{{name}}}" for name in sorted(names)}
        yield from placeholders.problems(texts, self.study, self.is_early(part)).values()

    def _of_prompts(self) -> Iterator[str]:
        for condition in self.study.conditions.all():
            if ANSWER not in str([condition.values, condition.other_games]):
                continue
            for game in condition.games:
                phases, earlier = [phase.settings for phase in game.settings.phases()], self.before(game.part)
                texts = [getattr(each, name) for each in phases for name in each.prompt_settings()]
                names, where = set(PLACEHOLDER.findall(" ".join(texts))), f"A prompt of “{condition.name}”"
                yield from (f"{where}: {problem}" for problem in self._of_quoted(names, earlier))
                for key, question in earlier.items():
                    asked = question.questionnaire
                    if ANSWER + key in names and not (asked.agents and asked.stage == Stage.PART):
                        yield f"{where} quotes “{question.text}”, which must be in a part that agents answer too."

    def _of_quoted(self, names: set[str], earlier: Mapping[str, Question]) -> Iterator[str]:
        for key in sorted(name.removeprefix(ANSWER) for name in names if name.startswith(ANSWER)):
            if problem := self._of_key(key, earlier, "page"):
                yield f"The text quotes the answer to {problem}"
            elif answers_in(earlier[key].options):
                yield f"The text quotes the answer to “{earlier[key].text}”, whose options quote another answer."

    def _of_key(self, key: str, earlier: Mapping[str, Question], unit: str) -> str:
        if key in earlier:
            is_matrix = earlier[key].kind == Question.Kind.MATRIX
            return f"“{earlier[key].text}”, a matrix, which has no single answer." if is_matrix else ""
        every = {question.key: question for questions in self.questions.values() for question in questions}
        if key in every:
            return f"“{every[key].text}”, which must be answered first: on an earlier {unit} in every order."
        return f"{key!r}. {unknown_name('question', key, earlier)}"

    def _of_dependency(self, question: Question, earlier: Mapping[str, Question]) -> str:
        assert question.dependency
        dependency = question.dependency
        if problem := self._of_key(dependency.question, earlier, "line or page"):
            return problem
        source = earlier[dependency.question]
        options: Sequence[str] = source.option_list if source.kind in Question.WITH_OPTIONS else ()
        if unknown := [option for option in dependency.options if option not in options]:
            return f"“{source.text}”, which has no option “{unknown[0]}”."
        is_text = source.kind == Question.Kind.TEXT
        return f"a range of “{source.text}”, whose answer is no number." if dependency.has_range and is_text else ""


def check(study: Study) -> None:
    if problem := next(Outline(study).problems(), None):
        raise InputError(problem)


@receiver([design_saved, study_created])
def _check_design(study: Study, is_first_consent: bool = False, **_: object) -> None:
    """Moving or removing a part, or editing another questionnaire, can break a reference too."""
    if not is_first_consent:
        check(study)
