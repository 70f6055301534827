"""Each session's level of each factor: from the study's design, and from the columns that the options name."""

from collections.abc import Hashable, Mapping, Sequence
from operator import itemgetter

import pandas as pd

from analysis.design import StudyDesign
from analysis.measures.results import Level
from analysis.options import Options
from analysis.reading.cells import as_text
from analysis.reading.transcript import known_columns
from analysis.results import SessionResult, order_of
from analysis.summaries.session import in_order
from language.errors import InputError
from language.tables import MISSING, header_key, parse_number

Factors = Mapping[str, Mapping[str, Level]]
"""By factor, the level of each session that has one. Levels first appear in their order."""


ORDER = "order"


def factor_columns(options: Options) -> list[str]:
    """The columns to keep when a transcript is read."""
    known = {header_key(column): column for column in known_columns()}
    named = {header_key(name): name.strip() for name in options.factors.split(",") if header_key(name)}
    return [known.get(key, name) for key, name in named.items()]


def from_columns(sessions: Mapping[str, pd.DataFrame], options: Options, design: StudyDesign | None) -> Factors:
    """The factors that the options name. One that the design has needs no column."""
    factors, has_parts = {}, any(rows.attrs.get("has_parts") for rows in sessions.values())
    for column in factor_columns(options):
        levels = {name: level for name, rows in sessions.items() if (level := level_in(name, rows, column))}
        if levels:
            factors[column] = _typed(levels)
        elif column not in (design.factors if design else ()) and not (column == ORDER and has_parts):
            raise InputError(f"The factor {column!r} is no column of the transcript, or the column is empty.")
    return factors


def level_in(session: str, rows: pd.DataFrame, column: str) -> str:
    """What the column holds in the first round that fills it, or ""."""
    if column not in rows:
        return ""
    cells = rows[column].map(as_text)
    # "none" is a level that many designs have.
    cells = cells[~cells.str.casefold().isin(MISSING - {"none"})]
    rounds = rows.loc[cells.index, "round"]
    first = in_order(cells[rounds == rounds.min()])
    if len(first) > 1:
        raise InputError(
            f"The factor {column!r} must have one value in a session, "
            f"but session {session!r} has {first[0][:60]!r} and {first[1][:60]!r}."
        )
    return first[0] if first else ""


def _typed(levels: Mapping[str, str]) -> dict[str, Level]:
    """Numbers if all are numbers, or all are percentages."""
    sign = "%" if all(level.endswith("%") for level in levels.values()) else ""
    parsed = {session: parse_number(level.removesuffix(sign)) for session, level in levels.items()}
    numbers = {session: int(x) if x.is_integer() else x for session, x in parsed.items() if x is not None}
    if len(numbers) == len(levels):
        return dict(sorted(numbers.items(), key=lambda item: item[1]))
    rank = {level: place for place, level in enumerate(in_order(levels.values()))}
    return dict(sorted(levels.items(), key=lambda item: rank[item[1]]))


def all_factors(groups: Mapping[str, Sequence[SessionResult]], design: StudyDesign | None, columns: Factors) -> Factors:
    """The named columns, then the design's factors, without any that is constant or only repeats an earlier one."""
    designed = {
        factor: {
            one["name"]: level
            for condition, level in zip(design.names, levels, strict=True)
            for one in groups.get(condition, ())
        }
        for design in filter(None, [design])
        for factor, levels in design.factors.items()
        if factor not in columns
    }
    kept: dict[str, Mapping[str, Level]] = {}
    for factor, levels in {**columns, **designed}.items():
        if len(set(levels.values())) > 1 and not any(same_groups(levels, other) for other in kept.values()):
            kept[factor] = levels
    return kept


def order_factor(sessions: Sequence[SessionResult], others: Factors) -> Factors:
    """The order of the parts as a factor, if the sessions differ in it and no other factor repeats it."""
    levels = dict(sorted(((one["name"], one["order"]) for one in sessions if order_of(one)), key=itemgetter(1)))
    if not levels or (ORDER in others and same_groups(levels, others[ORDER])):
        return {}
    return {f"{ORDER} of parts" if ORDER in others else ORDER: levels}


def follows(levels: Mapping[str, Hashable], other: Mapping[str, Hashable]) -> bool:
    """Whether the sessions of `other` that share a level of it also share one of `levels`."""
    return len({(level, levels.get(session)) for session, level in other.items()}) == len(set(other.values()))


def same_groups(levels: Mapping[str, Hashable], other: Mapping[str, Hashable]) -> bool:
    return follows(levels, other) and follows(other, levels)


def series_labels(factors: Factors, along: Mapping[str, Hashable]) -> dict[str, str]:
    """A label for each session of `along`, shared by those whose factors differ in nothing else."""
    others = {factor: levels for factor, levels in factors.items() if not follows(levels, along)}
    return {
        session: ", ".join(f"{factor} {levels[session]}" for factor, levels in others.items() if session in levels)
        for session in along
    }
