"""The scheduler: it gives an endpoint's places to waiting jobs, by priority, in fair shares and within budgets."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from calls import shares, spending, throttle
from calls.models import Lease
from calls.uses import USES, Priority, Use, Waiting
from studies.bulk import append_rows
from studies.models import Endpoint
from studies.prepared import NOW, prepared

LEASE = timedelta(seconds=10)
# Small batches keep the database free for people's answers, and get the first calls out sooner.
BATCH = 25

JobId = tuple[str, int]  # a job's use and key


def waiting(use: Use[Any], *endpoints: Endpoint) -> QuerySet[Any]:
    """The use's rows that nobody is working on, at these endpoints or at any."""
    leased = Lease.objects.filter(used_for=use.used_for, expires_at__gt=NOW).values("key")
    rows = use.waiting().exclude(pk__in=leased).order_by()
    return rows.filter(at__in=[each.id for each in endpoints]) if endpoints else rows


def has_waiting(use: Use[Any], endpoint: Endpoint) -> bool:
    return _waiting_studies(use, endpoint).exists()


@prepared
def _waiting_studies(use: Use[Any], *endpoints: Endpoint) -> QuerySet[Any, Any]:
    return waiting(use, *endpoints).values_list("study_key").distinct()


@prepared
def _queue(use: Use[Any], study: int, has_deadlines: bool, *endpoints: Endpoint) -> QuerySet[Any, Any]:
    """A study's waiting jobs, the nearest deadline first. Without deadlines, an index gives their order."""
    rows = waiting(use, *endpoints)
    if has_deadlines:
        rows = rows.filter(study_key=study).order_by(F("due").asc(nulls_last=True), "pk")
    else:  # The sum keeps the database from starting at the study, which would mean sorting all its rows.
        rows = rows.alias(of_study=F("study_key") + 0).filter(of_study=study).order_by("pk")
    return rows.values_list("pk", "due", "study_key", "budget_key")


def endpoints_awaited(**filters: object) -> set[int]:
    found = (waiting(use).filter(**filters).values_list("at", flat=True) for use in USES.values())
    return {endpoint_id for rows in found for endpoint_id in rows.distinct() if endpoint_id}


@transaction.atomic
def take(
    endpoint: Endpoint,
    holder: str,
    own: Collection[JobId],
    most: int = BATCH,
    uses: Sequence[Use[Any]] | None = None,
    own_limit: int = 0,
) -> list[Waiting]:
    """Lease as many jobs of registered uses as there is room for. `own` are the holder's calls under way.

    If the holder has an `own_limit` of calls, the places of live sessions are kept free within that too.
    """
    group, now = throttle.sharing(endpoint), timezone.now()
    limits = throttle.limits(group, endpoint, now)
    taken = _assign(group, endpoint, limits, dict.fromkeys(uses or USES.values(), (endpoint,)), own, most, own_limit)
    _store(endpoint, holder, taken, ["endpoint_id", "holder", "expires_at"], is_granted=True)
    return taken


@transaction.atomic
def ask(endpoint: Endpoint, holder: str, own: Collection[JobId], wanted: Sequence[Waiting]) -> list[Waiting]:
    """Queue jobs that only the holder knows, so that any worker can grant them a place. Returns those that have one.

    The places that fall to the jobs of registered uses stay free for their workers.
    """
    group = throttle.sharing(endpoint)
    limits = throttle.limits(group, endpoint, timezone.now())
    _store(endpoint, holder, wanted, ["expires_at"], is_granted=False)
    _assign(group, endpoint, limits, dict.fromkeys(USES.values(), group), own, BATCH)
    granted = set(Lease.objects.filter(holder=holder, is_granted=True).values_list("key", flat=True))
    return [job for job in wanted if job.key in granted]


def _store(endpoint: Endpoint, holder: str, jobs: Sequence[Waiting], replaced: list[str], *, is_granted: bool) -> None:
    values = {"holder": holder, "expires_at": timezone.now() + LEASE, "is_granted": is_granted}
    leases = [Lease(**job._asdict(), endpoint_id=endpoint.id, **values) for job in jobs]
    append_rows(leases, ["used_for", "key"], replaced)  # A job may have a lease that has only just lapsed.


