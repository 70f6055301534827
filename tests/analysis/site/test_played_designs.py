"""Reports and exports describe each session by the design that it froze, whatever its condition has become."""

import csv
import json
from io import StringIO

import pytest
from django.core.management import call_command

from analysis.models import Result
from analysis.options import Options
from analysis.site import runs
from governance.package.columns import Level
from governance.package.exports import export_folder
from portal.admin.hub import admin_url
from sessions.engine import controls
from sessions.seating.lifecycle import open_session, start_session
from studies.design import checked_settings, freeze
from studies.design.study_file import load_study, parse_study_file
from studies.endpoints import save_endpoint
from studies.models import Participant

pytestmark = pytest.mark.django_db

TREND = """name = "Trend"
[defaults]
game = "opinion"
statement = "Tea is best."
seats = 4
agents = 4
rounds = 1
[grid]
committed = [0, 1, 2]
[analysis]
outcomes = ["opinion.shift"]
"""
PEOPLE = """name = "People"
[defaults]
game = "opinion"
statement = "Tea is best."
seats = 2
rounds = 1
[[conditions]]
name = "a"
[[conditions]]
name = "b"
identity = "truth"
[analysis]
outcomes = ["opinion.shift"]
[consent]
text = "Please take part."
"""


def edit(conditions, **changes):
    for condition in conditions:
        condition.values = checked_settings(condition.study, condition.game, condition.values | changes).model_dump(
            mode="json"
        )
        condition.save()
    freeze.design_changed(None, condition.study, "edited", "A reason.")


def described(data, key):
    """By condition, the value that the report states."""
    values = data["findings"]["design"]["settings"].get(key, [])
    return {name: each["value"] for each in values for name in each["conditions"]}


def sizes(data):
    return {each["name"]: each["sessions"] for each in data["findings"]["design"]["conditions"]}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch, request):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("analysis.site.worker.render_report", lambda *_: "")


@pytest.fixture
def load(endpoint, approve):
    def load(text):
        study = load_study(None, parse_study_file(text))
        approve(study)
        return study

    return load


@pytest.fixture
def play(play_round):
    """One session of each condition. Its first `movers` adaptive seats go from 0 to 1, and the others stay."""

    def play(conditions, movers=lambda condition: 1):
        played = []
        for condition in conditions:
            people = [Participant.objects.create(study=condition.study) for _ in range(condition.settings.humans)]
            session = start_session(None, open_session(None, condition, "live" if people else "simulation"), people)
            session.seats.exclude(role="committed").update(values={"stance": 0})
            session.turns.exclude(seat__role="committed").update(values={"stance": 0})
            moving = list(session.seats.exclude(role="committed"))[: movers(condition)]
            while session.status == "running":
                play_round(
                    session,
                    stance=lambda turn, moving=moving: (
                        2 if turn.seat.role == "committed" else int(turn.round > 0 and turn.seat in moving)
                    ),
                )
            played.append(session.name)
        return played

    return play


@pytest.fixture
def from_package(tmp_path):
    def analyse(study, *flags):
        export_folder(None, study, Level.PSEUDONYMISED, tmp_path, xlsx=False)
        turns = str(tmp_path / "data/table-turns_data.csv")
        return json.loads(call_command("analyse", turns, "--json", *flags, stdout=StringIO(), stderr=StringIO()))

    return analyse


@pytest.mark.slow
def test_an_edit_after_a_simulation_moves_no_number(load, play, analyse_now, from_package):
    study = load(TREND)
    for _ in range(2):
        play(study.conditions.all(), lambda condition: condition.values["committed"])
    edit([study.conditions.last()], committed=3)
    for data in (analyse_now(study), from_package(study)):
        assert described(data, "committed") == {"committed 0": 0, "committed 1": 1, "committed 2": 2}
        trend = data["findings"]["planned"][0]
        # The shifts are 0, 1/3 and 1, so the line through 0, 1 and 2 committed seats rises by 1.
        assert (trend["name"], trend["estimate"]) == ("committed (linear trend)", pytest.approx(1))
        assert any("committed 2 (committed was 2, is now 3)" in note for note in data["notes"])


@pytest.mark.slow
def test_simulations_of_an_earlier_design_are_set_aside(load, play, analyse_now, from_package):
    study = load(TREND)
    earlier = play(study.conditions.all())
    edit(study.conditions.all(), statement="Coffee is best.")
    later = play(study.conditions.all())
    for data in (analyse_now(study), from_package(study)):
        assert list(data["sessions"]) == later
        assert set(described(data, "statement").values()) == {"Coffee is best."}
        assert [each["session"] for each in data["findings"]["left_out"]] == earlier
    report = Result.objects.get().report
    assert "were set aside: 3 sessions (statement was" in report and "Tea is best." in report

    edit(study.conditions.all(), statement="Tea is best.")
    assert list(analyse_now(study)["sessions"]) == earlier


