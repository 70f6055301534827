import numpy as np
import pandas as pd
import pytest

from analysis.reading.transcript import read_transcript
from analysis.replay.prediction import prediction_result
from analysis.replay.report import cautions, headline, render_report
from analysis.replay.rerun import _departure, rerun_result
from analysis.replay.results import mean_difference
from benchmarks.evidence import Claim, claims, is_false


def about(*variants, seats=None, runs=1):
    return {"variants": list(variants), "seats": seats or {"s": ["p"]}, "from_round": None, "runs": runs, "notes": []}


def table(*rows):
    columns = ["variant", "session", "player", "round", "model", "repeat_own", "copy_partner"]
    return pd.DataFrame(rows, columns=columns).assign(scale="Share of matches", part="", step="", message=None)


def test_a_turn_counts_only_with_both_baselines_and_an_answer_of_every_model():
    turns = [("p", 2, 1, 0), ("q", 2, 0, 0), ("p", 3, 1, 1), ("p", 4, None, 1), ("q", 4, 1, None)]
    scores = {"a": [1, 1, 0, 0, 0], "b": [0, 1, None, 1, 1]}
    rows = [(v, "s", *turn[:2], own[at], *turn[2:]) for v, own in scores.items() for at, turn in enumerate(turns)]
    result = prediction_result(table(*rows), about("a", "b"))
    assert result["sessions"]["s"] == {
        "prediction": {"model": 1, "turns": 2, "repeat_own": 0.5, "copy_partner": 0},
        "variants": {"a": {"model": 1, "asked": 5, "answered": 5}, "b": {"model": 0.5, "asked": 5, "answered": 4}},
    }
    [compared] = result["comparisons"]
    assert (compared["over"], compared["descriptive"]) == ("players", True)
    assert [(d["variant"], d["against"], d["mean"]) for d in compared["differences"]][-1] == ("a", "b", 0.5)
    assert {claim.kind for claim in claims(result)} == {"between players"}
    assert "one session, so descriptive" in headline(result)[0] and "b gave no move in 1 of 5" in cautions(result)[0]


def test_each_session_counts_once_however_many_turns_it_has():
    means = {"s": 0.5, "t": 0.6, "u": 0.7}
    rows = [("a", name, "p", n, mean, 1, 0.6) for name, mean in means.items() for n in range(30 if name == "s" else 1)]
    result = prediction_result(table(*rows), about("a"))
    own = result["comparisons"][0]["differences"][0]
    assert [own[key] for key in ("mean", "low", "high", "n")] == pytest.approx([-0.4, -0.6484, -0.1516, 3], abs=1e-4)
    assert {claim.kind for claim in claims(result)} == {"mean over sessions"}
    assert headline(result)[0].startswith("a did worse than repeating oneself and could not be told from copying")


def test_without_a_turn_that_counts_every_score_is_absent_with_a_reason():
    result = prediction_result(table(("<b>", "s", "p", 2, None, 1, 1)), about("<b>"))
    assert result["sessions"]["s"]["prediction"] == {"turns": 0} | dict.fromkeys(
        ["model", "repeat_own", "copy_partner"]
    )
    assert "No turn has" in result["undefined"]["sessions.s.prediction.model"]
    page = render_report(result, "T")
    assert "Nothing could be scored." in page and "&lt;b&gt; gave no move" in page


@pytest.mark.parametrize("sessions", [2, 4, 12])
def test_null_studies_find_a_difference_in_at_most_three_of_forty(sessions):
    """Model and baseline are equally good on the whole, but not in each session. Scores pile up near 1."""
    draw, false = np.random.default_rng(sessions), 0
    for _ in range(600):
        levels, turns = draw.beta(6, 1.5, (2, sessions)), draw.integers(5, 200, sessions)
        model, baseline = draw.binomial(turns, levels) / turns
        false += is_false(Claim("mean over sessions", "", mean_difference(model - baseline, "sessions")))
    assert 0.01 < false / 600 <= 0.075


def naming(**sessions):
    """Each session is its kinds, and the second player's name in each round. The first always says Q."""
    lines = ["game,session,round,player,kind,partner,text"]
    for name, (kinds, picks) in sessions.items():
        for number, pick in enumerate(picks, 1):
            lines += [f"naming,{name},{number},a,{kinds[0]},b,Q", f"naming,{name},{number},b,{kinds[1]},a,{pick}"]
    return read_transcript("\n".join(lines).encode(), "The transcript")


@pytest.mark.slow
def test_a_rerun_sets_every_outcome_beside_the_sources_with_its_spread():
    source, taken = naming(s=(("human", "human"), "Q" * 8)), ("human", "agent")
    reruns = naming(same=(taken, "Q" * 8), one=(taken, "QQQQQMMM"), two=(taken, "QQQQMMMM"))
    branches = {"same": ("s", "alike"), "one": ("s", "other"), "two": ("s", "other")}
    result = rerun_result(source, reruns, branches, about("alike", "other", seats={"s": ["b"]}, runs=2))
    alike, other = result["sessions"]["s"]["rerun"].values()
    assert list(alike) == list(result["outcomes"]) and all(own["mean"] == own["source"] for own in alike.values())
    success = dict(other["naming.final_success"])  # in the last six pairs
    assert success.pop("values") == pytest.approx([3 / 6, 2 / 6])
    assert success == pytest.approx({"source": 1, "mean": 5 / 12, "spread": 1 / 6 / 2**0.5})
    same, different = headline(result)
    assert "too few to show" in same and "(lower)" not in same
    assert "too few to show" in different and "may be chance" in different and "(lower)" in different
    assert not any(each["differs"] for each in result["departures"])
    assert list(claims(result)) and "Recorded seats cannot react: 1 seat" in render_report(result, "T")


@pytest.mark.parametrize(("sessions", "runs"), [(1, 39), (2, 6), (6, 1)])
def test_reruns_on_one_side_differ_only_if_chance_would_seldom_give_that(sessions, runs, monkeypatch):
    monkeypatch.setattr("analysis.replay.rerun.value_of", lambda source, gap: [gap])
    monkeypatch.setattr("analysis.replay.rerun.numbers_of", lambda cell: [gap for [gap] in cell])

    def differs(sessions, values):
        own = dict.fromkeys(range(sessions), {"rerun": {"a": {"x": {"source": 0, "values": values}}}})
        return _departure(own, own, "a", "x")["differs"]

    assert differs(sessions, [1] * runs) and not differs(sessions, [1] * (runs - 1) + [0])
    assert not (differs(sessions, [1] * (runs - 1)) if runs > 1 else differs(sessions - 1, [1]))
