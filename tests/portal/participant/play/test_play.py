import json
import re

import pytest

from portal.participant.play.watcher import Player, Watcher
from sessions import engine
from sessions.engine import controls, holds
from sessions.game import Move
from tests.fixtures.play import submit


def post(client, seat, **form):
    return client.post(f"/p/{seat.participant.token}/answer/", json.dumps(form), content_type="application/json")


def state(client, seat):
    return client.get(f"/p/{seat.participant.token}/state/").json()


def everything_received(client, clock, session, partner_kind):
    """All that reaches one person's browser, and when, while the partner answers fast, slowly and not at all."""
    me = session.seats.filter(kind="human").first()
    partner = session.seats.exclude(id=me.id).get(kind=partner_kind)
    token, start, received, watcher = me.participant.token, clock.now, [], Watcher()
    watcher.players.add(Player(session.id, me.id, lambda text: received.append((clock.now - start, text))))

    def fetch(response):
        headers = {name: value for name, value in response.items() if name not in ("Expires", "Content-Length")}
        received.append((clock.now - start, response.status_code, headers, response.content.decode("latin-1")))

    def wait(seconds):
        for _ in range(seconds // 5):
            clock.wait(5)
            watcher.push()
            fetch(client.get(f"/p/{token}/state/"))

    fetch(client.get(me.participant.path))
    fetch(client.get(f"/p/{token}/figure.png"))
    for number, delay in enumerate([0, 20, None], session.round):
        theirs = partner.turns.get(round=number)
        if delay == 0:
            submit(theirs, Move("A fox sits.", 1))
        if delay and partner_kind == "agent":  # it answers at once, and is held for as long as the person takes
            submit(theirs, Move("A fox lies.", 1))
        if delay is None and partner_kind == "agent":
            engine.record_failure(theirs)
        wait(10)
        fetch(post(client, me, round=number, text="", stance=1))
        fetch(post(client, me, round=number, text="A resting fox.", stance=1))
        if delay:
            wait(delay)
            clock.wait(2)
            if partner_kind == "human":
                submit(theirs, Move("A fox lies.", 1))
        if delay is None:  # A failed turn looks like a missed one, or with a stand-in like a repeated answer.
            wait(20)
            clock.wait(2)
            if partner_kind == "human" and session.settings.stand_in:
                submit(theirs, Move("A fox lies.", 1))
            wait(60)
        watcher.push()

    def alike(text):
        text = re.sub(r'"now": [\d.]+', "", text.replace(token, "TOKEN"))
        return re.sub(r'(?<="deadline": )[\d.]+', lambda m: str(round(float(m[0]) - start.timestamp())), text)

    return [(*entry[:-1], re.sub(r'name="csrf\w+" value="\w+"', "", alike(entry[-1]))) for entry in received]


@pytest.mark.slow
@pytest.mark.parametrize("values", [{"rounds": 3}, {"game": "opinion", "rounds": 2, "turn_seconds": 90}])
@pytest.mark.parametrize("stand_in", [True, False])
def test_nothing_that_a_browser_receives_tells_an_agent_from_a_person(
    client, clock, make_session, values, stand_in, monkeypatch
):
    first = 0 if values.get("game") else 1
    monkeypatch.setattr(holds.Pace, "seconds", lambda pace, session, turn: 0 if turn.round == first else 32)

    def received(kind, **more):
        session = make_session(seats=2, agents=int(kind == "agent"), stand_in=stand_in, **values, **more)
        if values.get("game"):  # an agent's opening stance is drawn; here it is the one that the person chooses
            session.turns.filter(seat__kind="agent").update(values={"stance": 1})
        return everything_received(client, clock, session, kind)

    with_person = received("human")
    assert with_person == received("agent")
    assert "A fox lies." in str(with_person) and '"over"' in with_person[-1][-1]
    assert received("human", identity="truth") != received("agent", identity="truth")


def test_other_pairs_progress_is_never_pushed(make_session, play_round):
    session, pushed, watcher = make_session(seats=6, pacing="flow"), [], Watcher()
    mine = session.turns.first()
    watcher.players.add(Player(session.id, mine.seat_id, pushed.append))
    watcher.push()
    play_round(session, lambda turn: None if turn.seat_id == mine.partner_id else "A fox.")
    watcher.push()
    assert session.round == 2 and len(pushed) == 1
    controls.broadcast(None, session, "Two minutes left")
    watcher.push()
    assert json.loads(pushed[-1])["notice"] == "Two minutes left"


def test_a_second_or_stale_answer_changes_nothing_and_catches_up(client, make_session, play_round):
    session = make_session()
    seat = session.seats.first()
    assert post(client, seat, round=1, text=" First. ").json() == {"round": 1, "answer": "First."}
    again = post(client, seat, round=1, text="Second.")
    assert (again.status_code, again.json()["answer"]) == (409, "First.")
    play_round(session)
    stale = post(client, seat, round=1, text="Stale.")
    assert (stale.status_code, stale.json()["round"], stale.json()["phase"]) == (409, 2, "answer")
    assert list(seat.turns.order_by("round").values_list("text", flat=True)) == ["First.", ""]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"round": 1, "text": "a\0b"}, "NUL"),
        ({"round": 1, "text": "a\ud800"}, "cannot be stored"),
        ({"round": 1, "text": " \n"}, "write something"),
        ({"round": 1, "text": ["a"]}, "write something"),
        ({"round": 1, "text": "x" * 301}, "limit is 300"),
        ({"round": "1", "text": "a"}, "could not be read"),
    ],
)
def test_a_bad_answer_is_explained_and_the_turn_stays_open(client, make_session, form, message):
    seat = make_session().seats.first()
    reply = post(client, seat, **form)
    assert reply.status_code == 400 and message in reply.json()["error"]
    assert state(client, seat)["phase"] == "answer"


def test_a_draft_and_the_deadline_come_back(client, clock, make_session):
    seat, watcher = make_session().seats.first(), Watcher()
    before = state(client, seat)
    watcher.drafts[seat.id] = (1, "", "A half-writt")
    watcher.keep_house()
    clock.wait(30)
    after = state(client, seat)
    assert (after["draft"], after["deadline"]) == ("A half-writt", before["deadline"])


def test_an_unknown_link_finds_nothing(client, make_session):
    make_session()
    assert client.get("/p/unknown/state/").status_code == 404
