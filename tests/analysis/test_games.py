"""Games that the analysis has never heard of."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from analysis import installed, notebook
from analysis.files import Files, analyse_files, read_mapping
from analysis.options import Options
from analysis.reading.transcript import clean_transcript, read_transcript
from analysis.report.page import render_report
from analysis.report.summary import summary
from language.errors import InputError
from sessions import game_packages
from tests.analysis.report.test_page import downloads, table
from tests.analysis.test_pipeline import analyse

ROOT = Path(__file__).parents[2]
EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "docs/developing/game-analysis.md").read_text(), re.DOTALL)[1]


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """Installs the manual's example as `goods`, a game with no analysis, and one whose analysis is broken."""
    sources = {"goods": EXAMPLE, "plain": None, "broken": "import absent_library"}
    for name, source in sources.items():
        (tmp_path / f"lab_{name}").mkdir()
        (tmp_path / f"lab_{name}/__init__.py").touch()
        if source:
            (tmp_path / f"lab_{name}/analysis.py").write_text(source)
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[commonground.games]\n" + "".join(f"{n} = lab_{n}\n" for n in sources))
    monkeypatch.syspath_prepend(tmp_path)
    game_packages.packages.cache_clear()
    installed.analyses.cache_clear()
    yield tmp_path
    game_packages.packages.cache_clear()
    installed.analyses.cache_clear()
    for module in [name for name in sys.modules if name.startswith(tuple(f"lab_{name}" for name in sources))]:
        del sys.modules[module]


def played(game="goods"):
    """Two conditions of two sessions. The mean gift is 10, 8 and 6, plus the session's number."""
    return pd.DataFrame(
        {"game": game, "session": f"{game}{run}", "condition": "ab"[run // 2], "round": number, "player": f"p{seat}"}
        | {"text": "", "contribution": 11 - 2 * number + run + 2 * seat, "payoff": seat, "remark": "fine"}
        | {"phase": 1 + (number == 3 and run > 1)}
        for run in range(4)
        for number in (1, 2, 3)
        for seat in range(2)
    )


def test_the_manuals_example_is_measured_compared_and_reported(outside):
    result = analyse(played())
    assert result["sessions"]["goods1"]["goods"] == {"by_round": [11, 9, 7], "final": 7, "decline": 4}
    assert result["sessions"]["goods1"]["turns"].items() >= {"total": 6, "answered": 6, "missed": 0}.items()
    assert result["conditions"]["b"]["curves"]["goods.by_round"]["mean"] == [12.5, 10.5, 8.5]
    assert [test["difference"] for test in result["comparisons"]["tests"]] == [-2, 0]
    assert "Final contribution" in summary(result)
    saved = downloads(render_report(result, "Goods"))
    assert "Texts missing" not in table(saved["sessions.csv"])[0]
    marked = [row for row in table(saved["goods-goods-by-round.csv"]) if row["phase_starts"] == "True"]
    assert [(row["condition"], row["round"]) for row in marked] == [("b", "3")]
    assert b"stroke-dasharray" in saved["goods-goods-by-round.svg"]
    assert [row["Measure"] for row in table(saved["tests.csv"])] == ["Final contribution", "Decline"]
    assert notebook.measure(played(), "goods").query("session == 'goods0'")["value"].tolist() == [10, 8, 6, 6, 4]


def test_its_gaps_have_reasons_and_its_columns_are_checked(outside):
    turns = played().astype({"contribution": object})
    result = analyse(turns.assign(contribution=turns["contribution"].mask(turns["round"] == 3)))
    assert result["undefined"]["sessions.goods0.goods.final"] == "Nobody gave in this round."
    assert result["sessions"]["goods0"]["turns"]["missed"] == 2
    with pytest.raises(InputError, match="row 0: the contribution is '21', but must be a number from 0 to 20"):
        analyse(turns.assign(contribution=21))
    data = played().rename(columns={"contribution": "gift"}).to_csv().encode()
    assert read_transcript(data, mapping=read_mapping(["contribution=gift"])).equals(clean_transcript(played()))


@pytest.mark.parametrize(
    ("game", "why"), [("plain", "has no analysis"), ("absent", "is not installed"), ("broken", "absent_library")]
)
def test_a_game_without_an_analysis_gets_the_neutral_one(outside, game, why):
    path = outside / "turns.csv"
    played(game).rename(columns={"contribution": "Tokens.given"}).to_csv(path)
    result = analyse_files(Files(path), Options())
    session = result["sessions"][f"{game}0"]
    assert {name: means["by_round"] for name, means in session["means"].items()} == {
        "payoff": [0.5] * 3,
        "tokens_given": [10, 8, 6],
    }
    assert "consensus" not in session and why in result["notes"][-1]
    if game == "absent":
        assert "absent-means-tokens-given-by-round.svg" in downloads(render_report(result, "Neutral"))
        assert "mean payoff" in summary(result)


def test_each_game_in_a_file_reads_and_measures_its_own_sessions(outside, description_turns):
    described = description_turns(rounds=2).assign(contribution="some words")
    mixed = analyse(pd.concat([played(), played("absent").assign(stance=40), described]))
    assert mixed["sessions"]["one"] == analyse(described)["sessions"]["one"]
    assert mixed["sessions"]["goods0"] == analyse(played())["sessions"]["goods0"]
    assert mixed["sessions"]["absent0"]["means"]["stance"]["mean"] == 40


def test_columns_kept_for_an_import_are_neither_read_as_numbers_nor_taken_for_another_games():
    assert set(clean_transcript(played("absent").assign(team="007"), ["team"])["team"]) == {"007"}
    unnamed = played().drop(columns="game").assign(stance="NA")
    assert installed.game_of(clean_transcript(unnamed, ["stance"])) == "description"


@pytest.mark.slow
def test_numbers_are_analysed_without_django_or_a_language_model(outside):
    played().to_csv(outside / "turns.csv")
    script = (
        f"import sys; sys.path.append({str(outside)!r}); import pandas; from analysis import notebook;"
        f"turns = pandas.read_csv({str(outside / 'turns.csv')!r});"
        "print(notebook.analyse(turns)['sessions']['goods0']['goods']['final'],"
        "*{'django', 'torch', 'onnxruntime', 'spacy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split() == ["6.0"]
