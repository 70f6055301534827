import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from analysis.files import Files, analyse_files
from analysis.models import Analysis, Result, TranscriptUpload
from analysis.options import Options
from analysis.site import runs
from sessions.models import Session, Turn
from sessions.signals import clock_ticked
from sessions.transcript import write_csv
from studies.models import AuditEntry, Study

TEXTS = ["a grey rabbit sits", "two triangles", "NA", "<b>a dog</b> looks back"]
TURNS = "session;round;who;kind;partner;text\n" + "".join(
    f"s;{number};00{seat};{'agent' if seat % 2 else 'human'};00{seat ^ 1};{TEXTS[(seat + number) % 4]}\n"
    for number in (3, 4, 5)
    for seat in range(4)
)
RATINGS = "round,own_text,partner_text,judged,willingness\n3,a cat,two triangles,ai,2\n4,a cat,NA,human,\n"
OPINIONS = "round,player,text,stance,role,neighbours,topic\n" + "".join(
    f"{number},p{seat},{TEXTS[seat]},{-2 if seat == 0 else 1 - number},"
    f"{'adaptive' if seat else 'committed'},p{(seat + 1) % 4},Tax\n"
    for number in range(3)
    for seat in range(4)
)
IMPORT = "admin:analysis_transcriptupload_add"


def upload(client, transcript=TURNS, columns="player=who", **more):
    files = {
        name: SimpleUploadedFile("f.csv", text.encode()) for name, text in {"transcript": transcript, **more}.items()
    }
    return client.post(reverse(IMPORT), {"name": "Old data", "columns": columns, **files})


def confirm(client, preview):
    return client.post(reverse("admin:analysis_transcriptupload_confirm", args=[preview.context["upload"].pk]))


def imported(client, *arguments, **files):
    confirm(client, upload(client, *arguments, **files))
    return Study.objects.get(slug="old-data")


def test_a_preview_creates_nothing_and_only_its_owner_can_confirm_it_once(team):
    client = team.client("analyst")
    preview = upload(client, ratings=RATINGS)
    assert preview.context["sessions"][0].items() >= {"players": 4, "agents": 2, "rounds": 3, "ratings": 2}.items()
    assert "&lt;b&gt;a dog" in preview.text
    assert not Study.objects.filter(slug="old-data").exists()
    assert confirm(team.client("owner"), preview).status_code == 404
    assert [confirm(client, preview).url == reverse(IMPORT) for _ in range(2)] == [False, True]
    study = Study.objects.get(slug="old-data")
    assert (study.origin, study.team.get().user, runs.status(study)["state"]) == ("imported", team.analyst, "waiting")
    turn = Turn.objects.get(session__study=study, round=3, seat__name="003")
    assert (turn.text, turn.partner.name) == ("NA", "002")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"transcript": "%PDF-1.7"}, "not a table"),
        ({"columns": "nonsense"}, "as in player=speaker"),
        ({"ratings": RATINGS + "5,a,b,ai,9\n"}, "The ratings file, row 4"),
        ({"transcript": f"round,who,text\n1,{'x' * 201},a\n"}, "more than 200 characters"),
        (
            {"transcript": "round,who,text\n" + "".join(f"{n + 1},p,a\n" for n in range(1001))},
            "The site cannot hold session",
        ),
    ],
)
def test_bad_files_get_a_message_and_leave_nothing(team, files, message):
    assert message in upload(team.client("owner"), **files).text
    assert not TranscriptUpload.objects.exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"transcript": TURNS + "s;3;000;human;;x\n"}, "row 14: a duplicate turn"),
        ({"columns": ""}, "missing the column"),
    ],
)
def test_a_transcript_of_another_layout_is_asked_about_and_kept_for_an_hour(team, clock, files, message):
    asked = upload(team.client("owner"), **files).text
    assert message in asked and "Match your columns" in asked
    clock.skip(3601)
    clock_ticked.send(Session)
    assert not TranscriptUpload.objects.exists()


def test_an_import_that_is_cut_short_shows_nothing_and_can_be_confirmed_again(team, monkeypatch):
    client = team.client("owner")
    preview = upload(client)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("analysis.site.runs.request", lambda *_, **__: 1 / 0)
        confirm(client, preview)
    assert Study.objects.count() == 2
    confirm(client, preview)
    assert Turn.objects.filter(session__study__slug="old-data").count() == 12


def test_the_latest_five_uploads_wait_side_by_side_and_an_older_one_leads_back(team):
    client = team.client("owner")
    oldest, *kept = (upload(client) for _ in range(6))
    columns = reverse("admin:analysis_transcriptupload_columns", args=[oldest.context["upload"].pk])
    assert client.get(columns).url == confirm(client, oldest).url == reverse(IMPORT)
    assert "have expired" in client.get(reverse(IMPORT)).text
    assert TranscriptUpload.objects.count() == 5
    for preview in kept[:2]:
        confirm(client, preview)
    assert Turn.objects.filter(session__study__name="Old data").count() == 24


