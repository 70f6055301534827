"""A study's codes, a model's labelling through the queue, and labels from people and from files."""

import json
import tomllib

import pytest
from django.core.exceptions import PermissionDenied

from analysis import tasks
from analysis.models import Analysis, CachedValue, DrawnText, Label, TranscriptUpload
from analysis.site import coding, importing, labelling, labels, plans, runs
from analysis.site.codes import codes_of
from analysis.site.label_import import import_labels
from analysis.site.lease import LeaseLost, RunLease
from analysis.site.sample import draw_sample
from analysis.site.study_tables import study_tables
from benchmarks.loopback import prompt_text
from calls import direct
from calls.models import ModelCall
from governance.package.tables.prompts import label_prompt_rows
from language.errors import InputError
from sessions.models import Turn
from sessions.seating import games
from sessions.seating.lifecycle import open_session, start_session
from sessions.sweeps.sweeps import Budget
from studies.design import freeze
from studies.design.study_file import dump_study, load_study, parse_study_file
from studies.models import Endpoint, Participant
from tests.fixtures.conversation import say, stay

ASKS = {"key": "asks", "question": "Does it ask?", "options": ["No", "Yes"], "context": 1}
TALK = ["Why A?", "It is a vowel.", "And 7?", "Fine."]
HEADER = "session,message,code,label,coder,chance\n"


@pytest.fixture
def study(admin_user, endpoint, loopback, monkeypatch):
    """Two imported sessions of four messages, and a model that says Yes to a question mark."""
    monkeypatch.setattr(direct, "BACKGROUND_POLL_SECONDS", 0.01)
    loopback.respond = lambda body: json.dumps({"label": "Yes" if "?" in prompt_text(body).splitlines()[-1] else "No"})
    rows = [f"discussion,{name},{n},p{n % 2},{name} {text}" for name in "ab" for n, text in enumerate(TALK, 1)]
    data = "\n".join(["game,session,message,player,text", *rows]).encode()
    upload = TranscriptUpload.objects.create(user=admin_user, name="n", slug="n", transcript=data)
    plans.set_codes(None, imported := importing.import_upload(admin_user, upload), [ASKS])
    return imported


def start(study, **caps):
    return coding.start_coding(None, study, "", "m", Budget(**caps))


def work(study):
    """Do what a new worker would before it analyses, and return the run's status."""
    Analysis.objects.update(leased_until=None)
    assert (lease := RunLease(study.id)).take()
    labelling.label_texts(study, lease)
    return coding.coding_status(study)


def given(study):
    return [(row["session"], row["message"], row["label"], row["chance"]) for row in labels.label_rows(study)]


@pytest.mark.slow
def test_a_budget_stops_the_model_and_resuming_asks_only_for_the_rest(study, loopback):
    assert coding.estimate_coding(None, study, "", "m").calls == 8 and not loopback.requests
    start(study, max_calls=3)
    with pytest.raises(InputError, match="already"):
        start(study)
    stopped = work(study)
    assert [stopped[key] for key in ("state", "done", "calls", "unlabelled_sessions")] == ["stopped", 3, 3, ["b"]]
    assert stopped["reason"].startswith("The budget is spent")
    assert start(study).total == 5 and work(study)["state"] == "finished"
    assert len(loopback.requests) == 8 and set(ModelCall.objects.values_list("used_for", "reply")) == {("code", "")}
    assert sorted(given(study)) == [(s, n, "Yes" if n % 2 else "No", None) for s in "ab" for n in (1, 2, 3, 4)]
    sent = [body["messages"] for body in loopback.requests]
    assert all(request.messages in sent for _, request in coding.label_prompts(study))
    assert {row["absent_because"] for row in label_prompt_rows(study)} == {None}


