"""Reading a session on its page, and following its conversations on the monitor."""

import re

import pytest
from django.urls import reverse
from django.utils.html import escape, strip_tags

from governance.log.sentences import sentences
from portal.monitor import reading
from questionnaires.models import Answer, Question, Questionnaire
from sessions.engine import controls
from sessions.game import GAMES, Move
from tests.fixtures.conversation import say, stay
from tests.fixtures.play import submit
from tests.fixtures.records import asked


@pytest.fixture
def start(talk_games, make_session, team, approve, consent_form):
    def start(game="chatting", **values):
        approve(team.study)
        consent_form(team.study)
        values = {"seats": 4, "agents": 1, "rounds": 1} | values
        session = make_session(study=team.study, name="Read", game=game, **values)
        return session, *session.seats.order_by("-kind", "id")

    return start


def words(client, session, name="reading", **query):
    page = client.get(reverse(f"admin:play_session_{name}", args=[session.id]), query)
    assert page.status_code == 200
    return " ".join(strip_tags(page.text.replace("<", " <")).split())


def assert_in_order(text, *parts):
    assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL), text


def answer(seat, stage, number, round=0):
    form, _ = Questionnaire.objects.get_or_create(study=seat.session.study, stage=stage, title=f"The {stage} sheet")
    question, _ = Question.objects.get_or_create(questionnaire=form, key=stage, kind="number", text=f"Sure ({stage})?")
    of_seat = seat if stage == "probe" or not seat.participant else None
    Answer.objects.create(participant=seat.participant, seat=of_seat, question=question, number=number, round=round)


@pytest.mark.slow
def test_a_conversation_is_read_with_all_that_happened_in_its_place(start, team, clock, monkeypatch):
    session, ann, bob, _, agent = start()
    alias = {seat: GAMES["chatting"].alias(session, seat, "member") for seat in (ann, bob, agent)}
    stay(clock, session, 5)
    say(ann, "<b>Buses</b> first")
    controls.announce(None, session, None, "Keep going")
    asked(agent, "passed")
    asked(agent, "cancelled", "Never released")
    stay(clock, session, 1)
    controls.remove_player(None, bob)
    stay(clock, session, 1)
    asked(agent, "answered", "Trams second")
    stay(clock, session, 60)
    answer(ann, "before", 17)
    answer(agent, "after", 83)
    analyst = team.client("analyst")
    expected = [
        *(
            "Sure (before)?",
            f"{alias[ann]} 17",
            "1 message, 1 pass",
            f"{alias[ann]} 0:05 &lt;b&gt;Buses&lt;/b&gt; first",
        ),
        *("Researcher 0:05 Keep going", f"{alias[bob]} was removed.", f"{alias[agent]} agent 0:07 Trams second"),
        *("Sure (after)?", f"{alias[agent]} 83"),
    ]
    assert_in_order(shown := words(analyst, session, "change"), *expected)
    assert shown.count("was removed") == 1
    assert "Never released" not in shown + analyst.get(reverse("admin:play_turn_changelist")).text
    with monkeypatch.context() as uninstalled:
        uninstalled.delitem(GAMES, "chatting")
        assert_in_order(words(analyst, session), *expected)


def test_a_discussion_of_one_round_shows_its_questions_as_asked_and_no_curve(start, team, clock):
    session, ann, *_ = start("discussion", agents=0, topic="Trams or buses?", minutes=1)
    say(ann, "Trams")
    stay(clock, session, 61)
    answer(ann, "before", 17)
    answer(ann, "after", 23)
    Question.objects.update(text="Your view? {topic}")
    shown = words(team.client("analyst"), session, "change")
    assert_in_order(shown, "Finished", *["Your view? Trams or buses?"] * 2)
    assert "Messages by round" not in shown


def test_an_exchange_is_paged_by_round_with_events_probes_and_departures(start, team, play_round, monkeypatch):
    monkeypatch.setattr(reading, "PAGE_TURNS", 8)
    session, first, *_ = start("opinion", agents=0, rounds=3, events=[{"round": 2, "max_tokens": 77}])
    for number in range(4):
        if number == 3:
            controls.remove_player(None, first)
        play_round(session, f"Said in {number}", stance=1)
    answer(first, "probe", 42, round=2)
    analyst = team.client("analyst")
    assert_in_order(early := words(analyst, session, round="nonsense"), "Rounds 0 to 1 of 3", "Said in 0", "stance 1")
    assert "Said in 2" not in early
    assert "Sure (probe)?" not in early
    late = ["Round 2 Event.", "77", "Said in 2", "Sure (probe)? P1 42", "Round 3", "Said in 3", "P1 was removed."]
    assert_in_order(words(analyst, session, round=10**30), *late)


