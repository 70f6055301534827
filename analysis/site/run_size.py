"""How large a sweep will be, and which limits it would meet in being played, stored and analysed."""

import shutil
from dataclasses import replace

from django.conf import settings as site
from django.db import connection

from analysis.limits import size_notes
from sessions.agents.estimates import Estimate, estimate
from sessions.game import GAMES
from sessions.sweeps.sweeps import too_many_sessions
from studies.models import Condition, Study
from studies.talk_settings import TalkSettings

# What is stored besides settings and texts. A turn has its row, its indexes and its line of turns.csv.
SESSION_BYTES, TURN_BYTES, CALL_BYTES = 2500, 500, 600
BYTES_PER_TOKEN = 4


def sized_estimate(study: Study) -> Estimate:
    """Return the study's estimate, with lines on its size and on each limit that it would meet."""
    planned, each = estimate(study), study.sessions_per_condition
    games = [(game, _turns(game)) for condition in study.conditions.all() for game in condition.games]
    turns = each * sum(own for _, own in games)
    disk = each * sum(_bytes(game, own) for game, own in games)
    disk += planned.calls * CALL_BYTES + planned.likely_reply_tokens * BYTES_PER_TOKEN
    limits = [too_many_sessions(planned.sessions), _lack_of_room(disk)]
    for game, own in games:
        rules, values = GAMES[game.game], game.settings
        in_group = own * values.seats_per_group // values.seats
        limits += size_notes(
            turns, in_group, has_texts=rules.has_free_text(values), is_clustered=rules.needs_embeddings
        )
    met = [("Limit", limit) for limit in dict.fromkeys(limits) if limit] or [("Limits", "none is met")]
    return replace(planned, size=[("Turns", f"up to {turns:,}"), ("Disk", f"up to about {_megabytes(disk)}"), *met])


def _turns(game: Condition) -> int:
    """Return the most turns in one session, where a message counts as one."""
    rules, turns = GAMES[game.game], 0
    phases = game.settings.phases()
    ends = [*(phase.start for phase in phases[1:]), game.settings.rounds + 1]
    for (_, start, values), end in zip(phases, ends, strict=True):
        messages = min(values.max_messages, values.max_calls) if isinstance(values, TalkSettings) else 0
        of_seat = sum(1 + messages * step.repeats for step in rules.steps(values)) if rules.has_steps else 1
        turns += (end - max(start, rules.first_round)) * (values.seats + len(rules.added_seats(values))) * of_seat
    return turns


def _bytes(game: Condition, turns: int) -> int:
    """A text is both in the database and in turns.csv."""
    text = game.settings.longest_text if GAMES[game.game].has_free_text(game.settings) else 0
    return SESSION_BYTES + len(game.settings.model_dump_json()) + turns * (TURN_BYTES + 2 * text)


def _lack_of_room(needed: int) -> str:
    """The disk of a PostgreSQL server cannot be seen from here."""
    if connection.vendor != "sqlite" or needed <= (free := shutil.disk_usage(site.HOME).free):
        return ""
    return f"It may take {_megabytes(needed)}, and the disk of the site's database has {_megabytes(free)} free."


def _megabytes(size: int) -> str:
    return f"{max(size / 1e6, 1):,.0f} MB"
