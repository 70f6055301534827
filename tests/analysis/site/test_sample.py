"""The sample is random within each session, only grows, and its stored chances are true."""

from collections import Counter

import pytest
from django.core.exceptions import PermissionDenied

from analysis.models import DrawnText
from analysis.site import sample
from analysis.site.sample import draw_sample, sample_status
from governance import erasure, exclusions
from language.errors import InputError


def drawn(session, code="zzkey"):
    return dict(DrawnText.objects.filter(turn__session=session, code=code).values_list("turn", "chance"))


def test_a_later_draw_only_adds_and_gives_each_text_its_true_chance(team, coder, end_session, with_codes):
    with_codes({})
    with pytest.raises(InputError, match="nothing to draw from"):
        draw_sample(team.owner, team.study)
    first = end_session("first")
    for actor in (coder, team.analyst):
        with pytest.raises(PermissionDenied):
            draw_sample(actor, team.study)
    assert draw_sample(team.owner, team.study) == 2
    before = drawn(first)
    assert list(before.values()) == [2 / 8] * 2

    with_codes({"key": "renamed"}, {"sample": 1, "question": "Another?"})
    draw_sample(team.owner, team.study)
    assert drawn(first, "renamed") == drawn(first) == before

    second = end_session("second")
    with_codes({"sample": 3})
    assert sample_status(team.study).undrawn_sessions == 1
    assert draw_sample(team.owner, team.study) == 1 + 3
    assert drawn(first).keys() > before.keys()
    assert [*drawn(first).values(), *drawn(second).values()] == [3 / 8] * 6
    assert not DrawnText.objects.exclude(turn__session__study=team.study).exists()
    assert team.study.audit_entries.filter(action="sample drawn").count() == 3


def test_an_erasure_takes_its_texts_out_and_the_next_draw_is_from_the_rest(team, end_session, with_codes):
    session = end_session("first")
    with_codes({"sample": 3})
    draw_sample(team.owner, team.study)
    before, seat = drawn(session), DrawnText.objects.first().turn.seat
    erasure.erase(team.owner, seat.participant)
    left = drawn(session)
    assert left == dict.fromkeys(before.keys() - set(seat.turns.values_list("id", flat=True)), 3 / 8)
    draw_sample(team.owner, team.study)
    assert drawn(session).keys() > left.keys() and list(drawn(session).values()) == [3 / 6] * 3


def test_an_excluded_players_texts_keep_their_chance_and_wait(team, end_session, with_codes):
    session = end_session("first")
    with_codes({"sample": 20})
    exclusions.exclude(team.owner, seat := session.seats.first(), "Inattentive.")
    draw_sample(team.owner, team.study)
    assert list(drawn(session).values()) == [1] * 8 and sample_status(team.study).missing == 6
    exclusions.include(team.owner, seat)
    assert sample_status(team.study).missing == 8


def test_a_files_sample_with_unequal_chances_stays_as_it_is(team, end_session, with_codes):
    session = end_session("first")
    with_codes({"sample": 5})
    for turn, chance in zip(session.turns.all(), (0.1, 0.9), strict=False):
        DrawnText.objects.create(turn=turn, code="zzkey", chance=chance)
    assert draw_sample(team.owner, team.study) == 0 and sorted(drawn(session).values()) == [0.1, 0.9]


@pytest.mark.slow
def test_over_many_seeds_each_text_is_drawn_as_often_as_its_chance_says(team, end_session, with_codes, monkeypatch):
    session, seen, seeds = end_session("first"), Counter(), 200
    with_codes({"sample": 4})
    texts = sample.texts_in(team.study, session.name, sample.codes_of(team.study))
    monkeypatch.setattr(sample, "texts_in", lambda *_: texts)  # They are the same for every seed, and slow to read.
    for seed in range(seeds):
        team.study.sessions.update(seed=seed)
        draw_sample(None, team.study)
        seen.update(drawn(session).keys())
        DrawnText.objects.all().delete()
    assert len(seen) == 8 and all(abs(times / seeds - 0.5) < 0.12 for times in seen.values())