def test_a_large_round_is_paged_by_group(start, team, monkeypatch):
    monkeypatch.setattr(reading, "ROUND_TURNS", 3)
    session, *_ = start("guessing", agents=0)
    for turn in session.turns.own().filter(role="director"):
        say(turn.seat, f"From group {turn.group}")
    assert reading.reading(session, {})["next"].endswith("?round=1&group=2")
    shown = words(team.client("analyst"), session, round=1, group=2)
    assert ("From group 1" in shown, "From group 2" in shown) == (False, True)


def test_the_monitor_tells_talking_silent_absent_and_failing_seats_apart(start, team, clock):
    session, ann, bob, gone, agent = start(absent_seconds=20)
    say(ann)
    asked(agent, "failed")
    clock.skip(30)
    session.seats.filter(id__in=[ann.id, bob.id]).update(seen_at=clock.now)
    board = team.client("experimenter").get(reverse("admin:play_session_board", args=[session.id]))
    states = {row["seat"]: row["state"] for row in board.context["seats"]}
    assert states == {ann: "talking", bob: "silent", gone: "absent", agent: "failing"}
    assert_in_order(strip_tags(board.text), "1 of 4 have written", "Hello.", "1 failed")
    assert "answered" not in strip_tags(board.text)


def test_the_researcher_hides_one_message_shows_it_again_and_writes_to_groups(start, team):
    session, *_ = start("guessing", agents=0)
    rude, *others = [say(turn.seat, "ok") for turn in session.turns.own().order_by("group")]
    client = team.client("experimenter")

    def control(do, **form):
        return client.post(reverse("admin:play_session_control", args=[session.id]), {"do": do, **form})

    control("hide", id=rude.id)
    say(others[0].seat, "ok")
    assert list(session.turns.filter(is_hidden=True)) == [rude]
    control("unhide", id=rude.id)
    assert not session.turns.filter(is_hidden=True).exists()
    control("announce", group=2, text="Only you")
    control("announce", text="All of you")
    refused = [control("announce", group=group, text="Lost") for group in ("x", "0", "9" * 30, "7")]
    assert [each.status_code for each in refused] == [400] * 4
    assert sorted(session.announcements.values_list("group", "text")) == [
        *((1, "All of you"), (2, "All of you"), (2, "Only you"))
    ]
    assert_in_order(words(client, session, "board"), "Group 1", "All of you", "Group 2", "Only you")
    logged = sentences(list(team.study.audit_entries.filter(actor="experimenter").order_by("id")))
    assert_in_order(" ".join(logged), "hid from", "message 1,", "again", "of group 2", "of every group")


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_monitor_follows_new_messages_and_keeps_the_readers_place_and_words(start, team, live_server, page):
    from playwright.sync_api import expect

    session, *_ = start("guessing", agents=0, seats=2, rounds=2, absent_seconds=10**6, step_seconds={"talk": 600})
    own = {turn.role: turn for turn in session.turns.own()}
    for number in range(15):
        say(own["director"].seat, f"Line {number}")
    cookie = team.client("experimenter").cookies.popitem()[1]
    page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": live_server.url}])
    page.goto(live_server.url + reverse("admin:play_session_monitor", args=[session.id]))
    page.locator("#talk").scroll_into_view_if_needed()
    say(own["matcher"].seat, "The newest")
    expect(page.get_by_text("The newest")).to_be_in_viewport()
    (field := page.get_by_label("Write to group 1")).fill("Half a th")
    (log := page.locator("#log-1")).evaluate("log => log.scrollTop = 30")
    submit(own["matcher"], Move("", values={"pick": 1}))
    say(own["director"].seat, "In the next round")
    expect(log).to_contain_text("In the next round")
    assert (log.evaluate("log => log.scrollTop"), field.input_value()) == (30, "Half a th")
    page.get_by_label("Hide message 2 ").click()
    expect(page.get_by_label("Unhide message 2 ")).to_be_attached()


def test_a_simulated_conversation_is_read_on_its_own_clock(make_session, clock, admin_client):
    session = make_session(game="discussion", purpose="simulation", seats=3, rounds=1, minutes=1)
    for _ in range(5):
        clock.wait(0)
    said = list(session.turns.messages().order_by("message"))
    assert said[-1].seconds > 1
    lines = [f"scripted {int(turn.seconds // 60)}:{int(turn.seconds % 60):02} {escape(turn.text)}" for turn in said]
    assert_in_order(words(admin_client, session), *lines)
    assert_in_order(words(admin_client, session, "monitor"), *(escape(turn.text) for turn in said))
