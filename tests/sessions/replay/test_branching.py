"""Branches of sessions that were played here. The contract compares each game's branch with its source."""

import io

import pytest

from analysis.reading.transcript import read_transcript
from commonground.contract.replay import require_reproduced
from language.errors import InputError
from sessions import engine, transcript
from sessions.engine import controls, hiding
from sessions.engine.conversation import messages
from sessions.engine.views import views_of
from sessions.game import HIDDEN_TEXT, Move
from sessions.models import Seat, Turn
from sessions.models.play import TALKING
from sessions.replay.branching import branch, play_recorded
from sessions.seating.lifecycle import open_session, start_session
from tests.fixtures.play import submit

NAMING = {"game": "naming", "names": ["Q", "M"], "seats": 2, "agents": 0}


def replayed(source, *taken, from_round=None, run=1, answer=None, **changes):
    """Play a branch to its end. `answer` gives a model's move for a turn, or None to fail it."""
    play_recorded(first := branch(source, source.condition, None, run, taken, from_round, changes))
    while asked := list(Turn.objects.filter(session__in=first.games, status="open").exclude(TALKING)):
        for turn in asked:
            engine.record(turn, move) if (move := answer(turn)) else engine.record_failure(turn)
        play_recorded(first)
    return first


def test_a_model_keeps_its_seats_history_and_the_rules_score_what_follows(make_session, play_round):
    source, views = make_session(**NAMING, rounds=4), {}
    for _ in range(4):
        play_round(source, "Q")

    def answer(turn):
        [views[turn.round]] = views_of(turn.session, [turn])
        return Move("M") if turn.round == 3 else None

    rerun = replayed(source, "P1", from_round=3, answer=answer, model="other")
    assert sorted(views) == [3, 4]
    assert views[3] == views_of(source, [source.turns.get(round=3, seat__name="P1")])[0]
    assert (views[3]["total"], views[4]["total"]) == ("200", "150")
    rows = list(transcript.rows(rerun))
    assert [row["matched"] for row in rows if row["player"] == "P2"] == [True, True, False, None]
    own = [(row["kind"], row["source_kind"], row["recorded"], row["model"]) for row in rows if row["player"] == "P1"]
    assert own == [("agent", "human", True, "")] * 2 + [("agent", "human", False, "other")] * 2

    transcript.write_csv([rerun], file := io.StringIO(newline=""))
    assert ",P2,recorded,Q," in file.getvalue()
    read = read_transcript(file.getvalue().encode(), "The transcript")
    assert set(zip(read["player"], read["kind"], strict=True)) == {("P1", "agent"), ("P2", "human")}
    assert not {"recorded", "source_kind"} & set(read.columns)


def test_views_are_those_that_were_shown_in_play(clock, make_session, play_round):
    """One person misses the opening round, a text is hidden, and another person is removed."""
    source, shown = make_session(game="opinion", agents=0, rounds=2, min_humans=2, drop_after=3), {}
    for number in range(3):
        turns = list(source.turns.filter(status="open"))
        shown |= {(t.seat.name, number): view for t, view in zip(turns, views_of(source, turns), strict=True)}
        if number == 1:
            controls.remove_player(None, source.seats.get(name="P3"))
        play_round(source, lambda t: None if (t.seat.name, t.round) == ("P1", 0) else f"Mine is {t.id}.", 1)
        if number == 0:
            clock.wait(source.settings.turn_seconds + 1)
            hiding.hide(source, source.turns.get(round=0, seat__name="P2"))
    again = replayed(source, run=5)
    require_reproduced(source, again)
    turns = list(again.turns.all())
    assert {(t.seat.name, t.round): view for t, view in zip(turns, views_of(again, turns), strict=True)} == shown
    assert HIDDEN_TEXT in str(shown["P4", 1])
    assert again.seats.get(name="P3").departure == Seat.Departure.REMOVED


