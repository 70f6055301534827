"""Games with steps and roles, played straight through the engine."""

from collections import Counter
from datetime import timedelta
from decimal import Decimal
from random import Random

import pytest

from language.errors import InputError
from payments.earnings import earnings, with_play
from payments.rates import OTHER_MINUTES, rate_of
from portal.design.condition_form import condition_form
from portal.monitor.board import snapshot
from questionnaires import probes
from questionnaires.models import Question, Questionnaire
from sessions import engine
from sessions.engine import controls, outages, views
from sessions.engine.groups import current_turns
from sessions.engine.scripted import play_scripted
from sessions.game import GAMES, Game, Move, Prompt, Step, Value
from sessions.game_packages import GameError
from sessions.models import Turn
from sessions.registry import register
from sessions.seating.lifecycle import open_session, start_session
from studies.models import Participant
from studies.schema import GAME_PROBLEMS, SCHEMAS, PointSettings, RoleSettings, SettingsError, validate_settings
from tests.fixtures.play import submit


class Settings(RoleSettings, PointSettings):
    pass


class Trust(Game):
    schema = Settings
    values = (Value("amount", int, "The points that were passed on."),)

    def roles(self, settings):
        return {"investor": 1, "trustee": 1}

    def steps(self, settings):
        return [Step("send", ["investor"]), Step("return", ["trustee"], seconds=40)]

    def skips(self, settings, turn):
        return turn.step == "return" and not turn.group_turns.value("amount")

    def view(self, session, seats, turn, past):
        last = past.get(turn.round - 1, {}).get(turn.seat_id)
        return {
            "seen": [each.values.get("amount") for each in turn.group_turns],
            "last": last and [each.values.get("amount") for each in last.group_turns],
        }

    def longest_view(self, settings):
        return {"seen": [10], "last": [10, 30]}

    def prompt(self, settings, view):
        return Prompt("", f"{view['role']} in {view['step']} after {view['seen']}")

    def read_form(self, settings, turn, form):
        if form["amount"] > 3 * (turn.view["seen"] or [10])[0]:
            raise InputError("That is too much.")
        return give(form["amount"])

    def read_reply(self, settings, view, reply):
        return give(2 if view["step"] == "send" else 1)

    def scripted(self, settings, view, random):
        return give(random.randint(0, 3))

    def settle(self, session, seats, turns):
        sent, returned = (turn.values.get("amount", 0) for turn in turns)
        turns.pay(turns[0].seat, 10 - sent + returned)
        turns.pay(turns[1].seat, 3 * sent - returned)


class Punishment(Trust):
    def roles(self, settings):
        return {"player": 3}

    def steps(self, settings):
        return [Step("give"), Step("punish")]

    def settle(self, session, seats, turns):
        pot = sum(turn.values.get("amount", 0) for turn in turns.where(step="give"))
        for turn in turns.where(step="punish"):
            turns.pay(turn.seat, pot - turn.values.get("amount", 0))


class Dictator(Trust):
    def steps(self, settings):
        return [Step("send", ["investor"])]

    def settle(self, session, seats, turns):
        turns.pay(turns.where(role="trustee")[0].seat, turns.value("amount", 0))


@pytest.fixture(autouse=True)
def games(monkeypatch):
    named = {"lending": Trust, "punishing": Punishment, "dictating": Dictator}
    for name, rules in named.items():
        monkeypatch.setattr(rules, "name", name, raising=False)
        register(rules)
    yield
    for name in named:
        del GAMES[name], SCHEMAS[name], GAME_PROBLEMS[name]


def give(amount):
    return Move("", values={"amount": amount})


def open_turns(session, **which):
    return list(session.turns.filter(status="open", **which).order_by("id"))


def answer(session, amount, **which):
    for turn in open_turns(session, **which):
        submit(turn, give(amount))
    session.refresh_from_db()


def view_of(seat):
    [turn] = current_turns(seat.session, [seat.id]).values()
    return turn.acts, views.views_of(seat.session, [turn])[0]


def places(session, number):
    rows = session.turns.filter(round=number).values_list("seat__position", "group", "role")
    return {position: (group, role) for position, group, role in rows}


