"""Turning the bytes of a text file into text, whichever way it was saved."""

import codecs
import re

from language.errors import InputError

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
WINDOWS_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)] + ["gbk"]


def decode(data: bytes, name: str) -> tuple[str, str | None]:
    """The text, and the code page if one had to be guessed."""
    declared = next((encoding for mark, encoding in MARKS if data.startswith(mark)), None) or _unmarked_utf16(data)
    try:
        return data.decode(declared or "utf-8"), None
    except UnicodeDecodeError as error:
        if declared or _is_damaged_utf8(data):
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{name}, line {line}: the text is damaged or mixes encodings. Save it as UTF-8."
            ) from None
    for code_page in _likely_code_pages(data):
        try:
            return data.decode(code_page), code_page
        except UnicodeDecodeError:
            continue
    raise InputError(f"{name} is not text in a known encoding. Save it as CSV in UTF-8, or as xlsx.")


def _unmarked_utf16(data: bytes) -> str | None:
    start = data[:400]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if abs(even - odd) <= len(start) / 4:
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _is_damaged_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", errors="replace")
    broken = text.count("\ufffd")
    return len(re.findall(r"[^\x00-\x7f]", text)) - broken > broken


def _likely_code_pages(data: bytes) -> list[str]:
    """Detectors go wrong on English with the odd accent or curly quote, so lone high bytes mean Windows-1252."""
    from charset_normalizer import from_bytes

    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data)]
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:200_000]
    detected = [match.encoding for match in from_bytes(sample, cp_isolation=WINDOWS_CODE_PAGES)]
    return ["cp1252", *detected] if runs.count(1) >= len(runs) / 2 else [*detected, "cp1252"]
