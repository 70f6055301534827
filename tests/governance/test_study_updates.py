import pytest
from django.utils import timezone

from analysis.site import plans
from governance.study_updates import update_study
from language.errors import InputError
from questionnaires.models import Answer, Question
from sessions.models import Session
from sessions.seating.lifecycle import open_session
from studies.design import freeze
from studies.design.study_file import EXAMPLES, dump_study, in_full, load_study, parse_study_file
from studies.models import Recruitment, Study

PLAIN = """
name = "Plain"
consent.text = "Take part."
[defaults]
game = "opinion"
seats = 3
rounds = 2
[[conditions]]
name = "A"
[[conditions]]
name = "B"
[[questionnaires]]
title = "After"
questions = [{ key = "why", kind = "text", text = "Why?" }]
"""
PARTS = """
name = "Parts"
[[parts]]
name = "ask"
questions = [{ key = "why", kind = "text", text = "Why?" }]
[[parts]]
name = "play"
game = "opinion"
seats = 3
"""


@pytest.fixture
def study(approve):
    approve(study := load_study(None, parse_study_file(PLAIN)))
    return study


def update(study, text, reason=""):
    return update_study(None, study, parse_study_file(text), reason)


def design(study):
    return in_full(dump_study(Study.objects.get(id=study.id))) | {"slug": ""}


def answer(study, is_rehearsal=False):
    person = study.participants.create(is_rehearsal=is_rehearsal)
    question = Question.objects.get(questionnaire__study=study)
    Answer.objects.create(participant=person, question=question, text="Because", answered_at=timezone.now())


@pytest.mark.slow
def test_a_study_becomes_other_examples_in_turn(db):
    study = load_study(None, parse_study_file(PARTS))
    for path in map(EXAMPLES.get, ["talk-then-name", "personas-and-probes"]):
        update(study, path.read_text())
        assert design(study) == design(load_study(None, parse_study_file(path.read_text()))), path.stem
        Study.objects.exclude(id=study.id).delete()
        assert update(study, dump_study(Study.objects.get(id=study.id))).changed == []


def test_a_frozen_design_needs_a_reason_and_keeps_its_rows_and_secrets(study):
    secrets = {"code_finished": "SECRET", "is_open": False, "sona_credit_url": "https://x.example/?survey_code=1"}
    Recruitment.objects.update_or_create(study=study, defaults=secrets | {"wait_minutes": 99})
    session, longer = open_session(None, study.conditions.first()), PLAIN.replace("rounds = 2", "rounds = 3")
    answer(study)
    freeze.freeze(study)
    before = design(study)
    with pytest.raises(InputError, match="Give a reason"):
        update(study, longer)
    assert design(study) == before

    done = update(study, longer, "Too short.")
    assert (done.changed, done.amendment) == (["defaults", "recruitment"], 1)
    assert study.amendments.get().reason == "Too short."
    assert Session.objects.get(id=session.id).condition.settings.rounds == 3
    assert Recruitment.objects.filter(study=study, wait_minutes=15, **secrets).exists()
    assert Answer.objects.get().text == "Because"


@pytest.mark.parametrize(
    ("old", "new", "refusal"),
    [
        ('name = "A"', 'name = "C"', "'A' cannot be removed or renamed"),
        ('game = "opinion"\nseats = 3', 'game = "naming"\nseats = 4', "'A' cannot be given another game"),
        ("Why?", "How?", "“After” has been answered"),
    ],
)
def test_what_data_rest_on_stays_and_nothing_else_changes(study, old, new, refusal):
    open_session(None, study.conditions.first())
    answer(study)
    before = design(study)
    with pytest.raises(InputError, match=refusal):
        update(study, PLAIN.replace(old, new).replace("Plain", "Renamed"))
    assert design(study) == before


def test_a_part_goes_with_a_rehearsals_answers_but_not_with_a_persons(db):
    study, renamed = load_study(None, parse_study_file(PARTS)), PARTS.replace('"ask"', '"asked"')
    answer(study, is_rehearsal=True)
    assert update(study, renamed).changed == ["parts"]
    answer(study)
    with pytest.raises(InputError, match="cannot be removed"):
        update(study, PARTS)
    assert Answer.objects.count() == 1


def test_weights_follow_their_conditions_whatever_the_order(study):
    swapped = PLAIN.replace('"A"', '"C"') + '[analysis]\noutcomes = ["answers.n.mean"]\ncontrasts = { it = [-1, 1] }'
    done = update(study, swapped.replace('key = "why", kind = "text"', 'key = "n", kind = "number"'))
    assert plans.section_of(study)["contrasts"] == {"it": {"B": 1, "C": -1}}
    assert "keep their order" in done.warnings[-1]
