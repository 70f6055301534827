"""How messages reach the site, and what the watcher sends of them."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from governance import erasure
from portal.participant.play.watcher import Player, Watcher
from sessions.engine import controls
from sessions.engine.conversation import lines, messages
from sessions.game import HIDDEN_TEXT, Move
from sessions.models import Turn
from studies.models import Participant
from tests.fixtures.conversation import say, stay
from tests.fixtures.play import submit

pytestmark = pytest.mark.usefixtures("talk_games")


def post(client, seat, **changes):
    form = {"round": 1, "step": "talk", "text": "Hello.", "key": "a", "seen": 0} | changes
    return client.post(f"{seat.participant.path}message/", json.dumps(form), content_type="application/json")


def listen(watcher, seat):
    """Connect a socket, and return the list of what it is sent after its first state."""
    received = []
    watcher.players.add(Player(seat.session_id, seat.id, lambda text: received.append(json.loads(text))))
    watcher.push()
    received.clear()
    return received


def texts(news):
    return [line["text"] for line in news.get("view", news)["messages"]]


def test_a_message_is_stored_once_waits_out_a_pause_and_is_refused_with_a_reason(client, make_session):
    session = make_session(game="chatting", seats=2, max_characters=20, language="de")
    seat = session.seats.first()
    assert [post(client, seat).json() for _ in range(2)] == [{"number": 1}] * 2
    for bad in ({"round": "1"}, {"step": "a\0"}, {"text": ["a"]}, {"key": "a b"}, {"seen": None}):
        assert "Bitte laden Sie die Seite neu" in post(client, seat, **{"key": "b"} | bad).json()["error"]
    assert "20" in post(client, seat, key="b", text="x" * 21).json()["error"]
    assert "nicht geöffnet" in post(client, seat, key="b", round=2).json()["error"]
    controls.pause(None, session)
    assert post(client, seat, key="b").json() == {}
    controls.resume(None, session)
    assert post(client, seat, key="b", seen=10**30).json() == {"number": 2}


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_new_lines_go_alone_to_their_own_group_and_a_hiding_sends_the_whole_list(make_session, pacing):
    session, watcher = make_session(game="guessing", seats=4, pacing=pacing), Watcher()
    (me, partner), (stranger, _) = ([t.seat for t in session.turns.filter(round=1, group=n)] for n in (1, 2))
    mine, second_tab, theirs = listen(watcher, me), listen(watcher, me), listen(watcher, stranger)
    rude = say(partner, "Rude.")
    say(stranger, "Elsewhere.")
    watcher.push()
    say(me, "Mine.")
    watcher.push()
    assert [texts(each) for each in mine] == [["Rude."], ["Mine."]]
    assert [list(each) for each in mine] == [["messages"]] * 2 and second_tab == mine
    assert [texts(each) for each in theirs] == [["Elsewhere."]]

    controls.hide_text(None, rude)
    controls.announce(None, session, 1, "Be kind.")
    watcher.push()
    say(partner, "Sorry.")
    watcher.push()
    assert [texts(each) for each in mine[2:]] == [[HIDDEN_TEXT, "Mine.", "Be kind."], ["Sorry."]]
    assert len(theirs) == 1


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_an_erased_message_leaves_the_others_pages(make_session, pacing):
    session, watcher = make_session(game="chatting", seats=3, pacing=pacing), Watcher()
    me, leaver, _ = session.seats.all()
    say(leaver, "I live in Rose Street.")
    received = listen(watcher, me)
    erasure.withdraw(leaver.participant)
    watcher.push()
    assert [texts(each) for each in received] == [[lines.ERASED_TEXT]]


def test_an_agents_message_is_sent_as_a_persons_is_whatever_else_changed_with_it(make_session):
    session, watcher = make_session(game="chatting", seats=3, agents=1), Watcher()
    me, person = session.seats.filter(kind="human")
    received = listen(watcher, me)
    say(person, "Same.")
    watcher.push()
    with messages.locked(session.id) as current:
        turn = messages.repeat_of(session.turns.own().get(round=1, seat__kind="agent"))
        turn.text, turn.seen = "Same.", 1
        messages.release(current, turn, 12.0)
        current.version += 1
        current.save(update_fields=["version"])
    watcher.push()
    alike = [
        each | {"messages": [line | {"number": 0, "speaker": ""} for line in each["messages"]]} for each in received
    ]
    assert alike == [{"messages": [{"number": 0, "round": 1, "speaker": "", "text": "Same.", "own": False}]}] * 2


def test_the_messages_of_all_sessions_take_two_queries(make_session):
    watcher, seats = Watcher(), [make_session(game="chatting", seats=2).seats.first() for _ in range(3)]
    received = [listen(watcher, seat) for seat in seats]
    for seat in seats:
        say(seat, f"From {seat.id}.")
    with CaptureQueriesContext(connection) as queries:
        watcher.push()
    assert [texts(news) for (news,) in received] == [[f"From {seat.id}."] for seat in seats]
    assert len(queries) == 2


def test_a_seat_that_has_decided_keeps_its_clock_and_goes_on_talking(client, make_session):
    session, watcher = make_session(game="chatting", seats=2), Watcher()
    own = session.turns.filter(round=1).first()
    received = listen(watcher, own.seat)
    submit(own, Move("", values={"pick": 2}))
    watcher.tell_of_own_answers()
    assert received == [{"answered": 1, "step": "talk"}]
    state = client.get(f"{own.seat.participant.path}state/").json()
    assert (state["phase"], state["has_answered"], state["talk"]["is_open"]) == ("wait", True, True)
    assert state["talk"]["deadline"] == Turn.objects.get(id=own.id).deadline.timestamp()
    assert post(client, own.seat).json() == {"number": 1}


def test_a_page_shows_its_presence_on_either_transport(client, clock, make_session):
    session, watcher = make_session(game="chatting", seats=3), Watcher()
    connected, polling, _ = session.seats.all()
    listen(watcher, connected)
    clock.skip(30)
    watcher.keep_house()
    client.get(f"{polling.participant.path}state/")
    assert set(session.seats.filter(seen_at=clock.now)) == {connected, polling}


def test_a_game_without_a_page_gets_the_messenger_in_place_of_the_text_field(client, make_session):
    person = make_session(game="chatting", seats=2).seats.first().participant
    Participant.objects.filter(id=person.id).update(step="game")
    page = client.get(person.path).text
    assert 'id="composer"' in page and 'name="text"' not in page


def test_the_practice_turn_of_a_conversation_takes_a_message(client, make_condition, settings, tmp_path):
    (tmp_path / "practice").mkdir()
    (tmp_path / "practice" / "chatting.html").write_text('{% extends "practice/base.html" %}')
    settings.TEMPLATES = [each | {"DIRS": [*each["DIRS"], tmp_path]} for each in settings.TEMPLATES]
    study = make_condition(game="chatting", seats=2, mediator="hidden").study
    person = Participant.objects.create(study=study, is_rehearsal=True, step="instructions")
    assert '<textarea id="text"' in client.get(person.path).text
    form = {"step": "instructions", "action": "practise", "practice": 0}
    assert "Please write something first." in client.post(person.path, form | {"text": " "}).text
    page = client.post(person.path, form | {"text": "Shall we start?"}).text
    assert "<dd>Shall we start?</dd>" in page and "mediator" not in page.lower()


@pytest.mark.parametrize("step", ["game", "debrief"])
def test_someone_whose_page_was_gone_is_told_that_reason(client, make_session, clock, step):
    session = make_session(game="discussion", seats=3)
    gone = session.seats.first()
    stay(clock, session, 90, but=[gone])
    Participant.objects.filter(id=gone.participant_id).update(step=step)
    assert "Your page was closed or offline for too long" in client.get(gone.participant.path).text
