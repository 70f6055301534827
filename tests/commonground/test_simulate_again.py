"""What `simulate` does to a site and a folder that were there before it. No worker is started."""

import base64
import hashlib
import json
import uuid
from concurrent.futures import wait
from io import BytesIO

import pytest
from PIL import Image

from calls.caller import Caller
from calls.models import ModelCall
from commonground import simulation
from commonground.baseline import write_baseline
from commonground.running.processes import Supervisor
from language.errors import InputError
from sessions import engine
from sessions.agents import default_endpoint
from sessions.game import Move
from sessions.models import Seat, Sweep, Turn
from sessions.sweeps import feeding, sweeps
from studies.design.study_file import load_study, parse_study_file
from studies.endpoints import find_endpoint, save_endpoint
from studies.models import Endpoint

STUDY = 'name = "Trial"\nsessions_per_condition = 3\n[defaults]\nseats = 2\nagents = 2\nrounds = 1\n'
DEBATE = 'name = "Debate"\n[defaults]\ngame = "opinion"\nseats = 2\nagents = 2\nrounds = 1\n'
QUESTIONNAIRE = '[[questionnaires]]\ntemplate = "demographics"\n'


def with_figure(colour):
    picture = Image.new("RGB", (64, 64), "white")
    picture.paste(colour, (16, 16, 48, 48))
    picture.save(png := BytesIO(), "PNG")
    return f'{STUDY}figure = "own"\n[figures]\nown = "{base64.b64encode(png.getvalue()).decode()}"\n'


@pytest.fixture
def environment(db, monkeypatch, loopback):
    def set_to(path, key="", model="m"):
        for name, value in {"URL": path and loopback.url + path, "MODEL": model, "KEY": key}.items():
            monkeypatch.setenv(f"COMMONGROUND_LLM_{name}", value)

    return set_to


@pytest.fixture
def begin(environment, monkeypatch, tmp_path):
    """Runs the command until its sweep has some sessions under way, where it pauses."""

    def pause(sweep, running):
        feeding.feed(sweep)
        turn = Turn.objects.filter(status="open").first()
        engine.record(turn, Move("A fox that sits."))
        ModelCall.objects.create(turn=turn)
        sweeps.pause(None, sweep)

    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(Supervisor, "add", lambda *_: None)
    monkeypatch.setattr(simulation, "_watch", pause)
    environment("/own")

    def run(text=STUDY, says="again to resume"):
        with pytest.raises(InputError, match=says):
            simulation.simulate(parse_study_file(text), tmp_path, sweeps.Budget())
        return Sweep.objects.exclude(reason=sweeps.CUT_SHORT).get()

    return run


