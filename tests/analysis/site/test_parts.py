"""The analysis of a study with parts on the site: its trigger, its plan, its package and its import."""

import io
import json

import pytest

from analysis import pipeline
from analysis.models import Analysis, Result, TranscriptUpload
from analysis.planning import preregistration
from analysis.planning.assumptions import Assumptions
from analysis.site import importing, plans, worker
from analysis.site.materials import read_materials
from analysis.site.needs import needs_of
from analysis.site.study_tables import study_tables
from governance.package.tables.results import MEASURES
from language.errors import InputError
from sessions import transcript
from sessions.seating import games
from sessions.seating.lifecycle import open_session, start_session
from studies.design import parts
from studies.models import Part, Participant
from studies.participants.waits import most_waiting_pay

ONE, TWO = ({"name": name, "game": "naming", "rounds": 6, "group_size": 2} for name in ("one", "two"))
SIDES = ["parts.one.naming.final_success", "parts.two.naming.final_success"]
PLAN = {"outcomes": ["changes.gain.mean"], "changes": {"gain": SIDES}, "effect": 0.2, "spread": 0.1}


@pytest.fixture
def play(play_round):
    def play_game(game):
        """The first group always matches, and the second only in the game `two`."""
        games.begin(game)
        game.refresh_from_db()
        first, second = game.settings.names[:2]
        odd = game.seats.filter(group=2).first() if game.part == "one" else None
        for _ in range(6):
            play_round(game, lambda turn: second if turn.seat == odd else first)

    return play_game


def started(condition):
    people = [Participant.objects.create(study=condition.study, step="game") for _ in range(4)]
    return list(start_session(None, open_session(None, condition), people).games)


def analysed(study):
    worker.run(study.id)
    assert not Analysis.objects.get(study=study).error
    return json.loads(Result.objects.get(study=study).data)


@pytest.mark.slow
def test_sessions_are_analysed_once_their_last_game_ends_and_import_alike(make_parts, play, admin_user, monkeypatch):
    monkeypatch.setattr(worker, "render_report", lambda *_: "")  # Drawing is slow, and is tested from files.
    condition = make_parts(ONE, TWO, counterbalance=["one", "two"])
    plans.set_plan(None, study := condition.study, PLAN)
    for run in range(3):
        first, second = started(condition)
        play(first)
        assert Analysis.objects.filter(study=study).exists() == (run > 0)
        if run < 2:
            play(second)
    result = analysed(study)
    assert [one["changes"]["gain"] for one in result["sessions"].values()] == [
        {"mean": 0.5, "before": 0.5, "after": 1}
    ] * 2
    assert [one["order"] for one in result["sessions"].values()] == ["One, then Two", "Two, then One"]
    assert result["findings"]["planned"][0]["title"] == "Final success (“Two” minus “One”)"
    exported = [(row["measure"], row.get("round"), row["value"]) for row in MEASURES.listed(study)]
    assert {("changes.gain.mean", None, 0.5), ("parts.one.naming.success_by_round", 6, 0.5)} <= set(exported)

    transcript.write_csv(study.sessions.filter(name__in=result["sessions"]), file := io.StringIO())
    upload = TranscriptUpload.objects.create(user=admin_user, name="n", slug="n", transcript=file.getvalue().encode())
    copy = importing.import_upload(admin_user, upload)
    assert (copy.sessions.firsts().count(), copy.sessions.count()) == (2, 4)
    plans.set_plan(None, copy, PLAN)
    for name, one in analysed(copy)["sessions"].items():
        assert [one[key] for key in ("order", "changes")] == [
            result["sessions"][name][key] for key in ("order", "changes")
        ]


@pytest.mark.slow
def test_an_edit_of_one_game_sets_the_earlier_sessions_apart(make_parts, play):
    condition = make_parts(ONE, TWO)
    for memory in (5, 5, 2):
        parts.set_settings([condition], {"memory": memory}, "two")
        condition.refresh_from_db()
        for game in started(condition):
            play(game)
    tables = study_tables(condition.study.analysis)
    design = plans.design_with_sessions(condition.study, set(tables.turns["session"]))
    result = pipeline.analyse(*tables, design=design)
    assert {name: len(own["sessions"]) for name, own in result["conditions"].items()} == {
        condition.name: 1,
        f"{condition.name} (design 1)": 2,
    }


def test_the_plan_follows_its_parts_and_keeps_them(make_condition):
    study = make_condition(game="naming").study
    plans.set_plan(None, study, {"outcomes": ["naming.final_success"], "effect": {"naming.final_success": 0.1}})
    parts.add_part(study, Part(kind="game", game="naming", title="Again"))
    parts.rename_part(first := study.parts.first(), "one")
    section = plans.section_of(study)
    assert (section["outcomes"], section["effect"]) == (SIDES[:1], {SIDES[0]: 0.1})
    with pytest.raises(InputError, match="The analysis plan rests on"):
        parts.remove_part(first)


def test_the_budget_and_the_preregistration_cover_every_part(make_parts):
    wave = {"name": "later", "text": "Welcome back.", "after_days": 7, "pay": 2}
    study = make_parts(ONE, TWO, wave, counterbalance=["one", "two"], base_fee=3).study
    plans.set_plan(None, study, PLAN)
    design, assumed = plans.design_of(study), Assumptions(sessions=1, bonus=0, no_shows=0, round_seconds=10)
    needs = needs_of(study, design, assumed, {})
    waits = float(most_waiting_pay(study))
    assert waits > 0 and needs["money"]["pay"] == pytest.approx(4 * (3 + 2 + waits))
    assert needs["minutes"] == [17, 17]
    draft = preregistration.draft(design, needs, materials=read_materials(study))
    for words in (f"`gain` is `{SIDES[1]}` minus `{SIDES[0]}`", "Welcome back.", "orders of: one; two", "its groups"):
        assert words in draft
