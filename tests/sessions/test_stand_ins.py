import pytest

from portal.participant.play.state import state_of
from sessions import engine, transcript
from sessions.engine import controls, hiding
from sessions.game import HIDDEN_TEXT


@pytest.fixture
def second_round(clock, make_session, play_round):
    """A person and an agent have both invented the name Ada, in 10 s, and the second round has just opened."""

    def start(**values):
        session = make_session(game="naming", seats=2, agents=1, names=[], turn_seconds=600, **values)
        clock.wait(10)
        play_round(session, "Ada")
        while not session.turns.filter(round=2).exists():
            clock.wait(10)
        return session, session.seats.get(kind="human"), session.seats.get(kind="agent").turns.get(round=2)

    return start


def answer_and_wait(clock, play_round, person, seconds=100):
    """Return what the person has been shown of the second round by then, if it is over."""
    clock.wait(10)
    play_round(person.session, lambda turn: "Ada" if turn.seat == person and turn.round == 2 else None)
    clock.wait(seconds)
    return next((row for row in state_of(person.id)["view"]["history"] if row["round"] == 2), None)


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_a_partner_sees_an_ordinary_round_and_the_data_a_failed_turn(clock, play_round, second_round, pacing):
    session, person, turn = second_round(pacing=pacing)
    engine.record_failure(turn)
    shown = answer_and_wait(clock, play_round, person)
    assert (shown["partner"], shown["matched"], shown["pay"]) == ("Ada", True, f"{session.settings.match_pay:+}")
    turn.refresh_from_db()
    assert turn.opened_at < turn.held_until < turn.deadline
    [row] = [row for row in transcript.rows(session) if row["id"] == turn.id]
    assert (row["status"], row["text"], row["answered_by"]) == ("failed", "", "stand-in")


def test_a_model_that_never_replies_has_a_stand_in_at_the_deadline(clock, play_round, second_round):
    _, person, turn = second_round()
    assert answer_and_wait(clock, play_round, person, 600)["partner"] == "Ada"
    turn.refresh_from_db()
    assert turn.status == "failed"


def test_an_extension_does_not_keep_a_stand_in_to_the_deadline(clock, play_round, second_round):
    session, person, turn = second_round()
    engine.record_failure(turn)
    controls.extend(None, session, 60)
    assert answer_and_wait(clock, play_round, person)["partner"] == "Ada"


def test_a_hidden_text_stays_hidden(clock, play_round, second_round):
    session, person, turn = second_round()
    hiding.hide(session, turn.seat.turns.get(round=1))
    engine.record_failure(turn)
    assert answer_and_wait(clock, play_round, person)["partner"] == HIDDEN_TEXT


@pytest.mark.parametrize(
    "values", [{"identity": "truth"}, {"stand_in": False}, {"events": [{"round": 2, "memory": 2}]}]
)
def test_nothing_is_repeated_to_those_told_the_truth_or_if_turned_off_or_after_an_event(
    clock, play_round, second_round, values
):
    _, person, turn = second_round(**values)
    engine.record_failure(turn)
    assert answer_and_wait(clock, play_round, person, 600)["partner"] is None
