"""Answers and their changes: a sentence for the first screen, and a section that every game gets."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean

from analysis.inference.cells import cell_of, numbers_of
from analysis.report.moves import moves
from analysis.report.parts import Exhibit, Findings, ReportSection, Row, count, number, slug, spelled
from analysis.results import SessionResult, dig, number_at

WHOSE = {"human": "people", "agent": "agents", "pooled": "players"}
OWNERS = {"people": "people’s", "agents": "the agents’", "players": "the players’"}
GROUPS = {"human": "Humans", "agent": "Agents", "pooled": "All"}


def changes_in(found: Findings) -> dict[str, str]:
    """The label of each change, such as: in “How sure are you?”."""
    asked = found.result.get("questions")
    return {name: own["label"] for name, own in asked["changes"].items()} if asked else {}


def _mean(sessions: Sequence[SessionResult], path: str) -> float | None:
    """Each run counts once, as it does in the tests."""
    values = numbers_of(cell_of(sessions, path))
    return fmean(values) if values else None


def _by_condition(found: Findings) -> Iterator[tuple[str, list[SessionResult]]]:
    for condition in found.conditions:
        yield condition, [one for one in found.sessions if one["condition"] == condition]


def sentences(found: Findings) -> list[str]:
    """What each change came to in each condition. It is of the kind that the plan names, if it names one."""
    planned, said = found.plan.outcomes if found.plan else [], []
    for name, label in changes_in(found).items():
        kinds = [kind for kind in WHOSE if any(each.startswith(f"changes.{name}.{kind}.") for each in planned)]
        for kind in [""] * (not kinds or f"changes.{name}.mean" in planned) + kinds:
            for condition, sessions in _by_condition(found):
                start = f"In {condition}, the" if len(found.conditions) > 1 else "The"
                said.append(_sentence(found, sessions, f"changes.{name}.{kind}".rstrip("."), kind, start, label))
    return said


def _sentence(found: Findings, sessions: Sequence[SessionResult], path: str, kind: str, start: str, label: str) -> str:
    if not (counted := [one for one in sessions if number_at(one, f"{path}.n")]):
        reasons = (why for one in sessions for why in found.reasons(f"sessions.{one['name']}.{path}.n"))
        return f"{start} change {label} is undefined. {next(reasons, 'Nobody who counts answered both questions.')}"
    kinds = {kind or one["answers_of"] for one in counted}
    who = WHOSE[kinds.pop() if len(kinds) == 1 else "pooled"]
    players = sum(int(number_at(one, f"{path}.n") or 0) for one in counted)
    basis = f"{players:,} {who if players > 1 else who.replace('people', 'person').removesuffix('s')}"
    basis += f" in {count(len(counted), 'session')}"
    caveat = " One session only describes its group, and allows no test." if len(counted) == 1 else ""
    if (change := _mean(counted, f"{path}.mean")) is None:
        switched = _mean(counted, f"{path}.switched") or 0
        return f"{start} share of {who} who changed their answer {label} was {switched:.0%} ({basis}).{caveat}"
    before, after = (number(_mean(counted, f"{path}.{end}")) for end in ("before", "after"))
    moved = f"{'rose' if change > 0 else 'fell'} from {before} to {after}" if before != after else f"stayed at {after}"
    signed = "+" * (round(change, 3) > 0) + number(change)
    return f"{start} change {label} was {signed}: {OWNERS[who]} mean answer {moved} ({basis}).{caveat}"


def section(found: Findings) -> ReportSection:
    figures = [figure for name, label in changes_in(found).items() if (figure := _moves(found, name, label)).rows]
    tables = [table for table in (_changes(found), _numbers(found), _choices(found)) if table.rows]
    return ReportSection("answers", "Answers and changes", [*figures, *tables])


def _kinds(sessions: Sequence[SessionResult]) -> dict[str, str]:
    """The title of each kind that is shown. All players are, where the transcript does not tell kinds apart."""
    is_unknown = any(one.get("answers_of") == "pooled" for one in sessions)
    return {kind: title for kind, title in GROUPS.items() if kind != "pooled" or is_unknown}


def _moves(found: Findings, name: str, label: str) -> Exhibit:
    rows = [
        {"condition": one["condition"], "session": one["name"], "kind": title}
        | {key: dig(one, f"changes.{name}.{kind}.{key}") for key in ("n", "before", "after")}
        for one in found.sessions
        for kind, title in _kinds([one]).items()
        if number_at(one, f"changes.{name}.{kind}.mean") is not None
    ]
    return Exhibit(
        slug("change", name),
        f"Each group's move {label}",
        "A thin line is one session's mean, over the players who answered both questions. The thick line is the mean "
        "of the sessions.",
        count(len({row["session"] for row in rows}), "session"),
        rows,
        partial(moves, axis="Mean answer"),
        found.session_reasons(f"changes.{name}.mean"),
        needs="before",
    )


def _groups(found: Findings, branch: str) -> Iterator[tuple[Row, list[SessionResult], str]]:
    """For each condition and kind with answers: a row's first cells, the sessions, and the path to their numbers."""
    for condition, sessions in _by_condition(found):
        for kind, title in _kinds(sessions).items():
            path = f"{branch}.{kind}"
            if counted := [one for one in sessions if number_at(one, f"{path}.n")]:
                players = sum(int(number_at(one, f"{path}.n") or 0) for one in counted)
                cells = {"Condition": condition, "Who": title, "Sessions": len(counted), "Players": players}
                yield cells, counted, path


