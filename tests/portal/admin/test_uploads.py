"""A refused save keeps its uploads, and a table is shown before it is saved."""

import os
import re
from pathlib import Path
from random import Random

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from analysis.models import Analysis, TranscriptUpload
from studies.models import AuditEntry, Condition, Study
from studies.stimuli import figure_library
from tests.fixtures.tabs import Tab
from tests.needs import ROOT
from tests.portal.design.test_figure_pages import png

WITH_TOTAL = b"name,age,stance\r\nnurse,34,1\r\n<b>cook</b>,51,-1\r\nTotal,85,0\r\n"
# For each file field, the content of its file number `n`.
FILES = {
    "persona_file": "name,age\nnurse,{n}\ncook,50\n",
    "edge_file": "source,target\n1,2\n2,3\n3,4\n4,5\n5,6\n1,{n}\n",
    "norms": "Word,Conc.M\nfox,4.{n}\n",
    "judge_scores": "text,analogical,holistic,event\nfox {n},1,1,1\n",
    "transcript": "session,round,player,partner,text\ns,1,a,b,fox {n}\ns,1,b,a,hen\n",
    "reflections": "session,agreement,ai_leadership,remark\ns,3,3,fox {n}\n",
    "file": 'name = "Loaded"\nseed = {n}\n',
}


def upload(field, number):
    return SimpleUploadedFile(f"{field}-{number}.csv", FILES[field].format(n=number).encode())


def digit(text):
    return int(re.search(r"fox (\d)", text)[1]) if text else None


def stored_condition():
    if made := Condition.objects.filter(name="New").first():
        people, edges = made.settings.personas, made.settings.edges
        return {"persona_file": int(people[0]["age"]) if people else None, "edge_file": edges[-1][1] if edges else None}
    return None


def stored_options():
    if made := Analysis.objects.filter(study__slug="ours", include_excluded=True).first():
        return {"norms": round(made.norms["fox"] % 1 * 10) if made.norms else None}
    return None


def stored_judges():
    if AuditEntry.objects.filter(action="analysis options changed").exists():
        return {"judge_scores": digit(str(Analysis.objects.get(study__slug="ours").judge_scores or ""))}
    return None


def stored_import():
    if made := TranscriptUpload.objects.first():
        return {name: digit(bytes(getattr(made, name) or b"").decode()) for name in ("transcript", "reflections")}
    return None


def stored_study():
    if made := Study.objects.filter(name="Loaded").first():
        return {"file": made.seed}
    return None