def test_the_second_role_waits_with_a_view_and_then_sees_the_first(make_session, clock):
    session = make_session(game="lending", seats=2, rounds=2)
    [sending] = open_turns(session)
    investor, trustee = sending.seat, sending.partner
    assert view_of(trustee) == (False, {"seen": [], "last": None, "step": "send", "role": "trustee"})
    assert (snapshot(session)["steps"], snapshot(session)["asked"]) == (["send"], 1)

    answer(session, 4)
    [returning] = open_turns(session)
    assert returning.deadline - clock.now == timedelta(seconds=40)
    assert view_of(investor) == (False, {"seen": [4], "last": None, "step": "return", "role": "investor"})
    with pytest.raises(InputError, match="too much"):
        views.read_form(returning, {"amount": 13})
    submit(returning, views.read_form(returning, {"amount": 5}))

    assert view_of(investor) == (True, {"seen": [], "last": [4, 5], "step": "send", "role": "investor"})
    played = session.turns.filter(round=1).order_by("step_number")
    assert list(played.values_list("step", "status", "payoff")) == [("send", "answered", 11), ("return", "answered", 7)]
    rebuilt = views.prompts_of(session, list(played))
    assert [prompt.user for prompt in rebuilt] == ["investor in send after []", "trustee in return after [4]"]


def test_a_seat_that_acts_twice_sees_only_closed_steps_and_is_paid_once(make_session):
    session = make_session(game="punishing", seats=3, rounds=1)
    first, *others = open_turns(session)
    submit(first, give(2))
    assert view_of(others[0].seat)[1]["seen"] == []
    answer(session, 3)
    assert sorted(view_of(first.seat)[1]["seen"]) == [2, 3, 3]
    answer(session, 1)
    assert session.status == "finished"
    assert list(first.seat.turns.order_by("step_number").values_list("payoff", "total")) == [(None, None), (7, 7)]


@pytest.mark.parametrize(("pacing", "opened"), [("lockstep", {"send": 1}), ("flow", {"send": 1, "return": 1})])
def test_in_flow_a_group_goes_on_by_itself(make_session, pacing, opened):
    session = make_session(game="lending", pacing=pacing)
    answer(session, 4, group=1)
    assert Counter(turn.step for turn in open_turns(session)) == opened


@pytest.mark.parametrize("game", ["lending", "dictating"])
def test_the_absent_are_dropped_and_whoever_only_waits_is_not(make_session, clock, game):
    session = make_session(game=game, seats=2, rounds=5, drop_after=2)
    [absent] = open_turns(session)
    clock.wait(91)
    clock.wait(91)
    session.refresh_from_db()
    assert dict(session.seats.values_list("id", "departure")) == {absent.seat_id: "dropped", absent.partner_id: ""}
    assert set(absent.partner.turns.values_list("status", "deadline")) == {("skipped", None)}
    assert (session.status, session.end_reason) == ("aborted", "Too few players were left to form a group.")


def test_a_skipped_turn_does_not_end_a_run_of_misses(make_session, clock):
    session = make_session(game="lending", seats=2, rounds=5, drop_after=2)
    [sending] = open_turns(session)
    for amount in (1, 0, 1):
        answer(session, amount)
        clock.wait(41)
    assert session.seats.get(departure="dropped") == sending.partner


def test_a_leaver_of_a_game_with_two_turns_a_round_is_owed_the_fee_of_the_rounds_played(make_session):
    session = make_session(game="punishing", seats=3, rounds=4, base_fee="8.00", point_value=0)
    for _ in range(4):
        answer(session, 1)
    controls.remove_player(None, seat := session.seats.first())
    [(_, owed)] = earnings(with_play(Participant.objects.filter(seat=seat)))
    assert owed.total == Decimal("4.00")
    answer(session, 1)
    assert len(open_turns(session, step="punish")) == 2


def test_a_round_with_nothing_to_decide_counts_towards_the_fee(make_session):
    session = make_session(game="lending", seats=2, rounds=4, base_fee="8.00", point_value=0)
    [sending] = open_turns(session)
    answer(session, 0)
    controls.remove_player(None, sending.partner)
    owed = {person.seat: owed.total for person, owed in earnings(with_play(Participant.objects.all()))}
    assert owed == {sending.seat: Decimal("8.00"), sending.partner: Decimal("2.00")}


def test_the_planned_length_of_a_visit_adds_up_the_steps(make_condition):
    condition = make_condition(game="lending", rounds=6, advised_seconds=50)
    assert rate_of(condition).minutes == 6 * (50 + 40) / 60 + OTHER_MINUTES