def _table(found: Findings, name: str, title: str, reading: str, rows: list[Row]) -> Exhibit:
    filled = {column for row in rows for column, cell in row.items() if cell is not None}
    rows = [{column: cell for column, cell in row.items() if column in filled} for row in rows]
    return Exhibit(name, title, f"{reading} Each is a mean over sessions.", count(len(found.sessions), "session"), rows)


def _changes(found: Findings) -> Exhibit:
    columns = {"Before": "before", "After": "after", "Difference": "mean", "Spread before": "spread_before"}
    columns |= {"Spread after": "spread_after", "Share who switched": "switched"}
    rows = [
        {"Change": f"{spelled(name)}: {label.removeprefix('in ')}", **cells}
        | {heading: _mean(sessions, f"{path}.{key}") for heading, key in columns.items()}
        for name, label in changes_in(found).items()
        for cells, sessions, path in _groups(found, f"changes.{name}")
    ]
    reading = "These are of the players who answered both questions. A spread is the standard deviation within a group."
    return _table(found, "changes-in-answers", "Changes", reading, rows)


def _items(found: Findings) -> Iterator[tuple[Row, list[SessionResult], str]]:
    asked = found.result.get("questions")
    for name, label in asked["items"].items() if asked else ():
        for cells, sessions, path in _groups(found, f"answers.{name}"):
            yield {"Question": label, **cells}, sessions, path


def _numbers(found: Findings) -> Exhibit:
    rows = [
        cells | {"Mean": mean, "Spread": _mean(sessions, f"{path}.spread")}
        for cells, sessions, path in _items(found)
        if (mean := _mean(sessions, f"{path}.mean")) is not None
    ]
    reading = "A spread is the standard deviation within a group."
    return _table(found, "numeric-answers", "Numeric answers", reading, rows)


def _choices(found: Findings) -> Exhibit:
    rows = []
    for cells, sessions, path in _items(found):
        if isinstance(options := dig(sessions[0], f"{path}.shares"), dict):
            shares = (f"{option}: {_mean(sessions, f'{path}.shares.{option}') or 0:.0%}" for option in options)
            rows.append(cells | {"Shares": "; ".join(shares)})
    return _table(found, "chosen-options", "Options chosen", "The shares are of the players who answered.", rows)
