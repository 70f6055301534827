"""The manual is current, whole and short."""

import re

import pytest

from tests.manual import generate
from tests.manual.pages import DOCS, PAGES, anchors_of, name_of, prose_of
from tests.needs import ROOT


@pytest.mark.parametrize("name", generate.PAGES)
def test_the_generated_reference_is_current(name):
    committed = (generate.FOLDER / name).read_text(encoding="utf-8")
    assert committed == generate.generated(name), f"docs/reference/{name} is stale. Renew it: {generate.COMMAND}"


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_every_link_and_anchor_resolves():
    links = [
        (page, link)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page))
    ]
    assert len(links) > 50
    assert [f"{name_of(page)}: {link}" for page, link in links if not leads_somewhere(page, link)] == []


def test_the_manual_has_at_most_40_000_words():
    words = {name_of(page): len(page.read_text(encoding="utf-8").split()) for page in DOCS}
    assert sum(words.values()) <= 40_000, words
