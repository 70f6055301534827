"""A code as the outcome of a plan: in the form, in what the study needs, in the preregistration and in the package."""

import json
from io import StringIO

import pandas as pd
import pytest
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone

from analysis.models import Result
from analysis.site import plans
from governance.package.tables.planned import PLANNED_TESTS
from governance.package.tables.results import MEASURES
from language.errors import InputError
from studies.design.study_file import load_study, parse_study_file
from tests.analysis.test_codes import YES, biased, said, talk  # noqa: F401

pytestmark = pytest.mark.django_db

STUDY = """name = "Talk"
sessions_per_condition = 10
[defaults]
game = "discussion"
topic = "Tea"
[[conditions]]
name = "a"
seats = 3
[[conditions]]
name = "b"
seats = 4
[[codes]]
key = "asks"
question = "Does it ask?"
options = ["No", "Yes"]
"""
PLAN = f'[analysis]\noutcomes = ["{YES}.corrected"]\neffect = 0.2\n'


def plan(tmp_path, text, *flags):
    (tmp_path / "plan.toml").write_text(text)
    return call_command("plan", str(tmp_path / "plan.toml"), *map(str, flags), stdout=StringIO())


@pytest.mark.slow
def test_the_form_offers_the_corrected_share_and_the_page_says_how_many_labels(admin_client):
    study = load_study(None, parse_study_file(STUDY))
    page = admin_client.get(address := reverse("admin:plan_edit", args=[study.id])).text
    assert "Coded texts: Does it ask?" in page and f"{YES}.corrected" in page and f"{YES}.model" not in page
    admin_client.post(address, {"outcomes": [f"{YES}.corrected"], "effect": 0.2, "spread": 0.05})
    needs = admin_client.get(reverse("admin:plan_needs", args=[study.id])).text
    assert "80% power needs people to label 8 of each" in needs and "Asks, share of “Yes” (corrected)" in needs
    with pytest.raises(InputError, match="Did you mean"):
        plans.set_plan(None, study, {"outcomes": ["codes.asks.Maybe.corrected"]})


def test_the_preregistration_states_the_sample_and_calls_the_models_share_descriptive(tmp_path):
    both = PLAN.replace('"]', f'", "{YES}.model"]') + "spread = 0.05\n"
    draft = plan(tmp_path, STUDY + both, "--preregistration")
    assert "People label 5 texts of each session" in draft and "Egami" in draft and "alone is descriptive" in draft


def test_a_pilots_labels_give_the_models_error(tmp_path):
    sessions = {"a1": "YNNN", "a2": "YYYN", "b1": "YNNN", "b2": "YYNN"}
    pd.concat(map(talk, sessions)).to_csv(turns := tmp_path / "t.csv", index=False)
    rows = [
        row
        for name, own in sessions.items()
        for row in said("model:m", own, session=name) + said("Ann", own[:2], 0.5, session=name)
    ]
    pd.DataFrame(rows).to_csv(labels := tmp_path / "l.csv", index=False)
    [test] = json.loads(plan(tmp_path, STUDY + PLAN, "--json", "--pilot", turns, "--pilot-labels", labels))["tests"]
    assert test["labels"]["spread_with_sample"] == pytest.approx(test["spread"]) == pytest.approx(0.078125**0.5)


def test_the_package_holds_both_shares_and_names_the_descriptive_test(biased):  # noqa: F811
    study = load_study(None, parse_study_file(STUDY))
    stored = {"version": 1, "provenance": {}, "computed_at": timezone.now(), "curves": {}}
    Result.objects.create(study=study, data=json.dumps(biased), **stored)
    assert {f"{YES}.model", f"{YES}.corrected"} <= {row["measure"] for row in MEASURES.listed(study)}
    names = [row["name"] for row in PLANNED_TESTS.listed(study)]
    assert names == ["b against a", "b against a (model-labelled, descriptive)"]
