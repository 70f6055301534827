import json
import sqlite3
import subprocess
from random import Random

import pytest
from django.apps import apps
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import connection

from analysis.models import Analysis, CachedValue, Result
from analysis.site import worker
from calls.models import ModelCall
from governance import erasure, exclusions, purge, retention
from governance.field_classes import FieldClass, erasures, fields_of
from governance.normalise import normalise
from governance.personal_copy import personal_copy
from payments.ledger import owed
from questionnaires.models import Interview, Questionnaire
from sessions import transcript
from sessions.models import Prediction, Replay, Session, Turn
from sessions.replay.branching import branch, play_recorded
from studies import audit
from studies.models import Amendment, Figure, Participant, RecruitmentId, Study, Verdict, Withdrawal
from studies.ownership import within

MARKER, PID = "quokkamarker", "5f3a9prolificmarker"
SAID = f'A "{MARKER}" by the café, sitting.'


def files_holding(text):
    # In another process: closing a database file here would drop this process's locks on it.
    search = subprocess.run(["grep", "-rlaF", text, settings.HOME], capture_output=True, text=True)
    assert search.returncode in (0, 1), search.stderr
    return search.stdout.splitlines()


@pytest.fixture
def game(team, approve, consent_form, make_session, play_round, leave_traces):
    """`game()` plays until a person has typed the marker and an agent has copied it. It gives (session, person)."""

    def play(**values):
        approve(team.study)
        consent_form(team.study)
        session = make_session(study=team.study, name="Played", **{"game": "opinion", "agents": 2} | values)
        seat = session.seats.filter(kind="human").first()
        play_round(session, lambda turn: SAID if turn.seat == seat else f"A fox that sits, says {turn.seat}.", 1)
        copier = session.seats.filter(kind="agent").first().turns.get(status="open")
        ModelCall.objects.create(turn=copier, reply=json.dumps({"text": SAID}), outcome="unreadable", detail=SAID)
        ModelCall.objects.create(turn=copier, reply=f"**{SAID.upper()}**")
        play_round(session, lambda turn: f"Yes: {SAID}" if turn == copier else "A bird in flight.", 1)
        seat.turns.filter(status="open").update(draft=f"Half a {MARKER}")
        leave_traces(seat.participant, f"I typed {MARKER}", PID)
        Session.objects.filter(id=session.id).update(alert=f"The server refused: {SAID}", notice=f"{PID}, please go on")
        return session, seat.participant

    return play


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("name", ["description", "opinion"])
def test_no_byte_of_the_marker_is_left_in_the_data_folder(team, game, play_round, name):
    session, person = game(game=name)
    while not session.ended_at:
        play_round(session, lambda turn: SAID if turn.seat.participant == person else "A bird in flight.", 1)
    worker.run(team.study.id)
    before = Result.objects.get(study=team.study)
    assert files_holding(MARKER) and files_holding(PID)

    page = f"/admin/studies/withdrawal/erase/{person.pk}/"
    assert "Nothing was erased" in team.client("owner").post(page, {"pseudonym": "yes"}).text
    assert team.client("owner").post(page, {"pseudonym": person.pseudonym}).status_code == 302
    assert files_holding(MARKER) == files_holding(MARKER.upper()) == files_holding(PID) == []
    assert Withdrawal.objects.get().purged_at and audit.verify().number == audit.head().number

    assert not Result.objects.filter(study=team.study).exists()
    worker.run(team.study.id)
    assert Result.objects.get(study=team.study).input_hash != before.input_hash
    assert files_holding(MARKER) == []


@pytest.mark.sqlite
@pytest.mark.django_db(transaction=True)
def test_rows_that_moved_between_pages_leave_nothing_behind(team):
    person, other = (Participant.objects.create(study=team.study) for _ in range(2))
    random = Random(1)
    for number in range(300):
        (person if number % 3 else other).messages.create(text=MARKER if number % 3 else "x")
    for message in other.messages.all():
        other.messages.filter(id=message.id).update(text="x" * random.randrange(900))
    erasure.erase(None, person)
    assert files_holding(MARKER) == [] and other.messages.count() == 100