def _assign(
    group: list[Endpoint],
    endpoint: Endpoint,
    limits: Mapping[Priority, int],
    waiting_at: Mapping[Use[Any], Sequence[Endpoint]],
    own: Collection[JobId],
    most: int,
    own_limit: int = 0,
) -> list[Waiting]:
    """Share out the free places. Waiting leases that get one are granted, and the rows that get one are returned."""
    under_way, asking = _leased(group, own)
    queue, chosen = list(asking), list[Waiting]()
    if (room := min(limits[Priority.LIVE] - len(under_way), most)) > 0:
        queue += [job for use, endpoints in waiting_at.items() for job in _heads(use, endpoints, own, room)]
    for priority in Priority:
        room = min(limits[priority] - len(under_way), most) - len(chosen)
        if room > 0 and (jobs := [job for job in queue if job.priority == priority]):
            peers = [job for job in under_way if job.priority == priority]
            jobs = shares.in_fair_order(endpoint.id, jobs, peers)
            if priority is Priority.BACKGROUND:
                if (left := spending.calls_left(group[0])) < 1 and not under_way:
                    _stop(jobs, spending.spent_message(group[0]))
                kept = sum(use.kept_places(each.id) for use in USES.values() for each in group)
                room = min(room, int(min(limits[priority] - kept, left)) - len(peers))
                if own_limit:
                    room = min(room, own_limit - kept - sum((job.used_for, job.key) in own for job in peers))
            chosen += _affordable(jobs[: max(room, 0)])
    shares.note_served(endpoint.id, chosen)
    if granted := [(job.used_for, job.key) for job in chosen if job in asking]:
        _leases_of(granted).update(is_granted=True)
    return [job for job in chosen if job not in asking]


def _leased(group: list[Endpoint], own: Collection[JobId]) -> tuple[list[Waiting], list[Waiting]]:
    """The jobs that have a place, and those whose lease waits for one. Lapsed leases are deleted."""
    now, lapsed = timezone.now(), []
    found: dict[bool, list[Waiting]] = {True: [], False: []}
    leases = Lease.objects.filter(endpoint__in=group).order_by("id")
    for pk, expires_at, is_granted, *fields in leases.values_list("id", "expires_at", "is_granted", *Waiting._fields):
        job = Waiting(*fields)
        if expires_at <= now and (job.used_for, job.key) not in own:
            lapsed.append(pk)
        else:
            found[is_granted].append(job)
    if lapsed:
        leases.filter(id__in=lapsed, expires_at__lte=now).delete()
    return found[True], found[False]


def _heads(use: Use[Any], endpoints: Sequence[Endpoint], own: Collection[JobId], most: int) -> list[Waiting]:
    """Each study's first jobs. The holder's own calls may be among the waiting, if their leases have lapsed."""
    if (queues := use.queues()) is None:
        queues = {study: True for [study] in _waiting_studies(use, *endpoints).rows()}
    heads = []
    for study, has_deadlines in queues.items():
        rows = _queue(use, study, has_deadlines, *endpoints).rows(most + len(own))
        heads += [row for row in rows if (use.used_for, row[0]) not in own][:most]
    return [
        Waiting(use.used_for, key, Priority.LIVE if due else Priority.BACKGROUND, study, None if due else budget)
        for key, due, study, budget in sorted(heads, key=lambda row: (row[1] is None, row[1], row[0]))
    ]


def _affordable(jobs: list[Waiting]) -> list[Waiting]:
    """The jobs for which their own budgets have room. Work whose budget is spent is stopped."""
    refused: set[Waiting] = set()
    for budget in sorted({job.budget for job in jobs if job.budget}):
        own = [job for job in jobs if job.budget == budget]
        count, reason = spending.affordable(USES[own[0].used_for].budgets, budget, len(own))
        refused.update(own[count:])
        if reason:
            _stop(own, reason)
    return [job for job in jobs if job not in refused]


def _stop(jobs: Sequence[Waiting], cause: str) -> None:
    for used_for, use in USES.items():
        if keys := [job.key for job in jobs if job.used_for == used_for]:
            use.stop(keys, cause)


def _leases_of(jobs: Iterable[JobId]) -> QuerySet[Lease]:
    keys: dict[str, list[int]] = {}
    for used_for, key in jobs:
        keys.setdefault(used_for, []).append(key)
    each = [Q(used_for=used_for, key__in=own) for used_for, own in keys.items()]
    return Lease.objects.filter(Q(*each, _connector=Q.OR)) if each else Lease.objects.none()


def renew(holder: str, jobs: Iterable[JobId]) -> None:
    _leases_of(jobs).filter(holder=holder).update(expires_at=timezone.now() + LEASE)


def release(holder: str, jobs: Iterable[JobId]) -> None:
    _leases_of(jobs).filter(holder=holder).delete()


def follow_clock_back(start: datetime, end: datetime, **_: object) -> None:
    """The system clock stepped back from `start` to `end`."""
    throttle.step_back(end - start)
    Lease.objects.filter(expires_at__gt=end + LEASE).update(expires_at=F("expires_at") + (end - start))
