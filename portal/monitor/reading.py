"""Reading a session: its rounds a page at a time, with events, comings and goings, and private answers in place."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from django.db.models import Count, OuterRef, Q, Subquery
from django.http import HttpResponse

from portal.admin.hub import admin_url
from portal.admin.own_pages import Context, SignedIn, page, route
from portal.admin.scoping import scoped_or_404
from portal.monitor.parts import stops_of
from portal.monitor.private_answers import Sheet, Stage, sheets_of
from portal.monitor.scenes import DEPARTURES, Player, Scene, in_words, left_during, scenes_of
from portal.monitor.standing import events_of
from sessions.game import game_of
from sessions.models import Session, Turn
from studies.access import Right

PAGE_TURNS = 240
# A round with more turns than this is cut between its groups.
ROUND_TURNS = 1200
LISTED_SEATS = 200  # on the pages of a large session


@dataclass(frozen=True)
class RoundRead:
    number: int
    opening: list[str]
    scenes: list[Scene]
    closing: list[str]
    probes: list[Sheet]


def _runs(sizes: Iterable[tuple[int, int]], most: int) -> list[range]:
    """Cut numbered things into runs whose sizes add up to at most that much. A larger thing is a run by itself."""
    runs: list[range] = []
    filled = 0
    for number, size in sorted(sizes):
        if runs and filled + size <= most:
            runs[-1], filled = range(runs[-1].start, number + 1), filled + size
        else:
            runs.append(range(number, number + 1))
            filled = size
    return runs


def _place_in(runs: list[range], wanted: str | None) -> int:
    """Return the index of the run that holds a number from an address, or of the nearest run."""
    try:
        number = int(wanted or "")
    except ValueError:
        return 0
    return next((index for index, run in enumerate(runs) if number < run.stop), len(runs) - 1)


def reading(session: Session, query: Mapping[str, str]) -> Context | None:
    """Return the page that holds the `round` and `group` of the query, or None before play has begun."""
    sizes = dict(session.turns.values_list("round").annotate(Count("id")))
    if not (pages := _runs(sizes.items(), PAGE_TURNS)):
        return None
    rounds = pages[at := _place_in(pages, query.get("round"))]
    turns = session.turns.filter(round__gte=rounds.start, round__lt=rounds.stop)
    addresses = [{"round": each.start} for each in pages]
    batches: list[range] = []
    if sizes[rounds.start] > ROUND_TURNS:
        by_group = turns.values_list("group").annotate(Count("id"))
        batches = _runs(((group or 0, size) for group, size in by_group), ROUND_TURNS)
    groups, batch = None, 0
    if len(batches) > 1:
        groups = batches[batch := _place_in(batches, query.get("group"))]
        turns = turns.filter(Q(group__gte=groups.start, group__lt=groups.stop) | Q(group=None if 0 in groups else 0))
        addresses[at : at + 1] = [{"round": rounds.start, "group": each.start} for each in batches]
    if is_cut := session.is_large and not game_of(session).has_steps:
        turns = turns.filter(Q(seat__position__lte=LISTED_SEATS) | Q(partner__position__lte=LISTED_SEATS))
    scenes = scenes_of(session, turns)
    players = {entry.turn.seat_id: entry.player for scene in scenes for entry in scene.entries}
    sheets = sheets_of(session, list(players.values()), rounds)
    urls = [None, *(admin_url("play_session_reading", session.id, **each) for each in addresses), None]
    is_last = rounds is pages[-1]
    return {
        "rounds": list(_rounds(session, scenes, players, sheets)),
        "first_seats": LISTED_SEATS if is_cut else None,
        "about": list(_about(session)),
        "before": sheets[Stage.BEFORE, 0] if rounds is pages[0] else [],
        "after": sheets[Stage.AFTER, 0] if is_last else [],
        "ending": session.end_reason if is_last else "",
        "has_conversation": any(scene.has_conversation for scene in scenes),
        "has_groups": len({scene.group for scene in scenes}) > 1 or groups is not None,
        "shown": (rounds.start, rounds[-1]),
        "all": (pages[0].start, pages[-1][-1]),
        "groups": groups and (max(groups.start, 1), groups[-1]),
        "previous": urls[at + batch],
        "next": urls[at + batch + 2],
    }


def _about(session: Session) -> Iterator[tuple[str, str]]:
    """Yield the settings that the game exports, such as a topic."""
    for value in game_of(session).values_of("setting"):
        if (cell := session.design["settings"].get(value.name)) not in (None, ""):
            yield value.name.replace("_", " "), in_words(cell)


def _rounds(
    session: Session, scenes: list[Scene], players: Mapping[int, Player], sheets: Mapping[tuple[str, int], list[Sheet]]
) -> Iterator[RoundRead]:
    opening: dict[int | None, list[str]] = defaultdict(list)
    closing: dict[int | None, list[str]] = defaultdict(list)
    for event in events_of(session):
        opening[event.round].append(f"Event. {event.changes}")
    for player in players.values():
        opening[player.seat.first_round].append(f"{_named(player)} came in.")
        closing[player.seat.last_round].append(f"This was the last round of {_named(player)}.")
    noted = {entry.turn.seat_id for scene in scenes for entry in scene.entries if left_during(entry)}
    leavers = session.seats.filter(id__in=[key for key, each in players.items() if each.seat.left_at]).exclude(
        id__in=noted
    )
    latest = Turn.objects.filter(seat=OuterRef("id")).exclude(opened_at=None).order_by("-round").values("round")
    for seat_id, departure, number in leavers.values_list("id", "departure", Subquery(latest[:1])):
        closing[number].append(f"{_named(players[seat_id])} {DEPARTURES[departure]}.")
    for number in sorted({scene.round for scene in scenes}):
        own = [scene for scene in scenes if scene.round == number]
        yield RoundRead(number, opening[number], own, closing[number], sheets[Stage.PROBE, number])


def _named(player: Player) -> str:
    return player.name if player.name == player.seat.name else f"{player.name} ({player.seat.name})"


def reading_view(request: SignedIn, pk: int) -> HttpResponse:
    session = scoped_or_404(request, Right.DATA, Session, in_replays=True, pk=pk)
    found = reading(session, request.GET.dict())
    shown = {"session": session, "reading": found, "stops": stops_of(session)}
    return page(request, "admin/play/session/read.html", f"Reading {session}", session.study, **shown)


ROUTE = route("<int:pk>/read/", reading_view, "play_session_reading")
