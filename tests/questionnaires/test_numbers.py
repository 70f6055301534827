"""Numbers that people type, and the codes of options that are numbers."""

import re
from random import Random

import pytest
from babel.numbers import format_decimal
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import translation

from governance.package import descriptors
from governance.package.tables import people
from language.errors import InputError
from questionnaires import building, results
from questionnaires.models import Answer, Question
from studies.models import Participant

ZERO_TO_TEN = [str(number) for number in range(11)]
HOURS = {"key": "hours", "kind": "number", "text": "How many hours?", "minimum": 0, "maximum": 24}
INCOME = {"key": "income", "kind": "number", "text": "How much?", "required": False}


@pytest.fixture
def asked(make_study, client):
    """`person, save = asked(questions)`: someone at the first questionnaire, and how their page saves."""

    def ask(*questions, **settings):
        study = make_study(**settings)
        building.build(study, {"stage": "before", "title": "First", "questions": list(questions)})
        person = Participant.objects.create(study=study, step="before")

        def save(action="save", **typed):
            fields = {f"q-{key}": text for key, text in typed.items()}
            return client.post(person.path, {"step": "before", "action": action} | fields)

        return person, save

    return ask


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "de"])
def test_a_number_is_read_as_it_is_meant_or_not_at_all(asked, language):
    person, save = asked(INCOME, language=language)
    meant = {"1,5": 1.5, "1.5": 1.5, "0,125": 0.125, "\u22123": -3, "1.234,5": 1234.5, "1,234.5": 1234.5, "1 500": 1500}
    meant |= {"\uff11\uff0e\uff15": 1.5, "\u0661\u066b\u0665": 1.5, "1.000.000": 10**6, "1,00,000": 10**5}
    meant |= dict.fromkeys(["1,500", "30.000", "1,5,0", "10\u00b2", "1 5", "1_0", "nan", "9" * 399, "3-4"])
    for typed, number in meant.items():
        save(income="7")
        save(income=typed)
        assert person.answers.values_list("number", flat=True).first() == number, typed


def test_an_ambiguous_number_is_asked_about_unless_the_language_and_the_limits_agree(asked, client):
    person, save = asked(HOURS, INCOME)
    assert "Do you mean 1234 or 1.2340?" in save("", hours="1.125", income="1,234").text
    assert list(person.answers.values_list("number", flat=True)) == [1.125]
    assert "Do you mean 1125" in save("", hours="1,125", income="1.2340").text
    assert 'value="1.2340"' in client.get(person.path).text


def test_no_number_is_misread_however_a_country_writes_it():
    from questionnaires.numbers import read_number, write_number

    random, asked_about = Random(1), 0
    for _ in range(3000):
        number = round(random.uniform(-1, 1) * 10 ** random.randint(0, 8), random.randint(0, 5))
        locale = random.choice(["en_US", "de_DE", "de_CH", "fr_FR", "hi_IN", "zh_CN", "sv_SE", "pt_BR", "ru_RU"])
        typed = format_decimal(number, locale=locale, decimal_quantization=False, group_separator=random.random() < 0.5)
        with translation.override(random.choice(["en", "de", "zh-hans"])):
            try:
                assert read_number(typed) == number, typed
            except InputError as question:
                assert write_number(number) in str(question)
                asked_about += 1
            assert read_number(write_number(number)) == number
    assert 0 < asked_about < 600


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ("Never|Sometimes|Often", [1, 2, 3]),
        ("-1|0|+1", [-1, 0, 1]),
        ("3|2|1", [3, 2, 1]),
        ("Not at all|1|2|Fully", [0, 1, 2, 3]),
        ("0 - never|1 - once|2 - twice", [0, 1, 2]),
        ("Against (-1)|Neither (0)|For (1)", [-1, 0, 1]),
        ("0%|50%|100%|I cannot say", [0, 50, 100, None]),
        ("0,5|1|2", [0.5, 1, 2]),
        ("500|1,000|2,000", [500, 1000, 2000]),
        ("Under 18|18-24|25 or older", [1, 2, 3]),
        ("30 minutes|1 hour|2 hours", [1, 2, 3]),
        ("Alien|1917|Up", [1, 2, 3]),
    ],
)
def test_an_option_that_states_a_number_is_stored_as_that_number(asked, client, options, codes):
    person, save = asked({"key": "scale", "text": "Which?", "options": options.split("|")})
    for position, code in enumerate(codes, 1):
        save(scale=position)
        assert person.answers.get().number == code
    assert re.findall(r'value="(\d+)"[^>]* checked', client.get(person.path).text) == [str(len(codes))]


def test_seven_of_ten_is_seven_in_the_export_and_the_codebook(asked):
    person, save = asked({"key": "sure", "text": "How sure?", "options": ZERO_TO_TEN})
    save(sure=8)
    [row] = people.ANSWERS.rows(person.study, people.ANSWERS.columns)
    assert (row["number"], row["option"]) == (7, "7")
    [entry] = descriptors.codebook(person.study, [])
    assert entry["scale"] == "from 0 up to 10" and "; 7 = 7;" in entry["values"]


@pytest.mark.slow
def test_the_analysis_reads_its_two_scales_from_1_to_5_whatever_they_state(make_study, seated, play_round):
    study = make_study(rounds=1)
    building.build(
        study, {"title": "T", "questions": [{"key": "agreement", "text": "?", "options": [-2, -1, 0, 1, 2]}]}
    )
    session, (person, _) = seated(study)
    play_round(session)
    person.send(**{"q-agreement": 1})
    [row] = people.REFLECTIONS.rows(study, people.REFLECTIONS.columns)
    assert (person.row.answers.get().number, row["agreement"], results.reflections([session])[0]["agreement"]) == (
        -2,
        1,
        1,
    )


def test_a_games_number_field_gives_it_the_number_that_was_meant(make_session, client):
    seat = make_session(seats=2).seats.first()

    def answer(typed):
        move = {"round": 1, "text": typed, "number_fields": "text"}
        return client.post(seat.participant.path + "answer/", move, "application/json").json()

    assert "Do you mean 1500 or 1.5?" in answer("1,500")["error"] and "in digits" in answer("many")["error"]
    assert answer("1,5")["answer"] == "1.5"


@pytest.mark.slow
def test_stored_answers_are_recoded(transactional_db, asked):
    person, _ = asked(
        {"key": "sure", "kind": "matrix", "text": "How sure?", "options": ZERO_TO_TEN, "rows": ["a", "b", "c"]},
        {"key": "mood", "text": "How are you?", "options": ["Badly", "Well"]},
        HOURS,
    )
    sure, mood, hours = Question.objects.values_list("id", flat=True)
    executor = MigrationExecutor(connection)
    old = executor.migrate([("questionnaires", "0003_personas_and_probes")]).apps.get_model("questionnaires.Answer")
    for question, row, number in [(sure, 1, 8), (sure, 2, 1), (sure, 3, 9), (mood, 0, 2), (hours, 0, 8)]:
        old.objects.create(participant_id=person.id, question_id=question, row=row, number=number)
    MigrationExecutor(connection).migrate(executor.loader.graph.leaf_nodes())
    assert list(Answer.objects.values_list("number", flat=True)) == [7, 0, 8, 2, 8]
