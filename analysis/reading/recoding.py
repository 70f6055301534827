"""Picking a file's rows and rewriting its codes, as its layout asks."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from analysis.installed import analyses
from analysis.reading.layout import Layout
from language.errors import InputError
from language.tables import Source, header_key, parse_number, read_table


def scales() -> dict[str, tuple[int, int]]:
    """The ends of each column that an installed game holds on a scale."""
    return {column: ends for game in analyses().values() for column, ends in game.scales.items()}


def scaled_answers() -> str:
    """What messages call those answers: the plural of the first such column."""
    return f"{next(iter(scales()), 'rating')}s"


def comparable(cell: str) -> str | float:
    """What two spellings of one value have in common, such as 0 and 0.0, or Yes and yes."""
    return cell.strip().casefold() if (number := parse_number(cell)) is None else number


def kept_rows(frame: pd.DataFrame, source: Source, layout: Layout) -> pd.DataFrame:
    """The rows that hold, in each of the named columns, one of the values that are named for it."""
    wanted: dict[str, list[str]] = defaultdict(list)
    for column, value in layout.kept_values:
        wanted[next((known for known in wanted if header_key(known) == header_key(column)), column)].append(value)
    name, total = frame.attrs["name"], len(frame)
    for column, values in wanted.items():
        heading = frame.attrs["headings"].get(column, column)
        table = read_table(source, name, [heading, next(iter(frame.attrs["headings"].values()))])
        cells = pd.Series(table.columns[heading], table.row_numbers, object)
        for value in values:
            if not _holds(cells, [value]).any():
                present = ", ".join(repr(cell[:40]) for cell in cells.unique()[:12])
                raise InputError(f"{name} has no row in which {column} is {value!r}. That column holds: {present}.")
        frame = frame[frame.index.isin(cells.index[_holds(cells, values)])]
    if wanted:
        rule = " and ".join(f"{column} was {' or '.join(values)}" for column, values in wanted.items())
        frame.attrs["preparation"].append(f"Only the rows in which {rule} were kept: {len(frame):,} of {total:,}.")
    return frame


def recoded(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Each rule reads the file's own cells, so that two codes can be swapped."""
    rules = list(layout.recodings)
    for named, code in layout.missing_codes:
        columns = [named] if named else list(scales())
        if not named and not (columns := [column for column in columns if column in frame]):
            advice = f"Name the column of the missing code, as in payoff={code}."
            raise InputError(f"{frame.attrs['name']} has no {scaled_answers()}. {advice}")
        rules += [(column, code, "") for column in columns]
    result = frame.copy()
    for named, theirs, ours in rules:
        column = _our_name(frame, named)
        if (found := _holds(frame[column], [theirs])).any():
            result[column] = result[column].mask(found.to_numpy(), ours)
            read_as = repr(ours) if ours else "missing"
            result.attrs["preparation"].append(
                f"The {column} {theirs!r} was read as {read_as}, in {found.sum():,} of {len(frame):,} rows."
            )
    return result


def _holds(cells: "pd.Series[str]", values: Sequence[str]) -> "pd.Series[bool]":
    wanted = set(map(comparable, values))
    return cells.isin([cell for cell in cells.unique() if comparable(cell) in wanted])


def _our_name(frame: pd.DataFrame, named: str) -> str:
    """A rule may name a column by our name or by the file's heading."""
    names = {header_key(frame.attrs["headings"].get(column, column)): column for column in frame.columns}
    names |= {header_key(column): column for column in frame.columns}
    if header_key(named) not in names:
        raise InputError(f"{frame.attrs['name']}: {named!r} is none of the columns that are read: {', '.join(frame)}.")
    return names[header_key(named)]
