"""The words in which the report names a test."""

from analysis.report.parts import Findings


def test_a_planned_factor_has_its_label_while_only_one_condition_is_played():
    design = {"plan": None, "factors": [], "settings": {"parts.names.memory": []}}
    result = {
        "provenance": {"options": {}},
        "findings": {"design": design, "planned": []},
        "sessions": {"one": {"name": "one", "condition": "A", "game": "naming"}},
        "undefined": {},
    }
    assert Findings(result).test_name("memory (5 against 1)") == "Rounds shown (5 against 1)"
