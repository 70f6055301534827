"""A visit through a study's parts."""

import json
from decimal import Decimal

import pytest

from language.errors import InputError
from payments.ledger import owed
from questionnaires import building
from sessions.engine import controls, outages
from sessions.seating import capacity, lobby
from studies.design import parts
from studies.design.study_file import load_study, parse_study_file
from studies.models import Study
from studies.participants import consent, recruitment
from tests.fixtures.path import Visitor

pytestmark = pytest.mark.slow

NAMING = 'game = "naming"\nnames = []'
FILE = """
name = "Two games"
slug = "two-games"
{top}
[defaults]
seats = {seats}
agents = 0
base_fee = "4.00"
[recruitment]
screening = "none"
[[conditions]]
name = "A"

[[parts]]
name = "welcome"
title = "Welcome"
text = "You will play **two games** today."
[[parts]]
name = "check"
title = "A quick check"
[[parts.questions]]
key = "games"
kind = "choice"
text = "How many games will you play?"
options = ["One", "Two"]
{quiz}
[[parts]]
name = "talk"
{first}
rounds = 1
wait_minutes = 2
[[parts]]
name = "mood"
title = "How was that?"
[[parts.questions]]
key = "mood"
kind = "text"
text = "How do you feel?"
[[parts]]
name = "names"
game = "naming"
rounds = 1
wait_minutes = 2
identity = "random"
names = []
"""


@pytest.fixture
def two_games(db, approve, endpoint):
    def make(top="", seats=2, first='game = "opinion"', quiz=""):
        study = load_study(None, parse_study_file(FILE.format(top=top, seats=seats, first=first, quiz=quiz)))
        Study.objects.filter(id=study.id).update(origin=Study.Origin.DEMO)
        study.refresh_from_db()
        consent.publish(study, "We ask you to play two games.", True)
        return study

    return make


def at(person):
    """Open their page, and return where that leaves them."""
    assert person.page
    return (row := person.row).step, row.part


def to_instructions(person):
    assert "<strong>two games</strong>" in person.agree().page
    person.send("continue")
    person.send(**{"q-games": "2"})
    return person


def move(person, number):
    """Answer from the page of the game at that place among the parts."""
    state = person.client.get(f"{person.path}state/?game={number}").json()
    body = json.dumps({"round": state["round"], "text": "Kiki", "stance": "1"})
    return person.client.post(f"{person.path}answer/?game={number}", body, content_type="application/json")


def brief(person):
    assert at(person)[0] == "briefing"
    person.send("practise", text="Kiki", stance="1")
    person.send("ready")
    assert at(person)[0] == "waiting"


@pytest.fixture
def after_first_game(two_games, visit, wait):
    def play(**changes):
        session = lobby.open_next(None, study := two_games(**changes))
        people = [to_instructions(visit(study)).get_ready() for _ in range(session.settings.humans)]
        wait(people)
        assert at(people[0]) == ("game", "talk") and "A few last steps" not in people[0].page
        for _ in range(2):  # The opinion game opens with a round 0.
            for person in people:
                assert at(person) == ("game", "talk") and move(person, 3).status_code == 200
            wait(people, 1)
        assert {at(person) for person in people} == {("after", "mood")}
        return session.games.last(), people

    return play


def to_wait(person):
    person.send(**{"q-mood": "Fine."})
    brief(person)


def test_the_second_game_begins_once_all_are_there_and_stale_tabs_change_nothing(after_first_game, wait):
    game, (first, second) = after_first_game()
    at_mood = first.row.place
    assert "mood" not in at_mood and 'aria-current="step"><span>Game 2' in first.page
    to_wait(first)
    assert "after 2 minutes at the latest" in first.page and "0.27" in first.page
    wait([first, second], 58)
    assert first.poll() == {"step": first.row.place, "messages": [], "seconds_left": 60, "notice": "", "missed": ""}
    assert capacity.people_here(with_demo=True) == 2
    first.client.post(first.path, {"step": at_mood, "q-mood": "Changed."})
    to_wait(second)
    wait([first, second])
    assert at(first) == at(second) == ("game", "names")
    assert "A few last steps" in first.page
    assert first.row.answers.get(question__key="mood").text == "Fine."

    stale = move(first, 3)
    first.client.post(f"{first.path}flag/?game=3", {"kind": "focus"})
    assert stale.json()["phase"] == "over" and not game.turns.exclude(text="").exists() and not first.row.flags.exists()
    assert move(first, 5).status_code == move(second, 5).status_code == 200
    wait([first, second])
    assert "Game 2</h2>" in first.page and "drawn at random" in first.page
    first.send("finish")
    pay = owed(first.row)
    assert (first.row.outcome, pay.base_fee, pay.waiting_pay) == ("finished", 4, Decimal("0.14"))


def test_at_the_limit_the_absent_are_dropped_and_the_slow_are_brought_along(after_first_game, wait):
    game, (ready, slow, gone) = after_first_game(seats=3)
    to_wait(ready)
    wait([ready, slow], 110)
    assert at(ready)[0] == "waiting"
    wait([ready, slow], 10)
    assert at(ready) == ("game", "names") and "These are its rules" not in ready.page
    assert (at(gone)[0], gone.row.outcome) == ("debrief", "dropped") and "closed or offline" in gone.page

    assert slow.poll()["step"] == ready.row.place
    saved = slow.client.post(slow.path, {"step": slow.row.place, "action": "save", "q-mood": "Half a thou"})
    assert saved.status_code == 204 and "These are its rules" in slow.page and at(slow) == ("game", "names")
    assert slow.row.answers.get(question__key="mood").text == "Half a thou"