def test_an_unconfirmed_upload_is_deleted_after_an_hour(team, clock):
    upload(team.client("owner"))
    clock.skip(3601)
    clock_ticked.send(Session)
    assert not TranscriptUpload.objects.exists()


def test_results_reach_only_those_who_may_read_the_data(team):
    stored = {"input_hash": "", "provenance": {"packages": {}}, "curves": {}, "data": '{"a": "ours"}', "report": "ours"}
    Result.objects.create(study=team.study, version=0, computed_at=timezone.now(), **stored)
    pages = [
        reverse(f"admin:analysis_{name}", args=[team.study.pk]) for name in ("results", "progress", "options", "report")
    ]
    pages += [reverse("admin:analysis_download", args=[team.study.pk, kind]) for kind in ("html", "json")]
    for who, code in {"analyst": 200, "auditor": 403, "outsider": 404, "stranger": 302}.items():
        assert {team.client(who).get(page).status_code for page in pages} == {code}
    assert team.client("analyst").get(pages[-1]).json() == {"stale": True, "a": "ours"}
    assert AuditEntry.objects.filter(study=team.study, action="data exported").count() == 4  # with the opened report


def test_options_are_checked_saved_and_keep_their_files(team):
    client, page = team.client("analyst"), reverse("admin:analysis_options", args=[team.study.pk])
    values = Options().model_dump()
    assert "window" in client.post(page, values | {"window": 0}).context["form"].errors
    assert (
        "missing the column" in client.post(page, values | {"norms": SimpleUploadedFile("n.txt", b"Word\ncat\n")}).text
    )
    client.post(page, values | {"norms": SimpleUploadedFile("n.txt", b"Word\tConc.M\nnull\t2,5\n")})
    client.post(page, values | {"window": 2})
    analysis = Analysis.objects.get(study=team.study)
    assert (analysis.options, analysis.norms, analysis.judges) == ({"window": 2}, {"null": 2.5}, [])
    client.post(page, values | {"drop_norms": "on"})
    assert Analysis.objects.get(study=team.study).norms == {}


def measures(result):
    sessions = {name: session | {"fingerprint": ""} for name, session in result["sessions"].items()}
    return json.loads(json.dumps(of_the_data(result) | {"sessions": sessions, "provenance": {}, "notes": []}))


def of_the_data(result):
    """Without the study's name, settings and prompts, which no transcript holds."""
    design = result["findings"]["design"] | dict.fromkeys(("name", "settings", "prompts"))
    return result | {"findings": result["findings"] | {"design": design}}


@pytest.mark.slow
@pytest.mark.parametrize(
    "files", [{"transcript": TURNS.replace("who", "player"), "ratings": RATINGS}, {"transcript": OPINIONS}]
)
def test_an_import_gives_what_the_command_gives(team, analyse_now, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    from_files = analyse_files(Files(**{name: tmp_path / name for name in files}), Options())
    assert measures(analyse_now(imported(team.client("owner"), columns="", **files))) == measures(from_files)


@pytest.mark.slow
def test_a_played_transcript_imports_with_its_exclusions(team, make_session, play_round, analyse_now):
    session = make_session(rounds=2, agents=1)
    for _ in range(2):
        play_round(session, lambda turn: TEXTS[(turn.seat.position + turn.round) % 4])
    session.seats.filter(position=2).update(excluded_at=timezone.now())
    transcript = io.StringIO()
    write_csv([session], transcript)
    copy = imported(team.client("owner"), transcript.getvalue(), "")
    assert of_the_data(analyse_now(copy)) == of_the_data(analyse_now(session.study))


@pytest.mark.slow
def test_in_a_browser_the_worker_turns_an_upload_into_a_report(start_site, page, django_user_model, tmp_path):
    django_user_model.objects.create_superuser("root", password="secret")
    site = start_site(analysis=True)
    page.goto(site.url + reverse(IMPORT))
    page.fill("[name=username]", "root")
    page.fill("[name=password]", "secret")
    page.click("[type=submit]")
    (tmp_path / "turns.csv").write_text(TURNS, encoding="utf-16")
    page.fill("[name=name]", "Old data")
    page.fill("[name=columns]", "player=who")
    page.set_input_files("[name=transcript]", tmp_path / "turns.csv")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import as a study").click()
    page.get_by_text("Up to date").wait_for(timeout=300_000)  # The worker yields to every other test.
    page.frame_locator("iframe").locator('details:has([aria-label="Figure 1 as CSV"]) > summary').first.click()
    with page.expect_download() as download:
        page.frame_locator("iframe").get_by_label("Figure 1 as CSV").click()
    assert "condition,round,value" in download.value.path().read_text()
