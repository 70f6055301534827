import base64
import csv
import html
import io
import re
from xml.etree import ElementTree

import pandas as pd
import pytest

from analysis import notebook
from analysis.figures.canvas import AGENT, HUMAN
from analysis.files import Files, analyse_files
from analysis.options import Options
from analysis.pipeline import analyse
from analysis.reading.transcript import clean_transcript
from analysis.report.page import render_report
from tests import needs

pytestmark = pytest.mark.slow

TEXTS = ["a grey rabbit sitting", "two triangles and a square", "a rabbit with long ears", "a dog looking back"]
QUICK = Options(clustering_trials=3, shuffles=100, permutations=100)


def description(sessions=1, rounds=6, players=4, **changes):
    rows = [
        {"session": f"s{session}", "condition": f"c{session % 2}", "round": number, "player": f"p{seat}"}
        | {"kind": "agent" if seat % 2 else "human", "partner": f"p{seat ^ 1}" if players > 1 else ""}
        | {"text": TEXTS[(seat + number + session) % 3 if seat else 3]}
        for session in range(sessions)
        for number in range(1, rounds + 1)
        for seat in range(players)
    ]
    return pd.DataFrame(rows).assign(**changes)


def opinion(levels=(0, 1), anchors=(2,), rounds=3):
    rows = []
    for level in levels:
        for run in range(2):
            for number in range(rounds):
                for seat in range(5):
                    anchor = anchors[seat % len(anchors)] if seat < level else None
                    stance = anchor or min(2, seat % 2 - run + (number if level else 0))
                    rows.append(
                        {
                            "session": f"{level}-{run}",
                            "condition": f"{level} committed",
                            "round": number,
                            "player": seat,
                        }
                        | {"role": "committed" if anchor else "adaptive", "stance": stance, "anchor": anchor}
                        | {"text": TEXTS[(stance + seat) % 4]}
                    )
    return pd.DataFrame(rows)


def report(frame, options=QUICK):
    return render_report(analyse(clean_transcript(frame), options=options), "Study")


def downloads(page):
    links = re.findall(r'download="([^"]+)" href="data:[^,]+,([^"]*)"', page)
    return {name: base64.b64decode(data) for name, data in links}


