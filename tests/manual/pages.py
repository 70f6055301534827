"""The manual's pages, with their fenced blocks and their headings."""

import re
import textwrap
from collections import Counter
from typing import NamedTuple

from tests.needs import ROOT

DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", *DOCS]
FENCED = re.compile(
    r"^(?: *<!-- (?P<marker>not run|file): *(?P<note>[^\n]*?) *-->\n+)?"
    r"(?P<indent> *)(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<code>.*?)^(?P=indent)(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)


class Block(NamedTuple):
    place: str
    language: str
    code: str
    why_not_run: str
    file: str


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for found in FENCED.finditer(text):
        line = text.count("\n", 0, found.start("fence")) + 1
        note = {found["marker"]: found["note"]}
        code = textwrap.dedent(found["code"])
        yield Block(f"{page.name}:{line}", found["language"], code, note.get("not run", ""), note.get("file", ""))


def prose_of(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The headings' anchors, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{anchor}-{again}" if again else anchor for anchor, count in counts.items() for again in range(count)}
