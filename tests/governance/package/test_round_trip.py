"""An exported transcript gives the analysis the same input as the study did, from a file and after an import."""

import json

import pytest
from django.utils import timezone

from analysis import files
from analysis.models import Analysis, TranscriptUpload
from analysis.options import Options
from analysis.provenance import input_hash
from analysis.site import importing, runs, worker
from analysis.site.design_files import answers_beside, file_beside, read_design
from analysis.site.study_tables import study_tables
from governance.erasure import erase
from governance.package.columns import Level
from governance.package.exports import export_folder
from sessions.models import Seat, Turn

FILES = {"transcript": "turns", "ratings": "ratings", "reflections": "reflections"}


def exported(study, folder):
    export_folder(None, study, Level.PSEUDONYMISED, folder, xlsx=False)
    return {name: folder / f"data/table-{table}_data.csv" for name, table in FILES.items()}


def imported(user, slug, paths):
    contents = {name: path.read_bytes() for name, path in paths.items()}
    return importing.import_upload(user, TranscriptUpload.objects.create(user=user, name=slug, slug=slug, **contents))


def analysed_input(study):
    return input_hash(*study_tables(Analysis(study=study)))


@pytest.mark.slow
def test_importing_an_export_again_and_again_changes_no_input(collected, team, make_session, play_round, tmp_path):
    rehearsal = make_session(study=collected.study, name="B", game="opinion", purpose="rehearsal", rounds=1)
    play_round(rehearsal, stance=1)
    play_round(rehearsal, stance=2)
    Seat.objects.filter(id=collected.seats[2].id).update(excluded_at=timezone.now())
    erase(team.owner, collected.people[0])

    first = imported(team.owner, "first", exported(collected.study, tmp_path / "a"))
    second = imported(team.owner, "second", exported(first, tmp_path / "b"))

    assert analysed_input(collected.study) == analysed_input(first) == analysed_input(second)
    assert Turn.objects.filter(session__study=second).count() == len(collected.texts) + 8


def test_the_opinion_game_keeps_its_stances_and_network(team, make_session, play_round, tmp_path):
    session = make_session(game="opinion", seats=5, rounds=2, network="ring", degree=2)
    for _ in range(3):
        play_round(session, stance=lambda turn: (turn.seat_id + turn.round) % 5 - 2)
    again = imported(team.owner, "again", exported(session.study, tmp_path))
    assert analysed_input(again) == analysed_input(session.study)


@pytest.mark.slow
def test_analyse_gives_the_sites_result_from_the_package(collected, api, tmp_path, read_csv):
    runs.set_options(None, collected.study, Options(clustering_trials=2))
    worker.run(collected.study.id)
    on_site = api("analyst").get("/api/v1/studies/ours/results/").json()

    options = Options(**on_site["provenance"]["options"])
    given = files.Files(**exported(collected.study, tmp_path))
    given.design, given.answers_beside = read_design(file_beside(given.transcript)), answers_beside(given.transcript)
    again = json.loads(json.dumps(files.analyse_files(given, options)))

    assert again["sessions"] == on_site["sessions"]
    assert again["willingness"] == on_site["willingness"]
    measures = read_csv((tmp_path / "data/table-measures_data.csv").read_bytes())
    values = {(row["measure"], row["round"]): row["value"] for row in measures}
    consensus = on_site["sessions"]["s1"]["consensus"]
    assert float(values["consensus.final", ""]) == consensus["final"]
    assert float(values["consensus.by_round", "2"]) == consensus["by_round"][1]
    assert all(bool(row["value"]) != bool(row["reason"]) for row in measures)
