"""Each measure against the small exact examples of tests/cases/worked-examples.json."""

import numpy as np
import pytest

from analysis.measures import adoption, alignment, contribution, influence, movement, stances, statistics
from analysis.measures.baseline import friedkin_johnsen
from analysis.measures.consensus import consensus, standard_error
from analysis.measures.content import concreteness, idea_density
from analysis.measures.soft_spice import soft_spice
from analysis.measures.vectors import mean_pairwise_cosine

SEATS = ["H1", "H2", "A1", "A2"]
AGENT = np.array([False, False, True, True])


def same(actual, expected):
    expected = list(expected.values()) if isinstance(expected, dict) else expected
    np.testing.assert_allclose(np.array(actual, dtype=float), np.array(expected, dtype=float), atol=1e-6, rtol=0)


@pytest.fixture
def e(worked):
    return np.array([worked["game_fixture"]["embedding_by_round"][seat] for seat in SEATS], dtype=float)


@pytest.fixture
def partners(worked):
    rows = np.full((4, 5), -1)
    for column, pairs in enumerate(worked["game_fixture"]["pairs_by_round"]):
        for a, b in pairs:
            rows[SEATS.index(a), column], rows[SEATS.index(b), column] = SEATS.index(b), SEATS.index(a)
    return rows


@pytest.mark.parametrize("case", ["consensus_strength", "consensus_strength_missing"])
def test_consensus(worked, e, case):
    for seat, number in worked[case]["inputs"].get("missing", []):
        e[SEATS.index(seat), number - 1] = np.nan
    measured, expected = consensus(e), worked[case]["outputs"]
    same(measured.scores, expected["y"])
    same(measured.by_round, expected["C_by_round"])
    same(measured.centred[:, -1], expected["centred_final"])
    same(np.nanmean(measured.centred, axis=0), expected["C_centred_by_round"])
    same(measured.standard_error[-1], expected["final_se_centred"])
    same(standard_error(measured.scores)[-1], expected["final_se_raw"])


def test_cosine_gain(worked, e):
    same(movement.cosine_gain(e, ~AGENT, AGENT), worked["movement_cosine_gain"]["outputs"]["movement"])


def test_projection_is_the_whole_gap_for_a_player_who_arrives():
    e = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], dtype=float)
    same(movement.projection(e, np.array([True, False]), np.array([False, True])), [2**0.5, 0])


@pytest.mark.parametrize(
    ("case", "measure"),
    [
        ("adoption", adoption.adoption),
        ("adoption_same_round", adoption.adoption_same_round),
        ("adoption_minus_placebo", lambda *game: adoption.adoption(*game) - adoption.adoption_placebo(*game)),
        ("persistence", lambda e, partners: adoption.persistence(e)),
    ],
)
def test_adoption_and_persistence(worked, e, partners, case, measure):
    values, expected = measure(e, partners), worked[case]["outputs"]
    assert np.isnan(values[:, 0]).all()
    same(values[:, 1:], expected["by_round_2_to_5"])
    phases = adoption.by_phase(values, worked[case]["inputs"]["last_early_round"])
    same(phases["early"], expected["early_rounds_2_3"])
    same(phases["late"], expected["late_rounds_4_5"])


@pytest.mark.parametrize(("case", "current"), [("influence", False), ("influence_current_partner", True)])
def test_influence(worked, e, partners, case, current):
    expected = worked[case]["outputs"]
    for pair in expected["pair_scores"]:
        a, b, column = SEATS.index(pair["A"]), SEATS.index(pair["B"]), pair["round"] - 1
        same(influence.pull(e, [a, b], [b, a], column), [pair["s_A_to_B"], pair["s_B_to_A"]])
    edges = influence.influence_edges(e, partners, current=current)
    assert {(SEATS[edge.source], SEATS[edge.target]): edge.weight for edge in edges} == pytest.approx(
        {(source, target): weight for source, target, weight in expected["edges"]}, abs=1e-6
    )
    same(influence.reverse_pagerank(4, edges), expected["reverse_pagerank"])


def test_pagerank_with_dangling_players(worked):
    case = worked["reverse_pagerank_dangling"]
    row = case["inputs"]["nodes"].index
    edges = [influence.Edge(row(source), row(target), weight) for source, target, weight in case["inputs"]["edges"]]
    same(influence.reverse_pagerank(4, edges), case["outputs"])


def check_contribution(used, expected):
    agent = np.array([seat.startswith("A") for seat in used])
    stable = contribution.stable_items(list(used.values()))
    uses = stable.window_uses(3)
    assert stable.items == expected["stable"]
    scores = contribution.item_scores(stable, ~agent, agent)
    table = [stable.first + 1, uses[:, agent].sum(axis=1), uses[:, ~agent].sum(axis=1), scores, stable.weight]
    same(np.transpose(table), [list(item.values()) for item in expected["items"].values()])
    same(contribution.contribution(stable, ~agent, agent), expected["contribution"])
    return stable, ~agent, agent


