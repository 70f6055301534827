"""The report as one HTML file that needs no site, no script and no other file."""

import base64
import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from django.template import Context, Engine

from analysis.figures.canvas import render
from analysis.options import Options
from analysis.report import answers, codes, inference, opening, planned, sequence, shared
from analysis.report.chapters import chapters
from analysis.report.methods import methods, prompts
from analysis.report.parts import Exhibit, Findings, ReportSection, Row, count, number, slug
from analysis.results import StudyResult

TEMPLATES = Path(__file__).resolve().parents[2] / "templates"
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "csv": "text/csv"}
MAX_TABLE_ROWS = 2000
OPEN_TABLE_ROWS = 30
LONG_CELL = 60
# The first screen shows this many. The rest are collapsed.
OPEN_TESTS = 10
OPEN_WARNINGS = 8


def sections(found: Findings) -> list[ReportSection]:
    """Each game's sections, then the shared ones. A game adds to one of those by using its slug."""
    closing = {section.slug: section for section in (inference.tests(found), shared.data(found))}
    closing["data"].exhibits += sequence.match_tables(found)
    opening = []
    for chapter in chapters(found.result):
        shown = []
        for section in chapter.game.sections(chapter.found):
            exhibits = [_with_phases(exhibit, chapter.found) for exhibit in section.exhibits]
            if chapter.part:
                exhibits = [replace(each, slug=slug(chapter.part, each.slug)) for each in exhibits]
            if section.slug in closing:
                closing[section.slug].exhibits += [replace(each, title=chapter.titled(each.title)) for each in exhibits]
            elif exhibits:
                name = slug(chapter.part, section.slug) if chapter.part else section.slug
                shown.append(replace(section, slug=name, exhibits=exhibits))
        opening += [replace(own, chapter=chapter.title, opening=chapter.about_groups) for own in shown[:1]] + shown[1:]
    whole = [own for own in (codes.section(found), answers.section(found)) if own.exhibits]
    if "parts" not in found.result:
        return [*whole, *opening, *closing.values()]
    first, *rest = [*whole, *(own for own in [sequence.order_section(found)] if own.exhibits), *closing.values()]
    return [*opening, replace(first, chapter="The whole study"), *rest]


def render_report(result: StudyResult, title: str, progress: Callable[[int, int, str], None] | None = None) -> str:
    """The report on a result of `analysis.pipeline.analyse`. `title` stands in where the design names no study."""
    found = Findings(result)
    parts = sections(found)
    numbers = {"Figure": 0, "Table": 0}
    figure = show(planned.figure(found), numbers)
    tables = [show(table, numbers) for table in (*planned.paper_tables(found), *sequence.wave_tables(found))]
    effects, warnings = planned.sentences(found), opening.warnings(found)
    shown = []
    for done, section in enumerate(parts):
        if progress:
            progress(done, len(parts), f"Drawing: {section.title.lower()}")
        shown.append(
            {
                "slug": section.slug,
                "title": section.title,
                "chapter": section.chapter,
                "opening": section.opening,
                "exhibits": [show(one, numbers) for one in section.exhibits],
            }
        )
    provenance = result["provenance"]
    context = {
        "title": found.design["name"] or title,
        "facts": [
            count(len(found.sessions), "session"),
            count(len(result["conditions"]), "condition"),
            count(sum(session["seats"]["total"] for session in found.sessions), "seat"),
            count(sum(session["turns"]["answered"] for session in found.sessions), "answered turn"),
        ],
        "design": opening.design(found),
        "left_out": opening.left_out(found),
        "effects": [effects[:OPEN_TESTS], effects[OPEN_TESTS:]],
        "explanation": planned.explanation(found),
        "why_untested": planned.why_untested(found),
        "lone_values": planned.lone_values(found),
        "moves": answers.sentences(found),
        "coded": codes.sentences(found),
        "can_compare": len(found.design["conditions"]) > 1,
        "figure": figure,
        "warnings": [warnings[:OPEN_WARNINGS], warnings[OPEN_WARNINGS:]],
        "tables": tables,
        "prompts": prompts(found),
        "sections": shown,
        "methods": methods(found),
        "provenance": {
            "Hash of the input": provenance["input_hash"],
            "Hash of the code": provenance["code"],
            **{key.capitalize(): _listed(provenance[key]) for key in ("options", "models", "packages")},
        },
    }
    template = Engine(dirs=[str(TEMPLATES)]).get_template("analysis/report.html")
    return template.render(Context(context, use_l10n=False, use_tz=False))


