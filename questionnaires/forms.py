"""The forms that participants fill in. Each starts from what was saved, and can save whatever is valid so far."""

from collections.abc import Mapping
from random import Random
from typing import Any

from django import forms
from django.db import transaction
from django.utils import timezone

from questionnaires import earlier, probes, screening
from questionnaires.items import Item
from questionnaires.lookup import questions_of
from questionnaires.models import Answer, Display, Question, Questionnaire, Rating
from questionnaires.number_field import NumberField
from questionnaires.placeholders import filled
from questionnaires.quiz import Quiz
from sessions.game import GAMES
from sessions.models import Seat
from sessions.pages import text_of
from sessions.seating import itinerary
from studies.bulk import update_if
from studies.locks import lock
from studies.models import Participant, Study, Withdrawal
from studies.participants import steps
from studies.participants.recruitment import recruitment_of
from studies.schema import GameSettings
from studies.signals import data_changed

Words = Mapping[str, Mapping[str, str]]
MAX_TEXT = 5000
MAX_SCREENING_TEXT = 500


def _radios(label: str, choices: list[tuple[Any, str]], **options: Any) -> forms.Field:
    return forms.ChoiceField(label=label, choices=choices, widget=forms.RadioSelect, **options)


class StepForm(forms.Form):
    def __init__(self, say: Words, data: Mapping[str, Any] | None) -> None:
        super().__init__(data, label_suffix="")
        self.say = say

    def add(self, name: str, field: forms.Field) -> forms.BoundField:
        words = self.say["page"]
        field.error_messages["required"] = words["required"]
        if isinstance(field, NumberField):
            field.error_messages["invalid"] = words["not_whole" if field.is_whole else "not_a_number"]
            for code, text in (("min_value", words["too_low"]), ("max_value", words["too_high"])):
                field.error_messages[code] = text.replace("%", "%%") + " %(limit_value)s."
        self.fields[name] = field
        return self[name]

    def saved_status(self) -> int:
        """The HTTP status of a save. With 202 the page keeps its draft, since an invalid answer is not stored."""
        return 204 if all(self.has_error(name, "required") for name in self.errors) else 202

    def given(self) -> dict[str, Any]:
        """The valid answers, and None for each that was emptied. An invalid text leaves the saved one standing.

        An invalid number counts as emptied, since what was saved as it was typed is another number: 15 of 150.
        """
        numbers = {name for name, field in self.fields.items() if isinstance(field, NumberField)}
        emptied = [name for name in self.errors if name in numbers or self.has_error(name, "required")]
        return dict.fromkeys(emptied) | self.cleaned_data


class ScreeningForm(StepForm):
    def __init__(self, participant: Participant, game: str, say: Words, data: Mapping[str, Any] | None) -> None:
        super().__init__(say, data)
        self.participant, words = participant, say["screening"]
        saved = screening.screening_of(participant)
        text: dict[str, Any] = {"max_length": MAX_SCREENING_TEXT}
        rules, written = GAMES[game], dict(enumerate(saved.descriptions.split("\n"), 1))
        goal = text_of(rules, words, "{}_goal")
        self.tasks = [task for task in rules.screening if task != "goal" or goal]
        if "sentence" in self.tasks:
            self.add("sentence", forms.CharField(label=words["sentence"], initial=saved.sentence, **text))
        self.descriptions = [
            self.add(
                f"description{n}", forms.CharField(label=f"{words['description']} {n}", initial=written.get(n), **text)
            )
            for n in range(1, recruitment_of(participant.study).descriptions + 1)
            if "descriptions" in self.tasks
        ]
        goals = [(name, words[f"wrong_goal_{name}"]) for name in ("original", "fast", "long")]
        goals.append((screening.RIGHT_GOAL, goal))
        Random(participant.pseudonym).shuffle(goals)
        # Options go by their place, so that the page's source does not say which is right.
        self.goals = {str(place): name for place, (name, _) in enumerate(goals)}
        picked = next((place for place, name in self.goals.items() if name == saved.goal), None)
        choices = [(place, label) for place, (_, label) in enumerate(goals)]
        if "goal" in self.tasks:
            hint = text_of(rules, words, "{}_goal_hint")
            self.add("goal", _radios(words["goal"], choices, initial=picked, help_text=hint))

    def save(self, *, hand_in: bool) -> None:
        given = self.given()
        descriptions = [given.get(field.name) or "" for field in self.descriptions]
        goal = self.goals.get(given.get("goal") or "", "")
        sentence = given.get("sentence") or ""
        screening.save(self.participant, sentence, descriptions, goal, hand_in=hand_in, tasks=self.tasks)


