"""Groups that last for a game: kept, redrawn, or matched on an earlier answer."""

from collections import defaultdict
from datetime import timedelta

import pytest

from language.errors import InputError
from questionnaires.models import Answer, Question
from sessions import transcript
from sessions.engine import controls
from sessions.seating import games, matching
from sessions.seating.lifecycle import open_session, start_session
from studies.matching import read_match
from studies.models import Participant
from studies.schema import SettingsError, validate_settings

ONE, TWO = ({"name": name, "game": "naming", "rounds": 1} for name in ("one", "two"))
SLIDER = {"key": "support", "kind": "slider", "text": "For it?", "minimum": 0, "maximum": 100}
ASK = {"name": "ask", "title": "Your view", "questions": [SLIDER]}
SIDES = [{"name": "for", "seats": 2, "from": 51}, {"name": "against", "seats": 1, "to": 50}]


def talk(**match):
    return {"name": "talk", "game": "discussion", "match": {"question": "support", "sides": SIDES} | match}


def people_with(condition, answers, **fields):
    question = Question.objects.get(questionnaire__study=condition.study, key="support")
    people = [Participant.objects.create(study=condition.study, **fields) for _ in answers]
    for person, number in zip(people, answers, strict=True):
        Answer.objects.create(participant=person, question=question, number=number)
    return people


def started(condition, people=None):
    people = people or [Participant.objects.create(study=condition.study) for _ in range(condition.settings.humans)]
    return list(start_session(None, open_session(None, condition), people).games)


def groups(game, field="name"):
    found = defaultdict(list)
    for number, value in game.seats.values_list("group", field):
        found[number].append(value)
    return {number: sorted(values) for number, values in found.items()}


@pytest.mark.parametrize("regroup", [False, True])
def test_groups_stay_together_unless_they_are_redrawn(make_parts, play_round, regroup):
    one, two = started(make_parts(ONE, TWO | {"regroup": regroup}, seats=12, group_size=4))
    assert all(turn.seat.group == turn.partner.group for turn in one.turns.all())
    play_round(one, one.settings.names[0])
    assert games.begin(two)
    assert [len(names) for names in groups(two).values()] == [4] * 3
    assert (sorted(groups(one).values()) == sorted(groups(two).values())) is not regroup


def test_someone_whose_group_has_gone_joins_another_in_the_next_game(make_parts, play_round):
    one, two = started(make_parts(ONE, TWO, seats=6, group_size=3))
    for seat in [*one.seats.filter(group=1)[:2], one.seats.filter(group=2).first()]:
        controls.remove_player(None, seat)
    play_round(one, one.settings.names[0])
    assert games.begin(two) and [len(names) for names in groups(two).values()] == [3]


def test_each_group_talks_alone_with_its_share_of_agents_information_and_a_mediator(make_session):
    split = {"seats": 6, "agents": 2, "group_size": 3, "private_information": list("abc"), "mediator": "visible"}
    session = make_session(game="discussion", **split)
    for number in (1, 2):
        seats = [turn.seat for turn in session.turns.own().filter(group=number)]
        assert sorted(seat.kind for seat in seats) == ["agent", "agent", "human", "human"]
        assert sorted(seat.values.get("information") or 0 for seat in seats) == [0, 1, 2, 3]
        assert {seat.group for seat in seats if seat.role != "mediator"} == {number}


@pytest.mark.parametrize(("answers", "matched"), [([90, 80, 70, 60, 50, 0], 2), ([90, 80, 70, 60, 55, 0], 1)])
def test_groups_get_their_mix_as_far_as_the_answers_allow(make_parts, answers, matched):
    condition = make_parts(ASK, talk(), seats=6, group_size=3)
    [game] = started(condition, people_with(condition, answers))
    against = {
        number: sum(n <= 50 for n in own) for number, own in groups(game, "participant__answers__number").items()
    }
    assert sorted(against.values()) == [matched - 1, 1]
    assert game.design["matched"] == [number for number in sorted(against) if against[number]]


def test_the_transcript_keeps_a_groups_mix_apart_from_a_pairs_match(make_parts, play_round):
    condition = make_parts(ASK, ONE | {"match": talk()["match"]}, seats=4)
    [game] = started(condition, people_with(condition, [90, 80, 70, 60]))
    play_round(game, game.settings.names[0])
    assert {(row["group_matched"], row["matched"]) for row in transcript.rows(game)} == {(False, True)}
    assert {"group_matched", "matched"} <= set(transcript.columns_for([game]))


def test_an_agent_holds_the_place_that_the_people_leave(make_parts):
    condition = make_parts(ASK, talk(), seats=3, agents=1)
    assert started(condition, people_with(condition, [90, 80]))[0].design["matched"] == [1]
    assert started(condition, people_with(condition, [10, 20]))[0].design["matched"] == []


@pytest.mark.parametrize(("fallback", "still_waits"), [("nearest", False), ("wait", True)])
def test_the_lobby_waits_for_the_mix_and_then_follows_its_fallback(make_parts, clock, fallback, still_waits):
    condition = make_parts(ASK, talk(fallback=fallback), seats=3)
    session, people = open_session(None, condition), people_with(condition, [60, 70, 80, 90], ready_at=clock.now)
    deadline = clock.now + timedelta(minutes=15)
    assert matching.awaits_mix(session, people, deadline, clock.now + timedelta(minutes=4))
    assert matching.awaits_mix(session, people, deadline, clock.now + timedelta(minutes=5)) is still_waits
    [opponent] = people_with(condition, [10], ready_at=clock.now)
    seated, has_mix = matching.choose(session, [*people, opponent])
    assert has_mix and len(seated) == 3 and opponent in seated


def test_the_lobby_follows_the_fallback_of_the_game_whose_question_it_knows(make_parts, clock):
    unanswered = {"name": "also", "title": "More", "questions": [SLIDER | {"key": "other"}]}
    first = talk(question="other", fallback="wait") | {"name": "first"}
    condition = make_parts(ASK, unanswered, first, talk(fallback="nearest"), seats=3)
    session, people = open_session(None, condition), people_with(condition, [60, 70, 80, 90], ready_at=clock.now)
    deadline = clock.now + timedelta(minutes=15)
    assert matching.awaits_mix(session, people, deadline, clock.now + timedelta(minutes=4))
    assert not matching.awaits_mix(session, people, deadline, clock.now + timedelta(minutes=5))


@pytest.mark.parametrize(
    ("game", "values", "message"),
    [
        ("naming", {"seats": 7, "group_size": 3}, "do not divide"),
        ("naming", {"seats": 6, "group_size": 3, "network": "ring", "degree": 2}, "no network"),
        ("naming", {"seats": 6, "group_size": 3, "events": [{"round": 2, "agents": 1}]}, "no event"),
        ("reference", {"seats": 4, "group_size": 4}, "groups of 2"),
        ("discussion", {"seats": 14}, "At most 12"),
    ],
)
def test_groups_that_cannot_be_formed_are_refused(game, values, message):
    with pytest.raises(SettingsError, match=message):
        validate_settings(game, values)


@pytest.mark.parametrize(
    ("side", "message"),
    [({"from": 40}, "both"), ({}, "either options or a range"), ({"from": 9, "to": 1}, "ends below")],
)
def test_sides_must_be_distinct_and_whole(side, message):
    with pytest.raises(InputError, match=message):
        read_match({"question": "support", "sides": [SIDES[0], {"name": "other", "seats": 1} | side]})
