"""Opinion sessions with no texts, whose shift is known."""

import json
import subprocess
from itertools import product

import numpy as np
import pandas as pd
import pytest

from analysis import pipeline
from analysis.design import AnalysisPlan, DesignCondition, StudyDesign
from analysis.files import Files, analyse_files
from analysis.options import Options
from analysis.reading.transcript import clean_transcript
from analysis.report import inference, planned
from analysis.report.parts import Findings
from language.errors import InputError
from tests.analysis.test_pipeline import analyse, nulls

SEATS = 10


def session(name, condition, moved, **columns):
    """`moved` holds how many seats are at +1 in each round from 1, or in just that one. All start at 0."""
    return [
        {"session": name, "condition": condition, "round": number, "player": f"p{seat}", "kind": "agent", "text": ""}
        | {"stance": int(seat < many)}
        | {column: value(seat, number) if callable(value) else value for column, value in columns.items()}
        for number, many in enumerate([0, *np.atleast_1d(moved)])
        for seat in range(SEATS)
    ]


def grid(sizes=(2, 4), runs=3, without=()):
    """Telling the truth moves two more seats, and size one more for each unit. Each run adds 0 to 2 at random."""
    draw = np.random.default_rng(1)
    return pd.DataFrame(
        row
        for identity, size, run in product(("hidden", "truth"), sizes, range(runs))
        if (identity, size) not in without
        for row in session(
            f"{identity}{size}-{run}",
            f"identity {identity}, size {size}",
            2 * (identity == "truth") + size + draw.integers(3),
            identity=identity,
            size=size,
            repeat=run,
        )
    )


def designed(turns, **plan):
    cells = turns.drop_duplicates("condition").to_dict("records")
    design = StudyDesign(
        name="Grid",
        conditions=[
            DesignCondition(name=c["condition"], game="opinion", settings={k: c[k] for k in ("identity", "size")})
            for c in cells
        ],
        plan=AnalysisPlan(outcomes=["opinion.shift"], **plan) if plan else None,
    )
    result = pipeline.analyse(clean_transcript(turns), design=design)
    assert set(nulls(json.loads(json.dumps(result, allow_nan=False)))) == set(result["undefined"])
    return result


def found(result, outcome="opinion.shift"):
    return {test["name"]: test for test in result["findings"]["exploratory"] if test["outcome"] == outcome}


def shifts(turns):
    return turns[turns["round"] == 1].groupby(["identity", "size", "repeat"])["stance"].mean()


def exhibits(result):
    return {exhibit.slug: exhibit for exhibit in inference.tests(Findings(result)).exhibits}


def test_a_two_by_two_grid_has_two_main_effects_and_an_interaction():
    result = designed(turns := grid())
    tests = list(found(result).values())
    assert [(test["kind"], test["factors"]) for test in tests] == [
        ("main effect", ["identity"]),
        ("main effect", ["size"]),
        ("interaction", ["identity", "size"]),
    ]
    a, b, c, d = shifts(turns).groupby(["identity", "size"]).mean()
    assert [test["estimate"] for test in tests] == pytest.approx(
        [(c + d - a - b) / 2, (b + d - a - c) / 2, d - c - b + a]
    )
    assert list(exhibits(result)) == ["effects"]
    assert len(result["comparisons"]["tests"]) == 6


def test_named_columns_give_the_same_tests_and_names_alone_give_no_factors(tmp_path):
    turns = grid()
    turns.rename(columns={"size": "Group Size"}).to_csv(tmp_path / "old.csv", index=False)
    result = analyse_files(Files(tmp_path / "old.csv"), Options(factors="Identity, group_size"))
    assert [test["p"] for test in found(result).values()] == [test["p"] for test in found(designed(turns)).values()]
    assert list(found(analyse(turns))) == ["condition"]
    assert len(found(analyse(turns.drop(columns="condition"), factors="identity,size"))) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"factors": "dose"}, "no column"), ({"factors": "player"}, "one value"), ({"control": "0%"}, "no condition")],
)
def test_a_wrong_name_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        analyse(grid(runs=1), **options)


def test_a_trend_uses_the_factors_own_values_and_a_u_is_positive():
    def trends(moved):
        rows = [
            row
            for (share, many), run in product(moved.items(), range(2))
            for row in session(f"{share} {run}", share, many + run)
        ]
        tests = found(analyse(pd.DataFrame(rows), factors="condition"))
        return [tests[f"condition ({form} trend)"]["estimate"] for form in ("linear", "quadratic")]

    assert trends({"0%": 0, "12.5%": 1, "100%": 8}) == pytest.approx([0.8, 0])
    assert trends({"0%": 6, "50%": 1, "100%": 6}) == pytest.approx([0, 0.5])


def test_a_grid_with_a_gap_compares_like_with_like():
    turns = grid((0, 2, 4), without=[("truth", 0)])
    tests = found(designed(turns))
    means = shifts(turns).groupby(["identity", "size"]).mean()
    identity = tests["identity (truth against hidden)"]
    assert identity["estimate"] == pytest.approx((means["truth"] - means["hidden"]).mean())
    assert (identity["cells_left_out"], tests["size"]["levels"]) == (1, [[0, 2, 4]])
    assert any(test["kind"] == "interaction" and test["levels"][1] == [2, 4] for test in tests.values())


