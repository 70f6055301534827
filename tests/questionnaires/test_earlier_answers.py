"""Questions that depend on an answer, quote one, or are shuffled."""

import json
import re

import pytest

from language.errors import InputError
from portal.templatetags.prose import prose
from questionnaires import asked, earlier
from questionnaires.agent_form import AgentForm
from questionnaires.forms import QuestionnaireForm
from studies.design import freeze, parts
from studies.design.study_file import dump_study, load_study, parse_study_file
from studies.models import Participant
from studies.participants.wording import GROUPS

FILE = """
name = "Pets"
[defaults]
seats = 2
agents = 0

[[parts]]
name = "intro"
questions = [
  {key = "pet", kind = "choice", text = "A pet?", options = ["Cat", "Dog", "Fish", "None"], shuffle_options = true},
  {key = "called", kind = "text", text = "Called?", show_if = {question = "pet", options = ["Cat", "Dog"]}},
  {key = "age", kind = "number", text = "How old?", required = false, show_if = {question = "called"}},
  {key = "is", kind = "matrix", text = "It is", options = ["No", "Yes"], rows = ["a", "b", "c"], shuffle_rows = true},
]

[[parts]]
name = "note"
text = "You said: {answer.called}. We discuss {topic}"

[[parts]]
name = "talk"
game = "discussion"
topic = "Buses?"

[[parts]]
name = "names"
game = "naming"
rounds = 3

[[parts]]
name = "more"
tries = 3
introduction = "About {answer.called}"
[[parts.questions]]
key = "old"
kind = "number"
text = "{answer.called} and {topic} in {names.rounds}"
correct = 1.5
show_if = {question = "age", from = 10}
"""
ROWS = {"q-is-1": 1, "q-is-2": 2, "q-is-3": 1}


def loaded(text=FILE):
    return load_study(None, parse_study_file(text))


@pytest.fixture
def study(db):
    return loaded()


def form_of(person, part, data=None):
    return QuestionnaireForm(person, person.study.questionnaires.get(part__name=part), GROUPS, data)


def answer(person, pet, **more):
    place = form_of(person, "intro").items["pet"].options.index(pet) + 1
    form = form_of(person, "intro", ROWS | {"q-pet": place} | {f"q-{key}": value for key, value in more.items()})
    form.is_valid()
    form.save(hand_in=False)
    return form


def test_a_question_that_is_not_shown_is_not_required_and_stores_nothing(study):
    person = Participant.objects.create(study=study)
    shown = person.displays.filter(question__key__in=["called", "age"]).values_list("is_shown", flat=True)
    assert list(answer(person, "Dog").errors) == ["q-called"]
    assert answer(person, "Dog", called="Rex").is_valid() and list(shown.all()) == [True, True]
    assert answer(person, "Fish", called="Rex", age="x").is_valid() and list(shown.all()) == [False, False]
    assert set(person.answers.values_list("question__key", flat=True)) == {"pet", "is"}


def test_shuffled_orders_are_steady_and_recorded_and_leave_the_codes(study):
    orders = set()
    for number in range(5):
        person = Participant.objects.create(study=study, pseudonym=f"p{number}")
        items = answer(person, "Fish").items
        assert person.answers.values_list("number", "text").get(question__key="pet") == (3, "Fish")
        assert person.answers.get(row=2).text == "Yes"
        again, display = form_of(person, "intro"), person.displays.get(question__key="pet")
        assert again.items["pet"].options[again["q-pet"].value() - 1] == "Fish"
        assert [["Cat", "Dog", "Fish", "None"][int(at) - 1] for at in display.option_order.split()] == items[
            "pet"
        ].options
        rows = person.displays.get(question__key="is").row_order
        assert ["abc"[int(at) - 1] for at in rows.split()] == [field.label for field in items["is"].fields]
        orders.add((display.option_order, rows))
    assert all(len(set(each)) > 1 for each in zip(*orders, strict=True))


def test_an_earlier_part_decides_on_a_question_and_fills_it_as_text(study):
    person, more = Participant.objects.create(study=study), study.questionnaires.get(part__name="more")
    note, typed = study.parts.get(name="note"), "*Rex* [x](http://a.b) <b> {topic}"
    assert prose(earlier.page_text(person, note)) == "<p>You said: (no answer). We discuss Buses?</p>\n"
    answer(person, "Dog", called=typed, age=9)
    assert not earlier.has_questions_for(person, more) and not form_of(person, "more").fields
    answer(person, "Dog", called=typed, age=10)
    form = form_of(person, "more")
    assert earlier.has_questions_for(person, more) and form["q-old"].label == f"{typed} and Buses? in 3"
    for text in (earlier.page_text(person, note), form.questionnaire.introduction):
        assert typed.replace("<b>", "&lt;b&gt;") in prose(text)
    assert asked.of_study(study)[3]["text"] == "{answer.called} and Buses? in 3"


def test_a_model_is_told_of_dependencies_and_its_reply_is_read_in_its_own_order(study):
    form = AgentForm(study.questionnaires.get(part__name="intro"), study.conditions.get().settings)
    line = form._line("called")
    assert re.search(r'only if your answer to "pet" is "(Cat|Dog)" or "(Cat|Dog)"', line)
    read = form.read(json.dumps({"pet": "Fish", "called": "Bob"} | {f"is-{row}": "No" for row in (1, 2, 3)}))
    assert "q-called" not in read.given() and read.items["pet"].meaning(read.given()["q-pet"]) == (3, "Fish")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('question = "pet"', 'question = "age"', "“How old\\?”, which must be answered first"),
        ('question = "pet"', 'question = "pets"', "Unknown question"),
        ('question = "age"', 'question = "called"', "whose answer is no number"),
        ('["Cat", "Dog"]}', '["Cow"]}', "has no option “Cow”"),
        ("said: {answer.called}", "{answer.old}", "must be answered first"),
        ("said: {answer.called}", "{answer.is}", "a matrix"),
        ('"How old?"', '"How old is {answer.called}?"', "on an earlier page"),
        ("{names.rounds}", "{rounds}", "Say which one you mean: {talk.rounds}, {names.rounds}"),
        ("tries = 3", 'on_failure = "screen_out"', "only before the first game"),
        ("correct = 1.5", 'correct = "many"', "parts.more.questions.1..correct"),
        ('topic = "Buses?"', 'member_prompt = "You have {answer.pet}."', "a part that agents answer too"),
    ],
)
def test_a_reference_that_cannot_be_followed_is_refused(db, old, new, problem):
    assert old in FILE
    with pytest.raises(InputError, match=problem):
        loaded(FILE.replace(old, new))


def test_a_part_cannot_be_moved_before_the_answer_that_it_quotes(study):
    with pytest.raises(InputError, match="must be answered first"):
        parts.move_part(study.parts.get(name="note"), 0)
        freeze.design_changed(None, study, "moved", "")


def test_a_saved_file_loads_as_the_same_study(study):
    dumped = dump_study(study)
    assert dump_study(loaded(dumped.replace('slug = "pets"', 'slug = "two"'))).replace('"two"', '"pets"') == dumped
    assert dumped.count("shuffle_options") == dumped.count("\ntries =") == dumped.count("correct =") == 1
