import json
from types import SimpleNamespace

import pandas as pd
import pytest

from analysis import pipeline
from analysis.coding.model_coder import text_digest
from analysis.judge import ModelJudge
from analysis.reading.transcript import clean_transcript
from benchmarks.loopback import error
from games.description.analysis.codebook import CODEBOOK
from language import retries
from language.chat import Target
from language.replies import Unreadable
from tests.analysis.test_pipeline import analyse

SCORES = {"analogical": 0.9, "holistic": 1, "event": 0}
GOOD = json.dumps(SCORES)


@pytest.fixture
def make_judge(loopback, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0)
    loopback.respond = lambda body: GOOD
    return lambda model="m", **settings: ModelJudge(Target(loopback.url, model), concurrency=1, **settings)


@pytest.mark.parametrize("reply", [GOOD, f"```json\n{GOOD}\n```", f"Here you are: {GOOD.title()}"])
def test_scores_are_read(reply):
    assert CODEBOOK.read_scores(reply) == SCORES


@pytest.mark.parametrize(
    "reply",
    ["0.5", "{}", GOOD[:-1], GOOD + GOOD.replace("0.9", "0.1")]
    + [GOOD.replace("0.9", value) for value in ("1.1", "-0.1", "NaN", "true", '"high"', "null")],
)
def test_anything_else_is_unreadable(reply):
    with pytest.raises(Unreadable):
        CODEBOOK.read_scores(reply)


def test_the_cap_on_a_reply_can_be_raised(loopback, make_judge):
    make_judge(max_tokens=4000).score(["a dog"])
    assert loopback.requests[0]["max_tokens"] == 4000


def test_scores_are_cached_by_text_model_and_prompt(loopback, make_judge):
    cache = {}
    assert make_judge(cache=cache).score(["a dog", "a dog"]) == {"a dog": SCORES}
    assert (loopback.requests[0]["temperature"], loopback.requests[0]["max_tokens"]) == (0, 50)
    make_judge(cache=cache).score(["a dog"])
    assert len(loopback.requests) == 1
    make_judge("other", cache=cache).score(["a dog"])
    make_judge(cache=cache, prompt="Rate it.").score(["a dog"])
    assert len(loopback.requests) == 3
    assert [key.startswith(text_digest("a dog")) for key in cache] == [True] * 3


def test_the_scores_that_the_last_release_cached_are_found():
    identity = "93bac768965fe5f65e169e0a1c25952bf4257be77ccf7597dd4896ac94df762d"
    cache = {f"{text_digest('a dog')}:{identity}": SCORES}
    judge = ModelJudge(Target("http://127.0.0.1/v1", "m"), cache=cache, complete=lambda *_: pytest.fail("It asked."))
    assert judge.score(["a dog"]) == {"a dog": SCORES}


def test_a_bad_reply_is_retried_three_times_and_then_missing(loopback, make_judge):
    loopback.script.extend(["no"] * 7)
    judge = make_judge()
    assert judge.score(["first", "second"]) == {"second": SCORES}
    assert (len(loopback.requests), judge.failure) == (8, "")


def test_a_busy_server_and_a_refused_schema_are_got_past(loopback, make_judge):
    loopback.script.extend([error(503, "busy"), error(400, "response_format is not supported")])
    assert make_judge().score(["a dog"]) == {"a dog": SCORES}


def test_judges_of_one_model_name_on_two_endpoints_each_have_their_own_scores():
    cache = {}

    def complete(target, request, seconds):
        return SimpleNamespace(content=json.dumps(SCORES | {"event": int(target.url[-1])}), finish_reason="stop")

    judges = [ModelJudge(Target(f"http://127.0.0.1/v{n}", "m"), cache=cache, complete=complete) for n in (0, 1)]
    assert [judge.score(["a dog"])["a dog"]["event"] for judge in judges] == [0, 1]


@pytest.mark.slow
def test_a_judge_that_breaks_down_gives_a_reason_and_leaves_nothing_in_the_cache(
    loopback, make_judge, description_turns
):
    loopback.script.extend([GOOD, error(401, "no")])
    cache = {}
    result = pipeline.analyse(clean_transcript(description_turns(rounds=2)), judges=[make_judge()], cache=cache)
    assert "refused the key" in result["undefined"]["sessions.one.content.event"]
    assert result["sessions"]["one"]["content"]["concreteness"] > 1
    assert (len(loopback.requests), cache) == (2, {})


def test_judges_are_compared_and_the_first_gives_the_scores(loopback, make_judge):
    turns = pd.DataFrame({"round": 1, "player": list("abcde"), "text": ["a", "a", "bb", "ccc", "unrated"]})
    table = pd.DataFrame({"text": ["A", "bb", "ccc"], "analogical": [0.2, 0.4, 0.6], "holistic": 1, "event": None})
    loopback.respond = lambda body: json.dumps(SCORES | {"analogical": len(body["messages"][1]["content"]) / 10})
    result = analyse(turns, judges=[table, make_judge()])
    content = result["sessions"]["session"]["content"]
    assert (content["analogical"], content["n"]["analogical"], content["event"]) == (pytest.approx(0.35), 4, None)
    assert content["judges"]["m"]["analogical"] == pytest.approx(0.28)
    agreement = result["judge_agreement"][0]
    assert [agreement[key] for key in ("n", "pearson", "mean_absolute_difference")] == pytest.approx([3, 1, 0.2])