def test_a_session_that_was_broken_off_does_not_displace_finished_ones(load, play, play_round, analyse_now):
    study = load(TREND)
    finished = play([study.conditions.first()])
    edit(study.conditions.all(), statement="Coffee is best.")
    session = start_session(None, open_session(None, study.conditions.first(), "simulation"))
    play_round(session, stance=0)
    controls.abort(None, session, "A mistake.")
    data = analyse_now(study)
    assert list(data["sessions"]) == finished and not any("ended early" in note for note in data["notes"])
    assert described(data, "statement") == {"committed 0": "Tea is best."}


@pytest.mark.slow
def test_live_sessions_before_an_amendment_are_reported_apart_unless_pooled(
    load, play, analyse_now, from_package, tmp_path
):
    study = load(PEOPLE)
    freeze.freeze(study)
    play([study.conditions.first()], lambda _: 2)
    edit(study.conditions.all(), statement="Coffee is best.")
    play(study.conditions.all(), lambda condition: int(condition.name == "b"))
    for data in (analyse_now(study), from_package(study)):
        assert sizes(data) == {"a": 1, "b": 1, "a (design 1)": 1}
        assert described(data, "statement")["a (design 1)"] == "Tea is best."
        assert data["findings"]["planned"][0]["estimate"] == pytest.approx(0.5)
        assert any("a (design 1) (1 session: statement was" in note for note in data["notes"])
    for table in ("sessions", "turns"):
        rows = csv.DictReader((tmp_path / f"data/table-{table}_data.csv").read_text().splitlines())
        versions = {(row["session"], row["design_version"]) for row in rows}
        assert versions == {("people-001", "1"), ("people-002", "2"), ("people-003", "1")}

    assert sizes(from_package(study, "--no-study")) == {"a": 1, "b": 1, "a (design 1)": 1}
    assert sizes(from_package(study, "--no-study", "--pool-designs")) == {"a": 2, "b": 1}

    runs.set_options(None, study, Options(pool_designs=True))
    for data in (analyse_now(study), from_package(study, "--pool-designs")):
        assert sizes(data) == {"a": 2, "b": 1}
        assert described(data, "statement") == {"b": "Coffee is best."}
        assert data["findings"]["planned"][0]["estimate"] == pytest.approx(0)
        assert "Sessions that differ in statement are pooled in: a." in data["notes"]


def test_an_amendment_that_nobody_played_is_not_the_design_on_record(load, play, analyse_now):
    study = load(PEOPLE)
    freeze.freeze(study)
    play(study.conditions.all())
    edit(study.conditions.all(), rounds=5)
    data = analyse_now(study)
    assert data["findings"]["design"]["frozen_hash"] == study.frozen_design.sha256
    assert described(data, "rounds") == {"a": 1, "b": 1}


def test_a_fee_or_a_prompt_that_no_model_met_makes_no_other_design(load, play, analyse_now):
    study = load(PEOPLE)
    play([study.conditions.first()])
    edit(study.conditions.all(), base_fee="9.00", temperature=0.1)
    play(study.conditions.all())
    data = analyse_now(study)
    assert sizes(data) == {"a": 2, "b": 1}
    assert "Sessions that differ in base_fee are pooled in: a." in data["notes"]


def test_renaming_a_condition_or_an_endpoint_makes_no_other_design(load, play, endpoint, analyse_now, from_package):
    study = load(TREND.replace("rounds = 1", f'rounds = 1\nendpoint = "{endpoint.name}"'))
    play(study.conditions.all())
    endpoint.name = "another name"
    save_endpoint(None, endpoint)
    study.conditions.filter(name="committed 0").update(name="none")
    play([study.conditions.first()])
    for data in (analyse_now(study), from_package(study)):
        assert sizes(data) == {"none": 2, "committed 1": 1, "committed 2": 1}
        assert [each["name"] for each in data["findings"]["design"]["factors"]] == ["committed"]
        assert not [note for note in data["notes"] if "design" in note]


def test_another_model_behind_the_same_settings_is_another_design(load, play, endpoint, analyse_now):
    study = load(TREND)
    play([study.conditions.first()])
    endpoint.model = "newer-model"
    save_endpoint(None, endpoint)
    later = play([study.conditions.first()])
    data = analyse_now(study)
    assert list(data["sessions"]) == later
    assert any("the model was test-model, not newer-model" in note for note in data["notes"])


def test_saving_a_played_condition_says_what_becomes_of_its_sessions(load, play, admin_client, form_data, told):
    study = load(PEOPLE)
    play(study.conditions.all())
    address = admin_url("studies_condition_change", study.conditions.first().id)
    for change, is_said in (({"base_fee": "9.00"}, False), ({"rounds": "2"}, True)):
        saved = admin_client.post(address, form_data(admin_client.get(address)) | change)
        assert ("as a separate condition" in told(saved)) == is_said
