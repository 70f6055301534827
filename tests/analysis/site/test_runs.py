import json

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.db.models.functions import Length
from django.utils import timezone

from analysis import tasks
from analysis.curves import curve_points, session_curve_svg
from analysis.models import Analysis, CachedValue, Result
from analysis.options import Options
from analysis.site import lease, runs, triggers, worker
from calls.models import Lease, ModelCall
from language.errors import InputError
from sessions.engine import controls
from sessions.models import Session
from sessions.seating import capacity
from sessions.signals import clock_ticked
from studies.models import Endpoint, Participant, Study
from studies.signals import data_changed

TEXTS = ["A grey rabbit sits.", "Two triangles and a square.", "A dog with a zzrare collar.", "A fox looks back."]
QUICK = Options(final_rounds=1, clustering_limit=0, shuffles=100)
slow = pytest.mark.slow


@pytest.fixture
def played(make_session, play_round):
    def play(**settings):
        session = make_session(rounds=2, **settings)
        runs.set_options(None, session.study, QUICK)
        for _ in range(2):
            play_round(session, lambda turn: TEXTS[turn.seat.position - 1])
        return session

    return play


@pytest.fixture
def hints(monkeypatch):
    """Ticks the clock, and returns the studies that it sent to the broker."""
    sent = []
    monkeypatch.setattr(tasks.analyse_study, "apply_async", lambda arguments, **_: sent.extend(arguments))

    def tick():
        sent.clear()
        clock_ticked.send(Session)
        return list(sent)

    return tick


def test_many_changes_send_one_task_and_a_lost_one_is_sent_again(make_condition, clock, hints):
    study = make_condition().study
    for _ in range(5):
        data_changed.send(Study, study=study)
    assert (hints(), hints()) == ([study.id], [])
    clock.skip(31)
    assert hints() == [study.id]
    worker.run(study.id)
    clock.skip(31)
    assert hints() == []
    assert runs.status(study)["state"] == "empty"


def test_an_analysis_waits_for_a_crowd_but_not_for_ever(make_study, make_session, clock, hints, monkeypatch):
    monkeypatch.setattr(capacity, "CROWD", 4)
    ended, study = make_session(game="opinion", seats=2), make_study()
    controls.abort(None, ended, "Enough.")
    assert hints() == [ended.study_id]
    Analysis.objects.all().delete()
    Participant.objects.bulk_create(Participant(study=study, seen_at=clock.now) for _ in range(2))
    runs.request(study.id)
    assert hints() == []
    with monkeypatch.context() as later:
        later.setattr(triggers, "LONGEST_WAIT_SECONDS", 0)
        assert hints() == [study.id]
    clock.skip(46)  # by when two have gone
    assert hints() == [study.id]


def test_a_long_result_is_stored_small_and_reads_back_whole(make_condition, monkeypatch):
    study, texts = make_condition().study, {"data": '{"é": "一只狐狸"}' * 100_000, "report": "<h1>Short</h1>"}
    made = {"version": 1, "provenance": {}, "curves": {}, "computed_at": timezone.now()}
    monkeypatch.setattr(worker, "_compute", lambda *_: Result(study=study, **made, **texts))
    runs.request(study.id)
    worker.run(study.id)
    assert Result.objects.values(*texts).get() == texts and Result.objects.defer("data").get().data == texts["data"]
    assert Result.objects.values_list(Length("data"), flat=True).get() < 100_000 or connection.vendor != "sqlite"


def test_a_killed_run_is_taken_over_and_can_no_longer_write(make_condition, clock, hints):
    study = make_condition().study
    runs.request(study.id)
    killed = lease.RunLease(study.id)
    assert killed.take()
    assert (hints(), lease.RunLease(study.id).take(), runs.status(study)["state"]) == ([], None, "running")
    clock.skip(61)
    assert hints() == [study.id]
    assert lease.RunLease(study.id).take()
    with pytest.raises(lease.LeaseLost):
        killed.progress(1, 2, "late")


def test_a_run_that_keeps_dying_is_given_up_until_someone_asks_again(make_condition, clock):
    study = make_condition().study
    runs.request(study.id)
    for _ in range(worker.MAX_ATTEMPTS):
        lease.RunLease(study.id).take()
        clock.skip(61)
    worker.run(study.id)
    assert "stopped 5 times" in runs.status(study)["error"]
    runs.recompute(None, study)
    assert runs.status(study)["state"] == "waiting"


def test_a_study_rests_between_runs_while_its_sweep_plays(make_session, clock):
    session = make_session("simulation", agents=4)
    runs.request(session.study_id)
    worker.run(session.study_id)
    runs.request(session.study_id)
    assert not runs.due()
    clock.skip(601)
    worker.run(session.study_id)
    runs.request(session.study_id)
    assert Analysis.objects.get().reached == 2 and not runs.due()
    Session.objects.update(status="finished")
    assert runs.due()