@pytest.mark.parametrize("replaces", [True, False])
def test_a_leaver_is_taken_out_of_the_rounds_that_a_quicker_group_had_planned(make_session, replaces):
    settings = {"pacing": "flow", "groups": "fixed", "identity": "truth", "replace_dropouts": replaces}
    session = make_session(game="lending", **settings)
    [slow] = open_turns(session, group=2)
    for _ in range(4):
        answer(session, 1, group=1)
    controls.remove_player(None, slow.seat)
    for _ in range(4):
        answer(session, 1)
    assert session.status == "finished" and slow.seat.turns.count() == 1
    later = set(slow.partner.turns.filter(round__gt=1).values_list("status", "group", "told"))
    assert later == {("answered", 2, "ai") if replaces else ("skipped", None, "")}


@pytest.mark.parametrize("groups", ["fixed", "redrawn"])
@pytest.mark.parametrize("roles", ["fixed", "redrawn"])
def test_groups_and_roles_stay_or_are_redrawn(make_session, groups, roles):
    session = make_session(game="lending", seats=12, rounds=2, groups=groups, roles=roles)
    answer(session, 0)
    first, second = places(session, 1), places(session, 2)
    assert sorted(second.values()) == [(group, role) for group in range(1, 7) for role in ("investor", "trustee")]
    assert all(first[at][0] == second[at][0] for at in first) == (groups == "fixed")
    assert all(first[at][1] == second[at][1] for at in first) == (roles == "fixed")


@pytest.mark.parametrize("roles", ["fixed", "redrawn"])
def test_sitting_out_rotates_after_a_short_start(make_session, roles):
    session = make_session(game="lending", people=3, rounds=6, roles=roles)
    for _ in range(6):
        answer(session, 0)
    assert sorted(session.seats.values_list("byes", flat=True)) == ([0, 3, 3] if roles == "fixed" else [2, 2, 2])


def test_a_condition_gives_a_role_to_agents_and_otherwise_kind_does_not_count(make_session):
    def roles_of_agents(**settings):
        session = make_session(game="lending", seats=80, agents=40, **settings)
        return Counter(session.turns.filter(seat__kind="agent").values_list("role", flat=True))

    assert roles_of_agents(agent_roles=["trustee"]) == roles_of_agents(human_roles=["investor"]) == {"trustee": 40}
    assert 12 < roles_of_agents()["trustee"] < 28


def test_estimates_count_only_the_turns_that_agents_take():
    def turns(game, **settings):
        return GAMES[game].agent_turns(validate_settings(game, {"seats": 6, "agents": 3, "rounds": 10} | settings))

    assert [turns("lending"), turns("punishing"), turns("dictating")] == [30, 60, 15]
    assert [turns("dictating", agent_roles=[role]) for role in ("investor", "trustee")] == [30, 0]


def test_a_condition_gives_a_step_or_a_role_its_own_time(make_session, clock):
    session = make_session(game="lending", seats=2, step_seconds={"send": 5, "return": 6}, role_seconds={"trustee": 7})
    for seconds in (5, 7):
        assert open_turns(session)[0].deadline - clock.now == timedelta(seconds=seconds)
        answer(session, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seats": 5}, "5 seats do not divide into groups of 2. 4 or 6 would"),
        ({"agents": 1, "agent_roles": ["trustee"]}, "2 of the 4 seats, and 1 are for agents"),
        ({"agent_roles": ["banker"]}, "no role 'banker'. Its roles are: investor, trustee"),
        ({"step_seconds": {"sent": 5}}, "no step 'sent'"),
        ({"network": "ring", "degree": 2}, "must be complete"),
        ({"events": [{"round": 2, "agents": 1}]}, "From round 2, seats: 5 seats do not divide"),
    ],
)
def test_settings_that_do_not_fit_the_roles_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        validate_settings("lending", {"seats": 4} | settings)


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_a_role_of_agents_is_held_though_no_person_has_played_it(make_session, clock, pacing):
    session = make_session(game="lending", seats=2, agents=1, agent_roles=["investor"], pacing=pacing)
    [sending] = open_turns(session)
    before = view_of(sending.partner)
    answer(session, 4)
    clock.wait(1)
    assert not open_turns(session) and view_of(sending.partner) == before
    sending.refresh_from_db()
    clock.wait((sending.held_until - clock.now).total_seconds())
    assert view_of(sending.partner)[1]["seen"] == [4]