def test_lexical_contribution(worked):
    case = worked["lexical_contribution"]
    game = check_contribution(case["inputs"]["tokens_by_round"], case["outputs"]["window_3"])
    for window in (1, 2):
        same(contribution.contribution(*game, window), case["outputs"][f"window_{window}"])


def test_conceptual_contribution(worked):
    case = worked["conceptual_contribution"]
    labels = case["inputs"]["cluster_by_round"]
    check_contribution({seat: contribution.cluster_uses(labels[seat]) for seat in labels}, case["outputs"])


def test_ratio(worked):
    parts = np.array(worked["clr"]["inputs"]["con_lex"], dtype=float)
    ratios = [contribution.conceptual_lexical_ratio(*pair) for pair in parts]
    # The example's first inputs are themselves rounded to six places.
    np.testing.assert_allclose(ratios, np.array(worked["clr"]["outputs"], dtype=float), atol=2e-6)


def test_soft_spice(worked):
    inputs = worked["soft_spice"]["inputs"]
    graphs = [tuple(graph.values()) for graph in inputs["graphs"].values()]
    similarity = soft_spice(graphs, lambda elements: [inputs["element_vectors"][element] for element in elements])
    for pair, expected in worked["soft_spice"]["outputs"].items():
        same(similarity[tuple(map(list(inputs["graphs"]).index, pair.split("_")))], expected["similarity"])


def test_concreteness(worked):
    inputs = worked["concreteness"]["inputs"]
    same(concreteness(" ".join(inputs["tokens"]), inputs["lexicon"]), worked["concreteness"]["outputs"]["score"])


def test_idea_density(worked):
    alphabetic = [tag for tag in worked["idea_density"]["inputs"]["tags"] if tag != "PUNCT"]
    same(idea_density(alphabetic), worked["idea_density"]["outputs"]["density"])


def test_tests_between_conditions(worked):
    a, b = worked["group_level_test"]["inputs"].values()
    welch, (p, exact) = statistics.welch(a, b), statistics.permutation_test(a, b, 10_000, seed=0)
    assert exact
    same([welch["difference"], welch["t"], welch["df"], welch["p"], p], worked["group_level_test"]["outputs"])


@pytest.mark.parametrize("case", ["fj_small", "fj_lambda_direction", "fj_no_biased"])
def test_baseline(worked, case):
    inputs, expected = worked[case]["inputs"], worked[case]["outputs"]
    committed = np.arange(4) >= 4 - inputs["biased"]
    x = friedkin_johnsen(inputs["x0"], committed, inputs["K"], stubbornness=inputs["lambda_neutral"])
    same(x.T, expected["trajectory"])
    same(stances.shift(x[~committed]), expected["mean_shift"])
    same(stances.distance(x[~committed], 2), expected["distance"])


def published_baseline(level, **form):
    committed = np.arange(50) >= 50 - level
    return friedkin_johnsen(np.where(committed, 2, np.resize([-1, 1], 50)), committed, 10, **form)[~committed]


def test_baseline_closed_form(worked):
    case = worked["fj_closed_form"]
    paths = [published_baseline(level) for level in case["inputs"]["B"]]
    same([stances.shift(x) for x in paths], case["outputs"]["mean_shift"])
    same([stances.distance(x, 2) for x in paths], case["outputs"]["distance"])


def test_baseline_anchored_on_the_current_stance():
    assert stances.shift(published_baseline(10, anchor_on_current=True)) == pytest.approx(1.318, abs=0.001)


def test_shift_and_distance(worked):
    inputs, expected = worked["mean_shift_distance"]["inputs"], worked["mean_shift_distance"]["outputs"]
    x = np.delete(np.array([inputs["initial"], inputs["final"]], dtype=float).T, inputs["biased_index"], axis=0)
    same([*x.mean(axis=0), stances.shift(x), stances.distance(x, 2), stances.distance(x, -2)], expected)


def test_alignment(worked):
    case = worked["semantic_alignment"]
    adaptive, committed = (np.array(texts, dtype=float)[:, None] for texts in case["inputs"].values())
    same(alignment.alignment(adaptive, committed), [case["outputs"]["alignment"]])
    same(alignment.alignment(adaptive, committed[:0]), [case["outputs"]["alignment_without_biased"]])
    same(mean_pairwise_cosine(adaptive), [case["outputs"]["neutral_cohesion"]])
