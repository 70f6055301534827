"""The planned tests of the latest analysis, and their weights."""

import json
from collections.abc import Iterator

from analysis.labels import as_model_labelled
from analysis.measures.results import Test
from analysis.models import Result
from analysis.results import DesignSummary, StudyFindings
from governance.package.columns import Column, Row, Type
from governance.package.table import Table
from studies.access import Right
from studies.models import Study

TEST = Column("test", "The planned test's number, from 1.", None, Type.INTEGER)


def _planned(study: Study) -> Iterator[tuple[int, Test, DesignSummary]]:
    """Each test with its number and the design. A result of release 1.0.0 has no findings."""
    data = Result.objects.filter(study=study).values_list("data", flat=True).first()
    findings: StudyFindings | None = json.loads(data or "{}").get("findings")
    if findings:
        for number, test in enumerate(findings["planned"], 1):
            yield number, test, findings["design"]


def _tests(study: Study) -> Iterator[Row]:
    for number, test, design in _planned(study):
        name = as_model_labelled(test["name"]) if test.get("descriptive") else test["name"]
        yield {**test, "test": number, "name": name, "measure": test["outcome"], "alpha": design["alpha"]}


def _weights(study: Study) -> Iterator[Row]:
    for number, test, design in _planned(study):
        for condition, weight in zip(design["conditions"], test["weights"], strict=False):
            if weight:
                yield {"test": number, "condition": condition["name"], "weight": weight}


PLANNED_TESTS = Table(
    "planned_tests",
    "One row per planned contrast and outcome, as the report gives it.",
    Result.objects.none(),
    "study",
    Right.DATA,
    [
        TEST,
        Column("name", "The contrast's name.", None),
        Column("measure", "The outcome, as the table measures names it.", None),
        Column("alpha", "The two-sided level.", None, Type.NUMBER),
        Column("sessions", "How many sessions the test used.", None, Type.INTEGER),
        Column("blocked", "Whether runs were its blocks.", None, Type.BOOLEAN),
        Column("estimate", "The weighted sum of the conditions' means.", None, Type.NUMBER),
        Column("low", "The lower end of its uncorrected interval at 1 - alpha.", None, Type.NUMBER),
        Column("high", "The upper end.", None, Type.NUMBER),
        Column("t", "The statistic; missing for a permutation test, or with no test.", None, Type.NUMBER),
        Column("df", "Its degrees of freedom.", None, Type.NUMBER),
        Column("p", "The two-sided p value.", None, Type.NUMBER),
        Column("p_holm", "The same after Holm's correction over all planned tests.", None, Type.NUMBER),
        Column("method", "Which test gave the p value: t, pooled t, clustered t or permutation.", None),
    ],
    listed=_tests,
)

PLANNED_WEIGHTS = Table(
    "planned_weights",
    "One row per planned test and condition that has a weight in it.",
    Result.objects.none(),
    "study",
    Right.DATA,
    [
        TEST,
        Column("condition", "The condition, as the table measures names it.", None),
        Column("weight", "What the condition's mean is multiplied by.", None, Type.NUMBER),
    ],
    listed=_weights,
)
