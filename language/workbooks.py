"""The cells of an xlsx workbook as the text that a spreadsheet shows."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from language.errors import InputError

MAX_UNPACKED_BYTES = 1_000_000_000


def sheets(data: bytes, name: str) -> list[tuple[str, Iterator[list[str]]]]:
    """The title and the rows of each visible sheet, the one that was open first."""
    from openpyxl import load_workbook

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to more than {MAX_UNPACKED_BYTES // 10**6:,} MB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):
            workbook = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever the zip and XML readers raise.
        raise _unreadable(name) from error
    visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    visible.sort(key=lambda sheet: sheet is not workbook.active)
    return [(sheet.title, _rows(sheet, name)) for sheet in visible]


def _unreadable(name: str) -> InputError:
    return InputError(f"{name} is damaged, or is an archive and not an xlsx workbook. Save it as xlsx or CSV.")


def _rows(sheet: Any, name: str) -> Iterator[list[str]]:
    # Some programs record a wrong size, which would cut the table short.
    sheet.reset_dimensions()
    try:
        for row in sheet.iter_rows():
            yield [_shown(cell) for cell in row]
    except Exception as error:
        raise _unreadable(name) from error


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if not isinstance(value, int | float):
        return str(value)
    style = cell.number_format or ""
    if style.endswith("%"):
        return f"{value * 100:.10g}%"
    if value == int(value):
        return str(int(value)).zfill(len(style) if re.fullmatch("0+", style) else 0)
    return repr(value)
