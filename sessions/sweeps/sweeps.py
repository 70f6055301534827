"""Sweeps: every session of a study, played unattended within a budget."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import chain

from django.db import transaction
from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone

from calls import throttle
from language.errors import InputError
from sessions.agents import checks
from sessions.agents.estimates import Estimate, estimate
from sessions.models import Session, Sweep
from sessions.seating import games
from sessions.seating.lifecycle import Draft, draft_sessions, numbers_after, store_sessions
from sessions.sweeps import feeding, stops
from studies import audit
from studies.access import Right, require
from studies.locks import in_batches, lock, locking, short_transaction
from studies.models import Endpoint, Study, User

Status = Sweep.Status
UNENDED = (Status.RUNNING, Status.PAUSED)

MAX_SESSIONS = 50_000
MAX_CAP = 10**15
# Why a sweep is paused until the last of its sessions is stored.
OPENING = "Its sessions are being opened. If this stays, that was cut short: cancel the sweep and start it again."
CANCELLED = "The sweep was cancelled."
CUT_SHORT = "It was stopped before all its sessions were opened, so it cannot be resumed."


@dataclass(frozen=True)
class Budget:
    max_calls: int | None = None
    max_tokens: int | None = None
    max_cost: float | None = None

    def __post_init__(self) -> None:
        for name, cap in asdict(self).items():
            if cap is not None and not (math.isfinite(cap) and 0 < cap <= MAX_CAP):
                raise InputError(f"The cap on {name.removeprefix('max_')} must be a positive number below 10^15.")


def start(actor: User | None, study: Study, budget: Budget) -> Sweep:
    require(actor, Right.RUN, study)
    _require_no_other(study)
    return create(actor, study, budget, warnings=require_possible(estimate(study), budget))


def require_possible(planned: Estimate, budget: Budget) -> list[str]:
    """Refuse a sweep that could not be played. This calls the endpoints, and returns their check's warnings."""
    if not planned.sessions:
        raise InputError("The study has no conditions.")
    if excess := too_many_sessions(planned.sessions):
        raise InputError(excess)
    _require_prices(budget, planned.cost is not None)
    return checks.require_usable(planned.uses)


def too_many_sessions(sessions: int) -> str:
    """Say why a sweep cannot have so many sessions, or return "" if it can."""
    return f"The sweep would have {sessions:,} sessions; the limit is {MAX_SESSIONS:,}." * (sessions > MAX_SESSIONS)


def _require_no_other(study: Study) -> None:
    if study.sweeps.filter(status__in=UNENDED).exists():
        raise InputError("The study already has a sweep. Resume it, or cancel it first.")


def create(
    actor: User | None,
    study: Study,
    budget: Budget,
    watched_until: datetime | None = None,
    warnings: Sequence[str] = (),
    *,
    allows_failures: bool = False,
) -> Sweep:
    """Open all the sessions now, so that each freezes the same design. They start as the endpoints have room."""
    require(actor, Right.RUN, study)
    planned, drafts = estimate(study), drafts_of(study)
    sweep = register(actor, study, planned, budget, watched_until, warnings, allows_failures=allows_failures)
    open_sessions(sweep, planned, drafts)
    return sweep


@transaction.atomic
def register(
    actor: User | None,
    study: Study,
    planned: Estimate,
    budget: Budget,
    watched_until: datetime | None,
    warnings: Sequence[str],
    *,
    allows_failures: bool,
) -> Sweep:
    """Store the study's one unended sweep, as yet without sessions."""
    lock(study)  # so that a double click starts one sweep
    _require_no_other(study)
    sweep = open_sweep(study, planned, budget, watched_until, allows_failures=allows_failures)
    details = {"sweep": sweep.id, "sessions": planned.sessions, "warnings": list(warnings)}
    audit.record(actor, "sweep started", study, **details, **asdict(budget))
    return sweep


def open_sessions(sweep: Sweep, planned: Estimate, drafts: Sequence[Draft]) -> None:
    """Store a new sweep's sessions in short transactions, and then set it running."""
    study, opening, numbers = sweep.study, being_opened(sweep), numbers_after(sweep.study)

    def store(piece: Sequence[Draft]) -> None:
        lock(study)
        if not locking(opening).exists():
            raise InputError("The sweep was cancelled while its sessions were being opened.")
        store_sessions(study, piece, sweep, numbers)

    in_batches(drafts, store)
    throttle.reset(use.endpoint.id for use in planned.uses if use.endpoint)
    opening.update(status=Status.RUNNING, reason="", resumed_at=timezone.now())
    sweep.refresh_from_db()


def open_sweep(
    study: Study, planned: Estimate, budget: Budget, watched_until: datetime | None, *, allows_failures: bool
) -> Sweep:
    """Store a sweep, which stays paused until the caller has stored its sessions."""
    return Sweep.objects.create(
        study=study,
        status=Status.PAUSED,
        reason=OPENING,
        planned_turns=planned.calls,
        largest_call_tokens=max((use.prompt_tokens + use.reply_tokens for use in planned.uses), default=0),
        largest_call_cost=max((use.dearest_cost for use in planned.uses), default=0),
        watched_until=watched_until,
        allows_failures=allows_failures,
        **asdict(budget),
    )