def _listed(values: Mapping[str, object]) -> str:
    plain = {name: ", ".join(value) if isinstance(value, list) else value for name, value in values.items()}
    titles = {name: field.title for name, field in Options.model_fields.items()}
    return "; ".join(
        f"{titles.get(name) or name.replace('_', ' ')}: {value}"
        for name, value in plain.items()
        if value not in (None, "")
    )


def _with_phases(exhibit: Exhibit, found: Findings) -> Exhibit:
    """A figure by round, with the rounds at which a later phase starts in the sessions that each row is about."""
    starts: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for session in found.sessions:
        for phase in session["phase_starts"][1:]:
            for owner in (("session", session["name"]), ("condition", session["condition"]), ()):
                starts[owner].add(phase["round"])
    if not (starts and exhibit.draw and exhibit.rows and all("round" in row for row in exhibit.rows)):
        return exhibit
    rows = []
    for row in exhibit.rows:
        owner = next(((key, row[key]) for key in ("session", "condition") if key in row), ())
        rows.append(row | {"phase_starts": row["round"] in starts[owner]})
    return replace(exhibit, rows=rows, reading=f"{exhibit.reading} A dotted upright marks the start of a phase.")


def show(exhibit: Exhibit, numbers: dict[str, int]) -> Row:
    shown: Row = {"about": exhibit, "reasons": exhibit.reasons}
    if not exhibit.rows or (exhibit.draw and all(row.get(exhibit.needs) is None for row in exhibit.rows)):
        return shown
    columns = list(dict.fromkeys(column for row in exhibit.rows for column in row))
    files = render(exhibit.draw, pd.DataFrame(exhibit.rows)) if exhibit.draw else {}
    files["csv"] = _csv([column for column in columns if column != "row"], exhibit.rows)
    kind = "Figure" if exhibit.draw else "Table"
    numbers[kind] += 1
    return shown | {
        "label": f"{kind} {numbers[kind]}",
        "files": {
            extension: f"data:{MEDIA_TYPES[extension]};base64,{base64.b64encode(data).decode()}"
            for extension, data in files.items()
        },
        "tables": [] if exhibit.draw else _tables(exhibit, columns),
        "cut": MAX_TABLE_ROWS if not exhibit.draw and len(exhibit.rows) > MAX_TABLE_ROWS else None,
    }


def _csv(columns: list[str], rows: list[Row]) -> bytes:
    """CSV for spreadsheets: it has a byte order mark, and a quote before any text that would start a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    lines: list[Sequence[object]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    for cells in lines:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell for cell in cells
        )
    return text.getvalue().encode("utf-8-sig")


def _tables(exhibit: Exhibit, columns: list[str]) -> list[Row]:
    ends = {f"{column} {end}" for column in columns for end in ("low", "high")}
    headings = [column for column in columns if column != exhibit.fold_by and column not in ends]
    numeric = {heading for heading in headings if not any(isinstance(row.get(heading), str) for row in exhibit.rows)}
    is_short = len(exhibit.rows) <= OPEN_TABLE_ROWS and not any(
        "\n" in str(c) for row in exhibit.rows for c in row.values()
    )
    folds = defaultdict(list)
    for row in exhibit.rows[:MAX_TABLE_ROWS]:
        cells = [
            {
                "text": _cell(heading, row.get(heading)),
                "numeric": heading in numeric,
                "long": len(str(row.get(heading))) > LONG_CELL,
                "interval": _interval(row, heading),
            }
            for heading in headings
        ]
        folds[row[exhibit.fold_by] if exhibit.fold_by else None].append(cells)
    return [
        {
            "title": title or (count(len(rows), "row") if len(rows) > OPEN_TABLE_ROWS else None),
            "open": (is_short or at == 0) and len(rows) <= OPEN_TABLE_ROWS,
            "headings": [{"text": heading, "numeric": heading in numeric} for heading in headings],
            "rows": rows,
        }
        for at, (title, rows) in enumerate(folds.items())
    ]


def _cell(heading: str, value: str | float | None) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:,}".replace("-", "\u2212")
    if heading == "df" and value is not None:
        return f"{round(value, 1):g}"
    is_p_value = heading.partition(",")[0] == "p"
    return "< 0.001" if is_p_value and value is not None and value < 0.001 else number(value)


def _interval(row: Row, heading: str) -> str:
    low, high = row.get(f"{heading} low"), row.get(f"{heading} high")
    return "" if low is None or high is None else f"[{number(low)}, {number(high)}]"
