"""News from the engine. Each signal is sent with `session` unless it says otherwise."""

from typing import Any

from django.dispatch import Signal


def ask(signal: Signal, sender: type, **arguments: object) -> Any:
    """Return the answer of a signal's one receiver, which lives in a package above this one."""
    [(_, answer)] = signal.send(sender, **arguments)
    return answer


# A subclass of `Game` that has a name was defined. It is the sender, and there is no `session`.
game_defined = Signal()

# For each game, inside the transaction: before its session opens, before that starts, and before a game that has
# waited begins. A receiver refuses with an InputError.
session_opening = Signal()

# Inside the transaction that makes the change. `seat_left` is sent with `seat` too.
seat_left = Signal()
agents_seated = Signal()  # sent with the first game, and again when people join them there
game_begun = Signal()
session_ended = Signal()  # sent for each game
turns_settled = Signal()  # sent with `turns` and `seats` too
last_turns_settled = Signal()  # sent with the `seat_ids` whose play is over before the session is

# After the commit: turns opened, or what players see changed. Only a hint to go sooner.
session_changed = Signal()

# Inside a transaction, with `start` and `end` alone. Locks are taken in the usual order: endpoints, sessions, the rest.
clock_stepped_back = Signal()  # before any session is locked
time_skipped = Signal()  # after them all, for an outage or a step either way: no waiting was done between the two times

# Sent with a question's `key` and `players`, who are participants or agents' seats. Its one receiver returns a list
# with each player's latest answer as (number, label), or None.
answers_wanted = Signal()

# Prompts quote the `names` of answers, such as "answer.support". The one receiver returns their texts by id of `seats`.
answers_quoted = Signal()

# The one receiver returns the views of an imported session's `turns`, with what the game's rules work out for them.
imported_views_needed = Signal()

# Sent with an agent's `seat`, the texts of `pages` by name, and a time `until` or None. Its one receiver returns, by
# part, each page with its placeholders filled, and what the agent was asked and had answered by then.
parts_recalled = Signal()

# From the clock, with the `sweep_ids` in which it has just played a game to its end.
sweeps_have_room = Signal()

# From the clock, about once a second and with no arguments, for whatever else can be overdue or lost.
clock_ticked = Signal()