def test_recorded_messages_come_at_their_times_around_a_models(clock, make_session):
    source = make_session(game="discussion", seats=3, agents=0, rounds=1, minutes=1)
    for name, text, seen in (("P1", "First", 0), ("P2", "Second", 0), ("P3", "Third", 2), ("P1", "Fourth", 3)):
        clock.skip(10)
        messages.send(source.seats.get(name=name).id, 1, "talk", text, text, seen)
    source.seats.update(seen_at=clock.now)
    clock.wait(21)
    source.refresh_from_db()

    again = replayed(source)
    views = views_of(again, list(again.turns.messages().order_by("message")))
    assert [(len(view["messages"]), view["seconds_left"]) for view in views] == [(0, 50), (0, 40), (2, 30), (3, 20)]

    rerun = replayed(source, "P3", run=2, answer=lambda turn: Move(f"Model {turn.repeat}"))
    said = list(rerun.turns.messages().order_by("message").values_list("seat__name", "text", "seconds"))
    assert [each[1:] for each in said if each[0] != "P3"] == [("First", 10), ("Second", 20), ("Fourth", 40)]
    assert {text.split()[0] for name, text, _ in said if name == "P3"} == {"Model"}
    assert [seconds for *_, seconds in said] == sorted(seconds for *_, seconds in said)
    assert rerun.status == "finished"


def test_recorded_decisions_announcements_and_leavers_keep_their_times(clock, make_session):
    source = make_session(game="reference", seats=3, matchers=2, agents=0, rounds=1, min_humans=2)
    director, (picker, leaver) = source.turns.get(role="director"), source.turns.filter(role="matcher")
    clock.skip(5)
    controls.announce(None, source, None, "Hurry up.")
    clock.skip(5)
    engine.record(picker, Move("", values={"pick": picker.values["target_number"]}))
    clock.skip(5)
    controls.remove_player(None, leaver.seat)
    clock.wait(1)
    source.refresh_from_db()
    require_reproduced(source, replayed(source))

    rerun = replayed(source, director.seat.name, run=2, answer=lambda turn: Move("The fox."))
    for game in (source, rerun):
        ends = game.turns.own().order_by("seat__name").values_list("seat__name", "status", "seconds", "payoff")
        assert set(ends) == {
            (director.seat.name, "passed", 15, 1),
            (picker.seat.name, "answered", 10, 1),
            (leaver.seat.name, "missed", 15, None),
        }
        assert list(game.announcements.values_list("text", "seconds")) == [("Hurry up.", 5)]


def test_the_rules_decide_what_a_recorded_seat_is_asked_after_a_models_move(trust_game, make_session):
    source = make_session(game="trusting", seats=2, agents=0, roles="fixed")
    for sent in (4, 0, 4):
        submit(source.turns.get(status="open"), Move(str(sent), values={"sent": sent}))
        if sent:
            submit(source.turns.get(status="open"), Move("12", values={"returned": 12}))
    source.refresh_from_db()
    investor = source.turns.filter(role="investor").first().seat.name
    rerun = replayed(source, investor, answer=lambda turn: Move("", values={"sent": [0, 4, 1][turn.round - 1]}))
    returns = rerun.turns.filter(step="return").order_by("round").values_list("status", "payoff")
    endowment = source.settings.endowment
    assert list(returns) == [("skipped", endowment), ("missed", 0), ("answered", endowment)]


def test_all_parts_are_replayed_and_earlier_games_stay_recorded(make_parts, clock):
    parts = [{"name": "one", "game": "naming", "group_size": 2}, {"name": "two", "game": "opinion"}]
    source = start_session(None, open_session(None, make_parts(*parts, agents=0, rounds=1), "simulation"))
    while source.games.filter(ended_at=None).exists():
        clock.wait(1)
    one, two = source.games
    for game, again in zip((one, two), replayed(one).games, strict=True):
        require_reproduced(game, again)
    rerun = replayed(two, "P1", from_round=1, run=2, answer=lambda turn: Move("By a model.", 0))
    by_model = Turn.objects.filter(session__in=rerun.games, text="By a model.")
    assert list(by_model.values_list("session__part", "round", "seat__name")) == [("two", 1, "P1")]


def test_the_clock_plays_the_whole_rounds_of_an_aborted_session(clock, make_session, play_round):
    source = make_session(**NAMING)
    with pytest.raises(InputError, match="cannot be replayed. It has not ended"):
        branch(source, source.condition, None, 1)
    play_round(source, "Q")
    controls.abort(None, source, "Stopped.")
    source.refresh_from_db()
    again = start_session(None, branch(source, source.condition, None, 1))
    clock.wait(0)
    again.refresh_from_db()
    assert (again.status, again.round, again.turns.count()) == ("finished", 1, 2)
