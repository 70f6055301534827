"""The researcher's pages of coding."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from analysis.models import Analysis, Label
from analysis.site import plans
from analysis.site.codes import codes_of, wording_of
from studies.design import freeze

QUESTION = "Does this message ask for a reason?"


@pytest.mark.slow
def test_codes_are_added_edited_and_removed_in_words(team, tab):
    def editor(**query):
        return tab("coding_code", team.study.id, **query)

    assert "two options are the same" in editor().save(question=QUESTION, options="Yes\r\nyes").text.lower()
    assert "two ends" in editor().save(question=QUESTION, kind="scale").text
    saved = editor().save(question=QUESTION)
    assert saved.is_saved and QUESTION in saved.text
    assert "already" in editor().save(question=QUESTION).text
    editor().save(question="有多热情？", kind="scale", scale_0="1", scale_1="7")
    first, second = codes_of(team.study)
    assert (first.key, first.options, second.scale) == ("message_ask_for_reason", ["No", "Yes"], [1, 7])

    mine, theirs = editor(code=second.key), editor(code=second.key)
    assert theirs.save(sample="9").is_saved and mine.save(scale_1="5").is_saved
    assert (codes_of(team.study)[1].sample, codes_of(team.study)[1].scale) == (9, [1, 5])

    freeze.freeze(team.study)
    assert not editor(code=second.key).save(remove="").is_saved
    assert editor(code=second.key).save(remove="", reason="It is not needed.").is_saved
    assert codes_of(team.study) == [first] and team.study.amendments.get().reason == "It is not needed."
    assert "removed this code" in mine.save(reason="Another.").text


@pytest.mark.slow
def test_an_edit_that_sets_labels_aside_must_be_confirmed(team, end_session, with_codes, tab):
    turn = end_session("first").turns.first()
    with_codes({})
    [code] = codes_of(team.study)
    Label.objects.create(turn=turn, code=code.key, wording=wording_of(code), coder="someone", label="No")
    assert tab("coding_code", team.study.id, code=code.key).save(sample="4").is_saved
    refused = tab("coding_code", team.study.id, code=code.key).save(question="Is it new?")
    assert "would no longer count" in refused.text and codes_of(team.study)[0].question == code.question
    assert "1 of people's labels set aside" in refused.save(sets_aside="on").text


@pytest.mark.slow
def test_from_the_estimate_to_the_sample_and_a_file(team, coder, end_session, with_codes, endpoint, tab):
    session = end_session("first")
    with_codes({})
    plans.set_plan(None, team.study, {"outcomes": ["codes.zzkey.Yes.corrected"], "effect": 0.3, "spread": 0.1}, "")
    client, url = team.client("owner"), reverse("admin:coding", args=[team.study.id])
    assert url in tab("studies_study_change", team.study.id).text
    estimated = tab("coding", team.study.id, endpoint=endpoint.name, model="small")
    assert "Estimate for small" in estimated.text and "% power" in estimated.text
    assert not team.study.coding_runs.exists()
    assert "Cap on calls:" in estimated.save(do="start", max_calls="0").text
    assert "0 of 8 model-labelled" in estimated.save(do="start", max_calls="3").text
    assert "Estimate the rest" in client.post(url, {"do": "stop"}, follow=True).text
    assert "Resume labelling" in tab("coding", team.study.id, endpoint=endpoint.name, model="small").text
    assert list(team.study.coding_runs.values_list("model", "max_calls", "status")) == [("small", 3, "stopped")]

    drawn = client.post(url, {"do": "draw"}, follow=True).text
    assert "2 texts were drawn" in drawn and "0 of 2" in drawn and "Not finished" in drawn
    rows = "".join(f"{session.name},{turn.round},{turn.seat.name},zzkey,Yes,Ann\n" for turn in session.turns.all())
    for content, said in (
        ("a,b\n1,2\n", "column"),
        (f"session,round,player,code,label,coder\n{rows}", "8 labels were"),
    ):
        file = SimpleUploadedFile("labels.csv", content.encode())
        assert said in " ".join(
            map(str, client.post(url, {"do": "upload", "file": file}, follow=True).context["messages"])
        )
    read = team.client("analyst").get(url).text
    assert "Finished" in read and 'name="do"' not in read and "zzkey" not in read


def test_judges_are_chosen_from_the_coding_page_and_keep_the_other_options(team, tab):
    assert "Choose judges" in tab("coding", team.study.id).text
    tab("analysis_options", team.study.id).save(window="2", include_excluded="on")
    assert "judge_0_0" not in tab("coding_judges", team.study.id, by="analyst").save(judge_0_0="unused").inputs
    assert Analysis.objects.get(study=team.study).judges == []
    assert "test-model at unused" in tab("coding_judges", team.study.id).save(judge_0_0="unused").text
    stored = Analysis.objects.get(study=team.study)
    assert (stored.judges, stored.options, stored.include_excluded) == ([["unused", "test-model"]], {"window": 2}, True)
