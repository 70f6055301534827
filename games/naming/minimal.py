"""The minimal naming game, which scripted seats play. A seat's set of names is rebuilt from the stored turns."""

from collections.abc import Sequence
from random import Random

from django.db.models import OuterRef, Subquery

from games.naming.names import key
from sessions.models import Turn

FIRST_WINDOW = 4  # rounds, among which most seats have their last match


def inventories(turns: Sequence[Turn]) -> list[list[str]]:
    """The names that each turn's seat holds: that of its last match, and those of its partners since."""
    said = Turn.objects.filter(settled_at__isnull=False, text__gt="")
    partners = said.filter(seat=OuterRef("partner"), round=OuterRef("round")).values("text")
    latest = said.order_by("-round").values_list("seat", "text", Subquery(partners))
    held: dict[int, dict[str, str]] = {turn.seat_id: {} for turn in turns}
    unmatched, before, window = set(held), max((turn.round for turn in turns), default=0), FIRST_WINDOW
    while unmatched and before > 1:
        for seat, own, heard in latest.filter(seat__in=unmatched, round__range=(before - window, before - 1)):
            if heard and seat in unmatched:
                held[seat][key(heard)] = heard  # The earliest spelling is read last, and stays.
                if key(heard) == key(own):
                    unmatched.remove(seat)
        before, window = before - window, window * 4
    return [sorted(held[turn.seat_id].values()) for turn in turns]


def invented(random: Random) -> str:
    return "".join(random.choice("bdfgklmnprstvz") + random.choice("aeiou") for _ in range(3))
