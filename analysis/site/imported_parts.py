"""What an imported session stores of its transcript's parts and fixed groups."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis.reading.columns import FIXED_GROUP


def part_fields(rows: pd.DataFrame, place: int = 1) -> dict[str, Any]:
    """Return the fields of one game's row. `place` stands in for a number that the file does not give."""
    if not rows.attrs.get("has_parts"):
        return {}
    return {
        "part": rows["part"].iloc[0],
        "part_number": rows["part_number"].iloc[0] if "part_number" in rows else place,
    }


def with_groups(design: dict[str, Any], rows: pd.DataFrame, numbers: Mapping[str, int]) -> dict[str, Any]:
    """Return the frozen design with what makes the session's transcript give the same groups and order again."""
    more: dict[str, Any] = {}
    if rows.attrs.get("has_parts") and "part_number" not in rows:
        more["unrecorded"] = [*design["unrecorded"], "part_number"]
    if numbers:
        more["settings"] = design["settings"] | {"group_size": int(rows.groupby(FIXED_GROUP)["player"].nunique().max())}
    if "group_matched" in rows and (numbers or rows.attrs.get("has_parts")):
        groups = rows.get(FIXED_GROUP, [None] * len(rows))
        more["matched"] = sorted(
            {numbers.get(name, 1) for name, got in zip(groups, rows["group_matched"], strict=True) if got}
        )
    return design | more
