"""Lending an endpoint's places to calls that are no turn, such as a judge's: after live sessions, before sweeps."""

import time
import uuid
from collections.abc import Callable
from concurrent.futures import wait

from django.db import connection, transaction
from django.utils import timezone

from language import chat
from sessions.agents import leases, throttle
from sessions.models import Lease
from studies.models import Endpoint

POLL_SECONDS = 0.5
RENEW_SECONDS = 2


def complete(
    endpoint: Endpoint, on_wait: Callable[[], object], target: chat.Target, request: chat.Request, timeout: float
) -> chat.Reply:
    """`chat.complete` within the endpoint's limit, for a thread of a pool. `on_wait` may raise to give up."""
    loan = uuid.uuid4().hex
    try:
        while not ask(endpoint, loan):
            on_wait()
            time.sleep(POLL_SECONDS)
        call = chat.start(target, request, timeout)
        while wait([call], RENEW_SECONDS).not_done:
            hold(endpoint, loan, is_held=True)
        return call.result()
    finally:
        hold(endpoint, loan, is_held=False)
        connection.close()


@transaction.atomic
def ask(endpoint: Endpoint, loan: str) -> bool:
    """Whether the call may begin. Its place is held from the first asking, or a sweep would never leave one free."""
    state, now = throttle.locked(endpoint), timezone.now()
    room = throttle.limit(state, endpoint, now) - len(throttle.loans(state, now).keys() - {loan})
    is_held = room > leases.kept_for_people(endpoint)
    hold(endpoint, loan, is_held=is_held)
    return is_held and room > Lease.objects.filter(endpoint=endpoint, expires_at__gt=now).count()


@transaction.atomic
def hold(endpoint: Endpoint, loan: str, *, is_held: bool) -> None:
    state, now = throttle.locked(endpoint), timezone.now()
    state.loans = throttle.loans(state, now) | {loan: (now + leases.LEASE).timestamp()}
    if not is_held:
        del state.loans[loan]
    state.save(update_fields=["loans"])