# The page, its file fields, what is typed to have it saved, mistakes, and the number of each file that was stored.
FORMS = {
    "condition": (
        lambda tab, study: tab("studies_condition_add", study=study.id, game="opinion"),
        ["persona_file", "edge_file"],
        {"name": "New", "seats": 6, "agents": 6, "rounds": 3, "figure": None},
        [{"name": "A"}, {"rounds": "x"}, {"agents": 99}],
        stored_condition,
    ),
    "options": (
        lambda tab, study: tab("analysis_options", study.id),
        ["norms"],
        {"include_excluded": "on", "seed": 0},
        [{"seed": "x"}],
        stored_options,
    ),
    "judges": (
        lambda tab, study: tab("coding_judges", study.id),
        ["judge_scores"],
        {"judge_0_0": ""},
        [{"judge_0_0": "nowhere"}],
        stored_judges,
    ),
    "import": (
        lambda tab, study: tab("analysis_transcriptupload_add"),
        ["transcript", "reflections"],
        {"name": "Imported", "slug": "", "columns": ""},
        [{"slug": "ours"}, {"name": ""}, {"columns": "nonsense"}],
        stored_import,
    ),
    "load": (
        lambda tab, study: tab("studies_study_load"),
        ["file"],
        {"slug": "loaded"},
        [{"slug": "ours"}, {"slug": "not this"}],
        stored_study,
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_after_any_refusals_the_files_that_were_last_chosen_are_saved(team, tab, form, seed):
    (open_page, fields, right, mistakes, stored), random = FORMS[form], Random(f"{form} {seed}")
    chosen = dict.fromkeys(fields, 3)
    page = open_page(tab, team.study).save(**right | mistakes[0], **{name: upload(name, 3) for name in fields})
    for number in random.sample([4, 5, 6], 3):
        typed, field = right | random.choice(mistakes), random.choice(fields)
        action = random.choice(["nothing", "replace", "leave out"])
        if action == "replace":
            typed[field], chosen[field] = upload(field, number), number
        elif action == "leave out" and field not in ("transcript", "file"):
            typed[f"{field}-drop"], chosen[field] = "on", None
        page = page.save(**typed)
        assert stored() is None
        assert all((f"{name}-{kept}.csv" in page.text) == bool(kept) for name, kept in chosen.items())
    page.save(**right)
    assert stored() == chosen


def test_no_page_has_an_upload_that_is_not_kept():
    sources = [*(ROOT / "portal").rglob("*.py"), *(ROOT / "templates" / "admin").rglob("*.html")]
    bare = re.compile(r'forms\.(File|Image)Field\(|FILES(\.get|\[)|type="file"(?![^>]*webkitdirectory)')
    assert [path.name for path in sources if bare.search(path.read_text())] == []


def test_a_refused_import_of_pictures_keeps_them_all(team, tab, monkeypatch):
    def send(page, **more):
        [inputs] = [inputs for _, inputs in page.forms if "files-kept" in inputs] or [{}]
        return Tab(page.client, page.client.post(page.url, inputs | {"do": "upload"} | more, follow=True))

    pictures = [SimpleUploadedFile(f"{colour}.png", png(colour)) for colour in ("red", "white")]
    with monkeypatch.context() as small:
        small.setattr(figure_library, "MAX_IMPORT_BYTES", 10)
        refused = send(tab("studies_figure_gallery", team.study.id), files=pictures)
    assert "at most" in refused.text and not team.study.figures.exists()
    send(refused)
    assert sorted(team.study.figures.values_list("name", flat=True)) == ["red", "white"]


@pytest.fixture
def with_personas(team, tab, settings, tmp_path):
    """A new condition's page, after a first save with this persona file."""
    settings.HOME = tmp_path

    def send(content):
        page = tab("studies_condition_add", study=team.study.id, game="opinion")
        return page.save(name="New", seats=3, agents=3, persona_file=SimpleUploadedFile("people.csv", content))

    return send


def test_a_file_is_shown_as_it_was_read_before_it_is_saved(with_personas):
    page = with_personas(WITH_TOTAL)
    assert stored_condition() is None and "errornote" not in page.text
    assert "3 personas in people.csv" in page.text and "<td>Total</td><td>85</td><td>0</td>" in page.text
    assert re.search(r'<p class="banner warn">[^<]*Total', page.text)
    assert "&lt;b&gt;cook" in page.text and "<b>cook" not in page.text
    page = page.save(persona_file=SimpleUploadedFile("mended.csv", WITH_TOTAL.partition(b"Total")[0]))
    assert stored_condition() is None and "2 personas in mended.csv" in page.text
    assert page.save().is_saved
    assert [row["age"] for row in Condition.objects.get(name="New").settings.personas] == ["34", "51"]


def test_a_long_table_shows_its_first_and_last_rows():
    from portal.admin.file_previews import preview_of

    shown = preview_of("wide.csv", "persona", [dict.fromkeys(map(str, range(100)), row) for row in range(1000)], [])
    assert [number for number, _ in shown.rows] == [*range(1, 26), *range(976, 1001)] and shown.left_out == 950


def test_a_file_that_was_refused_stands_in_the_way_until_it_is_left_out(with_personas):
    page = with_personas(b"name,age\n").save()
    assert "no persona" in page.text and stored_condition() is None
    assert page.save(**{"persona_file-drop": "on"}).is_saved


@pytest.mark.slow
def test_a_kept_file_is_unreadable_on_disk_and_is_asked_for_once_it_has_expired(with_personas, settings):
    page = with_personas(WITH_TOTAL)
    [path] = Path(settings.HOME, "uploads").iterdir()
    assert b"nurse" not in path.read_bytes()
    os.utime(path, (0, 0))
    with_personas(WITH_TOTAL)
    for _ in range(2):
        page = page.save()
        assert "no longer has “people.csv”" in page.text and stored_condition() is None
    assert "no longer has" in page.save(**{"persona_file-kept": "altered"}).text


def test_a_template_replaces_a_kept_study_file_and_a_new_file_replaces_a_template(tab):
    page = tab("studies_study_load").save(template="a-first-pilot", slug="ours", file=upload("file", 7))
    assert "template" not in page.inputs
    page.save(slug="from-file")
    page.save(template="a-first-pilot", slug="from-template")
    assert Study.objects.get(slug="from-file").seed == 7 and Study.objects.get(slug="from-template").name != "Loaded"


def test_add_a_probe_adds_a_probe_that_agents_answer(team, tab):
    overview = tab("questionnaires", team.study.id)
    link = re.search(r'href="([^"]*)">Add a probe', overview.text)[1].replace("&amp;", "&")
    Tab(overview.client, overview.client.get(link)).save(title="How sure?", rounds="1, 2")
    assert list(team.study.questionnaires.values_list("stage", "agents", "rounds")) == [("probe", True, [1, 2])]
