"""Real R and pandas, against a package and against a running site."""

import io
import json
import os
import runpy
import subprocess
import sys

import pandas
import pytest
from django.utils import timezone

from benchmarks import export as benchmark
from governance.api.lines import pull_lines
from governance.package.columns import Level
from governance.package.exports import export_folder
from questionnaires.models import Answer
from sessions.models import Round, Seat, Session, Turn
from tests import needs

# Code points, so that R's printing and its locale play no part.
R_TEXTS = "lapply(turns$text, function(text) if (is.na(text)) list() else as.list(utf8ToInt(text)))"


def run(program, flag, code, token="", **options):
    environment = os.environ | {"COMMONGROUND_TOKEN": token}
    done = subprocess.run([program, flag, code], env=environment, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def in_r(code, values, token=""):
    printing = f"cat(jsonlite::toJSON(list(texts = {R_TEXTS}, {values}), auto_unbox = TRUE, digits = NA))"
    got = run(needs.program("Rscript"), "-e", f"{code}; {printing}", token)
    return got | {"texts": ["".join(map(chr, points)) for points in got["texts"]]}


def in_python(code, token):
    return run(sys.executable, "-c", f"{code}; import json; print(json.dumps(list(turns.text.fillna(''))))", token)


def add_large_running_session(collected):
    """150 players who have played 40 rounds, and are in the next."""
    like, now = collected.session, timezone.now()
    session = Session.objects.create(study=like.study, condition=like.condition, name="s2", design=like.design)
    seats = Seat.objects.bulk_create(Seat(session=session, position=n, name=f"{n:03}") for n in range(1, 151))
    Round.objects.bulk_create(Round(session=session, number=n, players=150, agents=0) for n in range(1, 42))
    played = {"status": "answered", "text": "001", "settled_at": now}
    Turn.objects.bulk_create(
        Turn(session=session, seat=seat, round=n, **(played if n <= 40 else {})) for n in range(1, 42) for seat in seats
    )
    return ["001"] * 6000


def test_pandas_gets_typed_tables_from_the_package(collected, tmp_path):
    Answer.objects.filter(question__key="remark").update(text="001", answered_at=timezone.now())  # after the session
    export_folder(None, collected.study, Level.PSEUDONYMISED, tmp_path, xlsx=False)
    study = runpy.run_path(str(tmp_path / "load.py"))["load_study"]()

    turns = study["turns"]
    assert list(turns["text"].fillna("")) == collected.texts
    assert list(turns["similarity"][:-1]) == [1 / (index + 3) for index in range(len(turns) - 1)]
    assert [str(turns[name].dtype) for name in ("round", "kind", "excluded")] == ["Int64", "category", "boolean"]
    assert turns["answered_at"][0] == Turn.objects.filter(session=collected.session).first().answered_at
    assert list(study["answers"]["text"].dropna()) == ["001"] * 3
    assert study["sessions"]["seed"][0] == collected.session.seed
    assert study["measures"].empty


@pytest.mark.parametrize("kept", [{}, {"round": -1}], ids=["played", "no turns"])
def test_the_line_for_only_the_turns_gives_pandas_times(collected, token_of, client, monkeypatch, kept):
    def download(address, storage_options, **options):
        return read_csv(io.BytesIO(client.get(address, headers=storage_options).getvalue()), **options)

    read_csv, names = pandas.read_csv, {}
    monkeypatch.setattr(pandas, "read_csv", download)
    monkeypatch.setenv("COMMONGROUND_TOKEN", token_of("analyst"))
    Turn.objects.exclude(id__in=Turn.objects.filter(**kept)).delete()
    stored = Turn.objects.filter(session=collected.session)
    stored.filter(round=1).update(answered_at=None)
    exec(pull_lines("", collected.study)["python_turns"], names)

    turns = names["turns"]
    assert list(turns.select_dtypes("datetimetz")) == ["opened_at", "answered_at"]
    assert set(turns["answered_at"].dropna()) == set(stored.values_list("answered_at", flat=True)) - {None}
    assert [str(turns[name].dtype) for name in ("round", "excluded")] == ["Int64", "boolean"]


@pytest.mark.slow
def test_r_gets_typed_tables_from_the_package(collected, tmp_path):
    export_folder(None, collected.study, Level.PSEUDONYMISED, tmp_path, xlsx=False)
    got = in_r(
        f'source("{tmp_path}/load.R"); study <- load_study(); turns <- study$turns',
        "types = lapply(turns, function(column) class(column)[1]), seed = sprintf('%.0f', study$sessions$seed),"
        "rows = lapply(study, nrow), similarity = turns$similarity[1], at = as.numeric(turns$answered_at[1])",
    )
    assert got["texts"] == collected.texts
    assert got["rows"] == json.loads((tmp_path / "provenance.json").read_text())["rows"]
    assert [got["types"][name] for name in ("round", "kind", "excluded")] == ["integer", "factor", "logical"]
    assert (int(got["seed"]), got["similarity"]) == (collected.session.seed, pytest.approx(1 / 3, abs=1e-14))
    assert got["at"] == pytest.approx(collected.session.ended_at.timestamp(), abs=1e-3)


@pytest.mark.slow
def test_the_admins_lines_pull_every_row_from_a_running_site(site, collected, token_of):
    texts = collected.texts + add_large_running_session(collected)
    lines, token = pull_lines(site.url, collected.study), token_of("analyst")

    # The lines of earlier releases fetch the loader from the site.
    package = f"{site.url}/api/v1/studies/ours/package/"
    sourcing = f'source("{site.url}/api/v1/load.R"); study <- load_study("{package}")'
    fetching = f'import urllib.request; exec(urllib.request.urlopen("{site.url}/api/v1/load.py").read())'
    assert in_python(f"{fetching}; turns = load_study('{package}')['turns']", token) == texts

    from_r = in_r(f"{sourcing}; turns <- study$turns", "player = turns$player[nrow(turns)]", token)
    assert from_r == {"texts": texts, "player": "150"}
    assert in_r(lines["r_turns"], "round = class(turns$round)", token) == {"texts": texts, "round": "integer"}
    assert in_python(lines["python_turns"], token) == texts

    paging = (
        f'address <- "{site.url}/api/v1/studies/ours/turns/"; turns <- NULL; while (!is.null(address)) {{ '
        f'response <- httr::GET(address, httr::add_headers(Authorization = "Bearer {token}")); '
        'page <- jsonlite::fromJSON(httr::content(response, "text", encoding = "UTF-8")); '
        'turns <- rbind(turns, page$results); address <- page[["next"]] }'
    )
    assert in_r(paging, "count = page$count") == {"texts": texts, "count": len(texts)}


@pytest.mark.slow
def test_the_benchmark_finds_every_row(django_db_blocker):
    with django_db_blocker.unblock():
        figures = benchmark.run(turns=1000)
    assert figures["turns"] == figures["command"]["rows"] == figures["web"]["rows"] == 1920
