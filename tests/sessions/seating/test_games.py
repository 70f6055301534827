"""A session with several games: its rows, its seats, leavers and the controls."""

from datetime import timedelta

import pytest

from language.errors import InputError
from sessions.engine import controls, outages
from sessions.models import Seat, Session
from sessions.seating import games
from sessions.seating.lifecycle import open_session, start_session
from studies.design.freeze import design_changed
from studies.design.parts import counterbalance, set_settings
from studies.models import Participant

ONE, TWO, THREE = ({"name": name, "game": "naming", "rounds": 1} for name in ("one", "two", "three"))
PAGE = {"name": "hello", "text": "Welcome."}


def started(condition, people=None, **how):
    size = people or condition.settings.humans
    people = [Participant.objects.create(study=condition.study, step="game") for _ in range(size)]
    return list(start_session(None, open_session(None, condition), people, **how).games)


def statuses(game):
    return list(game.games.values_list("status", flat=True))


def names(game, **only):
    return sorted(game.seats.filter(**only).values_list("name", flat=True))


def test_orders_are_taken_in_turn_and_a_cancelled_session_gives_its_order_back(make_parts):
    condition = make_parts(PAGE, ONE, TWO, counterbalance=["one", "two"])
    first, second = open_session(None, condition), open_session(None, condition)
    assert list(second.games.values_list("part", "part_number", "status", "first")) == [
        ("two", 2, "lobby", None),
        ("one", 3, "waiting", second.id),
    ]
    assert first.design["parts"] == ["hello", "one", "two"] and len({each.seed for each in Session.objects.all()}) == 4
    controls.abort(None, second, "Nobody came.")
    assert statuses(second) == ["cancelled"] * 2
    assert open_session(None, condition).part == "two"


def test_players_keep_who_they_are_and_other_seats_stay_in_their_game(make_parts, play_round):
    naming = ONE | {"rounds": 2, "events": [{"round": 2, "agents": 3}]}
    talk = {"name": "talk", "game": "discussion", "mediator": "visible"}
    condition = make_parts(naming, talk, THREE, agents=2, other_models=["b"], personas=[{"name": "x"}, {"name": "y"}])
    one, two, three = started(condition)
    players = [set(game.seats.values_list("name", "kind", "model", "persona", "participant")) for game in (one, three)]
    assert players[0] == players[1] and {seat[2:4] for seat in players[0]} > {("", "")}
    assert len({seat[2] for seat in players[0]}) == len({seat[3] for seat in players[0]}) == 3
    assert names(two, role="mediator") == ["P5"] and names(two, role="") == names(one)
    play_round(one, one.settings.names[0])
    assert one.round == 2 and names(one, first_round=2) == ["P6"] and len(names(three)) == 4


def test_a_game_begins_in_its_turn_with_the_waits_recorded(make_parts, play_round, clock):
    one, two = started(make_parts(ONE, TWO), at_once=False)
    assert statuses(one) == ["waiting"] * 2 and not games.begin(two) and games.begin(one)
    play_round(one, one.settings.names[0])
    outages.heartbeat()
    two.seats.filter(name="P1").update(ready_at=clock.now - timedelta(seconds=20))
    clock.skip(600)
    outages.heartbeat()
    assert games.begin(two) and not games.begin(two) and statuses(one) == ["finished", "running"]
    assert dict(two.seats.exclude(waited=None).values_list("name", "waited")) == {"P1": timedelta(seconds=20)}


def test_one_agent_replaces_a_leaver_in_the_games_that_say_so(make_parts, play_round):
    replacing = {"replace_dropouts": True}
    one, two, three = started(make_parts(ONE | replacing | {"rounds": 2}, TWO, THREE | replacing))
    leaver = one.seats.get(name="P2")
    controls.remove_player(None, leaver)
    assert list(leaver.participant.seats.all()) == [leaver] and names(two) == ["P1", "P3", "P4"]
    assert names(one, kind="agent") == names(three, kind="agent") == ["P2b"]


@pytest.mark.parametrize("game", ["naming", "opinion", "discussion"])
def test_someone_who_leaves_between_games_keeps_their_wait_and_gets_no_turn(make_parts, play_round, clock, game):
    one, two, three = started(make_parts(ONE, {"name": "two", "game": game}, THREE))
    play_round(one, one.settings.names[0])
    two.seats.update(ready_at=clock.now)
    clock.skip(2)
    controls.remove_player(None, one.seats.get(name="P2"), Seat.Departure.WITHDRAWN)
    assert games.begin(two) and {turn.seat.name for turn in two.turns.all()} == {"P1", "P3", "P4"}
    left = Seat.objects.get(left_at__isnull=False)
    assert (left.session, left.waited.seconds, left.departure) == (two, 2, "withdrawn")
    assert names(three) == ["P1", "P3", "P4"]


def test_a_game_with_too_few_people_ends_and_the_next_is_played(make_parts, play_round):
    one, two, three = started(make_parts(ONE, TWO | {"min_humans": 4}, THREE), people=3)
    play_round(one, one.settings.names[0])
    two.refresh_from_db()
    assert (two.end_reason, two.started_at) == ("Fewer than 4 people were left.", None)
    assert games.begin(three) and statuses(one) == ["finished", "aborted", "running"]
    controls.remove_player(None, three.seats.first())
    assert three.current == three


def test_someone_who_is_left_alone_is_not_kept_waiting(make_parts, play_round):
    one, two = started(make_parts(ONE, TWO), people=2)
    play_round(one, one.settings.names[0])
    controls.remove_player(None, two.seats.first())
    assert not games.begin(two) and two.current.end_reason == games.TOO_FEW


def test_the_controls_act_on_the_whole_session(make_parts, play_round):
    one, two, three = started(make_parts(ONE, TWO, THREE))
    play_round(one, one.settings.names[0])
    controls.pause(None, one)
    controls.broadcast(None, one, "One moment.")
    assert not games.begin(two) and Session.objects.get(id=three.id).notice == "One moment."
    with pytest.raises(InputError, match="is paused"):
        controls.pause(None, three)
    controls.resume(None, three)
    assert games.begin(two)
    controls.abort(None, one, "Fire alarm.")
    assert statuses(one) == ["finished", "aborted", "aborted"] and one.current.end_reason == "Fire alarm."


def test_a_lobby_follows_edits_of_a_later_game_and_of_the_order(make_parts):
    condition = make_parts(ONE, TWO)
    open_session(None, condition)
    second = open_session(None, condition)
    set_settings([condition], {"rounds": 7}, "two")
    design_changed(None, condition.study, "rounds")
    assert [game.settings.rounds for game in second.games] == [1, 7]
    counterbalance(condition.study, ["one", "two"])
    design_changed(None, condition.study, "order")
    assert [(game.part, game.id == second.id) for game in second.games] == [("two", True), ("one", False)]
