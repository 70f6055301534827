import os
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from benchmarks.breaking import checks, talk_checks, unfinished
from benchmarks.breaking.people import Seen
from benchmarks.breaking.rig import running_rig
from benchmarks.faults import withstand
from calls import leases
from calls.models import ModelCall
from governance import erasure
from payments import batches, ledger
from payments.models import LedgerEntry, Payment
from sessions import engine
from sessions.game import Move
from sessions.models import Round, Seat, Session, Turn
from studies.models import Endpoint, Participant
from tests import needs
from tests.fixtures.conversation import say

KINDS = {
    *(f"{fault} {process}" for fault in ("kill", "freeze") for process in ("web", "agents", "clock")),
    *("kill postgresql", "kill redis", "end a transaction", "duplicate tasks"),
    *("clock forward", "clock back", "short cut", "long cut"),
}


@pytest.fixture
def rig(server_programs, django_db_blocker):
    needs.program("ip")
    if os.geteuid():
        needs.absent("root, for a network namespace")
    with django_db_blocker.unblock(), running_rig() as running:
        yield running
        print(running.site.log.read_text())


@pytest.mark.slow
def test_a_site_on_two_hosts_survives_every_kind_of_fault(rig):
    assert checks.connections_from("127.0.0.1")
    figures = withstand(rig, faults=len(KINDS), seed=1)
    assert set(figures["by_kind"]) == KINDS
    assert all(figures[name] for name in ("acknowledged_answers", "acknowledged_messages", "recorded_calls", "batches"))
    assert all(figures["erasures"].values())
    assert not any(figures["violations"].values()), figures

    log = rig.site.log.read_text()
    assert "OperationalError" in log
    for token, text in Turn.objects.values_list("seat__participant__token", "text"):
        assert not text or text not in log
        assert token is None or token not in log


def test_the_harness_sees_damage(make_session, play_round):
    session = make_session(seats=2, rounds=2)
    play_round(session)
    play_round(session)
    for batch in batches.prepare_batches(None, session.study, session.study.participants.all()):
        batches.mark_paid(None, batch)
    first, second = (seat.participant for seat in session.seats.all())
    seen = Seen(acknowledged=[(first.token, 1, "A fox that sits.")])
    assert not any(checks.violations(seen).values())

    seen.acknowledged.append((first.token, 1, "A goose."))
    seen.erased["someone"] = "fox that"
    Seat.objects.filter(participant=first).update(total=60)
    Turn.objects.filter(seat__participant=second, round=2).update(status="missed")
    Participant.objects.filter(id=second.id).update(outcome="lobby_timeout")
    Round.objects.update(agents=1)
    Session.objects.update(status="running")
    Payment.objects.update(amount=1)
    entry = {"reason": "waiting_pay", "amount": Decimal("0.01"), "currency": "USD"}
    LedgerEntry.objects.create(participant=first, kind="paid", **entry)
    LedgerEntry.objects.create(participant=second, kind="owed", **entry)
    call = {"turn": session.turns.first(), "endpoint": Endpoint.objects.get(), "outcome": "answered"}
    ModelCall.objects.bulk_create(ModelCall(**call, attempt=number, started_at=session.started_at) for number in (1, 2))
    found = checks.violations(seen)
    assert all(count for name, count in found.items() if name not in talk_checks.violations(seen)), found


def test_the_harness_sees_damage_to_a_conversation(make_session, talk_games):
    a, b = make_session(game="chatting", seats=2).seats.all()
    for seat, text in ((a, "One"), (b, "Two"), (a, "Three")):
        say(seat, text)
    token, lines = a.participant.token, ((1, "One"), (2, "Two"), (3, "Three"))
    seen = Seen(receipts={(token, 1, "One")}, readings={(token, lines), (token, lines[:2])})
    assert not any(talk_checks.violations(seen).values())

    seen.readings |= {(token, wrong) for wrong in (lines[1:], lines[::2], lines[::-1], (*lines, lines[2]))}
    assert talk_checks.violations(seen)["misread_conversations"] == 4
    seen.receipts.add((token, 2, "Lost"))
    Turn.objects.filter(message=3).update(text="One", message=4, settled_at=None)
    assert all(talk_checks.violations(seen).values())


def test_the_harness_sees_waits_that_a_step_back_has_lengthened(clock, make_session):
    session = make_session(agents=1)
    leases.take(Endpoint.objects.get(), "worker", [])
    Participant.objects.create(study=session.study, step="lobby", ready_at=clock.now)
    assert checks.lengthened_waits(lambda: clock.now) == 0
    assert checks.lengthened_waits(lambda: clock.now - timedelta(minutes=2)) == 4 + 1 + 1


def test_the_harness_says_what_is_unfinished(clock, make_session):
    session = make_session(agents=1, turn_seconds=60)
    leases.take(Endpoint.objects.get(), "worker", [])
    person = SimpleNamespace(token=session.study.participants.first().token, is_alive=lambda: True)
    first, *rows = unfinished.describe([person], clock.now)
    assert first == "Of 1 people 1 are left, and 0 never got in."
    assert {row.split()[0] for row in rows} >= {"Participant", "Session", "Turn", "Lease"}
    assert sum("status=open opened_at=+0.0s deadline=+60.0s" in row for row in rows) == 4


def test_a_leavers_bonus_counts_their_erased_last_turn(make_session, play_round):
    session = make_session()
    play_round(session)
    turn = session.turns.filter(round=2).first()
    engine.record(turn, Move("A goose."))
    erasure.withdraw(turn.seat.participant, keep_id_for_pay=True)
    play_round(session)
    play_round(session)
    assert list(turn.seat.turns.order_by("round").values_list("total", flat=True)) == pytest.approx([2, 1], abs=1e-3)
    assert ledger.owed(turn.seat.participant).bonus == Decimal("0.05")
    assert checks.violations(Seen())["wrongly_owed"] == 0
