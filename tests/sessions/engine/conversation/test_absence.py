"""Who leaves a conversation, what they are paid, and how its clock bears pauses and outages."""

import pytest

from payments import ledger
from payments.rates import OTHER_MINUTES, rate_of
from portal.participant.play.state import state_of
from questionnaires import probes
from questionnaires.models import Question, Questionnaire
from sessions.engine import controls, outages
from sessions.engine.conversation import messages, timing
from sessions.game import Move
from sessions.seating.lifecycle import open_session, start_session
from studies.models import Participant
from tests.fixtures.conversation import say, stay
from tests.fixtures.play import submit

pytestmark = pytest.mark.usefixtures("talk_games")
EIGHT_MINUTES = {"game": "chatting", "rounds": 1, "step_seconds": {"talk": 480}, "base_fee": "8.00"}


def fees(session):
    return [ledger.owed(seat.participant).base_fee for seat in session.seats.filter(kind="human")]


def departures(session):
    return list(session.seats.values_list("departure", flat=True))


def test_a_reader_is_paid_in_full_and_someone_who_closed_the_page_for_their_time(make_session, clock):
    session = make_session(seats=3, **EIGHT_MINUTES)
    writer, reader, gone = session.seats.all()
    stay(clock, session, 120)
    say(writer), say(gone)
    assert not ledger.owed(writer.participant).is_final
    stay(clock, session, 89, but=[reader, gone])
    assert departures(session) == ["", "", ""]
    stay(clock, session, 1, but=[gone])
    assert departures(session) == ["", "", "dropped"]
    say(writer, "Only for those who are here.")
    assert "Only for" not in str(state_of(gone.id))
    with pytest.raises(messages.Closed):
        say(gone)
    stay(clock, session, 270)
    assert (session.status, fees(session)) == ("finished", [8, 8, 2])


def test_two_who_go_together_are_both_dropped(make_session, clock):
    session = make_session(seats=2, **EIGHT_MINUTES)
    stay(clock, session, 60)
    clock.wait(90)
    session.refresh_from_db()
    assert (session.status, fees(session)) == ("aborted", [1, 1])


@pytest.mark.parametrize("pacing", ["lockstep", "flow"])
def test_nobody_waits_for_a_partner_who_has_gone(make_session, clock, pacing):
    settings = {"rounds": 3, "absent_seconds": 20, "replace_dropouts": True, "pacing": pacing}
    session = make_session(game="guessing", seats=2, **settings)
    gone = session.turns.get(role="director").seat
    alias = state_of(gone.id)["view"]["alias"]
    stay(clock, session, 20, but=[gone])
    director = session.turns.talking().get(round=2, role="director")
    assert director.seat.kind == "agent" and alias in state_of(director.partner_id)["view"]["speakers"]


@pytest.mark.parametrize(("mediator", "status"), [("visible", "finished"), ("hidden", "running")])
def test_the_last_member_talks_on_only_with_a_mediator_that_passes_for_one(make_session, clock, mediator, status):
    session = make_session(seats=2, mediator=mediator, **EIGHT_MINUTES)
    controls.remove_player(None, session.seats.filter(kind="human").first())
    stay(clock, session, 1)
    assert session.status == status


def test_leaving_before_the_conversation_earns_none_of_it_and_closes_it(make_session, clock):
    session = make_session(seats=2, vote="before", **EIGHT_MINUTES)
    first, second = session.turns.filter(step="vote")
    submit(first, Move("", values={"pick": 1}))
    controls.remove_player(None, first.seat)
    submit(second, Move("", values={"pick": 1}))
    session.refresh_from_db()
    assert (session.status, fees(session)) == ("finished", [0, 8])


def test_a_short_conversation_is_missed_only_by_someone_who_never_came(make_session, clock):
    session = make_session(game="chatting", seats=2, rounds=3, drop_after=1, vote="after")
    gone = session.seats.last()
    stay(clock, session, 60, but=[gone])
    assert list(session.turns.filter(step="talk").values_list("status", flat=True)) == ["passed", "missed"]
    assert session.turns.filter(step="vote", status="open").count() == 2