def being_opened(sweep: Sweep) -> QuerySet[Sweep]:
    return Sweep.objects.filter(id=sweep.id, status=Status.PAUSED, reason=OPENING)


def drafts_of(study: Study) -> list[Draft]:
    """Run by run, so that a sweep that stops early has covered the conditions evenly."""
    played = study.sessions.filter(purpose=Session.Purpose.SIMULATION).exclude(started_at=None)
    first = (played.aggregate(last=Max("run"))["last"] or 0) + 1
    runs = range(first, first + study.sessions_per_condition)
    drafts = (draft_sessions(condition, Session.Purpose.SIMULATION, runs) for condition in study.conditions.all())
    return sorted(chain.from_iterable(drafts), key=lambda draft: draft[0].run)


def _require_prices(budget: Budget, has_prices: bool) -> None:
    if budget.max_cost is not None and not has_prices:
        raise InputError("A cap on cost needs prices on every endpoint of the study. Cap the calls or tokens instead.")


@contextlib.contextmanager
def _change(actor: User | None, sweep: Sweep, action: str, **details: object) -> Iterator[Sweep]:
    require(actor, Right.RUN, sweep.study)
    with transaction.atomic():
        current = lock(sweep)
        if current.status not in UNENDED:
            raise InputError(f"The sweep is already {current.status}.")
        yield current
        current.save()
        audit.record(actor, action, sweep.study, sweep=sweep.id, **details)
    sweep.refresh_from_db()


def pause(actor: User | None, sweep: Sweep) -> None:
    """Begin no more calls. Those under way are still recorded."""
    with _change(actor, sweep, "sweep paused") as current:
        current.status = Status.PAUSED


def resume(
    actor: User | None,
    sweep: Sweep,
    budget: Budget,
    watched_until: datetime | None = None,
    *,
    allows_failures: bool = False,
) -> None:
    """Go on from the open turns. The budget replaces the old one, and covers what was already spent."""
    # A replay's conditions only name its variants, and what it asks is in its sessions.
    branches = sweep.sessions.filter(run=1, source__isnull=False)
    replayed = Endpoint.objects.filter(id__in={pk for branch in branches for pk in feeding.endpoint_ids(branch)})
    mistyped = None if sweep.study.source_id else stops.unknown_model(sweep)
    uses = estimate(sweep.study).uses if budget.max_cost is not None or mistyped else []
    with _change(actor, sweep, "sweep resumed", **asdict(budget)) as current:
        if current.reason in (OPENING, CUT_SHORT):
            raise InputError(current.reason)
        if mistyped and mistyped not in {use.model for use in uses}:
            raise InputError(
                f"The sweep keeps the model {mistyped!r}, which the study has since replaced. {stops.START_ANEW}"
            )
        _require_prices(budget, None not in [*(use.cost for use in uses), *(each.cost(0, 0) for each in replayed)])
        vars(current).update(asdict(budget))
        current.largest_call_cost = max([current.largest_call_cost, *(use.dearest_cost for use in uses)])
        current.status, current.reason, current.watched_until = Status.RUNNING, "", watched_until
        current.allows_failures = allows_failures
        current.resumed_at, current.done_at_resume = timezone.now(), current.done_turns
        set_aside = sweep.sessions.filter(status=Session.Status.PAUSED).exclude(alert="")
        set_aside.update(status=Session.Status.RUNNING, paused_at=None, alert="")
    playing = sweep.sessions.filter(status=Session.Status.RUNNING)
    throttle.reset({endpoint for session in (*playing, *branches) for endpoint in feeding.endpoint_ids(session)})


def cancel(actor: User | None, sweep: Sweep) -> None:
    """End the sweep for good. Finished sessions stay; the others are marked as aborted or cancelled."""
    pause(actor, sweep)
    Sweep.objects.filter(id=sweep.id, reason=OPENING).update(reason=CUT_SHORT)  # so that no more are opened
    unstarted = sweep.sessions.filter(status=Session.Status.LOBBY).values_list("id", flat=True)
    in_batches(list(unstarted), _cancel_unstarted)
    for session in {game.name: game for game in sweep.sessions.filter(ended_at=None).defer("design")}.values():
        with short_transaction():
            games.end_all(games.lock_unended(session), CANCELLED, timezone.now())
    with _change(actor, sweep, "sweep cancelled") as current:
        current.status, current.ended_at = Status.CANCELLED, timezone.now()


def _cancel_unstarted(ids: Sequence[int]) -> None:
    """Nobody is seated in these sessions, so there is no play to close. One that has started meanwhile is left."""
    in_lobby = locking(Session.objects.filter(id__in=ids)).values_list("id", "status")
    ids = [key for key, status in in_lobby if status == Session.Status.LOBBY]
    ended = {"status": Session.Status.CANCELLED, "end_reason": CANCELLED, "ended_at": timezone.now()}
    Session.objects.filter(Q(id__in=ids) | Q(first__in=ids)).update(version=F("version") + 1, **ended)
