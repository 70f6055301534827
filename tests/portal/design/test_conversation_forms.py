"""The condition's form and its preview, for the games with a conversation."""

import pytest

from portal.admin.hub import admin_url


@pytest.fixture
def preview(team, form_data):
    def shown(condition, **changes):
        client = team.client("owner")
        data = form_data(client.get(admin_url("studies_condition_change", condition.id))) | changes
        return client.post(admin_url("studies_condition_preview", study=team.study.id, game=condition.game), data).text

    return shown


@pytest.mark.slow
def test_texts_of_several_lines_outlast_the_form(team, tab, preview, make_condition):
    texts = {"topic": "Hire one:\n- Ada\n- Ben", "private_information": ["Ada:\nlate", "Ben"]}
    condition = make_condition("discussion", team.study, name="B", **texts)
    before = condition.values
    assert tab("studies_condition_change", condition.id).save().is_saved
    condition.refresh_from_db()
    assert condition.values == before
    assert tab("studies_condition_change", condition.id).save(private_information=r'["A\nB", "C"]').is_saved
    condition.refresh_from_db()
    assert condition.settings.private_information == ["A\nB", "C"]
    shown = preview(condition, mediator="hidden")
    assert "A mediator" in shown and "take you for an ordinary member" in shown and "you may share it: A\nB" in shown


@pytest.mark.slow
def test_the_rounds_of_the_reference_game_follow_its_repetitions(team, tab, preview, make_condition):
    condition = make_condition("reference", team.study, name="B", rounds=72)
    assert tab("studies_condition_change", condition.id).save(repetitions=2).is_saved
    condition.refresh_from_db()
    assert condition.settings.rounds == 24
    assert not tab("studies_condition_change", condition.id).save(figures='["tangram-1", "nobody"]').is_saved
    shown = preview(condition)
    assert "You are the director" in shown and "You are a matcher" in shown and "13 pictures" in shown