def test_an_agent_takes_the_time_that_people_take_in_the_same_step(make_session, clock):
    session = make_session(game="punishing", seats=12, agents=3, rounds=3, turn_seconds=3000)
    for seconds in [15, 600] * 3:
        answer(session, 1, seat__kind="agent")
        clock.skip(seconds)
        answer(session, 1)
        clock.wait(0 if open_turns(session) else 3000 - seconds - 1)
    for step, seconds in (("give", 15), ("punish", 600)):
        held = session.turns.filter(step=step, seat__kind="agent")
        taken = [(turn.held_until - turn.opened_at).total_seconds() for turn in held]
        assert len(taken) == 9 and all(seconds / 3 < each < seconds * 3 for each in taken)


def test_a_pause_stops_the_clock_of_a_step(make_session, clock):
    session = make_session(game="lending", seats=2)
    controls.pause(None, session)
    answer(session, 4)
    clock.wait(500)
    assert not open_turns(session)
    controls.resume(None, session)
    assert open_turns(session)[0].deadline - clock.now == timedelta(seconds=40)


def test_an_outage_gives_its_time_back_to_the_step_under_way(make_session, clock):
    session = make_session(game="lending", seats=2)
    answer(session, 4)
    outages.heartbeat()
    clock.wait(100)
    outages.heartbeat()
    assert open_turns(session)[0].deadline - clock.now == timedelta(seconds=40)


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_a_simulation_calls_a_model_once_for_each_turn_of_an_agent(make_session, run_agents, loopback, pacing):
    session = make_session("simulation", game="lending", agents=2, agent_roles=["investor"], pacing=pacing)
    for _ in range(3):
        run_agents()
        play_scripted(session)
    session.refresh_from_db()
    assert session.status == "finished"
    assert len(loopback.requests) == GAMES["lending"].agent_turns(session.settings) == 6


def test_an_extension_does_not_bring_back_the_wait_for_an_agent_that_failed_a_step_ago(make_session, clock):
    session = make_session(game="punishing", seats=3, agents=1, rounds=1, identity="truth")
    answer(session, 1, seat__kind="human")
    engine.record_failure(*open_turns(session))
    clock.wait(91)
    controls.extend(None, session, 600)
    assert open_turns(session)[0].deadline - clock.now == timedelta(seconds=690)
    answer(session, 1)
    assert session.status == "finished"


def test_the_condition_form_takes_roles_and_times(make_condition):
    condition = make_condition(game="lending", agents=2)
    form_class = condition_form(condition)
    shown = form_class(instance=condition)
    sent = {field.name: "" if field.value() is None else field.value() for field in shown}
    form = form_class(sent | {"agent_roles": '["trustee"]', "step_seconds": '{"send": 30}'}, instance=condition)
    assert form.is_valid(), form.errors
    assert (form.settings.agent_roles, form.settings.step_seconds) == (["trustee"], {"send": 30})
    refused = form_class(sent | {"human_roles": '["boss"]'}, instance=condition)
    assert "no role 'boss'" in refused.errors["human_roles"][0]


def test_probes_come_before_a_round_for_every_role_and_never_between_steps(make_condition, clock):
    condition = make_condition(game="lending", seats=2, agents=1, agent_roles=["investor"], identity="truth")
    probe = Questionnaire.objects.create(study=condition.study, stage="probe", rounds=[1], seconds=20)
    Question.objects.create(questionnaire=probe, position=1, key="trust", kind="text", text="Why?")
    session = start_session(None, open_session(None, condition), [Participant.objects.create(study=condition.study)])
    person = session.seats.get(kind="human")
    for _ in range(3):
        answer(session, 4)
    assert probes.due(person) == (1, [probe]) and not open_turns(session)
    [prompt] = views.prompts_of(session, [views.turn_before_play(person, 2)])
    assert prompt.user == "trustee in return after []"
    controls.pause(None, session)
    clock.wait(500)
    controls.resume(None, session)
    assert probes.due(person) == (1, [probe]) and not open_turns(session)
    clock.wait(21)
    [returning] = open_turns(session)
    assert not probes.due(person)[1] and returning.deadline - clock.now == timedelta(seconds=40)


def setting(target, name, cell):
    return lambda *_: setattr(target(_), name, cell)