@pytest.mark.slow
def test_a_worker_that_dies_after_recording_a_call_does_not_repeat_it(study, loopback, monkeypatch):
    Endpoint.objects.update(concurrency=1)
    start(study)
    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(direct._Batch, "follow_up", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        work(study)
    assert ModelCall.objects.count() == 1 and not Label.objects.exists()
    assert work(study)["done"] == 8 == len(loopback.requests)


def after_the_first_call(monkeypatch, happen):
    Endpoint.objects.update(concurrency=1)
    monkeypatch.setattr(direct._Batch, "follow_up", lambda *_: [happen])


def test_stopping_keeps_what_was_paid_for_and_sends_no_more(study, loopback, monkeypatch):
    start(study)
    after_the_first_call(monkeypatch, lambda: coding.stop_coding(None, study))
    assert (work(study)["state"], len(given(study)), len(loopback.requests)) == ("stopped", 1, 1)


def test_an_approval_that_is_taken_back_stops_the_sending(study, loopback, approve, monkeypatch):
    protocol = approve(study)
    start(study)
    after_the_first_call(monkeypatch, protocol.endpoints.clear)
    assert "does not allow" in work(study)["reason"] and len(loopback.requests) == 1
    with pytest.raises(InputError, match="does not allow"):
        start(study)


def test_an_answer_that_is_under_way_during_an_erasure_is_dropped(study, monkeypatch):
    start(study)
    lease_jobs = direct._BatchCaller.lease
    monkeypatch.setattr(direct._BatchCaller, "lease", lambda *given: (lease_jobs(*given), runs.forget(study))[0])
    with pytest.raises(LeaseLost):
        work(study)
    assert not Label.objects.exists() and not CachedValue.objects.exists()


@pytest.mark.slow
def test_an_unreadable_reply_is_counted_and_asked_for_again_only_by_a_new_run(study, loopback):
    readable = loopback.respond
    loopback.respond = lambda body: "Hm" if prompt_text(body).endswith('"b Fine."') else readable(body)
    start(study)
    assert [work(study)[key] for key in ("state", "unreadable")] == ["finished", 1] and len(given(study)) == 7
    loopback.respond = readable
    assert start(study).total == 1 and work(study)["unreadable"] == 0


def test_labels_belong_to_the_wording_that_they_answered(study, admin_user):
    turn = Turn.objects.get(session__name="a", message=1)
    Analysis.objects.update(hinted_at=None)
    labels.store_label(study, turn.id, codes_of(study)[0], admin_user, "Yes")
    assert Analysis.objects.get().hinted_at, "The analysis waits for further labels."
    start(study)
    plans.set_codes(None, study, [ASKS | {"question": "Is it rude?"}])
    status = coding.coding_status(study)
    assert (given(study), status["set_aside"], status["state"]) == ([], {"asks": 1}, "stopped")
    plans.set_codes(None, study, [ASKS | {"sample": 2}])
    assert given(study) == [("a", 1, "Yes", None)] and not labels.labels_set_aside(study)


def test_an_imported_file_brings_its_sample_and_its_people_get_pseudonyms(study):
    file = HEADER + "a,1,asks,yes,Ann Lee,0.5\na,2,asks,,,0.5\na,1,asks,No,model:x,\n"
    assert import_labels(None, study, file.encode(), "l.csv") == {"labels": 2, "drawn": 2, "replaced": 0}
    assert given(study) == [("a", 1, "Yes", 0.5), ("a", 1, "No", None), ("a", 2, None, 0.5)]
    assert "Ann" not in str(list(labels.label_rows(study)))
    assert import_labels(None, study, file.replace("yes", "no").encode(), "l.csv")["replaced"] == 1
    with pytest.raises(InputError, match="another sample"):
        import_labels(None, study, (HEADER + "a,3,asks,No,Bo,0.25\n").encode(), "l.csv")
    assert (Label.objects.count(), DrawnText.objects.count()) == (2, 2)


def test_codes_travel_in_the_study_file_and_freeze_with_it(team):
    before = freeze.current_design(team.study)
    assert "codes" not in tomllib.loads(before[0])
    freeze.freeze(team.study)
    with pytest.raises(InputError, match="amendment"):
        plans.set_codes(team.owner, team.study, [ASKS])
    assert freeze.current_design(team.study) == before
    plans.set_codes(team.owner, team.study, [ASKS, {"key": "warm", "question": "How warm?", "scale": [1, 5]}], "Added")
    file = parse_study_file(dump_study(team.study).replace('slug = "ours"', 'slug = "copy"'))
    assert codes_of(load_study(None, file)) == codes_of(team.study) and team.study.amendments.count() == 1
    for refused in (
        lambda: plans.set_codes(team.analyst, team.study, [], "No"),
        lambda: coding.start_coding(team.analyst, team.study, "", "m", Budget()),
        lambda: coding.stop_coding(team.outsider, team.study),
        lambda: import_labels(team.analyst, team.study, b"", "l.csv"),
    ):
        with pytest.raises(PermissionDenied):
            refused()


@pytest.mark.slow
def test_a_long_run_gives_the_worker_back_and_is_analysed_only_at_its_end(study, monkeypatch):
    monkeypatch.setattr(labelling, "SLICE_SECONDS", 0)
    start(study)
    for done in (4, 8):
        tasks.analyse_study(study.id)
        assert coding.coding_status(study)["done"] == done and runs.status(study)["state"] == "waiting"
    assert work(study)["state"] == "finished"


@pytest.mark.slow
def test_the_texts_of_every_part_are_labelled_apart(make_parts, play_round, clock, endpoint, approve):
    talk = {"name": "talk", "game": "discussion", "rounds": 1, "minutes": 1}
    condition = make_parts(*({"name": name, "game": "naming", "rounds": 1} for name in ("one", "two")), talk)
    people = [Participant.objects.create(study=(study := condition.study), step="game") for _ in range(4)]
    *earlier, last = start_session(None, open_session(None, condition), people).games
    for game in earlier:
        games.begin(game)
        game.refresh_from_db()
        play_round(game, lambda turn: turn.session.settings.names[0])
    games.begin(last)
    stay(clock, last, 3)
    say(last.seats.first(), "Shall we?")
    stay(clock, last, 61)
    plans.set_codes(None, study, [ASKS], "Added later")
    approve(study)
    start(study)
    assert work(study)["state"] == "finished"
    table = labels.study_labels(study, study_tables(Analysis(study=study)).turns)
    assert table["part"].value_counts().to_dict() == {"talk": 1, "one": 4, "two": 4}


def imported_with_codes(user, *lines):
    upload = TranscriptUpload.objects.create(user=user, name="n", slug="n", transcript="\n".join(lines).encode())
    plans.set_codes(None, imported := importing.import_upload(user, upload), [ASKS])
    return imported


def test_labels_by_a_transcripts_own_numbers_never_land_on_the_renumbered_neighbour(admin_user):
    rows = [f"discussion,a,{n},p{n % 2},{text}" for n, text in enumerate(TALK)]
    study = imported_with_codes(admin_user, "game,session,message,player,text", *rows)
    with pytest.raises(InputError, match="numbered the messages of session a anew"):
        import_labels(None, study, f"{HEADER}a,2,asks,Yes,Ann,".encode(), "l.csv")
    with pytest.raises(InputError, match="no text at message 2, player p0"):
        import_labels(None, study, f"player,{HEADER}p0,a,2,asks,Yes,Ann,".encode(), "l.csv")
    import_labels(None, study, f"player,{HEADER}p0,a,3,asks,Yes,Ann,".encode(), "l.csv")
    assert Label.objects.get().turn.text == "And 7?"


def test_a_session_that_played_one_of_the_unnumbered_parts_is_sampled_too(admin_user):
    played = (("a", "one"), ("a", "two"), ("b", "one"))
    rows = [f"discussion,{name},{part},1,p{n},{TALK[n]}" for name, part in played for n in (0, 1)]
    study = imported_with_codes(admin_user, "game,session,part,round,player,text", *rows)
    assert draw_sample(None, study) == 6
    table = labels.study_labels(study, study_tables(Analysis(study=study)).turns)
    assert table["part"].value_counts().to_dict() == {"one": 4, "two": 2}