def test_a_simulation_that_was_stopped_while_opening_its_sessions_starts_anew(begin, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(sweeps, "store_sessions", lambda *_: 1 / 0)
        begin()
    begin()
    assert [(each.status, each.sessions.count()) for each in Sweep.objects.all()] == [("cancelled", 0), ("paused", 3)]


def called():
    return {(seat.endpoint.url.rpartition("/")[2], seat.endpoint.target().key) for seat in Seat.objects.all()}


def test_a_default_chosen_in_the_admin_outlasts_a_restart(environment, loopback):
    environment("/site")
    default_endpoint.configure()
    chosen = save_endpoint(None, Endpoint(name="other", url=loopback.url, is_default=True))
    assert default_endpoint.configure() == chosen


@pytest.mark.parametrize("named", ["", 'endpoint = "default"\n'])
def test_another_server_leaves_the_endpoints_of_the_site_untouched(begin, environment, named):
    environment("/site", "site-key")
    site = default_endpoint.configure()
    before = Endpoint.objects.values().get()
    environment("/own", "own-key")
    begin(STUDY + named)
    assert Endpoint.objects.values().get(id=site.id) == before and find_endpoint("") == site
    assert called() == {("own", "own-key")}


def test_the_server_of_the_site_is_shared_with_it_whatever_the_model(begin, environment):
    environment("/site", "site-key")
    default_endpoint.configure()
    environment("/site", "site-key", "larger")
    begin()
    assert (Endpoint.objects.get().model, {seat.model for seat in Seat.objects.all()}) == ("m", {"larger"})


def test_a_sweep_resumes_with_another_address_and_key_or_with_none(begin, environment):
    sweep = begin()
    for address in ("/moved", ""):
        environment(address, "new-key")
        assert begin() == sweep and called() == {("moved", "new-key")}
    assert {each.design["models"][0]["endpoint_id"] for each in sweep.sessions.all()} == {Endpoint.objects.last().id}


@pytest.mark.parametrize(
    ("first", "second", "part"),
    [(STUDY, STUDY + QUESTIONNAIRE, "questionnaires"), (with_figure("red"), with_figure("blue"), "figures")],
    ids=["questionnaires", "figures"],
)
def test_a_changed_file_is_refused_and_the_first_still_resumes(begin, first, second, part):
    sweep = begin(first)
    begin(second, says=f"differs in its {part}")
    assert begin(first) == sweep


@pytest.mark.parametrize(("colour", "slug"), [("red", "trial"), ("blue", "trial-2")])
def test_a_loaded_study_is_played_only_if_it_has_the_figures_of_the_file(begin, colour, slug):
    load_study(None, parse_study_file(with_figure("red")))
    assert begin(with_figure(colour)).study.slug == slug


def test_a_folder_of_the_first_release_resumes(begin, environment, tmp_path):
    environment("/site")
    default_endpoint.configure()
    sweep = begin(STUDY + QUESTIONNAIRE)
    hashed = (
        b'[{"name": "Trial", "sessions_per_condition": 3, "slug": "trial"}, '
        b'[{"agents": 2, "game": "description", "name": "Condition 1", "rounds": 1, "seats": 2}], ["m"]]'
    )
    record = {"study": "trial", "sweep": str(sweep.uuid), "design": hashlib.sha256(hashed).hexdigest()}
    (tmp_path / "simulation.json").write_text(json.dumps(record))
    environment("/moved")
    assert begin(STUDY + QUESTIONNAIRE) == sweep and called() == {("moved", "")}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ["turns.csv", "turns.study.toml", "probes.csv", "agent_answers.csv"])
def test_a_file_of_ones_own_is_not_overwritten(begin, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} .* Move it, or choose another --out"):
        simulation.simulate(parse_study_file(STUDY), tmp_path, sweeps.Budget())
    assert contents(tmp_path) == {name: b"mine"} and not Sweep.objects.exists()


def test_the_run_of_another_home_is_not_overwritten(begin, tmp_path):
    begin()
    Sweep.objects.update(uuid=uuid.uuid4())
    before = contents(tmp_path)
    begin(says="another COMMONGROUND_HOME")
    assert contents(tmp_path) == before


@pytest.fixture
def finish(begin, monkeypatch, tmp_path):
    """Runs the command to its end, and calls `meanwhile` as the sweep plays."""

    def run(meanwhile=lambda sweep: None):
        def play(sweep, running):
            meanwhile(sweep)
            feeding.feed(sweep)
            caller = Caller(Seat.objects.first().endpoint_id)
            while caller.step():
                wait([attempt.future for attempt in caller.under_way.values()])
                feeding.feed(sweep)

        monkeypatch.setattr(simulation, "_watch", play)
        return simulation.simulate(parse_study_file(DEBATE), tmp_path, sweeps.Budget())

    return run


def test_results_are_written_again_unless_they_were_edited(finish, environment, tmp_path):
    environment("/")
    finish()
    written = contents(tmp_path)
    (tmp_path / "turns.csv").unlink()
    finish(), finish()
    assert contents(tmp_path) == written
    (tmp_path / "turns.csv").write_bytes(coded := written["turns.csv"].replace(b"session", b"my_code,session", 1))
    with pytest.raises(InputError, match="was not written by this command, or has been edited"):
        finish()
    assert (tmp_path / "turns.csv").read_bytes() == coded


def test_the_study_file_beside_the_turns_is_the_one_that_was_played(finish, environment, tmp_path):
    def edit(sweep):
        condition = sweep.study.conditions.get()
        condition.values = condition.values | {"rounds": 7}
        condition.save()

    environment("/")
    finish(edit)
    assert parse_study_file((tmp_path / "turns.study.toml").read_text()).conditions[0]["rounds"] == 1


def test_a_baseline_replaces_only_a_baseline(tmp_path):
    for _ in range(2):
        path = write_baseline(parse_study_file(DEBATE), tmp_path)
    path.write_text("participant,score\n")
    with pytest.raises(InputError, match="choose another --out"):
        write_baseline(parse_study_file(DEBATE), tmp_path)
    assert path.read_text() == "participant,score\n"
