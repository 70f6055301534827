import pytest

from portal.admin.hub import admin_url
from questionnaires import building
from questionnaires.models import Answer
from studies.design import freeze
from studies.models import Participant

DELETED = "Someone else deleted the question “Question two?”"


@pytest.fixture
def questionnaire(team):
    """Three questions, each answered in a rehearsal."""
    questions = [{"key": key, "kind": "text", "text": f"Question {key}?"} for key in ("one", "two", "three")]
    made = building.build(team.study, {"title": "You", "questions": questions})
    person = Participant.objects.create(study=team.study, is_rehearsal=True)
    for question in made.questions.all():
        Answer.objects.create(participant=person, question=question, text="Yes.")
    return made


@pytest.fixture
def builder(questionnaire, tab):
    return lambda: tab("questionnaires_questionnaire_change", questionnaire.id)


def row(number, **typed):
    return {f"questions-{number}-{name}": value for name, value in typed.items()}


def added(key):
    return {"questions-TOTAL_FORMS": 4} | row(3, key=key, kind="text", text="New?", position=9)


def stored(questionnaire):
    return dict(questionnaire.questions.values_list("key", "text"))


def test_a_deleted_questions_key_passes_to_an_earlier_one(questionnaire, builder):
    assert builder().save(**row(0, key="two"), **row(1, DELETE="on")).is_saved
    assert stored(questionnaire) == {"two": "Question one?", "three": "Question three?"}
    assert not Answer.objects.exists()


def test_two_keys_are_swapped(questionnaire, builder):
    assert builder().save(**row(0, key="two"), **row(1, key="one")).is_saved
    assert stored(questionnaire) == {"two": "Question one?", "one": "Question two?", "three": "Question three?"}


@pytest.mark.parametrize("mistake", [{"title": ""}, row(0, key="three"), row(0, kind="choice")])
def test_a_refused_save_keeps_the_rehearsals_answers(builder, mistake):
    refused = builder().save(**row(1, DELETE="on"), **row(2, text="Typed?"), **mistake)
    assert not refused.is_saved and refused["questions-2-text"] == "Typed?" and Answer.objects.count() == 3


def test_only_a_change_to_the_questions_drops_the_rehearsals_answers(team, builder):
    assert builder().save(title="About you").is_saved
    freeze.freeze(team.study)
    assert not builder().save(**row(0, text="Other?")).is_saved and Answer.objects.count() == 3


@pytest.mark.slow
def test_edits_of_one_question_both_stand_or_conflict(questionnaire, builder):
    first, second, third = builder(), builder(), builder()
    first.save(**row(0, text="First?"), **added("four"))
    assert second.save(**row(0, key="uno")).is_saved
    assert "Someone else changed this" in third.save(**row(0, text="Third?")).text
    assert "Someone else added a question with this key" in third.save(**added("four")).text
    assert stored(questionnaire).items() >= {"uno": "First?", "four": "New?"}.items()


@pytest.mark.slow
def test_a_question_deleted_meanwhile_is_named_and_stays_deleted(questionnaire, builder):
    first, second, third = builder(), builder(), builder()
    first.save(**row(1, DELETE="on"))
    refused = second.save(**row(2, text="Mine?"), **added("four"))
    assert DELETED in refused.text and refused.save().is_saved
    assert third.save(**row(1, DELETE="on")).is_saved
    assert stored(questionnaire) == {"one": "Question one?", "three": "Mine?", "four": "New?"}


@pytest.mark.slow
def test_an_edited_question_that_was_deleted_meanwhile_can_be_added_back(questionnaire, builder):
    first, second = builder(), builder()
    first.save(**row(1, DELETE="on"))
    refused = second.save(**row(1, text="Mine?"))
    assert "deleted the question “Mine?”" in refused.text and "two" not in stored(questionnaire)
    assert refused.save().is_saved and list(stored(questionnaire).values())[1] == "Mine?"


