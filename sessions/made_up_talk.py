"""A made-up conversation as long as a lively one gets, for previews, estimates and the endpoint check."""

from math import ceil

from sessions.aliases import ALIASES
from sessions.models import View

SECONDS_BETWEEN = 20  # two messages of one speaker
SENTENCE = "I see what you mean, but I think that we should look at the other side of it before we decide."
ASKED = {"length": 40, "has_decided": False, "must_decide": True}


def made_up_talk(speakers: int, seconds: float, rounds: range, longest_text: int) -> View:
    """Return what the engine adds to a view, with a conversation of that length in each of these rounds."""
    names = [ALIASES[index] if index < len(ALIASES) else f"Player {index + 1}" for index in range(speakers)]
    count = speakers * ceil(seconds / SECONDS_BETWEEN)
    messages = [
        {
            "number": earlier * count + index + 1,
            "round": number,
            "speaker": names[(index + 1) % speakers],
            "own": (index + 1) % speakers == 0,
            "text": SENTENCE[:longest_text],
            "seconds": round(index * seconds / count, 3),
        }
        for earlier, number in enumerate(rounds)
        for index in range(count)
    ]
    view: View = {"alias": names[0], "speakers": sorted(names), "labels": {}, "messages": messages}
    return view | {"seconds_left": min(round(seconds), SECONDS_BETWEEN)} | ASKED