def test_only_those_who_design_choose_a_judge_and_only_an_approved_one(team, approve):
    with pytest.raises(PermissionDenied):
        runs.set_options(team.analyst, team.study, QUICK, judges=[("unused", "")])
    with pytest.raises(PermissionDenied):
        runs.recompute(team.auditor, team.study)
    approve(team.study).endpoints.clear()
    with pytest.raises(InputError, match="does not allow"):
        runs.set_options(team.owner, team.study, QUICK, judges=[("unused", "")])


def test_the_curve_of_an_opinion_session_leaves_out_committed_seats(make_session, play_round):
    session = make_session("simulation", game="opinion", agents=4, committed=1)
    assert session_curve_svg(session, curve_points(session)) is None
    play_round(session)
    starts = [seat.values.get("stance") for seat in session.seats.filter(role="adaptive")]
    assert curve_points(session) == {0: pytest.approx(sum(starts) / 3)}
    assert session_curve_svg(session, curve_points(session)).startswith(
        '<svg role="img" aria-label="Mean adaptive stance'
    )


@slow
def test_an_ended_session_is_analysed_goes_stale_on_exclusion_and_repeats_exactly(played, analyse_now):
    session = played()
    study, live_curve = session.study, curve_points(session)
    first = analyse_now(study)
    assert first["sessions"][session.name]["consensus"]["by_round"] == pytest.approx(
        list(live_curve.values()), abs=1e-5
    )
    assert runs.status(study) | {"state": "done", "stale": False} == runs.status(study)
    runs.recompute(None, study)
    assert analyse_now(study) == first

    session.seats.filter(position=3).update(excluded_at=timezone.now())
    data_changed.send(Study, study=study)
    assert json.loads(runs.marked(Result.objects.get(), "data"))["stale"]
    assert runs.STALE in runs.marked(Result.objects.get(), "report")
    second = analyse_now(study)
    assert second["sessions"][session.name]["seats"]["total"] == 3
    assert second["provenance"]["input_hash"] != first["provenance"]["input_hash"]
    assert CachedValue.objects.count() == 1
    runs.set_options(None, study, QUICK, include_excluded=True)
    assert analyse_now(study)["sessions"][session.name]["consensus"] == first["sessions"][session.name]["consensus"]


@slow
def test_a_rehearsal_counts_only_when_asked_for(played, analyse_now):
    session = played(purpose="rehearsal")
    assert analyse_now(session.study) is None
    runs.set_options(None, session.study, QUICK, include_rehearsals=True)
    assert list(analyse_now(session.study)["sessions"]) == [session.name]


@slow
@pytest.mark.django_db(transaction=True)
def test_a_judge_is_asked_once_a_text_and_an_erasure_reaches_everything(played, analyse_now, loopback):
    session = played()
    study = session.study
    Endpoint.objects.create(name="judge", url=loopback.url, model="m")
    loopback.respond = lambda body: '{"analogical": 0.5, "holistic": 1, "event": 0}'
    scores = [{"text": text, "analogical": 0.1, "holistic": None, "event": None} for text in TEXTS]
    runs.set_options(None, study, QUICK, judges=[("judge", "")], judge_scores=scores)
    assert analyse_now(study)["sessions"][session.name]["content"]["analogical"] == 0.5
    runs.recompute(None, study)
    running = lease.RunLease(study.id)
    running.take()
    assert len(loopback.requests) == 4 == CachedValue.objects.filter(kind="judge").count()
    assert not Lease.objects.exists()
    assert list(ModelCall.objects.values_list("used_for", "reply", "prompt_hash")) == [("judge", "", "")] * 4
    assert "zzrare" in Result.objects.get().data

    session.turns.filter(seat__position=3).update(text="")
    runs.forget(study)
    runs.forget_scores(study)
    with pytest.raises(lease.LeaseLost):
        lease.StoredCache(running, CachedValue.Kind.SESSION)["key"] = TEXTS
    assert not Result.objects.exists() and not CachedValue.objects.exists()
    assert analyse_now(study)["sessions"][session.name]["texts"]["missing"] == 2
    assert "zzrare" not in str([list(model.objects.values()) for model in (Analysis, Result, CachedValue)])
    asked = len(loopback.requests)
    runs.recompute(None, study)
    analyse_now(study)
    assert len(loopback.requests) == asked


@pytest.mark.parametrize(("router", "provider"), [("127.0.0.1", {"only": ["X"]}), ("elsewhere.invalid", None)])
def test_a_judge_keeps_to_the_providers_that_the_consent_form_names(
    make_condition, endpoint, loopback, monkeypatch, router, provider
):
    monkeypatch.setattr("language.services.OPENROUTER", router)
    study = make_condition(request_fields={"provider": {"only": ["X"]}}).study
    runs.set_options(None, study, QUICK, judges=[(endpoint.name, "")])
    loopback.respond = lambda body: '{"analogical": 0.5, "holistic": 1, "event": 0}'
    running = lease.RunLease(study.id)
    [judge], _ = worker._judges(running.take(), running, 50)
    assert judge.score(TEXTS[:1]) and [body.get("provider") for body in loopback.requests] == [provider]