@pytest.mark.sqlite
@pytest.mark.django_db(transaction=True)
def test_a_long_reader_only_delays_the_clearing(game):
    _, person = game()
    reader = sqlite3.connect(connection.settings_dict["NAME"])
    reader.execute("BEGIN").execute("SELECT * FROM play_turn").fetchone()
    assert erasure.erase(None, person) and Withdrawal.objects.get().purged_at is None
    reader.close()
    retention.apply_retention()
    assert Withdrawal.objects.get().purged_at and files_holding(MARKER) == []


@pytest.mark.sqlite
@pytest.mark.django_db(transaction=True)
def test_the_clearing_is_put_off_for_a_lobby_but_not_for_an_abandoned_tab(team, monkeypatch, clock):
    monkeypatch.setattr(purge, "QUICK_BYTES", 0)
    Participant.objects.create(study=team.study, step="lobby", seen_at=clock.now)
    Session.objects.update(status="finished")
    assert not purge.clear_free_space() and purge.is_waiting()
    erasure.erase(None, Participant.objects.create(study=team.study))
    assert Withdrawal.objects.get().purged_at is None
    clock.skip(60)
    retention.apply_retention()
    assert not purge.is_waiting() and Withdrawal.objects.get().purged_at


def fields_holding(*texts):
    return {
        str(field)
        for model in apps.get_models()
        for field in model._meta.fields
        for value in model._base_manager.values_list(field.attname, flat=True)
        if any(text in str(value).lower() for text in texts)
    }


@pytest.mark.parametrize("by", ["owner", "retention"])
def test_no_field_of_any_table_holds_the_person_afterwards(
    team, game, play_round, approve, clock, by, django_capture_on_commit_callbacks
):
    session, person = game()
    exclusions.exclude(None, session, "A mistake.")
    exclusions.include(None, session)
    Amendment.objects.create(study=team.study, number=1, at=clock.now)
    figure = Figure.objects.create(study=team.study, name="Ours")
    Verdict.objects.create(figure=figure, reviewer=team.owner, is_suitable=True, at=clock.now)
    team.study.sweeps.create()
    session.announcements.create(round=1, group=1, after=0, seconds=0)
    team.study.job_failures.create(job="Reading")
    probe = Questionnaire.objects.create(study=team.study, stage="probe")
    asked = Interview.objects.create(seat=session.seats.filter(kind="agent").first(), questionnaire=probe, round=1)
    asked.calls.create(reply=SAID, detail=SAID)
    while not session.ended_at:
        play_round(session, "A bird in flight.", 1)
    derived = Study.objects.create(name="Replay", slug=".replay", origin="replay", source=team.study)
    Replay.objects.create(study=derived, mode="rerun")
    play_recorded(replayed := branch(session, derived.conditions.create(name="A"), None, 1))
    Prediction.objects.create(turn=replayed.turns.last(), status="answered", text=SAID, values={"said": SAID})
    for field in fields_of(FieldClass.NOTE):
        within(field.model._base_manager.all(), Study.objects.filter(id=team.study.id)).update(**{field.name: PID})
    assert fields_holding(MARKER, PID) > set(map(str, fields_of(FieldClass.NOTE) + fields_of(FieldClass.REPLY)))

    if by == "owner":
        with django_capture_on_commit_callbacks(execute=True):  # Its replays' rows go right after the commit.
            erasure.erase(team.owner, person)
    else:
        approve(team.study, keep_responses_days=1)
        clock.skip(2 * 86_400)
        retention.apply_retention()
    assert fields_holding(MARKER, PID) == set() and audit.verify()
    for each in erasures():
        for field in each.responses:
            assert all(value == field.get_default() for value in each.rows(person).values_list(field.name, flat=True))


def test_a_reason_goes_only_if_it_names_or_quotes_the_person(game):
    session, person = game()
    person.messages.create(text="Nothing")
    reasons = [f"The same person as {PID}.", f"Said 'i typed {MARKER}' in the chat", SAID, "Wrote nothing of use."]
    for seat, reason in zip(session.seats.all(), reasons, strict=True):
        exclusions.exclude(None, seat, reason)
    erasure.erase(None, person)
    session.refresh_from_db()
    assert [seat.exclusion_reason for seat in session.seats.all()] == ["[erased]"] * 3 + reasons[3:]
    assert session.alert == session.notice == "[erased]"


