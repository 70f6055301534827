"""No role is shown a link that it cannot follow."""

import re
from collections import defaultdict
from html import unescape
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.urls import Resolver404, resolve

from tests.portal.test_route_walk import visit, world  # noqa: F401

SEATS = 3  # so that an agent's is among them
LINK = re.compile(r'<a\s[^>]*?href="([^"#]+)')


def kind_of(address):
    """Pages that differ only in their row, their order or a filter's value are of one kind."""
    parts = urlsplit(address)
    try:
        view = resolve(parts.path).view_name
    except Resolver404:
        view = parts.path
    names = sorted(parse_qs(parts.query).keys() - {"o", "_facets", "_changelist_filters"})
    return view, bool(names) if view.endswith("_changelist") else tuple(names)


def crawl(world, who):  # noqa: F811
    found, seen, waiting = [], defaultdict(set), [("/admin/", "the start")]
    for address, source in waiting:
        if not address.startswith(("/admin/", "/api/")):
            continue
        kind, path = kind_of(address), urlsplit(address).path
        if path in seen[kind] or len(seen[kind]) == (SEATS if kind[0] == "admin:play_seat_change" else 1):
            continue
        seen[kind].add(path)
        page = visit(world, who, "get", address)
        if page.status >= 400:
            found.append(f"{who}: {address}, linked from {source}, gives {page.status}")
        links = [*LINK.findall(page.text), *re.findall(r"'Location': '(.+?)'", page.text)]
        waiting += [(urljoin(address, unescape(link)), address) for link in links]
    return found, {view for view, _ in seen}


@pytest.mark.slow
@pytest.mark.one_database
def test_every_link_that_a_role_is_shown_opens_for_it(world):  # noqa: F811
    crawled = {who: crawl(world, who) for who in ("coder", "auditor", "analyst", "experimenter", "owner")}
    assert "admin:ethics_report" in crawled["auditor"][1] and "admin:play_turn_change" in crawled["analyst"][1]
    found = [fault for faults, _ in crawled.values() for fault in faults]
    assert not found, "\n".join(found)
