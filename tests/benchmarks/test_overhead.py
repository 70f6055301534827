import pytest

from benchmarks import overhead

pytestmark = [pytest.mark.slow, pytest.mark.one_database]


def test_the_bare_loop_repeats_the_calls_of_a_real_simulation(transactional_db):
    figures = overhead.run(["naming"], concurrency=2, most_agents=4, most_rounds=2)["naming"]
    assert figures["calls"] == 8
    assert figures["ratio"] == pytest.approx(figures["turn_ms"] / figures["bare_turn_ms"], rel=0.05)