def test_only_a_players_first_erasure_costs_the_study_its_analysis(team, game):
    _, person = game()
    scores = {"study": team.study, "kind": "judge", "key": "paid for", "value": "1"}
    CachedValue.objects.create(**scores)
    erasure.withdraw(Participant.objects.create(study=team.study))
    assert CachedValue.objects.exists()
    erasure.withdraw(person)
    CachedValue.objects.create(**scores)  # its key is free again
    erasure.withdraw(person)
    assert CachedValue.objects.exists()


def test_withdrawing_mid_game_leaves_the_others_playing(game, play_round):
    session, person = game()
    erasure.withdraw(person)
    assert (person.outcome, person.seat.turns.exclude(text="", draft="", values={}).count()) == ("withdrawn", 0)
    assert session.seats.get(participant=person).departure == "withdrawn"
    assert [call.reply for call in ModelCall.objects.all()] == ["[erased]", "[erased]"]
    while not session.ended_at:
        play_round(session, "A bird in flight.", 1)
    texts = [row["text"] for row in transcript.rows(session)]
    assert session.status == "finished" and MARKER not in str(texts)
    assert sum(text.startswith("A fox") for text in texts) == 3
    assert owed(person).base_fee > 0 and person.consents.exists()


def test_the_last_person_to_withdraw_ends_the_session(game):
    session, person = game(agents=3)
    erasure.withdraw(person)
    session.refresh_from_db()
    assert (session.status, session.end_reason) == ("aborted", "Everyone left.")


def test_only_an_owner_erases_and_a_repeat_changes_nothing(team, game):
    _, person = game()
    for actor in (team.experimenter, team.analyst, team.auditor, team.outsider):
        with pytest.raises(PermissionDenied):
            erasure.erase(actor, person)
    first = erasure.withdraw(person, keep_id_for_pay=True)
    assert RecruitmentId.objects.filter(participant=person).exists()
    assert erasure.withdraw(person, keep_id_for_pay=True) == first == erasure.erase(team.owner, person)
    assert not RecruitmentId.objects.filter(participant=person).exists()
    log = str(list(team.study.audit_entries.values()))
    assert log.count("participant erased") == 2 and MARKER not in log and PID not in log


def test_a_text_taken_from_an_agent_stays_the_agents(make_session, play_round):
    session = make_session(game="opinion", seats=2, agents=1)
    person = session.seats.get(kind="human").participant
    play_round(session, lambda turn: "no" if turn.seat.participant else "Not known, I think.", 1)
    play_round(session, "Not known, I think.", 1)
    erasure.erase(None, person)
    assert [turn.text for turn in Turn.objects.filter(seat__kind="agent", round__lt=2)] == ["Not known, I think."] * 2


@pytest.mark.parametrize("text", ["A fox,\nsitting.", "座っている狐", "🦊🦊 'é'", "..."])
def test_a_copy_is_known_however_it_was_quoted(text):
    for quoted in (json.dumps(text), json.dumps(text, ensure_ascii=False), f"**{text.upper()}**"):
        assert normalise(text) in normalise(quoted)


def test_a_copy_holds_one_persons_data_and_nobody_elses(team, game):
    _, person = game()
    own = personal_copy(None, person)
    assert own["turns"][0]["text"] == SAID and own["turns"][-1]["draft"] == f"Half a {MARKER}"
    assert all(MARKER in str(own[part]) for part in ("answers", "chat", "screening")) and PID in str(own)
    assert "A fox" not in str(own) and "agent" not in str(own) and person.token not in str(own)

    assert PID in team.client("owner").get(f"/admin/studies/withdrawal/copy/{person.pk}/").text
    assert team.study.audit_entries.filter(actor="owner", action=audit.IDENTIFIERS_VIEWED).count() == 1
    team.owner.memberships.update(sees_identifiers=False)
    assert PID not in str(personal_copy(team.owner, person))
    erasure.withdraw(person)
    assert MARKER not in str(personal_copy(None, person))


def test_the_uploaded_scores_of_an_erased_text_go_with_it(team, django_capture_on_commit_callbacks):
    seat = team.other_session.seats.first()
    seat.turns.update(text="Only  mine")
    scores = [{"text": text, "analogical": 1} for text in ("only mine", f"{team.secret} text")]
    Analysis.objects.update_or_create(study=team.other, defaults={"judge_scores": scores})
    with django_capture_on_commit_callbacks(execute=True):
        erasure.erase(None, seat.participant)
    assert Analysis.objects.get(study=team.other).judge_scores == scores[1:]
