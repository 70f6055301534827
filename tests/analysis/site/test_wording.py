"""The settings in a question's text, as a report gives it."""

import pytest

from analysis.site.design_files import read_design
from analysis.site.plans import design_with_sessions
from studies.design.study_file import EXAMPLES, load_study, read_study_file

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("edit", [{"topic": "Trams?"}, {"rounds": 2, "events": [{"round": 2, "topic": "Trams?"}]}])
def test_a_question_names_the_topic_only_while_all_conditions_and_rounds_share_it(edit):
    path, asked = EXAMPLES["mediated-groups"], "Where do you stand on this? Should cars be banned from city centres?"
    study = load_study(None, read_study_file(path))
    assert design_with_sessions(study, []).questions[0].text == read_design(path).questions[0].text == asked
    first = study.conditions.first()
    study.conditions.filter(id=first.id).update(values=first.values | edit)
    assert design_with_sessions(study, []).questions[0].text == "Where do you stand on this? {topic}"
