"""The reference game, played through the engine."""

import json
from collections import defaultdict
from statistics import fmean
from zlib import crc32

import pytest

from benchmarks.loopback import Answer
from language.replies import Unreadable
from portal.participant.play.state import state_of
from sessions.engine import controls
from sessions.engine.views import prompt_for, views_of
from sessions.game import GAMES, Move
from studies.schema import SettingsError, validate_settings
from tests.fixtures.conversation import say, stay
from tests.fixtures.play import submit

GAME = GAMES["reference"]
FIGURES = ["tangram-1", "tangram-2", "tangram-9"]


def pick(turn, is_right=True):
    target = turn.values["target_number"]
    submit(turn, Move("", values={"pick": target if is_right else target % 2 + 1}))


def test_the_talk_ends_with_the_last_pick_and_all_see_the_outcome(make_session):
    session = make_session(game="reference", seats=3, matchers=2, figures=FIGURES)
    director, first, second = session.turns.talking().order_by("role", "id")
    pick(first)
    assert session.turns.talking().filter(round=1).count() == 3
    pick(second, is_right=False)
    scored = session.turns.own().filter(round=1).order_by("role", "id")
    assert [(turn.payoff, turn.values["correct"]) for turn in scored] == [(0.5, 0.5), (1, 0.5), (0, 0.5)]
    for turn in (director, first, second):
        [view] = views_of(session, [turn.seat.turns.get(round=2)])
        marked = {key: [each["picture"] for each in view["figures"] if each[key]] for key in view["figures"][0]}
        assert (view["last_right"], view["last_matchers"], marked["was_target"]) == (1, 2, [turn.values["target"]])
        assert (len(marked["was_mistaken"]), len(marked["is_target"])) == (turn is second, turn is director)


def test_a_matcher_who_lets_the_time_run_out_is_wrong(make_session, clock):
    session = make_session(game="reference", seats=2, minutes=1)
    stay(clock, session, 61)
    stay(clock, session, 5)
    assert [turn.values["correct"] for turn in session.turns.own().filter(round=1)] == [0, 0]


def test_a_round_that_a_leaver_cuts_short_makes_nobody_wrong(make_session, clock):
    session = make_session(game="reference", seats=3, matchers=2, figures=FIGURES)
    stay(clock, session, 10)
    controls.remove_player(None, session.turns.get(role="director").seat)
    scored = session.turns.own().filter(round=1)
    assert [turn.values.get("correct") for turn in scored] == [None] * 3 and not scored.filter(settled_at=None)


@pytest.mark.parametrize(
    ("writers", "departure"), [(["director"], "dropped"), (["director", "matcher"], ""), ([], "")], ids=str
)
def test_a_matcher_who_ignores_the_director_does_not_keep_them_for_hours(make_session, clock, writers, departure):
    session = make_session(game="reference", seats=2, figures=FIGURES, drop_after=2)
    seats = {turn.role: turn.seat for turn in session.turns.all()}
    for _ in range(2):
        for role in writers:
            say(seats[role])
        stay(clock, session, 120)
    assert [session.seats.get(id=seats[role].id).departure for role in ("director", "matcher")] == ["", departure]


def test_only_the_director_learns_the_target_and_no_label(make_session):
    session = make_session(game="reference", seats=2)
    director, matcher = session.turns.talking().order_by("role")
    say(director.seat, "The kneeling one.")
    pick(matcher)
    turns = list(session.turns.talking().order_by("role"))
    directing, matching = (prompt_for(GAME, session.settings, view) for view in views_of(session, turns))
    assert len(matching.pictures) == 12 and directing.pictures[12] == turns[0].values["target"]
    assert sorted(directing.pictures[:12]) == sorted(matching.pictures) and directing.pictures[:12] != matching.pictures
    number = matching.pictures.index(director.values["target"]) + 1
    assert f"what is now Picture {number}, and 1 of 1" in matching.user and "The kneeling one." in directing.user
    assert "Picture" not in directing.system + directing.user
    state = state_of(matcher.seat_id)
    assert state["view"]["target"] is None and "tangram" not in f"{state}{matching.user}{directing.user}"


