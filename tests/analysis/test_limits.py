"""Large transcripts are analysed, and what is sampled or refused is said."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from analysis import limits, notebook, pipeline
from analysis.design import AnalysisPlan, DesignCondition, ExclusionRules, StudyDesign
from analysis.measures import adoption, vectors
from analysis.measures.baseline import friedkin_johnsen, hearing_matrix
from analysis.reading.transcript import clean_transcript
from analysis.report.methods import methods
from analysis.report.parts import Findings
from benchmarks.alike_sessions import Room
from games.naming.analysis.sweep import equal_chances


@pytest.mark.slow
def test_a_session_of_thousands_of_seats_and_over_a_hundred_thousand_cells_is_analysed():
    turns = Room("naming", 2100, 3, warm_up=0).session("wide", "A", 2100).replace({"round": {3: 60}})
    session = notebook.analyse(turns)["sessions"]["wide"]
    assert (session["seats"]["total"], len(session["rounds"])) == (2100, 60)


@pytest.mark.parametrize(
    "measure", [adoption.adoption, adoption.adoption_placebo, adoption.persistence, vectors.cosine_with_others]
)
def test_a_measure_is_the_same_in_blocks_of_rounds(measure, monkeypatch):
    e = vectors.unit(np.random.default_rng(0).normal(size=(6, 7, 4)))
    e[2, 3] = np.nan
    partners = [np.tile(np.arange(6)[:, None] ^ 1, 7)] * ("adoption" in measure.__name__)
    whole = measure(e, *partners)
    monkeypatch.setattr(vectors, "BLOCK_TURNS", 12)
    assert np.array_equal(measure(e, *partners), whole, equal_nan=True)


def test_a_measure_in_blocks_takes_its_arguments_by_name(monkeypatch):
    e, partners = vectors.unit(np.random.default_rng(0).normal(size=(2, 5, 4))), np.array([[1] * 5, [0] * 5])
    whole = adoption.adoption(e, partners)
    monkeypatch.setattr(vectors, "BLOCK_TURNS", 4)
    assert np.array_equal(adoption.adoption(e, partners=partners), whole, equal_nan=True)
    assert np.array_equal(adoption.adoption(partners=partners, e=e), whole, equal_nan=True)


def test_the_centroid_of_many_single_precision_vectors_is_summed_in_double_precision():
    e = np.full((10_000, 1, 2), 0.6, dtype=np.float32)
    assert vectors.centroid(e) == pytest.approx(e[0].astype(float), abs=1e-12)


def test_the_baseline_takes_tuples_and_one_row_for_all_seats():
    for hears in (((False, True, False),) * 3, [False, True, False]):
        assert friedkin_johnsen([2, 0, -2], [False] * 3, 1, hears)[:, 1].tolist() == [1, 0, -1]


def test_the_list_of_what_is_left_out_is_not_copied_for_each_session():
    class Counted(list):
        copies = 0

        def __deepcopy__(self, memo):
            self.copies += 1
            return self

    plan = AnalysisPlan(outcomes=["naming.final_success"], exclude=ExclusionRules(session_min_rounds=2))
    design = StudyDesign(name="Names", conditions=[DesignCondition(name="A", game="naming")], plan=plan)
    entry = {"session": "gone", "condition": "A", "rule": "other_design", "reason": "Set aside."}

    def copies(sessions):
        room = Room("naming", 4, 3, warm_up=0)
        turns = clean_transcript(pd.concat([room.session(f"s{n}", "A", 4) for n in range(sessions)], ignore_index=True))
        turns.attrs["left_out"] = left_out = Counted([entry])
        assert pipeline.analyse(turns, design=design)["findings"]["left_out"] == [entry]
        return left_out.copies

    assert copies(1) == copies(3)


def test_the_baseline_mixes_listed_neighbours_with_hearing_everyone():
    start, hears = [2, 0, -2, np.nan], hearing_matrix([[0, 1, 3], None, [], [0]])
    path = friedkin_johnsen(start, [False] * 4, 2, hears)
    assert np.array_equal(friedkin_johnsen(start, [False] * 4, 2, hears.toarray().tolist()), path, equal_nan=True)
    assert np.array_equal(path[:, 1], [1, 0, -2, np.nan], equal_nan=True)
    # The last seat has no starting stance, so nobody hears it in a later round either.
    assert np.array_equal(path[:, 2], [1, -0.25, -2, np.nan], equal_nan=True)


def test_the_chance_of_a_bias_is_exact_for_thousands_of_sessions():
    assert equal_chances(2800, 5000, 2) == pytest.approx(binomtest(2800, 5000).pvalue, rel=1e-8, abs=0)
    assert equal_chances(0, 3, 2) == equal_chances(2, 3, 2) == 1


@pytest.mark.slow
def test_past_the_limit_a_seeded_sample_of_seats_is_clustered_and_the_result_says_so():
    turns = Room("description", 60, 6, warm_up=5).session("one", "A", 30)

    def analysed(**options):
        return notebook.analyse(turns, clustering_range=False, clustering_trials=9, shuffles=100, **options)

    whole, sampled, other = analysed(), analysed(clustering_limit=40), analysed(clustering_limit=40, seed=1)
    own, everyone = (each["sessions"]["one"]["contribution"] for each in (sampled, whole))
    seats = own["clustering"]["sampled_seats"]
    assert own["clustering"]["texts"] <= 40 < everyone["clustering"]["texts"]
    assert 1 < seats < 60 and "sampled_seats" not in everyone["clustering"]
    assert 0 <= own["conceptual"] <= 1 and own["lexical"] == everyone["lexical"]
    assert own == analysed(clustering_limit=40)["sessions"]["one"]["contribution"]
    assert own["clusters"] != other["sessions"]["one"]["contribution"]["clusters"]
    assert any(f"a sample of {seats} of the 60 seats" in note for note in sampled["sessions"]["one"]["notes"])
    assert "random sample of seats" in str(methods(Findings(sampled)))


def test_an_estimate_names_the_limits_that_a_run_would_meet(monkeypatch):
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: SimpleNamespace(total=16 * 10**9))
    assert limits.size_notes(200_000, 200_000, has_texts=False, is_clustered=False) == []
    turns, texts, sample = limits.size_notes(9_000_000, 2_000_000, has_texts=True, is_clustered=True)
    assert "room for 8,000,000 of the 9,000,000" in turns and "24 GB" in texts and "seeded sample" in sample
    assert limits.file_limits().rows == 8_000_000
