"""A questionnaire as a model gets it, and the reading of its reply through the form that people fill in."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

from django import forms

from language import chat
from language.replies import Unreadable
from questionnaires.forms import QuestionnaireForm
from questionnaires.items import Item
from questionnaires.models import Question, Questionnaire
from questionnaires.number_field import NumberField
from questionnaires.numbers import write_number
from sessions.agents.prompts import request_for
from sessions.game import Prompt, quoted
from sessions.pictures import pngs_of
from studies.models import Participant, Study
from studies.participants.wording import GROUPS
from studies.schema import GameSettings

ASKING = {
    Questionnaire.Stage.BEFORE: "The game has not begun. Its first turn will be put to you like this:",
    Questionnaire.Stage.PROBE: "This is the game as you see it now:",
    Questionnaire.Stage.AFTER: "The game is over. This is how you would have seen it next:",
}
INSTEAD = "Do not play that turn, and set aside the form of reply that the game asks for."
PRIVATE = "Answer these questions for yourself. No other player sees your answers."
REPLY = "Reply with one JSON object that has these keys, and nothing else: {}."
REPAIR = "That could not be read. {} Give the same answers again, as the JSON object that was asked for."
QUIZ = "This is a quiz, which is passed when every answer is right. Tries left: {}."
WRONG_TRY = "In your last try these answers were not right:"
TOKENS_PER_CHOICE, TOKENS_PER_TEXT = 40, 200  # on top of the condition's reply tokens


class Incomplete(Unreadable):
    """A required question has no valid answer. The form holds those that the others have."""

    def __init__(self, problem: str, form: QuestionnaireForm) -> None:
        super().__init__(problem)
        self.form = form


class AgentForm:
    def __init__(
        self, questionnaire: Questionnaire, settings: GameSettings, whose: dict[str, Any] | None = None
    ) -> None:
        self.questionnaire, self.settings, self.whose = questionnaire, settings, whose
        self.blank = self._form(None)
        self.names = {name.removeprefix("q-"): name for name in self.blank.places}  # by the reply's key

    def _form(self, data: dict[str, str] | None) -> QuestionnaireForm:
        return QuestionnaireForm(Participant(), self.questionnaire, GROUPS, data, self.settings, self.whose)

    def _item(self, key: str) -> Item:
        return self.blank.places[self.names[key]][0]

    def request(self, game: Prompt, image: bytes | None, study: Study) -> chat.Request:
        """`game` is what the agent's next turn would be sent. Where no game is shown, it has only a system prompt."""
        shown, keys = self.blank.questionnaire, list(self.names)
        asking = ASKING.get(Questionnaire.Stage(shown.stage), ASKING[Questionnaire.Stage.AFTER])
        parts = [
            *((asking, f"<game>\n{game.user}\n</game>", f"{INSTEAD} {PRIVATE}") if game.user else [PRIVATE]),
            shown.introduction,
            "\n".join(map(self._line, keys)),
            *self._about_quiz(),
            REPLY.format(", ".join(map(quoted, keys))),
        ]
        properties = {key: _schema(self._item(key)) for key in keys}
        schema = {"type": "object", "properties": properties, "required": keys, "additionalProperties": False}
        prompt = Prompt(game.system, "\n\n".join(filter(None, parts)), schema)
        request = request_for(self.settings, prompt, image, pngs_of(study, self.settings, game.pictures))
        room = sum(
            TOKENS_PER_TEXT if self._item(key).question.kind == Question.Kind.TEXT else TOKENS_PER_CHOICE
            for key in keys
        )
        return replace(request, max_tokens=self.settings.max_tokens + room)

    def _about_quiz(self) -> list[str]:
        """Return what a person would read: the tries that are left, and the explanations of the last wrong answers."""
        if (quiz := self.blank.quiz) is None:
            return []
        wrong = [
            f"{quoted(key)}: You answered {quoted(tried.text) if tried.text else write_number(tried.number or 0)}. "
            f"{item.question.explanation}".strip()
            for key, item in self.blank.items.items()
            if (tried := item.last_try) and not tried.is_right
        ]
        return [QUIZ.format(quiz.tries_left), "\n".join([WRONG_TRY, *wrong]) if wrong else ""]

    def _line(self, key: str) -> str:
        item, row = self.blank.places[self.names[key]]
        question = item.question
        text = f"{question.text} {question.row_list[row - 1]}" if row else question.text
        if question.kind in Question.WITH_OPTIONS:
            wanted = f"one of {', '.join(map(quoted, item.options))}"
        elif question.kind == Question.Kind.TEXT:
            wanted = "a few sentences at most"
        else:
            labels = defaultdict(str, enumerate(f" ({label})" for label in question.option_list))
            ends = enumerate((("from", question.minimum), ("up to", question.maximum)))
            wanted = "a whole number" if question.kind == Question.Kind.SLIDER else "a number"
            wanted += "".join(f" {word} {end}{labels[at]}" for at, (word, end) in ends if end is not None)
        skipping = "" if question.required else ", or with null if you cannot answer"
        return f"{quoted(key)}: {text} Answer with {wanted}{skipping}.{_only_if(item)}"

    def read(self, reply: str) -> QuestionnaireForm:
        """The form as the reply fills it in, or Unreadable. Nothing is guessed: an option has to be named.

        An optional question stays unanswered if it has no valid answer.
        """
        try:
            given, _ = json.JSONDecoder().raw_decode(reply[max(reply.find("{"), 0) :])
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict) or given.keys().isdisjoint(self.names):
            raise Unreadable("It holds no JSON object with the questions' keys.")
        typed, problems = {}, {}
        for key, name in self.names.items():
            try:
                typed[name] = self._typed(key, given.get(key))
            except Unreadable as problem:
                problems[name] = str(problem)
        form = self._form(typed)
        for name, errors in form.errors.items():
            if form.fields[name].required:
                raise Incomplete(problems.get(name, f"{quoted(name.removeprefix('q-'))}: {errors[0]}"), form)
        return form

    def _typed(self, key: str, value: object) -> str:
        """Return the value as a browser would send it."""
        if isinstance(value, dict | list | bool):
            raise Unreadable(f"{quoted(key)} must be one text or number.")
        field = self.blank.fields[self.names[key]]
        if isinstance(value, float) and isinstance(field, NumberField):
            return write_number(value)
        text = "" if value is None else str(value).strip().encode(errors="replace").decode()
        if not (text and isinstance(field, forms.ChoiceField)):
            return text
        options = self._item(key).options
        alike = [at for at, option in enumerate(options) if option.casefold() == text.casefold()]
        if text not in options and len(alike) != 1:
            raise Unreadable(f"{quoted(key)} must be one of its options, in the option's own words.")
        return str(1 + (options.index(text) if text in options else alike[0]))


