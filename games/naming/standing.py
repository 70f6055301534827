"""Which name leads while a session is played, and whether it has flipped, by the report's own rule.

The monitor asks every second or two, in a process without pandas, so this reads the turns and not the transcript.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Case, QuerySet, TextField, Value, When

from games.naming.names import CONVERGED, WINDOW_PAIRS_PER_SEAT, key
from sessions.game import COMMITTED, Standing
from sessions.models import Session, Turn

TITLE = "Leading name"


class Pick(NamedTuple):
    """One turn. Its name is empty if none was given."""

    round: int
    seat: int
    partner: int | None
    is_committed: bool
    name: str


def standing(session: Session, turns: QuerySet[Turn]) -> Standing | None:
    if not (picks := _picks(turns)):
        return None
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for pick in picks:
        if pick.name and not pick.is_committed:
            counts[pick.round][pick.name] += 1
    return Standing(TITLE, dict(counts), *_verdict(session, picks))


def _picks(turns: QuerySet[Turn]) -> list[Pick]:
    """The names picked in each round, each in its commonest spelling."""
    picked = Case(When(status=Turn.Status.FAILED, then=Value("")), default="text", output_field=TextField())
    rows = list(turns.order_by("round", "seat").values_list("round", "seat", "partner", "seat__role", picked))
    spellings = Counter(row[-1] for row in rows)
    commonest = {key(text): text.strip() for text, _ in reversed(spellings.most_common())}
    names = {text: commonest[key(text)] for text in spellings}
    return [Pick(number, seat, partner, role == COMMITTED, names[text]) for number, seat, partner, role, text in rows]


def _seats(session: Session, picks: Sequence[Pick]) -> int:
    """The most that play at once in the last phase, so a dropout and their replacement are one seat."""
    first = {pick.seat: pick.round for pick in reversed(picks)}
    last = {pick.seat: pick.round for pick in picks}
    start = session.phase_of(picks[-1].round).start
    arrivals = {max(number, start) for number in first.values()}
    return max(sum(first[seat] <= number <= last[seat] for seat in first) for number in arrivals)


def _window(picks: Sequence[Pick], needed: int) -> tuple[int, float] | None:
    """The first of the fewest last rounds that hold that many pairs, and the share of their pairs that match."""
    given = {(pick.round, pick.seat): pick.name for pick in picks if pick.name}
    pairs: dict[int, dict[frozenset[int], bool]] = defaultdict(dict)
    for pick in picks:
        if pick.name and pick.partner and (other := given.get((pick.round, pick.partner))):
            pairs[pick.round][frozenset((pick.seat, pick.partner))] = pick.name == other
    matches: list[bool] = []
    for number in sorted(pairs, reverse=True):
        matches += pairs[number].values()
        if len(matches) >= needed:
            return number, sum(matches) / len(matches)
    return None


def _verdict(session: Session, picks: Sequence[Pick]) -> tuple[str, str]:
    needed, so_far = WINDOW_PAIRS_PER_SEAT * _seats(session, picks), "" if session.ended_at else " so far"
    if (window := _window(picks, needed)) is None:
        return f"Too few pairs{so_far}", f"A convention is judged by the last {needed} pairs in which both gave a name."
    start, success = window
    uses = Counter(pick.name for pick in picks if pick.round >= start and pick.name and not pick.is_committed)
    most = max(uses.values(), default=0)
    leaders = [name for name, count in uses.items() if count == most]
    convention = leaders[0] if success >= CONVERGED and len(leaders) == 1 else None
    why = f"From round {start} on, {success:.1%} of the pairs matched; a convention takes {CONVERGED:.0%}."
    why += f" It is “{convention}”." if convention else ""
    if not (committed := [pick for pick in picks if pick.is_committed]):
        return "Converged" if success >= CONVERGED else f"Not converged{so_far}", why
    since = session.phase_of(committed[-1].round).start
    played = {pick.name for pick in committed if pick.round >= since and pick.name}
    if len(played) != 1:
        return "No flip can be judged", f"{why} The committed seats do not play exactly one name."
    [name] = played
    outcome = "Flipped" if convention == name else f"Not flipped{so_far}"
    return outcome, f"{why} The committed seats play “{name}”, and are left out of the shares."