def test_a_pause_stops_the_clock_and_makes_nobody_absent(make_session, clock):
    session = make_session(seats=3, **EIGHT_MINUTES)
    a, _, gone = session.seats.all()
    stay(clock, session, 60)
    sent_at = clock.now
    clock.skip(0.5)
    controls.pause(None, session)
    clock.wait(600)
    with pytest.raises(messages.Paused):
        say(a)
    assert messages.send(a.id, 1, "talk", "Just before.", "early", 0, sent_at).seconds == 60.5
    controls.resume(None, session)
    clock.wait(10)
    assert departures(session) == ["", "", ""] and say(a).seconds == 70.5
    controls.extend(None, session, 4)
    stay(clock, session, 409.5, but=[gone])
    assert session.status == "running" and say(a).seconds == 480
    stay(clock, session, 4)
    assert (session.status, fees(session)) == ("finished", [8, 8, 1])


@pytest.mark.parametrize("gap", [3600, -3600])
def test_an_outage_or_a_step_of_the_system_clock_costs_no_time_and_no_seat(make_session, clock, gap):
    session = make_session(seats=2, **EIGHT_MINUTES)
    a, _ = session.seats.all()
    stay(clock, session, 30)
    outages.heartbeat()
    clock.skip(1)
    assert say(a).seconds == 31
    clock.wait(gap)
    assert say(a).seconds == 31
    outages.heartbeat()
    clock.wait(2)
    outages.heartbeat()
    assert say(a).seconds == 32 and departures(session) == ["", ""]
    assert {timing.length(session, turn) for turn in session.turns.talking()} == {480}


def test_a_message_that_arrived_before_the_deadline_is_stored(make_session, clock):
    session = make_session(game="chatting", seats=2, rounds=1)
    stay(clock, session, 59)
    outages.report_watermark(arrived_at := clock.now)
    stay(clock, session, 2)
    assert messages.send(session.seats.first().id, 1, "talk", "Last word.", "k", 0, arrived_at).seconds == 60
    outages.report_watermark(clock.now)
    stay(clock, session, 0)
    assert session.status == "finished"


def test_a_conversation_opens_after_the_probes_for_every_kind_alike(make_condition, clock):
    condition = make_condition(game="chatting", seats=2, agents=1, rounds=2)
    probe = Questionnaire.objects.create(study=condition.study, stage="probe", rounds=[1], seconds=20)
    Question.objects.create(questionnaire=probe, key="sure", kind="text", text="Sure?", position=1)
    session = start_session(None, open_session(None, condition), [Participant.objects.create(study=condition.study)])
    person = session.seats.get(kind="human")
    stay(clock, session, 60)
    assert probes.due(person) == (1, [probe])
    with pytest.raises(messages.Closed):
        say(person)
    controls.pause(None, session)
    clock.skip(100)
    controls.resume(None, session)
    stay(clock, session, 25)
    assert len(set(session.turns.talking().values_list("opened_at", "deadline", "paused_for"))) == 1
    assert say(person).seconds == 5


def test_an_event_brings_a_mediator_in_and_another_seat_takes_its_place(make_session, clock):
    events = [{"round": 2, "mediator": "visible"}, {"round": 3, "mediator": "none", "agents": 1}]
    session, roles = make_session(game="chatting", seats=2, rounds=3, identity="random", events=events), []
    for _ in range(3):
        roles.append(sorted(session.turns.talking().values_list("role", flat=True)))
        stay(clock, session, 60)
    assert roles == [["member"] * 2, ["mediator", "member", "member"], ["member"] * 3]
    assert session.seats.get(role="mediator").label == "ai"


def test_the_planned_time_has_the_whole_conversation_unless_it_can_end_early(make_condition):
    whole = make_condition(**EIGHT_MINUTES)
    early = make_condition(**EIGHT_MINUTES | {"game": "guessing", "advised_seconds": 30})
    assert [rate_of(each).minutes - OTHER_MINUTES for each in (whole, early)] == [8, 0.5]


def test_a_step_of_the_system_clock_during_the_lobby_makes_nobody_absent_at_the_start(make_condition, clock):
    session = open_session(None, make_condition(seats=2, **EIGHT_MINUTES))
    for gap in (0, -600, 600):
        clock.skip(gap)
        outages.heartbeat()
    start_session(None, session, [Participant.objects.create(study=session.study) for _ in range(2)])
    clock.wait(1)
    assert departures(session) == ["", ""]