class AnswersForm(StepForm):
    participant: Participant

    def save(self, *, hand_in: bool) -> None:
        given = self.given()
        with transaction.atomic():
            if not self.lock_person():
                return
            self.store(given)
            if hand_in:
                self.finish()
                data_changed.send(Study, study=self.participant.study)
        if not hand_in:  # Inside their transactions, a crowd's saves would queue for the row of the study's analysis.
            data_changed.send(Study, study=self.participant.study)

    def lock_person(self) -> bool:
        """Whether the answers may still be stored. That stays so until the transaction ends."""
        return steps.lock_at_step(self.participant)

    def finish(self) -> None:
        itinerary.move_on(self.participant)

    def store(self, given: dict[str, Any]) -> None:
        raise NotImplementedError


class QuestionnaireForm(AnswersForm):
    """An unsaved participant makes the form a preview. `whose` gives the answers' keys, if not the person."""

    def __init__(
        self,
        participant: Participant,
        questionnaire: Questionnaire,
        say: Words,
        data: Mapping[str, Any] | None,
        settings: GameSettings | None = None,
        whose: Mapping[str, Any] | None = None,
    ) -> None:
        self.participant, self.whose = participant, whose or {"participant": participant}
        player: earlier.Player = self.whose.get("participant") or self.whose["seat"]
        questions = questions_of(questionnaire)
        is_quiz = any(question.correct for question in questions)
        self.quiz = Quiz(questionnaire, self.whose if player.pk else None) if is_quiz else None
        if self.quiz and data and data.get("tried", str(self.quiz.used)) != str(self.quiz.used):
            data = None  # It was meant for a try that is over: it comes from another tab, or was sent twice.
        super().__init__(say, data)
        values, hidden = earlier.values_for(player, questionnaire, settings), earlier.ruled_out(player, questionnaire)
        self.questionnaire = filled(questionnaire, values)
        answers = Answer.objects.filter(**self.whose).order_by() if player.pk else []
        self.saved = {(answer.question_id, answer.row): answer for answer in answers}
        self.places: dict[str, tuple[Item, int]] = {}
        self.items: dict[str, Item] = {}
        seed = f"{_seed_of(player)} {questionnaire.name} {self.whose.get('round', 0)}"
        for question in questions:
            item = Item(question, filled(question, values), seed, is_shown=question.key not in hidden)
            if item.is_shown:
                item.source = self.items.get(question.dependency.question) if question.dependency else None
                item.last_try = self.quiz.last_try.get(question.id) if self.quiz else None
                item.fields = [self._add_row(item, row) for row in item.row_order or [0]]
                item.follow_source()
            self.items[question.key] = item
        self.questions = list(self.items.values())

    @property
    def is_review(self) -> bool:
        """After the last try the page shows the right answers, and nothing can be changed."""
        return bool(self.quiz and not self.quiz.tries_left)

    @property
    def _owner(self) -> list[str]:
        """The columns by which a unique constraint tells whose a row is."""
        return ["seat"] if "seat" in self.whose else ["participant", "part_number"]

    def _add_row(self, item: Item, row: int) -> forms.BoundField:
        question = item.question
        saved, label = (
            self.saved.get((question.id, row), Answer()),
            question.row_list[row - 1] if row else question.text,
        )
        options: dict[str, Any] = {"required": question.required, "initial": saved.number, "disabled": self.is_review}
        if question.kind in Question.WITH_OPTIONS:
            places = {position: place for place, position in enumerate(item.option_order, 1)}
            options["initial"] = places.get(saved.position or int(saved.number or 0))
            field = _radios(label, list(enumerate(item.options, 1)), **options)
        elif question.kind == Question.Kind.TEXT:
            options |= {"initial": saved.text, "widget": forms.Textarea({"rows": 1 if question.correct else 4})}
            field = forms.CharField(label=label, max_length=MAX_TEXT, **options)
        else:
            field = NumberField(question, label=label, **options)
        name = f"q-{question.key}-{row}" if row else f"q-{question.key}"
        self.places[name] = item, row
        return self.add(name, field)

    def clean(self) -> None:
        """A question that is not shown needs no answer, and whatever was sent for it is dropped."""
        for name, (item, _) in self.places.items():
            if self.is_review or not item.is_shown:
                self.errors.pop(name, None)
                self.cleaned_data.pop(name, None)

    def lock_person(self) -> bool:
        return super().lock_person() and (self.quiz is None or self.quiz.is_current())

    def mark_try(self) -> bool:
        """Mark what is handed in, if it is a try at a quiz. Return whether it has a wrong answer."""
        return bool(self.quiz and not self.is_review and self.quiz.mark(self.questions, self.cleaned_data))

    def finish(self) -> None:
        if not self.mark_try():
            super().finish()
        elif self.is_review and self.quiz and self.quiz.screens_out and not self.participant.seats.exists():
            steps.leave(self.participant, Participant.Outcome.SCREENED_OUT)

    def store(self, given: dict[str, Any]) -> None:
        changed = []
        hidden = dict.fromkeys(name for name, (item, _) in self.places.items() if not item.is_shown)
        for name, value in (given | hidden).items():
            item, row = self.places[name]
            place = {**self.whose, "question": item.listed, "row": row}
            saved = self.saved.get((item.listed.id, row))
            if value in (None, ""):
                if saved:
                    Answer.objects.filter(**place).delete()
                continue
            stored = item.stored(value)
            if saved is None or any(getattr(saved, column) != each for column, each in stored.items()):
                changed.append(Answer(**place, **stored, answered_at=timezone.now()))
        key = [*self._owner, "question", "row", "round"]
        columns = ["number", "position", "text", "answered_at"]
        Answer.objects.bulk_create(changed, update_conflicts=True, unique_fields=key, update_fields=columns)
        self.store_displays()

    def store_displays(self) -> None:
        Display.objects.bulk_create(
            [Display(**self.whose, question=item.listed, **item.display) for item in self.questions if item.display],
            update_conflicts=True,
            unique_fields=[*self._owner, "question", "round"],
            update_fields=["is_shown", "option_order", "row_order"],
        )


