import json
import re
import tomllib
from io import StringIO

import pandas as pd
import pytest
from django.core.management import call_command
from django.urls import reverse
from scipy import stats

from analysis.models import Analysis
from analysis.site import plans, runs
from analysis.site.design_files import file_beside
from language.errors import InputError
from studies.design import add_condition, freeze
from studies.design.study_file import EXAMPLES, dump_study, load_study, parse_study_file, read_study_file
from studies.models import AuditEntry, Study

pytestmark = pytest.mark.django_db

GRID = """name = "Grid"
[defaults]
seats = 24
rounds = 40
[grid]
identity = ["hidden", "truth"]
agents = [0, 6, 12]
"""
PLAN = '[analysis]\noutcomes = ["consensus.final"]\neffect = 0.09\nspread = 0.05\n'
CONTRASTS = """[analysis.contrasts]
disclosure = [-0.3333, -0.3333, -0.3333, 0.3333, 0.3333, 0.3333]
share = [-0.5, 0, 0.5, -0.5, 0, 0.5]
interaction = [1, 0, -1, -1, 0, 1]
"""
OPINION = """name = "Pilot"
[defaults]
game = "opinion"
statement = "Tea is best."
seats = 2
[[conditions]]
name = "a"
[[conditions]]
name = "b"
rounds = 3
[analysis]
outcomes = ["opinion.shift"]
control = "a"
effect = 1
"""


@pytest.fixture
def plan(tmp_path):
    def run(text, *flags):
        (tmp_path / "plan.toml").write_text(text)
        return call_command("plan", str(tmp_path / "plan.toml"), *map(str, flags), stdout=StringIO())

    return run


@pytest.fixture
def study():
    return load_study(None, parse_study_file(GRID + PLAN + CONTRASTS))


def write_shifts(path, kind):
    """Three sessions in each condition, whose shifts have a standard deviation of 1."""
    rows = [
        {"session": f"{name}{shift}", "condition": name, "round": number, "player": player, "kind": kind}
        | {"text": "", "stance": (shift + offset) * number - 2}
        for name, offset in (("a", 0), ("b", 2))
        for shift in range(3)
        for number in (0, 1)
        for player in "xy"
    ]
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def test_a_grid_needs_what_its_hardest_test_needs(plan):
    flags = ["--json", "--no-shows", "0", "--platform-fee", "0.25", "--input-price", "1", "--output-price", "2"]
    needs = json.loads(plan(GRID + PLAN + CONTRASTS, *flags))
    assert [test["sessions_per_condition"] for test in needs["tests"]] == [4, 5, 14]
    people = 14 * 2 * (24 + 18 + 12)
    assert (needs["sessions_per_condition"], needs["people"], needs["model_calls"]) == (14, people, 14 * 2 * 18 * 40)
    models = (needs["prompt_tokens"] + 2 * needs["reply_tokens"]) / 10**6
    assert needs["cost"] == pytest.approx(people * (5 + 80 * 0.05) * 1.25 + models, abs=0.02)
    assert needs["hours"]["live"] == pytest.approx(84 * 55 / 60)
    assert needs["hourly_rate"] == pytest.approx([5 * 60 / 55, 9 * 60 / 55], abs=0.005)
    assert not Study.objects.exists() and not AuditEntry.objects.exists()


def test_enough_are_booked_to_fill_a_session(plan):
    conditions = "".join(f'[[conditions]]\nname = "{share}%"\n' for share in range(5))
    needs = json.loads(plan(f'name = "Five"\n{conditions}{PLAN}control = "0%"', "--json"))
    booked = needs["people"] / needs["sessions"]
    assert needs["sessions_per_condition"] == 9
    assert stats.binom.sf(23, booked - 1, 0.85) < 0.9 <= stats.binom.sf(23, booked, 0.85)


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ("", "no analysis plan"),
        (PLAN.replace("effect = 0.09", ""), "^Final consensus.*the analysis plan has no smallest effect"),
        (PLAN.replace("spread = 0.05", ""), "the analysis plan has no spread"),
        (PLAN.replace("0.05", "nan"), "analysis.spread: It must be a number"),
        (PLAN.replace("final", "finl"), "Did you mean 'consensus.final'"),
        (PLAN + 'control = "none"', "Unknown condition 'none'"),
        (PLAN + "powr = 0.9", "Did you mean 'power'"),
        (PLAN + "contrasts.a = [1, -1]", "has 2 weights"),
        (PLAN + "contrasts.a = [1, 1, 0, 0, 0, 0]", "add up to 2"),
    ],
)
def test_what_is_missing_or_wrong_is_named(plan, section, said):
    with pytest.raises(InputError, match=said):
        plan(GRID + section)


def test_a_pilot_gives_the_spread_unless_it_is_scripted(plan, tmp_path):
    needs = json.loads(plan(OPINION, "--json", "--pilot", write_shifts(tmp_path / "pilot.csv", "human")))
    assert (needs["tests"][0]["spread"], needs["sessions_per_condition"]) == (pytest.approx(1), 17)
    assert needs["sessions_at_upper_limit"] > 17
    with pytest.raises(InputError, match="scripted"):
        plan(OPINION, "--pilot", write_shifts(tmp_path / "pilot.csv", "scripted"))