def test_a_factor_that_never_changes_alone_has_a_reason():
    result = designed(grid((0, 2, 4), without=[("truth", 0), ("truth", 2), ("hidden", 4)]))
    assert found(result)["identity"]["p"] is None
    assert "this factor alone" in exhibits(result)["effects"].reasons[0]


def test_one_session_in_a_condition_gives_estimates_and_no_test():
    result = designed(grid(runs=1), alpha=0.05)
    tests = [*result["findings"]["planned"], *found(result).values()]
    assert [test["estimate"] is not None for test in tests] == [True] * 6
    assert {test[key] for test in tests for key in ("low", "high", "p", "p_holm")} == {None}
    assert not exhibits(result)["effects"].rows


def test_planned_tests_are_one_family_even_if_one_cannot_be_made():
    turns = grid()
    turns = turns[(turns["condition"] != "identity truth, size 4") | (turns["repeat"] == 0)]
    result = designed(turns, control="identity hidden, size 2")
    first, second, third = result["findings"]["planned"]
    assert min(first["p_holm"], second["p_holm"]) == pytest.approx(3 * min(first["p"], second["p"]))
    assert third["p_holm"] is None and "identity truth, size 4" in result["undefined"]["findings.planned.2.p"]


def test_the_plans_rules_leave_sessions_out_before_the_tests():
    turns = grid()
    result = designed(
        turns[(turns["session"] != "truth4-1") | (turns["round"] == 0)], exclude={"session_min_rounds": 1}
    )
    assert [(entry["session"], entry["rule"]) for entry in result["findings"]["left_out"]] == [
        ("truth4-1", "session_min_rounds")
    ]
    assert [condition["sessions"] for condition in result["findings"]["design"]["conditions"]] == [3, 3, 3, 2]


@pytest.mark.parametrize(("conditions", "needed"), [(2, 7), (5, 9), (8, 10)])
def test_the_power_advice_allows_for_the_correction(conditions, needed):
    turns = pd.DataFrame(row for name in range(conditions) for row in session(name, name, 1))
    assert analyse(turns, power_difference=0.09)["comparisons"]["power"]["sessions_per_condition"] == needed


def test_only_a_named_condition_is_the_control():
    turns = grid().replace({"condition": {"identity truth, size 2": "control"}})
    assert not [test for test in found(analyse(turns)).values() if test["kind"] == "control"]
    assert "control against identity hidden, size 2" in found(analyse(turns, control="identity hidden, size 2"))


def test_runs_are_blocks_unless_people_played_or_too_few_line_up():
    def blocks(turns):
        return designed(turns, contrasts={"size": [-1, 1, 0, 0]})["findings"]["planned"][0]["runs"]

    turns = grid().assign(run=lambda rows: rows["repeat"] + 1)
    assert blocks(turns) == ["1", "2", "3"]
    assert blocks(turns[turns["session"] != "hidden2-0"]) == ["2", "3"]
    assert blocks(turns.assign(kind="human")) == blocks(turns.assign(run=turns["run"] + turns["size"])) == []


@pytest.mark.parametrize("is_paired", [True, False])
def test_the_report_says_which_tests_are_paired(is_paired):
    turns = grid((2,)).assign(run=lambda rows: rows["repeat"] + 1, kind="agent" if is_paired else "human")
    own = Findings(designed(turns, contrasts={"truth": [-1, 1]}))
    table, pairs = planned.paper_tables(own)[0], inference.tests(own).exhibits[-1]
    assert planned.sentences(own)[0]["verdict"].endswith(", paired by run.") == is_paired
    assert table.rows[0].get("Paired runs") == (3 if is_paired else None)
    assert ("blocked by run" in table.reading) == ("not paired" in pairs.caution) == is_paired


def test_a_permutation_test_says_when_it_can_never_reach_the_level():
    few, enough = (analyse(grid((2,), runs)) for runs in (3, 4))
    assert [one["comparisons"]["tests"][0]["least_p_permutation"] for one in (few, enough)] == [2 / 20, 2 / 70]
    assert ["never reach" in exhibits(one)["tests"].caution for one in (few, enough)] == [True, False]


def with_event():
    """The mean stance drifts by 0.1 a round, and the event at round 3 adds 0.2 to 0.4."""
    return pd.DataFrame(
        row
        for run, noise in enumerate([0, 1, 0])
        for row in [
            *session(f"e{run}", "event", [1, 2, 5 + run, 6 + run], phase=lambda _, number: 1 + (number > 2)),
            *session(f"q{run}", "quiet", [1, 2, 3, 4 + noise], phase=1),
        ]
    )