@pytest.mark.slow
def test_deleting_a_question_that_was_edited_meanwhile_asks_first(questionnaire, builder):
    first, second = builder(), builder()
    first.save(**row(1, text="Better?"))
    refused = second.save(**row(1, DELETE="on"))
    assert "delete it all the same" in refused.text and stored(questionnaire)["two"] == "Better?"
    assert refused.save().is_saved and "two" not in stored(questionnaire)


def test_a_questionnaire_answered_meanwhile_gives_the_typed_text_back(builder):
    page = builder()
    Participant.objects.update(is_rehearsal=False)
    refused = page.save(**row(0, text="Too late?"))
    assert refused.status == 403 and "was frozen" in refused.text and "Too late?" in refused.text


def test_a_browser_may_send_the_longest_questionnaire(builder, settings):
    inputs = builder().inputs
    each = sum(name.startswith("questions-0-") for name in inputs)
    assert len(inputs) + each * building.MAX_QUESTIONS < settings.DATA_UPLOAD_MAX_NUMBER_FIELDS


def test_a_new_question_comes_last(questionnaire, builder):
    page = builder()
    assert page.save(**added("four") | row(3, position=page["questions-__prefix__-position"])).is_saved
    assert list(stored(questionnaire)) == ["one", "two", "three", "four"]


@pytest.mark.slow
def test_questions_are_moved_with_buttons(questionnaire, team, live_server, page):
    cookie = team.client("owner").cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": cookie, "url": live_server.url}])
    page.goto(live_server.url + admin_url("questionnaires_questionnaire_change", questionnaire.id))
    for _ in range(2):
        page.get_by_role("button", name="Free text").click()
    page.fill("#id_questions-4-text", "New?")
    for _ in range(3):
        page.locator("#questions-4").get_by_role("button", name="Move up").click()
    page.locator("#questions-0").get_by_role("button", name="Move down").click()
    page.locator("#questions-3").get_by_role("button", name="Remove").click()
    with page.expect_navigation():
        page.click("[name=_save]")
    assert list(stored(questionnaire)) == ["new", "one", "two", "three"]


@pytest.mark.slow
def test_a_quiz_and_a_rating_are_built_by_picking(team, live_server, page):
    Answer.objects.all().delete()
    team.study.questionnaires.all().delete()
    questions = [{"key": "name", "kind": "text", "text": "Your pet's name?"}]
    building.build(team.study, {"stage": "before", "title": "You", "questions": questions})
    quiz = building.build(team.study, {"title": "Quiz"})
    cookie = team.client("owner").cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": cookie, "url": live_server.url}])
    page.goto(live_server.url + admin_url("questionnaires_questionnaire_change", quiz.id) + "?quiz=1")
    first, second, third = (page.locator(f"#questions-{number}") for number in range(3))
    first.get_by_label("The question").fill("What earns points?")
    first.get_by_label("Options, one").fill("Speed\nAgreing")
    first.get_by_role("checkbox", name="Agreing").check()
    first.get_by_label("Options, one").fill("Speed\nAgreeing")
    assert not first.get_by_label("Lowest").is_visible()
    page.get_by_role("button", name="Quiz question").click()
    second.get_by_label("The question").fill("How many rounds?")
    second.get_by_label("Kind").select_option("number")
    page.get_by_role("button", name="Rating", exact=True).click()
    third.get_by_label("The question").fill("I like ")
    third.get_by_label("Insert an earlier").select_option(label="Your pet's name?")
    third.get_by_role("button", name="Depends on").click()
    third.get_by_label("Show it only if").select_option(label="What earns points?")
    third.locator(".dependency").get_by_role("checkbox", name="Agreeing").check()
    page.click("[name=_save]")
    assert second.get_by_text("Say which answer is right.").inner_text()
    second.get_by_role("textbox", name="Right answer").fill("12")
    with page.expect_navigation():
        page.click("[name=_save]")
    assert list(quiz.questions.values_list("key", "text", "correct", "show_if")) == [
        ("earns_points", "What earns points?", "Agreeing", None),
        ("many_rounds", "How many rounds?", "12", None),
        ("i_like", "I like {answer.name}", "", {"question": "earns_points", "options": ["Agreeing"]}),
    ]