@pytest.mark.parametrize(
    ("method", "code", "message"),
    [
        ("arrange", setting(lambda given: given[2][0], "wealth", 3), "seat.wealth, which is not saved"),
        ("plan", setting(lambda given: given[3][0], "role", "boss"), "turn.role, which is not saved"),
        ("open", lambda *_: Move("", values={"amout": 1}), "'amout' of a turn, which its `values` do not declare"),
        ("open", lambda *_: Move("", stance=1), "'stance' of a turn"),
        ("outcome", lambda *_: {"debt": 1}, "turn.debt, which is not saved"),
        ("outcome", lambda *_: {"values": {"amount": "1"}}, "the type str, but declares it as int"),
        ("settle", lambda *given: given[3][0].seat.values.update(debt=1), "'debt' of a seat"),
        ("settle", setting(lambda given: given[3][0], "payoff", float("nan")), "no finite number"),
        ("settle", lambda *given: given[3].where(step="send").pay(given[3][1].seat, 1), "cannot be paid"),
    ],
)
def test_a_value_that_cannot_be_saved_is_refused(make_session, monkeypatch, method, code, message):
    monkeypatch.setattr(Trust, method, code)
    with pytest.raises(GameError, match=message):
        answer(make_session(game="lending", seats=2), 0)


def test_whatever_else_a_game_sets_is_saved(make_session, monkeypatch):
    def settle(self, session, seats, turns):
        turns[0].text, turns[0].seat.label = "Kept it all.", "ai"

    monkeypatch.setattr(Trust, "settle", settle)
    monkeypatch.setattr(Trust, "open", setting(lambda given: given[3], "payoff", 2))
    monkeypatch.setattr(Trust, "outcome", lambda self, turn, move: {"values": {}})
    answer(session := make_session(game="lending", seats=2), 0)
    turn = session.turns.get(round=1, step="send")
    assert (turn.text, turn.seat.label, turn.payoff, turn.values) == ("Kept it all.", "ai", 2, {"amount": 0})


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 24))])
def test_any_play_ends_and_pays_what_the_moves_are_worth(make_session, clock, seed):
    random = Random(seed)
    game = random.choice(["lending", "lending", "punishing", "dictating"])
    agents = random.choice([0, 2])
    session = make_session(
        game=game,
        seed=seed,
        seats=6,
        agents=agents,
        rounds=4,
        drop_after=2,
        pacing=["flow", "lockstep"][seed % 2],
        groups=random.choice(["fixed", "redrawn"]),
        roles=random.choice(["fixed", "redrawn"]),
        replace_dropouts=random.random() < 0.5,
        events=random.choice([[], [{"round": 3, "agents": agents + 6}]]),
    )
    absent = random.choice(list(session.seats.all()))
    for _ in range(200):
        for turn in open_turns(session):
            if turn.seat != absent and random.random() < 0.7:
                submit(turn, give(random.randint(0, 3)))
        session.refresh_from_db()
        if session.ended_at:
            break
        if random.random() < 0.06:
            controls.remove_player(None, random.choice(list(session.seats.filter(left_at=None))))
        for current in current_turns(session, session.seats.values_list("id", flat=True)).values():
            assert views.views_of(session, [current])[0]["step"]
        clock.skip(random.choice([1, 20, 100]))
        engine.advance(session.id)
    assert session.ended_at and not session.turns.filter(status__in=Turn.UNCLOSED)

    totals = Counter()
    for turn in session.turns.exclude(payoff=None):
        totals[turn.seat_id] += turn.payoff
        rows = session.turns.filter(round=turn.round, group=turn.group).order_by("step_number")
        amounts = {(row.step, row.seat_id): row.values.get("amount", 0) for row in rows}
        first, second = (
            sum(n for (s, _), n in amounts.items() if s in steps) for steps in (["send", "give"], ["return"])
        )
        worth = {
            "lending": 10 - first + second if turn.role == "investor" else 3 * first - second,
            "punishing": first - amounts.get(("punish", turn.seat_id), 0),
            "dictating": first,
        }
        assert turn.payoff == worth[game]
    assert all(seat.total == totals[seat.id] for seat in session.seats.all())
    if session.status == "finished" and game != "dictating":
        stayers = session.turns.filter(seat__left_at=None).exclude(group=None)
        paid = Counter(stayers.exclude(payoff=None).values_list("seat", "round"))
        assert paid == dict.fromkeys(stayers.values_list("seat", "round"), 1)
