import hashlib
import json
from pathlib import Path

import pytest
from django.utils import timezone

from governance import ethics
from governance.package.columns import Level
from governance.package.exports import export_folder
from portal.admin.hub import admin_url
from portal.design.amendment_changes import changes_between
from studies.design import freeze, path_sections
from studies.design.study_file import SECTIONS, load_study, parse_study_file
from studies.models import FrozenDesign, Study
from studies.participants import wording
from studies.schema import SCHEMAS, setting

# As release 1.0.0 froze it: with a completion code, and with only the study's own wording.
RELEASED = (Path(__file__).parent / "data" / "frozen-1.0.0.toml").read_text(encoding="utf-8")
CODE = "SECRET42"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture
def study(team):
    load_study(team.owner, parse_study_file(RELEASED))
    return Study.objects.get(slug="earlier")


@pytest.fixture(params=["frozen today", "frozen by 1.0.0"])
def frozen(study, request):
    if request.param == "frozen today":
        freeze.freeze(study)
    else:
        FrozenDesign.objects.create(study=study, design=RELEASED, sha256=sha256(RELEASED), at=timezone.now())
    return study


def assert_unchanged(study):
    version = FrozenDesign.objects.get(study=study)
    assert freeze.current_design(study)[1] == version.sha256 == sha256(version.design)
    assert not ethics.differs_from_last_version(study)
    freeze.design_changed(None, study, "saved again", "Nothing was edited.")
    assert not study.amendments.exists()


def test_publishing_an_unchanged_consent_form_is_no_amendment(frozen, team):
    page = admin_url("consent_publish", frozen.id)
    assert team.client("owner").post(page, {"body": "Please take part.", "reason": "Checked."}).status_code == 302
    assert_unchanged(frozen)


def test_the_hash_does_not_depend_on_the_order_of_imports_or_of_stored_keys(study, monkeypatch):
    before = freeze.current_design(study)
    monkeypatch.setattr("studies.design.study_file.SECTIONS", dict(reversed(SECTIONS.items())))
    study.conditions.update(values=dict(reversed(study.conditions.get().values.items())))
    assert freeze.current_design(study) == before


def test_a_new_recruitment_setting_is_a_change_only_once_it_is_set(frozen, monkeypatch):
    monkeypatch.setitem(path_sections.RECRUITMENT_KEYS, "plays_at_once", bool)
    assert_unchanged(frozen)
    frozen.recruitment.plays_at_once = True
    frozen.recruitment.save()
    assert ethics.differs_from_last_version(frozen)


def test_a_new_setting_of_a_game_is_a_change_only_once_it_is_set(frozen, monkeypatch):
    class Later(SCHEMAS["description"]):
        hints: int = setting(2, "Group", "Hints", "How many are given.")

    monkeypatch.setitem(SCHEMAS, "description", Later)
    values = frozen.conditions.get().settings.model_dump(mode="json")
    frozen.conditions.update(values=values)
    assert_unchanged(frozen)
    frozen.conditions.update(values=values | {"hints": 3})
    freeze.design_changed(None, frozen, "hints", "More help.")
    changes = changes_between(frozen.frozen_design.design, frozen.amendments.get().design)
    assert changes == [("All conditions › Hints", "2", "3")]


def test_a_frozen_study_keeps_its_words_when_the_defaults_change(frozen, team, monkeypatch):
    approved = wording.texts_of(frozen)
    monkeypatch.setitem(wording.DEFAULTS, "debrief.title", "Other words")
    monkeypatch.setitem(wording.DEFAULTS, "debrief.postscript", "A new text")
    expected = approved | {"debrief.postscript": "A new text"}
    assert wording.texts_of(frozen) == expected and approved["lobby.title"] == "Nearly there"
    assert wording.words(team.study)["debrief"]["title"] == "Other words"
    wording.reword(frozen, expected)
    assert_unchanged(frozen)

    wording.reword(frozen, {"lobby.title": ""})
    freeze.design_changed(None, frozen, "wording", "The default is clearer.")
    assert wording.texts_of(frozen) == expected | {"lobby.title": wording.DEFAULTS["lobby.title"]}
    wording.reword(frozen, {"debrief.title": ""})
    assert wording.words(frozen)["debrief"]["title"] == "Other words" and ethics.differs_from_last_version(frozen)


def test_the_preregistered_download_is_the_file_that_freezes_and_holds_every_text(study, team):
    downloaded = team.client("owner").get(admin_url("studies_study_file", study.id)).text
    freeze.freeze(study)
    assert (study.frozen_design.design, study.frozen_design.sha256) == (downloaded, sha256(downloaded))
    of_other_games = {key for key, games in wording.GAMES_OF.items() if "description" not in games}
    unused = of_other_games | {key for key in wording.DEFAULTS if key.startswith(wording.OF_WAVES)}
    given = {key: text for key, text in wording.texts_of(study).items() if key not in unused}
    assert wording.by_key(parse_study_file(downloaded).sections["wording"]) == given
    copy = load_study(None, parse_study_file(downloaded.replace('"earlier"', '"copy"')))
    assert list(copy.wording.values_list("key", flat=True)) == ["lobby.title"]


@pytest.mark.slow
def test_completion_codes_are_only_where_they_are_asked_for(frozen, team):
    frozen.conditions.update(values=frozen.conditions.get().values | {"rounds": 5})
    freeze.design_changed(None, frozen, "rounds", "Longer.")
    client, version = team.client("owner"), frozen.frozen_design
    present, first = admin_url("studies_study_file", frozen.id), admin_url("studies_frozendesign_file", version.id)
    amended = [admin_url(f"studies_amendment_{page}", frozen.amendments.get().id) for page in ("file", "change")]
    for page in (present, first, *amended):
        text = client.get(page).text
        assert ("› Rounds" if page == amended[1] else "rounds = ") in text and CODE not in text
    assert f"{present}?codes=1" in client.get(admin_url("studies_study_change", frozen.id)).text
    assert CODE in client.get(present, {"codes": 1}).text
    assert sha256(client.get(first, {"codes": 1}).text) == version.sha256
    tables = client.get(f"/api/v1/studies/{frozen.slug}/").json()["tables"].values()
    assert {(got.status_code, CODE.encode() in got.getvalue()) for got in map(client.get, tables)} == {(200, False)}


@pytest.mark.parametrize("level", [Level.DEIDENTIFIED, Level.PSEUDONYMISED])
def test_a_package_has_codes_only_in_an_exact_released_file_and_never_when_deidentified(frozen, level, tmp_path):
    export_folder(None, frozen, level, tmp_path, xlsx=False)
    is_exact = frozen.frozen_design.design == RELEASED and level is Level.PSEUDONYMISED
    holding = {path.name for path in tmp_path.rglob("*.*") if CODE.encode() in path.read_bytes()}
    assert holding == ({"frozen.toml", "study.toml"} if is_exact else set())
    present, first = json.loads((tmp_path / "provenance.json").read_text())["designs"]
    assert sha256((tmp_path / present["file"]).read_text()) == present["sha256"]
    assert sha256((tmp_path / first["file"]).read_text()) == first.get("sha256_without_codes", first["sha256"])
    assert first["sha256"] == frozen.frozen_design.sha256
