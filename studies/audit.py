"""The audit log: one hash chain for the whole site."""

import json
import re
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from language.errors import InputError
from studies.models import AuditEntry, AuditHead, Study, User

IDENTIFIERS_VIEWED = "identifiers viewed"
EXPORTED = "data exported"
TEXTS_JUDGED = "texts sent to a judge"  # with the endpoint's id and the model
CODING_STARTED = "coding started"  # with the same
REPLAY_STARTED = "replay started"  # with its sources, and each model between its endpoint's id and name
APPROVAL_LAPSED = "endpoint's approval lapsed"  # with its id and the host that had been approved


@transaction.atomic
def record(actor: User | None, action: str, study: Study | None, **details: object) -> None:
    """Log an action, inside the transaction that makes the change. Details hold no participant's text or identifier.

    It holds the chain's lock until the commit, so call it after taking any other lock. What is done to a replay
    goes into the log of its source.
    """
    if study and study.source:
        study, details = study.source, details | {"replay": study.name}
    heads = AuditHead.objects.filter(id=1)
    if not heads.update(number=F("number") + 1):
        AuditHead.objects.get_or_create(id=1)
        heads.update(number=F("number") + 1)
    head = heads.get()
    entry = AuditEntry(id=head.number, previous=head.hash, at=timezone.now(), study=study, action=action)
    entry.actor = actor.username if actor else ""
    entry.details = json.loads(json.dumps(details, default=str), parse_float=_stable, parse_constant=str)
    entry.hash = entry.digest()
    entry.save()
    heads.update(hash=entry.hash)


def _stable(number: str) -> Any:
    """PostgreSQL respells 1e+16 and -0.0, which would change the hash, so such numbers are kept as text."""
    return number if "e" in number or number == "-0.0" else float(number)


def head() -> AuditHead:
    return AuditHead.objects.first() or AuditHead()


def verify(noted_head: str = "") -> AuditHead:
    """The head of an intact chain, or an InputError that names the first fault.

    Whoever can write to the database can also rewrite the whole chain; only a head noted elsewhere shows that.
    """
    noted = re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", noted_head.strip().lower())
    if noted_head.strip() and not noted:
        raise InputError("A head is a number, a colon and 64 hexadecimal digits, as an earlier check printed it.")
    stored, reached = head(), AuditHead()
    expected = {int(noted[1]): noted[2]} if noted else {}
    for entry in AuditEntry.objects.iterator():
        if entry.id != reached.number + 1:
            raise InputError(f"The audit log is broken: entry {reached.number + 1} is missing.")
        if entry.previous != reached.hash or entry.hash != entry.digest():
            raise InputError(f"The audit log is broken: entry {entry.id} was altered.")
        if expected.get(entry.id, entry.hash) != entry.hash or (
            entry.id == stored.number and entry.hash != stored.hash
        ):
            raise InputError(f"The audit log is broken: it was rewritten at or before entry {entry.id}.")
        reached.number, reached.hash = entry.id, entry.hash
    if (last := max([stored.number, *expected])) > reached.number:
        raise InputError(f"The audit log is broken: it ends at entry {reached.number}, but had reached {last}.")
    if reached.number > head().number:
        raise InputError(f"The audit log is broken: entries after {head().number} were not written by this site.")
    return reached
