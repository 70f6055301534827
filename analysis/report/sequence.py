"""What only a study with parts has: the order of its parts, its later waves and its matched groups."""

from collections import Counter
from collections.abc import Iterator

from analysis.installed import by_part
from analysis.report import inference
from analysis.report.attrition import BIASED, WIDEST_GAP
from analysis.report.parts import Exhibit, Findings, ReportSection, Row, count
from analysis.results import WaveReturn, order_of


def order_section(found: Findings) -> ReportSection:
    played = Counter((one["condition"], one["order"]) for one in found.sessions if order_of(one))
    orders = sorted({order for _, order in played})
    rows: list[Row] = [{"Order": order, **{name: played[name, order] for name in found.conditions}} for order in orders]
    reading = "The sessions of each condition that took each order."
    sizes = Exhibit("orders", "The orders played", reading, count(played.total(), "session"), rows)
    return ReportSection("order", "Order of the parts", [sizes, *inference.of_order(found)] if rows else [])


def _by_wave(found: Findings) -> dict[str, list[WaveReturn]]:
    rows = found.result["findings"].get("waves", [])
    return {wave: [row for row in rows if row["wave"] == wave] for wave in dict.fromkeys(row["wave"] for row in rows)}


def wave_sentences(found: Findings) -> Iterator[str]:
    for rows in _by_wave(found).values():
        came, asked, due = (sum(row[key] for row in rows) for key in ("came_back", "asked", "can_still_come"))
        yield f"{came:,} of {asked:,} came back for “{rows[0]['title']}”{f', and {due:,} still can' * bool(due)}."


def wave_tables(found: Findings) -> list[Exhibit]:
    rows = [
        {"Wave": row["title"], "Condition": row["condition"], "Asked": row["asked"], "Came back": row["came_back"]}
        | {"Share": row["share"], "Can still come": row["can_still_come"]}
        for row in found.result["findings"].get("waves", [])
    ]
    reading = "Those who finished the first visit were asked. Excluded sessions and people are not counted."
    return [Exhibit("waves", "Who came back", reading, count(len(_by_wave(found)), "wave"), rows)] * bool(rows)


def _matches(found: Findings) -> list[Row]:
    rows = []
    for part in by_part(found.sessions):
        for condition in found.conditions:
            own = [
                one["matched_groups"]
                for one in part.sessions
                if one["condition"] == condition and "matched_groups" in one
            ]
            groups, met = sum(each["total"] for each in own), sum(each["with_their_mix"] for each in own)
            cells = {
                "Condition": condition,
                "Groups": groups,
                "With the planned mix": met,
                "With the nearest": groups - met,
            }
            rows += [{"Part": part.sessions[0].get("title", ""), **cells}] * bool(own)
    return rows


def match_tables(found: Findings) -> list[Exhibit]:
    rows = _matches(found)
    reading = "These groups were formed from an answer. Where the planned mix did not come, the nearest one played."
    groups = count(sum(row["Groups"] for row in rows), "group")
    return [Exhibit("matching", "Matched groups", reading, groups, rows)] * bool(rows)


def warnings(found: Findings) -> Iterator[str]:
    rows = _matches(found)
    if unmet := sum(row["With the nearest"] for row in rows):
        groups = count(sum(row["Groups"] for row in rows), "matched group")
        yield f"{unmet:,} of {groups} did not get the planned mix, and count like the others."
    for own in _by_wave(found).values():
        known = sorted((row for row in own if row["asked"]), key=lambda row: row["came_back"] / row["asked"])
        is_closed = not any(row["can_still_come"] for row in own)
        if known and is_closed and round((known[-1]["share"] or 0) - (known[0]["share"] or 0), 9) >= WIDEST_GAP:
            ends = (f"{row['came_back']:,} of {row['asked']:,} in {row['condition']}" for row in (known[-1], known[0]))
            yield f"The conditions differ in who came back for “{own[0]['title']}”: {' against '.join(ends)}. {BIASED}"