@pytest.mark.parametrize(
    ("role", "changes", "reply", "move"),
    [
        ("director", {}, '{"speak": true, "message": "It is picture 7, a dog."}', None),
        ("director", {}, '{"speak": true, "message": "It has 2 legs.", "pick": 3}', Move("It has 2 legs.")),
        ("matcher", {}, '{"speak": true, "message": "Image #3!", "pick": "3"}', Move("", values={"pick": 3})),
        ("matcher", {}, '{"speak": true, "message": "Sitting?", "pick": 0}', Move("Sitting?")),
        ("matcher", {}, "Picture 3.", Move("", values={"pick": 3})),
        ("matcher", {}, "Is it sitting down?", Move("Is it sitting down?")),
        ("matcher", {}, '{"speak": false, "message": "", "pick": 13}', None),
        ("matcher", {"messages": []}, '{"speak": false, "message": "", "pick": 3}', Move("")),
        ("matcher", {"messages": [], "must_decide": True}, '{"pick": 3}', Move("", values={"pick": 3})),
        ("matcher", {"must_decide": True}, '{"speak": false, "message": "", "pick": 0}', None),
    ],
)
def test_replies(role, changes, reply, move):
    settings = validate_settings("reference", {})
    [view] = (each | {"must_decide": False} | changes for each in GAME.longest_views(settings) if each["role"] == role)
    if move:
        assert GAME.read_reply(settings, view, reply) == move
    else:
        with pytest.raises(Unreadable):
            GAME.read_reply(settings, view, reply)


@pytest.mark.slow
@pytest.mark.parametrize("groups", ["fixed", "redrawn"])
def test_partners_and_roles_change_only_between_repetitions(make_session, groups):
    settings = {"figures": FIGURES[:2], "repetitions": 3, "rounds": 6, "roles": "rotated", "groups": groups}
    session = make_session(game="reference", seats=6, **settings)
    while turn := session.turns.talking().filter(role="matcher").first():
        pick(turn)
    casts, targets = defaultdict(set), defaultdict(list)
    for turn in session.turns.own().filter(role="director"):
        casts[turn.round].add((turn.seat_id, turn.partner_id))
        targets[turn.seat_id, turn.values["repetition"]].append(turn.values["target"])
    assert all(casts[number] == casts[number + 1] for number in (1, 3, 5))
    assert all(sorted(each) == FIGURES[:2] for each in targets.values())
    assert {director for director, _ in casts[3]} == {matcher for _, matcher in casts[2]}
    assert (len({frozenset(pair) for cast in casts.values() for pair in cast}) == 3) == (groups == "fixed")


@pytest.mark.slow
def test_scripted_players_converge(make_session, clock):
    session = make_session("simulation", game="reference", seats=2, figures=FIGURES, repetitions=4, rounds=12)
    for _ in range(200):
        clock.wait(0)
        if not session.turns.filter(settled_at=None).exists():
            break
    directing = session.turns.filter(role="director")
    first, last = ([len(t.text.split()) for t in directing.messages().filter(round__in=r)] for r in ([1, 2], [11, 12]))
    assert fmean(first) > 10 and last == [2, 2]
    assert [turn.values["correct"] for turn in directing.own().filter(round__gt=9)] == [1, 1, 1]


def test_the_rounds_follow_the_figures_and_repetitions():
    stored = validate_settings("reference", {"figures": FIGURES}).model_dump()
    assert stored["rounds"] == 18
    assert validate_settings("reference", GAME.schema.changed(stored, {"repetitions": 8})).rounds == 24
    assert validate_settings("reference", GAME.schema.changed(stored | {"rounds": 5}, {"repetitions": 8})).rounds == 5


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        ({"rounds": 73}, "make 72 rounds"),
        ({"figures": ["tangram-1", "tangram-1"]}, "listed twice"),
        ({"repetitions": "many"}, "repetitions"),
        ({"agents": 1, "agent_roles": ["director"], "roles": "rotated"}, "cannot be rotated"),
    ],
)
def test_settings_that_cannot_be_played_are_refused(values, problem):
    with pytest.raises(SettingsError, match=problem):
        validate_settings("reference", values)


@pytest.mark.slow
def test_agents_play_both_roles_from_pictures_in_their_own_order(endpoint, make_session, run_agents, loopback):
    """The made-up model sees: a director names its last picture by a checksum, and a matcher finds that picture."""

    def respond(body):
        parts = body["messages"][-1]["content"]
        names = [f"shape{crc32(part['image_url']['url'].encode())}" for part in parts if "image_url" in part]
        if len(names) > len(FIGURES):
            return Answer(json.dumps({"speak": True, "message": names[-1]}))
        said = parts[-1]["text"].partition("This round's chat")[2]
        number = next((number for number, name in enumerate(names, 1) if name in said), 0)
        return Answer(json.dumps({"speak": False, "message": "", "pick": number}))

    loopback.respond = respond
    session = make_session(
        "simulation", game="reference", seats=2, agents=2, figures=FIGURES, rounds=4, roles="rotated"
    )
    run_agents()
    matching = session.turns.own().filter(role="matcher").order_by("round")
    assert [turn.values["correct"] for turn in matching] == [1] * 4 and matching[0].seat != matching[3].seat