def _seed_of(player: earlier.Player) -> str:
    if isinstance(player, Seat):
        return f"{player.session.seed} {player.name}"
    return f"{player.study.seed} {player.pseudonym}" if player.pk else "preview"


class ProbeForm(QuestionnaireForm):
    def __init__(
        self, seat: Seat, probe: Questionnaire, number: int, say: Words, data: Mapping[str, Any] | None
    ) -> None:
        assert seat.participant
        self.seat, self.number, self.mark = seat, number, self.mark_of(probe, number)
        whose = {"participant": seat.participant, "seat": seat, "round": number}
        whose["part_number"] = seat.session.part_number
        super().__init__(seat.participant, probe, say, data, seat.session.at(number).settings, whose)

    @staticmethod
    def mark_of(probe: Questionnaire, number: int) -> str:
        """Sent back with the answers, so that late ones are not taken for those of another probe or round."""
        return f"{probe.id}-{number}"

    def lock_person(self) -> bool:
        """A probe's answers can arrive after the game, at any step, but never after an erasure."""
        lock(self.participant)
        return not Withdrawal.objects.filter(participant=self.participant).exists()

    def finish(self) -> None:
        probes.hand_in(self.seat, self.questionnaire, self.number)

    def save(self, *, hand_in: bool) -> None:
        super().save(hand_in=hand_in)
        if hand_in:
            probes.start_turn(self.seat)


class RatingsForm(AnswersForm):
    def __init__(
        self, participant: Participant, ratings: list[Rating], say: Words, data: Mapping[str, Any] | None
    ) -> None:
        super().__init__(say, data)
        self.participant, words = participant, say["ratings"]
        who = [(name, words[name]) for name in Rating.Judged.values]
        scale = [(level, words[f"willingness_{level}"]) for level in range(1, 6)]
        self.items = [
            (
                rating,
                self.add(f"judged-{rating.position}", _radios(words["judged"], who, initial=rating.judged)),
                self.add(
                    f"willingness-{rating.position}", _radios(words["willingness"], scale, initial=rating.willingness)
                ),
            )
            for rating in ratings
        ]

    def store(self, given: dict[str, Any]) -> None:
        for rating, judged, willingness in self.items:
            values = {"judged": given.get(judged.name), "willingness": int(given.get(willingness.name) or 0)}
            if changed := {name: value for name, value in values.items() if value and value != getattr(rating, name)}:
                update_if(Rating, changed | {"answered_at": timezone.now()}, id=rating.id)
