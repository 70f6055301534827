"""What must hold of conversations after any faults."""

from collections import Counter, defaultdict
from itertools import pairwise

from benchmarks.breaking.people import Seen
from sessions.models import Seat, Session, Turn


def _misread(seen: Seen, said: dict[int, list[Turn]]) -> int:
    """Lists shown to a reader that are not an unbroken run of the stored messages, from the first of a round on."""
    session_of = dict(Seat.objects.exclude(participant=None).values_list("participant__token", "session"))
    wrong = 0
    for token, lines in seen.readings:
        stored, start = said[session_of[token]], lines[0][0] - 1
        run = stored[start : start + len(lines)]
        wrong += not (
            [turn.message for turn in run] == [number for number, _ in lines]
            and all(turn.erased or turn.text == text for turn, (_, text) in zip(run, lines, strict=True))
            and (start == 0 or stored[start - 1].round < run[0].round)
        )
    return wrong


def _misnumbered(session: Session, messages: list[Turn]) -> bool:
    """Whether the numbers have a gap, or the rounds and times go back."""
    return [turn.message for turn in messages] != list(range(1, session.last_message + 1)) or any(
        (a.round, a.seconds or 0) > (b.round, b.seconds or 0) for a, b in pairwise(messages)
    )


def violations(seen: Seen) -> dict[str, int]:
    """Each session of the benchmark has one group."""
    said: dict[int, list[Turn]] = defaultdict(list)
    for turn in Turn.objects.messages().order_by("message"):
        said[turn.session_id].append(turn)
    of_people = Turn.objects.messages().filter(seat__kind=Seat.Kind.HUMAN, erased="")
    stored = list(of_people.values_list("seat__participant__token", "message", "text"))
    return {
        "lost_messages": len({receipt for receipt in seen.receipts if receipt[0] not in seen.erased} - set(stored)),
        "messages_stored_twice": sum(times > 1 for times in Counter((who, text) for who, _, text in stored).values()),
        "misread_conversations": _misread(seen, said),
        "misnumbered_conversations": sum(_misnumbered(each, said[each.id]) for each in Session.objects.all()),
        "unended_repeats": Turn.objects.filter(repeat__gt=0, settled_at=None).count(),
    }
