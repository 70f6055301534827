"""A session's own page, and its live monitor."""

import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from calls.models import ModelCall
from portal.admin.hub import admin_url
from sessions.models import Session
from studies import audit
from studies.models import Participant, Study
from studies.participants import support

NASTY = '<script>alert(1)</script>, {{ 7|add:7 }} "=1+1"'


@pytest.fixture
def study(team):
    """The team's study, freed of the need for approval."""
    Study.objects.update(origin="demo")
    return Study.objects.get(id=team.study.id)


@pytest.fixture
def session(study, make_session):
    return make_session(study=study, name="Live", game="opinion", agents=1)


@pytest.fixture
def control(team):
    def send(session, do, role="experimenter", **data):
        response = team.client(role).post(admin_url("play_session_control", session.id), {"do": do} | data)
        session.refresh_from_db()
        return response

    return send


def board(team, session):
    return team.client("owner").get(admin_url("play_session_board", session.id))


def test_turns_are_read_and_downloaded_exactly(team, session, play_round):
    play_round(session, NASTY, stance=1)
    client = team.client("analyst")
    turns = client.get(admin_url("play_turn_changelist", session=session.id)).text
    assert "&lt;script&gt;alert(1)" in turns and team.secret not in turns
    rows = list(csv.DictReader(io.StringIO(client.get(admin_url("play_session_transcript", session.id)).text)))
    assert [row["text"] for row in rows] == [NASTY] * 4
    assert team.study.audit_entries.get(action=audit.EXPORTED).actor == "analyst"
    assert team.client("auditor").get(admin_url("play_session_transcript", session.id)).status_code == 403


def test_a_rehearsal_is_marked_wherever_it_shows(team, study, make_session):
    session = make_session(study=study, name="Trial", purpose="rehearsal", people=1)
    urls = [admin_url(f"play_session_{name}", session.id) for name in ("change", "monitor")]
    urls += [admin_url(f"play_{kind}_changelist") for kind in ("session", "seat", "turn")]
    assert all(f"{session.name} (rehearsal)" in team.client("owner").get(url).text for url in urls)


def test_a_session_is_opened_and_started_with_those_present(team, study, control):
    opened = team.client("owner").post(admin_url("play_session_add", study=study.id), follow=True)
    session = opened.context["session"]
    assert session.schedule_entry.condition == team.condition
    assert "at least" in control(session, "start").json()["message"]
    for seconds in (0, 1, 60):
        Participant.objects.create(study=study, step="lobby", seen_at=timezone.now() - timedelta(seconds=seconds))
    assert "<strong>2</strong> of 4 people" in board(team, session).text
    control(session, "start")
    assert (session.status, session.seats.count()) == ("running", 2)


def test_opening_without_approval_says_why(team):
    page = team.client("owner").post(admin_url("play_session_add", study=team.study.id))
    assert "approval" in page.text and not team.study.sessions.exists()


def test_the_board_shows_presence_flags_the_clock_and_the_endpoint(team, clock, session, play_round):
    here, *_ = session.seats.filter(kind="human")
    play_round(session, lambda turn: NASTY if turn.seat == here else None, stance=0)
    here.participant.flags.create(kind="paste")
    turn = session.turns.get(seat__kind="agent")
    for seconds, outcome in [(1, "answered"), (2, "unreadable"), (6, "answered"), (30, "error")]:
        ModelCall.objects.create(turn=turn, seconds=seconds, outcome=outcome, detail=f"It was {outcome}.")
    Session.objects.update(alert="The key was refused.")
    clock.skip(50)
    session.seats.filter(id=here.id).update(seen_at=clock.now)
    page = board(team, session)
    assert (page.context["seconds_left"], page.context["answered"], page.context["asked"]) == (130, 1, 4)
    assert [row["seat"] for row in page.context["seats"] if row["is_present"]] == [here]
    for words in ("Pasted 1", "median 2.0 s, slowest 6.0 s", "It was error.", "The key was refused.", "&lt;script"):
        assert words in page.text


def test_every_control_acts_and_is_logged(team, session, control, play_round):
    first, second, _ = session.seats.filter(kind="human")
    play_round(session, lambda turn: "Rude." if turn.seat == first else None, stance=0)
    deadline = second.turns.get().deadline
    control(session, "extend", text="45")
    assert second.turns.get().deadline == deadline + timedelta(seconds=45)
    control(session, "pause")
    assert session.status == "paused"
    control(session, "resume")
    control(session, "hide", id=first.turns.get().id)
    control(session, "remove", id=first.id)
    control(session, "broadcast", text="One moment.")
    control(session, "reply", id=second.participant_id, text="Hello.")
    control(session, "abort", text="Fire alarm.")
    first.refresh_from_db()
    assert (first.turns.get().is_hidden, first.departure) == (True, "removed")
    assert second.participant.messages.get().from_researcher
    assert (session.notice, session.status, session.end_reason) == ("One moment.", "aborted", "Fire alarm.")
    assert team.study.audit_entries.filter(actor="experimenter").count() == 8


@pytest.mark.parametrize(
    ("do", "text"),
    [("extend", "x"), ("extend", "9" * 5000), ("abort", " "), ("resume", ""), ("broadcast", "\0"), ("", "")],
    ids=lambda value: ascii(value[:9]),
)
def test_a_bad_control_is_refused_with_a_message(session, control, do, text):
    response = control(session, do, text=text)
    assert response.status_code == 400 and response.json()["message"] and session.status == "running"


def test_controls_reach_no_other_session_and_need_the_right(team, session, control):
    theirs = team.other_session.seats.first()
    for do, row in [("remove", theirs), ("hide", theirs.turns.get()), ("reply", theirs.participant)]:
        assert control(session, do, id=row.id, text="x").status_code == 404
    assert [control(session, "pause", role).status_code for role in ("analyst", "outsider")] == [403, 404]


@pytest.mark.slow
def test_the_monitor_updates_without_losing_what_is_typed(live_server, team, study, make_session, play_round, page):
    session = make_session(study=study, name="Live")
    person = session.seats.first().participant
    support.ask(person, "Is this on?")
    cookie = team.client("owner").cookies["sessionid"]
    page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server.url}])
    page.goto(live_server.url + admin_url("play_session_monitor", session.id))
    page.get_by_label("Message to everyone").fill("Half a thou")
    page.get_by_label(f"Reply to {person}").press_sequentially("Yes, ")

    play_round(session)
    support.ask(person, NASTY)
    Session.objects.update(alert="Trouble.")
    for words in ("Consensus: 1.000", NASTY, "Trouble."):
        expect(page.locator("#board")).to_contain_text(words)
    page.keyboard.type("it is.\n")
    expect(page.locator(".thread .ours")).to_have_text("Yes, it is.")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    expect(page.get_by_label("Message to everyone")).to_have_value("Half a thou")

    page.goto(live_server.url + admin_url("play_session_change", session.id))
    expect(page.locator("#curve svg")).to_be_visible()
    page.goto(live_server.url + admin_url("studies_condition_change", team.condition.id))
    page.locator("summary b", has_text="Prompts").click()
    page.get_by_label("Turn prompt").fill("Round {round}: name it.")
    expect(page.locator("#preview")).to_contain_text("Round 3: name it.")
