from pathlib import Path

import pandas as pd
import pytest

from benchmarks import hiding_talk, pace_fit
from sessions.engine.conversation import pace
from tests import needs


@pytest.fixture
def data() -> Path:
    return needs.shared_data("chat-timing/messages.csv")


@pytest.mark.slow
def test_the_committed_parameters_are_those_of_the_data(data):
    fitted = pace_fit.fit(pace_fit.read_discussions(data))
    assert vars(fitted) == {name: pytest.approx(value, rel=0.02) for name, value in vars(pace.FITTED).items()}


@pytest.mark.slow
def test_an_agent_that_answers_at_once_is_found_and_one_with_a_pace_writes_like_the_people(db, data):
    games = [each for each in pace_fit.read_discussions(data) if each.game in ("m08", "m09", "m10", "m12")]
    firsts, rows = [each for each in games if each.number == 1], pd.read_csv(data)
    paced, control = (pd.DataFrame(hiding_talk.cases_of(firsts, name, 0, rows)) for name in ("following", "control"))
    assert hiding_talk.judge(control)["balanced_accuracy"] >= 0.8
    people, agents = (paced[paced["is_agent"] == kind] for kind in (False, True))
    assert len(agents) >= 3
    for feature in ("per_minute", "first", "length_mean"):
        assert people[feature].min() <= agents[feature].median() <= people[feature].max()
