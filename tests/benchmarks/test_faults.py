import pytest

from benchmarks.faults import violations, withstand
from sessions.models import Seat, Session, Turn


@pytest.mark.slow
def test_games_across_two_web_processes_and_two_workers_survive_every_kind_of_fault(server_site):
    figures = withstand(server_site, faults=9, seed=1)
    assert {"kill web", "kill agents", "kill clock", "kill redis", "kill postgresql"} < set(figures["by_kind"])
    assert figures["acknowledged_answers"]
    assert figures["recorded_calls"]
    assert not any(figures["violations"].values()), figures

    log = server_site.log.read_text()
    assert "OperationalError" in log
    for token, text in Turn.objects.values_list("seat__participant__token", "text"):
        assert text not in log
        assert token is None or token not in log


def test_the_harness_sees_damage(make_session, play_round):
    class Seen:
        last_asked = {}

        class players:
            acknowledged = []

    session = make_session(seats=2, rounds=2)
    play_round(session)
    play_round(session)
    token = session.seats.first().participant.token
    Seen.players.acknowledged.append((token, 1, "A fox that sits."))
    assert not any(violations(Seen).values())

    Seen.players.acknowledged.append((token, 1, "A goose."))
    Seat.objects.filter(participant__token=token).update(total=6)
    Session.objects.update(status="running")
    found = {name for name, count in violations(Seen).items() if count}
    assert found == {"lost_answers", "answers_taken_twice", "wrongly_paid_seats", "unfinished_sessions"}
