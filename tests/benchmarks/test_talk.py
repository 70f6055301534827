import pytest

from benchmarks import talk
from sessions.models import Turn


@pytest.mark.slow
@pytest.mark.one_database
def test_a_small_crowd_talks_and_a_loss_or_a_swap_would_show(start_site):
    site, groups, record = start_site(workers=0), talk.seat_groups(10), talk.Talk()
    figures = talk.measure(site, groups, 0.5, 0.5, 3, record)
    assert [figures[key] for key in ("commonest_errors", "lost", "repeated", "out_of_order")] == [{}, 0, 0, 0]
    assert figures["messages"] == Turn.objects.messages().count() > 10

    first, second = (record.received[person.token] for person in groups[0][:2])
    first.pop()
    second[:2] = second[1], second[0], second[0]
    figures = talk.figures(groups, record, 0)
    assert [figures[key] for key in ("lost", "repeated", "out_of_order")] == [1, 1, 1]