def test_a_change_across_an_event_is_taken_within_sessions_and_set_against_those_without():
    tests = found(analyse(with_event()), "opinion.mean_by_round@1")
    assert [(name, test["estimate"], test["window"]) for name, test in tests.items()] == [
        ("after minus before in event", pytest.approx(0.5), 2),
        ("condition (quiet against event)", pytest.approx(0.2 + 0.05 / 3 - 0.5), 2),
    ]


def two_models():
    """The first five seats are of one model, and only they move."""
    model = lambda seat, _: "qwen2.5" if seat < 5 else "llama3.2"  # noqa: E731
    return pd.DataFrame(row for run in (1, 2, 4) for row in session(f"s{run}", "c", run, model=model))


@pytest.mark.parametrize("column", ["model", "persona", "told"])
def test_a_split_within_sessions_has_the_session_as_its_unit(column):
    (test,) = found(analyse(two_models().rename(columns={"model": column})), "opinion.turns.step").values()
    assert (test["name"], test["sessions"], test["df"]) == (f"{column} (qwen2.5 against llama3.2)", 3, 2)
    assert test["estimate"] == pytest.approx(7 / 15)


def test_sessions_of_one_run_count_once_in_a_split():
    turns = two_models().assign(run=lambda rows: rows["session"])
    again = turns.assign(session=turns["session"] + "b", condition="d")
    (once,), (twice,) = (
        found(analyse(own), "opinion.turns.step").values() for own in (turns, pd.concat([turns, again]))
    )
    assert (twice["p"], twice["sessions"]) == (pytest.approx(once["p"]), 6)


def test_a_split_between_sessions_stays_within_conditions():
    plays = [("low", "a", 0), ("low", "b", 1), ("high", "b", 8)]
    rows = [row for c, m, many in plays for run in (0, 1) for row in session(f"{c}{m}{run}", c, many + run, model=m)]
    test = found(analyse(pd.DataFrame(rows)))["model (b against a)"]
    assert (test["estimate"], test["within"], test["sessions"]) == (pytest.approx(0.1), "condition", 4)


IN_R = """
d <- read.csv("shifts.csv"); d$cell <- factor(paste(d$identity, d$size))
both <- anova(lm(stance ~ identity * factor(size), d))
cells <- lm(stance ~ 0 + cell, d); X <- model.matrix(cells); bread <- solve(crossprod(X))
V <- bread %*% crossprod(X * resid(cells) / sqrt(1 - hatvalues(cells))) %*% bread
H <- (diag(2) - 1/2) %x% (diag(3) - 1/3); total <- sum(diag(H %*% V))
between <- total^2 / sum(diag(H %*% V %*% H %*% V)); within <- total^2 / sum(diag(H)^2 * diag(V)^2 / 3)
bend <- rep(contr.poly(3, scores = c(0, 1, 5))[, 2], 2); parts <- bend^2 * diag(V)
wide <- sapply(split(d$stance, d$cell), identity); by.size <- (wide[, 1:3] + wide[, 4:6]) / 2
repeated <- anova(lm(by.size ~ 1), X = ~1, test = "Spherical")
cat(
  both$F[2:3], pf(both$F[3], between, within, lower.tail = FALSE),
  5 * coef(lm(stance ~ identity + size, d))["size"],
  2 * pt(-abs(sum(bend * coef(cells))) / sqrt(sum(parts)), sum(parts)^2 / sum(parts^2 / 3)),
  t.test(wide[, 4], wide[, 1])$p.value, t.test(wide[, 4], wide[, 1], paired = TRUE)$p.value,
  repeated$F[1], repeated$`G-G Pr`[1],
  t.test(c(0.55, 0.65, 0.75), rep(0.15, 3), paired = TRUE)$p.value, t.test(c(1, 2, 4) / 5)$p.value,
  p.adjust(sapply(2:6, function(other) t.test(wide[, other], wide[, 1])$p.value), "holm")
)
"""


@pytest.mark.slow
def test_one_model_of_each_kind_agrees_with_r(tmp_path):
    turns = grid((0, 1, 5), runs=4)
    shifts(turns).to_csv(tmp_path / "shifts.csv")
    (tmp_path / "check.R").write_text(f"options(digits = 15)\n{IN_R}")
    printed = subprocess.run(["Rscript", "check.R"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    free, blocked = (
        designed(own, control="identity hidden, size 0") for own in (turns, turns.assign(run=turns["repeat"]))
    )
    ours = [
        *(found(free)["size"]["f"], found(free)["identity by size"]["f"], found(free)["identity by size"]["p"]),
        *(found(free)["size (linear trend)"]["estimate"], found(free)["size (quadratic trend)"]["p"]),
        *(result["findings"]["planned"][2]["p"] for result in (free, blocked)),
        *(found(blocked)["size"][key] for key in ("f", "p")),
        found(analyse(with_event()), "opinion.mean_by_round@1")["after minus before in event"]["p"],
        found(analyse(two_models()), "opinion.turns.step")["model (qwen2.5 against llama3.2)"]["p"],
        *(test["p_holm"] for test in free["findings"]["planned"]),
    ]
    assert ours == pytest.approx(list(map(float, printed.split())), rel=1e-7)