def table(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def test_the_published_study_gives_every_figure_with_its_sentence_n_and_downloads():
    folder = needs.shared_data("consensus")
    files = Files(
        *(folder / f"{name}.csv" for name in ("turns", "ratings", "reflections")),
        judge_scores=[folder / "judge_scores.csv"],
    )
    page = render_report(analyse_files(files, Options(clustering_limit=0)), "Study")
    saved = downloads(page)
    drawn = {name.removesuffix(".svg") for name in saved if name.endswith(".svg")}
    assert drawn >= {
        "consensus-by-round",
        "consensus-by-condition",
        "movement",
        "contribution",
        "word-clouds",
        "content",
    }
    assert drawn >= {
        "judged-content",
        "adoption",
        "persistence",
        "influence-network",
        "willingness",
        "questionnaire-gaps",
    }
    # Each condition has one session.
    for name in ("consensus-by-round", "reflections", "questionnaire-gaps"):
        assert {row["low"] for row in table(saved[f"{name}.csv"])} == {""}
    between = [row for row in table(saved["regression.csv"]) if "%" in row["Term"]]
    between += [row for row in table(saved["descriptive-tests.csv"]) if row["Against"] != "agents"]
    assert {row["p"] for row in between} == {""}
    for name in drawn:
        assert ElementTree.fromstring(saved[f"{name}.svg"]).tag.endswith("svg")
        assert saved[f"{name}.png"].startswith(b"\x89PNG")
        assert table(saved[f"{name}.csv"])
    for figure in re.findall(r"<figure.*?</figure>", page, re.DOTALL):
        assert 'class="reading"' in figure
        assert re.search(r"<i>n</i> = [1-9]", figure)
    for name in ("movement", "adoption", "influence-network", "word-clouds"):
        assert all(colour.lower().encode() in saved[f"{name}.svg"] for colour in (HUMAN, AGENT))
    finals = [float(row["value"]) for row in table(saved["consensus-by-condition.csv"])]
    assert finals == pytest.approx([0.751, 0.534, 0.594, 0.725], abs=0.001)
    assert "A condition with one session cannot be tested" in page
    assert not re.search(r'<script|(src|href)="(?!data:|#)', page)


def test_the_methods_tell_the_options_used_and_a_second_run_gives_the_same_file():
    options = QUICK.model_copy(update={"final_rounds": 2, "seed": 7, "influence_pairs": "current"})
    page = report(description(), options)
    methods = html.unescape(page.split('id="methods"')[1])
    assert all(words in methods for words in ("last 2 rounds", "seed 7", "partners of the same round"))
    assert "Willingness" not in methods and "model-labelled" not in methods
    assert report(description(), options) == page


def test_names_stay_text_in_the_page_the_figures_and_the_csv():
    name = "=$\\frac{$ <b>\x07 兔"
    page = report(description(rounds=2, session=name, condition="_" + name))
    assert "<b>\x07" not in page
    saved = downloads(page)
    assert "$\\frac{$ <b>" in "".join(ElementTree.fromstring(saved["movement.svg"]).itertext())
    assert table(saved["movement.csv"])[0]["session"] == "'" + name


@pytest.mark.parametrize(
    "frame",
    [
        description(rounds=1),
        description(kind="human", text="a rabbit"),
        description(text=""),
        description(players=1),
        description().drop(columns=["kind", "partner"]).query("round != 3"),
        opinion(levels=[0], rounds=1),
        opinion(levels=[5]).assign(text=""),
    ],
    ids=["one round", "one kind and text", "no text", "one player", "bare with a gap", "no minority", "all committed"],
)
def test_whatever_cannot_be_shown_has_a_reason(frame):
    page = report(frame)
    assert "Not available." in page
    assert not re.findall(r"<h3>([^<]*)</h3>\s*<ul[^>]*><li>These data give nothing", page)
    assert not re.search(r">(nan|None)<", page)


def test_many_sessions_are_drawn_by_condition_and_tested():
    saved = downloads(report(description(sessions=18, rounds=5), QUICK.model_copy(update={"clustering_limit": 0})))
    assert b">s17" not in saved["movement.svg"] and b">c1<" in saved["movement.svg"]
    assert len({row["session"] for row in table(saved["movement.csv"])}) == 18
    assert {row["n"] for row in table(saved["tests.csv"]) if row["Measure"] == "Final consensus"} == {"9"}


def test_the_opinion_report_leaves_undefined_alignment_blank_and_parts_the_camps():
    saved = downloads(report(opinion()))
    assert {"mean-stance.svg", "net-shift.svg", "alignment-by-round.svg", "flow.svg", "turns.csv"} <= set(saved)
    assert [(row["committed"], bool(row["value"])) for row in table(saved["alignment.csv"])] == [
        ("0", False),
        ("1", True),
    ]
    assert "lagged-alignment-by-round.svg" in saved
    assert len({row["series"] for row in table(saved["mean-stance.csv"])}) == 3
    camps = downloads(report(opinion(levels=[2], anchors=(2, -2))))
    assert [row["Camp's anchor"] for row in table(camps["camps.csv"])] == ["2", "-2"]
    assert [bool(row["Alignment"]) for row in table(camps["rhetoric.csv"])] == [True, True]


def test_a_subset_of_alignment_is_counted_and_a_blank_cell_has_its_sessions_reason():
    page = report(opinion(), QUICK.model_copy(update={"alignment_limit": 7}))
    assert [row["Sessions"] for row in table(downloads(page)["rhetoric.csv"])] == ["1", "1"]
    assert "no committed seat has no alignment" in page.split('id="exhibit-alignment"')[1].split("</figure>")[0]


def test_a_grid_is_labelled_without_its_level_and_its_statements_are_listed():
    turns = opinion().assign(statement="Tax more.")
    level = "committed " + turns["session"].str[0]
    grid = [turns.assign(condition=level + f", network {net}", session=net + turns["session"]) for net in "ab"]
    turns = pd.concat(grid).assign(network=lambda rows: rows["session"].str[0])
    page = render_report(notebook.analyse(turns, factors="network"), "Study")
    saved = downloads(page)
    assert "<i>n</i> = 1 statement<" in page
    assert "Topic" not in page and "Series" in table(saved["turns.csv"])[0]
    assert table(saved["statements.csv"]) == [{"Series": f"network {net}", "Statement": "Tax more."} for net in "ab"]


def test_adoption_and_persistence_are_drawn_without_a_kind_column():
    saved = downloads(report(description().drop(columns="kind")))
    assert {row["kind"] for row in table(saved["adoption.csv"]) + table(saved["persistence.csv"])} == {"All"}