@pytest.mark.parametrize("gap", [600, -600])
def test_an_outage_costs_no_waiting_time_and_drops_nobody(after_first_game, wait, clock, gap):
    game, (ready, slow) = after_first_game()
    to_wait(ready)
    outages.heartbeat()
    clock.wait(gap)
    outages.heartbeat()
    clock.wait(0)
    assert ready.poll()["seconds_left"] == 120 and at(slow) == ("after", "mood")


def test_a_game_that_everyone_has_deserted_ends(after_first_game, wait):
    game, people = after_first_game()
    wait([], 1700)
    assert game.games.last().status == "waiting"
    wait([], 200)
    assert game.games.last().status == "aborted" and {each.row.outcome for each in people} == {"dropped"}


@pytest.mark.parametrize("way", ["stop", "erase", "removed", "aborted"])
def test_every_way_out_between_games_leads_to_the_debrief(after_first_game, way):
    game, (person, other) = after_first_game()
    if way == "removed":
        controls.remove_player(None, person.row.seats.first())
    elif way == "aborted":
        controls.abort(None, game, "The fire alarm rang.")
    else:
        person.client.post(f"{person.path}leave/", {"action": way})
    assert at(person)[0] == "debrief" and ("ended early" in person.page) == (way == "aborted")
    person.send("finish")
    outcome = {"removed": "removed", "aborted": "finished"}.get(way, "withdrawn")
    assert person.row.outcome == person.row.completion_outcome == outcome


def test_in_flow_an_early_finisher_goes_on_and_the_limit_spares_those_who_still_play(two_games, visit, wait):
    session = lobby.open_next(None, study := two_games(seats=4, first=f'{NAMING}\npacing = "flow"'))
    people = [to_instructions(visit(study)).get_ready() for _ in range(4)]
    wait(people)
    turn = session.turns.get(seat__participant=people[0].row, round=1)
    pair = [each for each in people if each.row.seats.first().id in (turn.seat_id, turn.partner_id)]
    for person in pair:
        move(person, 3)
    wait(people, 1)
    assert at(pair[0]) == ("after", "mood") and session.games.first().status == "running"
    to_wait(pair[0])
    wait(people, 10)
    assert pair[0].poll()["seconds_left"] == 120 and "counts from its end" in pair[0].page


def test_a_removed_part_strands_nobody(two_games, visit, clock):
    study = two_games()
    newcomer = visit(study).agree()
    assert at(newcomer) == ("before", "welcome")
    with pytest.raises(InputError, match="people are going through"):
        parts.remove_part(study.parts.get(name="welcome"))
    clock.skip(3600)
    parts.remove_part(study.parts.get(name="welcome"))
    assert at(newcomer) == ("before", "check")


def test_no_part_is_removed_under_a_session(after_first_game):
    game, (person, _) = after_first_game()
    with pytest.raises(InputError, match="players have been through it"):
        parts.remove_part(game.study.parts.get(name="mood"))
    assert at(person) == ("after", "mood")


def test_a_rehearsal_walks_counterbalanced_parts_in_each_order(two_games, wait):
    study, firsts = two_games('counterbalance = ["talk", "names"]'), []
    for _ in range(2):
        person = to_instructions(Visitor(recruitment.rehearse(None, study.conditions.get()).path))
        assert "Ready to join the others?" in person.page
        person.send("ready")
        firsts.append(at(person))
    assert firsts == [("briefing", "talk"), ("briefing", "names")]
    person.send("practise", text="Kiki")
    person.send("ready")
    wait([person])
    assert move(person, 3).status_code == 200
    wait([person], 60)
    assert at(person) == ("after", "mood")


def test_a_pause_costs_no_waiting_time_and_drops_nobody(after_first_game, wait):
    game, (ready, resting) = after_first_game()
    to_wait(ready)
    wait([ready, resting], 28)
    controls.pause(None, game)
    wait([ready], 600)
    controls.resume(None, game)
    wait([ready], 8)
    assert ready.poll()["seconds_left"] == 110 and at(resting) == ("after", "mood")
    wait([ready, resting], 110)
    assert at(ready) == at(resting) == ("game", "names")


def test_a_probe_of_every_game_keeps_the_answers_of_each(two_games, visit, wait):
    study = two_games(first=NAMING)
    question = {"key": "sure", "kind": "choice", "text": "Sure?", "options": ["No", "Yes"], "shuffle_options": True}
    probe = building.build(study, {"rounds": [1], "questions": [question]}, is_probe=True)
    lobby.open_next(None, study)
    people = [to_instructions(visit(study)).get_ready() for _ in range(2)]
    for number, place in ((3, "1"), (5, "2")):
        wait(people)
        assert [move(person, number).status_code for person in people] == [200, 200]
        wait(people, 1)
        for person in people:
            person.send(probe=f"{probe.id}-1", **{"q-sure": place})
            if number == 3:
                to_wait(person)
    row = people[0].row
    given = dict(row.answers.filter(question__key="sure").values_list("seat__session__part", "text"))
    assert list(given) == ["talk", "names"] and set(given.values()) == {"No", "Yes"}
    assert list(row.displays.values_list("seat__session__part", flat=True)) == ["talk", "names"]


def test_being_sent_back_brings_no_counterbalanced_part_before_the_lobby(two_games, visit):
    study = two_games('counterbalance = ["check", "mood"]')
    person = visit(study).agree()
    person.send("continue")
    assert at(person) == ("instructions", "check")
    study.participants.update(step="consent")  # as when a provider has been added since they agreed
    assert at(person.agree()) == ("instructions", "check")
