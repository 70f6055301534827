from types import SimpleNamespace

from django.db import connection

from analysis.site.run_size import sized_estimate


def test_the_estimate_counts_turns_by_phase_and_names_the_limits_that_a_run_would_meet(make_condition, monkeypatch):
    study = make_condition(game="naming", seats=400, rounds=1000, events=[{"round": 501, "committed": 3}]).study
    assert dict(sized_estimate(study).lines())["Turns"] == "up to 401,500"
    study.sessions_per_condition = 50_001
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=7_000_000))
    limits = " ".join(text for label, text in sized_estimate(study).lines() if label == "Limit")
    assert "the limit is 50,000" in limits and "keeps all turns in memory" in limits
    assert ("has 7 MB free" in limits) == (connection.vendor == "sqlite")


def test_a_small_run_meets_no_limit(make_condition):
    lines = dict(sized_estimate(make_condition(game="naming", seats=2, rounds=3).study).lines())
    assert (lines["Turns"], lines["Limits"]) == ("up to 6", "none is met")
