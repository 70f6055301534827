import json

import pytest

from benchmarks.loopback import prompt_text
from governance import erasure
from governance.package.columns import Level
from governance.package.descriptors import codebook
from governance.package.tables import in_package, quizzes
from governance.personal_copy import personal_copy
from questionnaires import asked, building, results
from questionnaires.forms import QuestionnaireForm
from questionnaires.models import Attempt, Display
from sessions.sweeps import sweeps
from studies.participants.wording import GROUPS

QUESTIONS = [
    {"key": "pay", "kind": "choice", "text": "What pays?", "options": ["Speed", "Agreeing"], "correct": "Agreeing"}
    | {"explanation": "Only a match earns points."},
    {"key": "rounds", "kind": "number", "text": "How many rounds?", "correct": 12},
    {"key": "city", "kind": "text", "text": "Which city?", "correct": ["New York", "NYC"]},
]
RIGHT = {"q-pay": 2, "q-rounds": "12,0", "q-city": " new  york"}
WRONG = RIGHT | {"q-pay": 1}


def quiz_of(study, **more):
    return building.build(study, {"stage": "before", "title": "Quiz", "questions": QUESTIONS} | more)


@pytest.fixture
def at_quiz(make_study, visit):
    def arrive(**more):
        quiz_of(study := make_study(), **more)
        person = visit(study).agree()
        assert person.step == "before"
        return person

    return arrive


def marks(person):
    return list(person.row.attempts.filter(question__key="pay").values_list("try_number", "text", "is_right"))


def test_a_wrong_try_is_explained_and_a_right_one_goes_on(at_quiz):
    person = at_quiz()
    assert "Tries left: 2" in person.page and "Only a match" not in person.page and "NYC" not in person.page
    person.send("save", **WRONG)
    assert "Please answer" in person.send(**{"q-pay": 1}).text and not marks(person)
    page = person.send(**WRONG, tried=0).text
    assert "Tries left: 1" in page and "Only a match earns points." in page and "The right answer:" not in page
    person.send(**RIGHT, tried=1)
    assert person.step == "instructions" and marks(person) == [(1, "Speed", False), (2, "Agreeing", True)]


def test_a_second_tab_neither_gains_nor_costs_a_try(at_quiz):
    person = at_quiz()
    late = QuestionnaireForm(person.row, person.row.study.questionnaires.get(), GROUPS, RIGHT)
    person.send(**WRONG, tried=0)
    person.send(**RIGHT, tried=0)
    assert late.is_valid()
    late.save(hand_in=True)
    assert person.step == "before" and marks(person) == [(1, "Speed", False)]


def test_after_the_last_try_the_right_answers_are_shown_and_nothing_changes(at_quiz):
    person = at_quiz(tries=1)
    assert "The right answer: <strong>Agreeing" in person.send(**WRONG).text
    person.send(**RIGHT)
    assert person.step == "instructions" and marks(person) == [(1, "Speed", False)]
    assert person.row.answers.get(question__key="pay").text == "Speed"


def exported(table, study):
    assert table in in_package(study)
    return list(table.rows(study, table.columns_in(study, Level.IDENTIFIED)))


def test_tries_and_orders_are_exported_given_to_the_person_and_erased(at_quiz):
    person = at_quiz(questions=[QUESTIONS[0] | {"shuffle_options": True, "text": "What pays in {rounds} rounds?"}])
    row, study = person.row, person.row.study
    place = QuestionnaireForm(row, study.questionnaires.get(), GROUPS, None).items["pay"].options.index("Speed") + 1
    person.send(**{"q-pay": place})
    [tried], [shown] = exported(quizzes.ATTEMPTS, study), exported(quizzes.DISPLAYS, study)
    assert tried.items() >= {"participant": row.pseudonym, "option": "Speed", "number": 1, "correct": False}.items()
    assert (shown["shown"], shown["option_order"], shown["row_order"]) == (True, ["1 2", "2 1"][place - 1], None)
    assert shown["rehearsal"] is shown["excluded"] is False
    wording, copy = f"What pays in {study.conditions.get().settings.rounds} rounds?", personal_copy(None, row)
    assert copy["answers"][0]["asked"] == copy["quiz_attempts"][0]["asked"] == wording
    assert [each["label"] for each in codebook(study, [])] == [wording] == [asked.of_study(study)[0]["text"]]
    erasure.erase(None, row)
    assert not Attempt.objects.exists() and not Display.objects.exists()


def test_a_quiz_can_screen_out(at_quiz):
    person = at_quiz(tries=1, on_failure="screen_out")
    assert "the study ends here for you" in person.page
    assert "Not every answer to the quiz" in person.send(**WRONG).text
    assert (person.step, person.row.outcome) == ("exit", "screened_out")


@pytest.mark.slow
@pytest.mark.parametrize(("learns", "outcome"), [(True, (2, 1, 2)), (False, (2, 0, 3))])
def test_agents_get_the_same_tries_and_explanations(make_condition, endpoint, loopback, run_agents, learns, outcome):
    def respond(body):
        if "This is a quiz" in (text := prompt_text(body)):
            assert "NYC" not in text
            is_told = learns and 'You answered "Speed". Only a match earns points.' in text
            return json.dumps({"pay": "Agreeing" if is_told else "Speed", "rounds": 12, "city": "new york"})
        return None

    loopback.respond = respond
    study = make_condition(seats=2, agents=2, rounds=1).study
    quiz_of(study, agents=True, tries=3, on_failure="screen_out")
    sweep = sweeps.create(None, study, sweeps.Budget())
    run_agents()
    tried = exported(quizzes.ATTEMPTS, study)
    assert len(tried) == 2 * 3 * outcome[2] and all(row["agent"] and row["player"] for row in tried)
    keys = ("quiz_score", "quiz_passed", "quiz_tries")
    found = [(row["question"], row["answer"]) for row in results.answers(sweep.sessions.all())]
    assert sorted(each for each in found if each[0] in keys) == sorted(2 * list(zip(keys, outcome, strict=True)))
    assert set(keys) < {each["key"] for each in asked.of_study(study)}


@pytest.mark.slow
def test_a_quiz_with_a_dependent_question_in_a_browser(at_quiz, live_server, page):
    follow_up = {"key": "why", "kind": "text", "text": "Why?", "show_if": {"question": "pay", "options": ["Speed"]}}
    person = at_quiz(questions=[QUESTIONS[0] | {"shuffle_options": True}, follow_up, QUESTIONS[1]])
    page.goto(live_server.url + person.path)
    assert not page.get_by_label("Why?").is_visible()
    page.get_by_label("Speed").check()
    page.get_by_label("Why?").fill("It seemed so.")
    page.get_by_label("How many rounds?").fill("12")
    page.get_by_role("button", name="Check my answers").click()
    page.get_by_text("Only a match earns points.").wait_for()
    page.get_by_label("Agreeing").check()
    assert not page.get_by_label("Why?").is_visible()
    with page.expect_navigation():
        page.get_by_role("button", name="Check my answers").click()
    assert marks(person) == [(1, "Speed", False), (2, "Agreeing", True)] and person.row.answers.count() == 2
