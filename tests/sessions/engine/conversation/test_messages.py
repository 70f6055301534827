"""People's messages and decisions, straight through the engine."""

import pytest

from language.errors import InputError
from sessions.engine import controls, views
from sessions.engine.conversation import lines, messages
from sessions.engine.groups import current_turns
from sessions.game import GAMES, HIDDEN_TEXT, Move
from sessions.made_up_talk import ASKED
from tests.fixtures.conversation import say, stay
from tests.fixtures.play import submit

pytestmark = pytest.mark.usefixtures("talk_games")


def view_of(seat):
    return views.views_of(seat.session, list(current_turns(seat.session, [seat.id]).values()))[0]


def texts(seat):
    return [line["text"] for line in view_of(seat)["messages"]]


def test_a_message_is_stored_once_and_all_read_one_order(make_session, clock):
    session = make_session(game="chatting", seats=3, rounds=1)
    (a, b, c), version = session.seats.all(), session.version
    first = say(a, "One", key="k")
    stay(clock, session, 5)
    say(b, "Two", key="k", seen=99)
    assert say(a, "One again", key="k") == first
    assert session.version == version
    assert [(m["number"], m["text"], m["seconds"], m["own"]) for m in view_of(b)["messages"]] == [
        (1, "One", 0, False),
        (2, "Two", 5, True),
    ]
    assert [line.shown_to(c.id) for line in lines.after({session.id: 1})] == view_of(c)["messages"][1:]
    assert view_of(c)["messages"][0]["speaker"] == view_of(a)["alias"] != view_of(c)["alias"]
    assert session.turns.get(message=2).seen == 1

    stay(clock, session, 55)
    assert session.status == "finished"
    assert set(session.turns.own().values_list("status", "seconds")) == {("passed", 60)}
    assert say(a, "One", key="k") == first
    with pytest.raises(messages.Closed):
        say(a, "Late")


def test_length_and_rate_are_limited(make_session, clock):
    session = make_session(game="chatting", seats=2, rounds=1, max_characters=20)
    a, b = session.seats.all()
    with pytest.raises(InputError, match="limit is 20"):
        say(a, "x" * 21)
    with pytest.raises(InputError, match="could not be read"):
        say(a, key="no\0key")
    for _ in range(messages.RATE_MESSAGES):
        say(a)
    with pytest.raises(messages.TooFast):
        say(a)
    say(b)
    stay(clock, session, messages.RATE_SECONDS)
    assert say(a).message == messages.RATE_MESSAGES + 2


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_a_pick_ends_its_groups_conversation_and_no_other(make_session, clock, pacing):
    session = make_session(game="guessing", seats=4, rounds=2, pacing=pacing, groups="fixed")
    first, second = (session.turns.get(role="matcher", group=group) for group in (1, 2))
    say(first.partner, "The first.")
    assert (texts(first.seat), texts(second.seat)) == (["The first."], [])
    stay(clock, session, 7)
    assert submit(first, Move("", values={"pick": 1})) and not submit(first, Move("", values={"pick": 2}))
    closed = session.turns.own().filter(round=1, group=1)
    assert set(closed.values_list("role", "status", "seconds")) == {
        ("matcher", "answered", 7),
        ("director", "passed", 7),
    }
    assert session.turns.talking().filter(round=2).count() == (2 if pacing == "flow" else 0)
    say(second.seat, "Which?")
    submit(second, Move("", values={"pick": 2}))
    assert session.turns.talking().filter(round=2).count() == 4
    assert (texts(first.seat), texts(second.seat)) == (["The first."], ["Which?"])
    assert sorted(session.seats.values_list("total", flat=True)) == [0, 0, 1, 1]


def test_announcements_and_hidden_texts_stand_in_their_place(make_session, clock):
    session = make_session(game="chatting", seats=2, rounds=1)
    a, b = session.seats.all()
    rude = say(a, "Rude")
    stay(clock, session, 1)
    controls.announce(None, session, 1, "Be kind.")
    later = say(b, "Yes")
    controls.hide_text(None, rude)
    assert texts(b) == [HIDDEN_TEXT, "Be kind.", "Yes"]
    later.seen, later.asked = 1, 0.5
    [then] = views.views_of(session, [later])
    assert ([line["text"] for line in then["messages"]], then["seconds_left"]) == ([HIDDEN_TEXT], 60)
    with pytest.raises(InputError, match="not in a conversation"):
        controls.announce(None, session, 2, "Anyone?")


def test_every_group_gets_a_further_seat_for_an_added_role(make_session, clock):
    session = make_session(game="guessing", seats=4, rounds=1, mediator="hidden")
    assert sorted(session.seats.values_list("position", flat=True)) == [1, 2, 3, 4, 5, 6]
    added = session.turns.own().filter(role="mediator")
    assert sorted(added.values_list("group", "seat__kind")) == [(1, "agent"), (2, "agent")]
    view = view_of(session.seats.filter(kind="human").first())
    assert len(view["speakers"]) == 3 and "mediator" not in str(view)
    made_up = GAMES["guessing"].longest_views(session.settings)
    assert [each["role"] for each in made_up] == ["director", "matcher", "mediator"]
    assert made_up[0].keys() == view.keys() | {"seconds_left", *ASKED}


def test_a_message_costs_few_statements_however_many_came_before(make_session, clock, django_assert_max_num_queries):
    seat = make_session(game="chatting", seats=5, rounds=1).seats.first()
    for index in range(5):
        with django_assert_max_num_queries(9):  # with the transaction's two
            messages.send(seat.id, 1, "talk", "Hello.", f"key-{index}", index)


def test_no_two_seats_share_an_alias_and_no_position_marks_a_mediator(make_session, clock):
    sessions = [make_session(game="chatting", seats=16, mediator="hidden", seed=seed) for seed in range(3)]
    assert len({session.seats.get(role="mediator").position for session in sessions}) > 1
    assert len(set(view_of(sessions[0].seats.first())["speakers"])) == 17