def test_analyse_finds_the_design_beside_the_transcript(tmp_path):
    turns = write_shifts(tmp_path / "turns.csv", "human")
    assert file_beside(turns) is None
    (tmp_path / "turns.study.toml").write_text(OPINION)
    result = json.loads(call_command("analyse", str(turns), "--json", stdout=StringIO()))
    assert [(test["name"], test["estimate"]) for test in result["findings"]["planned"]] == [("b against a", 2)]
    (tmp_path / "other.toml").write_text(GRID)
    with pytest.raises(InputError, match="none of the conditions"):
        call_command("analyse", str(turns), "--study", str(tmp_path / "other.toml"))


def test_the_draft_states_the_plan(plan):
    draft = plan(GRID + PLAN + "exclude.player_missed_share = 0.2\n" + CONTRASTS, "--preregistration")
    assert draft.count("\n## ") == 8
    assert "14 sessions per condition, 84 in all" in draft
    assert "more than 20% of their turns" in draft


def test_a_weight_stays_with_its_condition(study):
    before = plans.design_of(study).planned_tests()
    study.conditions.filter(id=study.conditions.first().id).update(name="Renamed")
    extra = add_condition(study, "Extra", "description", {})
    again = parse_study_file(dump_study(study).replace('slug = "grid"', 'slug = "again"'))
    again.conditions.reverse()
    assert plans.design_of(load_study(None, again)).planned_tests() == {t: [0, *w[::-1]] for t, w in before.items()}
    extra.delete()
    with pytest.raises(InputError, match="rests on 'Renamed'"):
        study.conditions.first().delete()


def test_a_study_without_a_plan_has_no_section():
    assert "analysis" not in tomllib.loads(dump_study(load_study(None, parse_study_file(GRID))))


def test_the_page_saves_a_frozen_plan_only_as_an_amendment(study, admin_client):
    freeze.freeze(study)
    runs.request(study.id)
    address = reverse("admin:plan_edit", args=[study.id])
    page = admin_client.get(address)
    shown = {field.name: field.value() for field in page.context["form"]}
    shown = {name: value for name, value in shown.items() if value is not None}
    shown |= dict(re.findall(r'name="(contrasts_\w+)" value="([^"]*)"', page.text))
    assert admin_client.post(address, shown | {"reason": "Nothing."}).status_code == 302
    assert not study.amendments.exists()
    assert "required" in admin_client.post(address, shown | {"effect": "0.05"}).text
    assert "Write a number" in admin_client.post(address, shown | {"effect": "big", "reason": "x"}).text
    wanted = Analysis.objects.get().wanted
    page = admin_client.post(address, shown | {"effect": "0.05", "reason": "Smaller."}, follow=True)
    assert "effect = 0.05" in study.amendments.get().design
    assert Analysis.objects.get().wanted > wanted
    assert page.context["needs"]["sessions_per_condition"] > 14
    needs = reverse("admin:plan_needs", args=[study.id])
    assert study.amendments.get().sha256 in admin_client.get(needs, {"preregistration": 1}).text
    assert "no up-to-date results" in admin_client.get(needs, {"pilot": study.id}).text


@pytest.mark.slow
def test_a_plan_of_parts_is_picked_from_lists_and_typed_as_weights(admin_client):
    study = load_study(None, read_study_file(EXAMPLES["talk-then-name"]))
    address, (a, b, c, d) = reverse("admin:plan_edit", args=[study.id]), study.conditions.all()
    page = admin_client.get(address)
    assert "pairs that gave the same name, from 0 to 1" in page.text
    picked, success = page.context["form"].fields["picked"].choices[0][0], "parts.names.naming.final_success"
    sent = {"outcomes": [success], "picked": [picked], "effect": "0.1", "spread": "0.1", "contrasts_0": "First"}
    sent |= {f"contrasts_0_{a.id}": "-1", **{f"contrasts_0_{each.id}": "1/3" for each in (b, c, d)}}
    sent |= {"change_0_0": "Odd gap", "change_0_1": "parts.talk.discussion.inequality", "change_0_2": success}
    sent |= {"last_rounds_0": "parts.names.naming.success_by_round", "last_rounds_1": 3}
    assert "write each weight as a number" in admin_client.post(address, sent | {f"contrasts_0_{a.id}": "1/0"}).text
    assert admin_client.post(address, sent).status_code == 302
    plan = plans.section_of(study)
    assert plan["outcomes"] == [success, "parts.names.naming.success_by_round_last_3"]
    assert plan["changes"] == {"odd_gap": ["parts.talk.discussion.inequality", success]}
    assert plan["contrasts"] == {
        "First": {a.name: -1, b.name: 1 / 3, c.name: 1 / 3, d.name: 1 / 3},
        picked: {a.name: -0.5, b.name: -0.5, c.name: 0.5, d.name: 0.5},
    }
    assert admin_client.post(address, sent | {"picked": [], f"amounts_{success}_0": "0.2"}).status_code == 302
    assert plans.section_of(study)["effect"] == dict(zip(plan["outcomes"], (0.2, 0.1), strict=True))
