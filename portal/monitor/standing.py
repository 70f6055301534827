"""Which answer leads in each round of a session, for its monitor and its page. The game says what there is to count."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

from sessions.game import Standing, game_of
from sessions.models import Session

PLOT_WIDTH, PLOT_HEIGHT = 400, 130
MOST_LINES = 5
MOST_SPELLS = 8


@dataclass(frozen=True)
class Event:
    round: int
    changes: str
    x: int


@dataclass(frozen=True)
class Spell:
    """Rounds in a row with the same leader, which is empty on a tie."""

    first: int
    last: int
    leader: str


@dataclass(frozen=True)
class StandingPlot:
    """`lines` holds the points of the commonest answers' shares, in the coordinates of a small drawing."""

    standing: Standing
    first: int
    last: int
    lines: list[tuple[str, list[tuple[int, int]]]]
    spells: list[Spell]
    has_earlier_spells: bool
    events: list[Event]


def x_of(session: Session, number: int) -> int:
    first = game_of(session).first_round
    return round(PLOT_WIDTH * (number - first) / max(session.settings.rounds - first, 1))


def events_of(session: Session) -> list[Event]:
    """Return the events of the session's own design, under the labels of the condition's form."""
    titles, events = {name: field.title for name, field in type(session.settings).model_fields.items()}, []
    for event in sorted(session.settings.events, key=lambda each: each["round"]):
        changes = (f"{titles.get(name, name)}: {value}" for name, value in event.items() if name != "round")
        events.append(Event(event["round"], "; ".join(changes), x_of(session, event["round"])))
    return events


def _leader(counts: Mapping[str, int]) -> str:
    (label, most), *rest = Counter(counts).most_common(2)
    return "" if rest and rest[0][1] == most else label


def standing_plot(session: Session) -> StandingPlot | None:
    game = game_of(session)
    turns = session.turns.own().filter(seat__excluded_at=None).exclude(settled_at=None)
    if not (standing := game.standing(session, turns)):
        return None
    rounds = {number: counts for number, counts in sorted(standing.counts.items()) if counts}
    spells = []
    for leader, group in groupby(rounds, key=lambda number: _leader(rounds[number])):
        numbers = list(group)
        spells.append(Spell(numbers[0], numbers[-1], leader))
    totals = Counter[str]()
    for counts in rounds.values():
        totals.update(counts)
    # The latest leader is drawn however new it is. The order is that of first use, so that a line keeps its colour.
    drawn = {label for label, _ in totals.most_common(MOST_LINES - 1)} | {spell.leader for spell in spells[-1:]}
    xs = {number: x_of(session, number) for number in rounds}
    lines = {
        label: [
            (xs[number], round(PLOT_HEIGHT * (1 - counts.get(label, 0) / sum(counts.values()))))
            for number, counts in rounds.items()
        ]
        for label in totals
        if label in drawn
    }
    first, last, is_cut = game.first_round, session.settings.rounds, len(spells) > MOST_SPELLS
    return StandingPlot(standing, first, last, list(lines.items()), spells[-MOST_SPELLS:], is_cut, events_of(session))