def _only_if(item: Item) -> str:
    """A model answers a whole page at once, so it is told of a dependency within the page."""
    if not (item.source and (dependency := item.listed.dependency)):
        return ""
    options = " or ".join(quoted(item.source.options[place - 1]) for place in item.revealing_places)
    ends = (("at least", dependency.lowest), ("at most", dependency.highest))
    limits = " and ".join(f"{words} {write_number(end)}" for words, end in ends if end is not None)
    wanted = options or limits or "not null"
    return f" Answer it only if your answer to {quoted(dependency.question)} is {wanted}, and otherwise give null."


def _schema(item: Item) -> dict[str, Any]:
    is_certain = item.question.required and not item.source
    return _answer_schema(item) if is_certain else {"anyOf": [_answer_schema(item), {"type": "null"}]}


def _answer_schema(item: Item) -> dict[str, Any]:
    question = item.question
    if question.kind in Question.WITH_OPTIONS:
        return {"type": "string", "enum": list(dict.fromkeys(item.options))}
    if question.kind == Question.Kind.TEXT:
        return {"type": "string"}
    limits = {"minimum": question.minimum, "maximum": question.maximum}
    kind = "integer" if question.kind == Question.Kind.SLIDER else "number"
    return {"type": kind} | {name: limit for name, limit in limits.items() if limit is not None}


def repairing(request: chat.Request, reply: str, problem: str) -> chat.Request:
    """Show the model its unreadable reply. A fresh draw would favour the answers that are easier to read."""
    more = [{"role": "assistant", "content": reply}, {"role": "user", "content": REPAIR.format(problem)}]
    return replace(request, messages=[*request.messages, *more])
