"""How far a sweep has come, and what went wrong on the way."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice

from django.db.models import BigIntegerField, Count, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from calls import leases
from calls.models import CALLING_SESSION, ModelCall, Throttle
from language.chat_errors import duration
from sessions.agents import model_changes
from sessions.engine.embedders import unread_warning
from sessions.game import game_of
from sessions.models import FallbackTurn, Replay, Session, Sweep, Turn
from sessions.sweeps import stops
from studies.audit import REPLAY_STARTED
from studies.models import AuditEntry

CHECKED_SESSIONS = 10  # for texts that their embedder cannot read
FLAGGED_SHARE = 0.05


@dataclass(frozen=True)
class Progress:
    sweep: Sweep
    sessions: int
    ended: int
    backoff: str  # for how long and why it waits for a server, or ""
    has_conversations: bool = False  # The planned turns are then a bound.

    @property
    def expected_turns(self) -> float:
        """Conversations need fewer turns than their bound, and the sessions that have ended show how many."""
        if not (self.has_conversations and self.ended):
            return self.sweep.planned_turns
        return min(self.sweep.planned_turns, self.sweep.done_turns * self.sessions / self.ended)

    @property
    def share(self) -> float:
        if self.expected_turns:
            return min(self.sweep.done_turns / self.expected_turns, 1)
        return self.ended / max(self.sessions, 1)

    @property
    def seconds_left(self) -> float | None:
        """The time left at the pace since the sweep was last started."""
        sweep = self.sweep
        if not sweep.is_active or sweep.done_turns <= sweep.done_at_resume:
            return None
        if self.has_conversations and not self.ended:
            return None
        pace = (timezone.now() - sweep.resumed_at).total_seconds() / (sweep.done_turns - sweep.done_at_resume)
        return max(self.expected_turns - sweep.done_turns, 0) * pace

    def __str__(self) -> str:
        parts = [f"{self.ended:,} of {self.sessions:,} sessions"]
        if self.sweep.planned_turns:
            planned = f"{'at most ' * self.has_conversations}{self.sweep.planned_turns:,}"
            parts.append(f"{self.sweep.done_turns:,} of {planned} agent turns")
        if self.backoff:
            parts.append(self.backoff)
        elif self.seconds_left:
            parts.append(f"about {duration(self.seconds_left)} left")
        return ", ".join(parts)


def progress(sweep: Sweep) -> Progress:
    # This reads an index, and none of the sessions.
    known = sweep.sessions.filter(status__in=Session.Status.values)
    session = Coalesce("first_id", "id", output_field=BigIntegerField())
    counts = known.aggregate(
        sessions=Count("id", filter=Q(first=None)),
        unended=Count(
            session,
            distinct=True,
            filter=Q(status__in=Session.UNENDED),
        ),
    )
    games = [game for first in sweep.sessions.all()[:1] for game in first.games]
    talks = any(game_of(game).has_conversation(game.settings) for game in games)
    # The turns to predict are known exactly, and are asked only after their sessions have ended.
    talks = talks and not Replay.objects.filter(study=sweep.study_id, mode=Replay.Mode.PREDICT).exists()
    return Progress(sweep, counts["sessions"], counts["sessions"] - counts["unended"], _backoff(sweep), talks)


def _backoff(sweep: Sweep) -> str:
    """Say how long the sweep waits for a server, and why. Only its own errors are quoted, never another study's."""
    now = timezone.now()
    states = Throttle.objects.filter(backoff_until__gt=now, endpoint__in=leases.endpoints_awaited(budget_key=sweep.id))
    if not (state := states.order_by("backoff_until").last()) or not state.backoff_until:
        return ""
    own = ModelCall.objects.alias(of=CALLING_SESSION).filter(of__in=sweep.sessions.all(), endpoint=state.endpoint)
    latest = own.filter(started_at__gte=sweep.resumed_at).exclude(fault="").order_by("id").last()
    why = latest.detail if latest else "It was busy or failing for other calls."
    wait = duration(max((state.backoff_until - now).total_seconds(), 1))
    return f"waiting {wait} before the next call to {state.endpoint.name!r}. {why.rstrip('.')}"


def outcomes(sweep: Sweep) -> dict[str, int]:
    """The number of calls by outcome, for turns and for questions alike."""
    found = Counter[str]()
    for path in ("turn__session__sweep", "interview__seat__session__sweep"):
        calls = ModelCall.objects.filter(**{path: sweep})
        found.update(dict(calls.values_list("outcome").annotate(Count("id")).order_by("outcome")))
    return dict(sorted(found.items()))


def notices(sweep: Sweep) -> list[str]:
    """What a researcher should know before using the sweep's data."""
    # In a conversation only the asks count, since nobody is asked to answer the seat's own turn.
    turns = Turn.objects.filter(Q(seen=None) | Q(asked__isnull=False), session__sweep=sweep)
    by_session = turns.values_list("session__name")
    counts = list(by_session.annotate(failed=Count("id", filter=Q(status=Turn.Status.FAILED)), turns=Count("id")))
    failed = sum(failed for _, failed, _ in counts)
    found = [advice] if (advice := stops.way_on(sweep)) else []
    if failed:
        flagged = sum(failed > FLAGGED_SHARE * turns for _, failed, turns in counts)
        found.append(f"Failed turns: {failed:,}. Sessions with more than {FLAGGED_SHARE:.0%} of them: {flagged:,}.")
    if moved := FallbackTurn.objects.filter(turn__session__sweep=sweep).count():
        found.append(f"Turns that went to a fallback: {moved:,}.")
    first = Session.objects.filter(sweep=sweep, run=1).exclude(ended_at=None)
    found += islice(filter(None, map(unread_warning, first[:CHECKED_SESSIONS])), 1)
    return found + alerts(sweep)


def alerts(sweep: Sweep) -> list[str]:
    """The warnings of the check before the sweep, any change of model, and one example of each kind of alert."""
    starts = AuditEntry.objects.filter(study=sweep.study.governing, action__in=["sweep started", REPLAY_STARTED])
    start = starts.filter(details__sweep=sweep.id).last()
    warnings: list[str] = start.details.get("warnings", []) if start else []
    raised = Session.objects.filter(sweep=sweep).exclude(alert="").values_list("name", "alert")
    alike = Session.objects.filter(study=sweep.study_id, is_rehearsal=False, excluded_at=None)
    warnings += model_changes.changes(alike | Session.objects.filter(sweep=sweep))
    return warnings + list({alert.partition(": ")[2][:40]: f"{name}. {alert}" for name, alert in raised}.values())[:5]
