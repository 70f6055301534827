"""The rows that entries name by number, and the reasons, which stay outside the chain so that they can be erased."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Model, QuerySet

from accounts.models import ApiToken, Invitation
from governance.exclusions import EXCLUDED, LIFTED
from governance.models import LiftedExclusion
from sessions.models import Seat, Session
from studies import audit
from studies.models import Amendment, AuditEntry, Endpoint, Participant, TimeSlot, Withdrawal

AMENDED, ABORTED, LEFT_OUT = "design amended", "session aborted", "left out of a payment batch"


class Subjects:
    """Looks up the rows that audit entries name, in one query for each kind of row."""

    def __init__(self, entries: Sequence[AuditEntry]) -> None:
        self.entries = entries
        self.tokens = self._named(ApiToken, "token", "name", "user__username")
        self.invitations = self._named(Invitation, "invitation", "name")
        self.withdrawals = self._named(Withdrawal, "withdrawal", "participant__pseudonym")
        self.people = self._named(Participant, "row", "pseudonym", action=(audit.EXPORTED, LEFT_OUT))
        self.slots = self._named(TimeSlot, "row", "starts_at", action="time slot")
        self.endpoints = self._named(Endpoint, "endpoint", "name", action=(audit.TEXTS_JUDGED, audit.CODING_STARTED))
        amendments = Amendment.objects.filter(study__in=self._studies(AMENDED))
        self.amended = _by_rest(amendments.values_list("study", "number", "reason"))
        ended = Session.objects.filter(study__in=self._studies(ABORTED), name__in=self._details("session", ABORTED))
        self.ended = _by_rest(ended.values_list("study", "name", "end_reason"))
        self.excluded = _exclusion_reasons(self._studies(EXCLUDED))

    def of(self, entry: AuditEntry) -> dict[str, str]:
        """Phrases for a sentence. Each also reads well once its row is gone."""
        token, invitation = self.tokens.get(entry.id), self.invitations.get(entry.id)
        person = self.withdrawals.get(entry.id) or self.people.get(entry.id)
        slot, endpoint = self.slots.get(entry.id), self.endpoints.get(entry.id)
        return {
            "token": f"the API token “{token[0]}”" if token else "an API token",
            "holder": token[1] if token else "",
            "invitee": f"“{invitation[0]}”" if invitation else "a colleague",
            "participant": f"participant {person[0]}" if person else "a participant",
            "slot": f"the time slot that stands at {slot[0]:%Y-%m-%d %H:%M} UTC" if slot else "a time slot",
            "endpoint": f"“{endpoint[0]}”" if endpoint else "an endpoint that has been deleted",
        }

    def reason(self, entry: AuditEntry) -> str:
        if entry.action == AMENDED:
            return self.amended.get((entry.study_id, entry.details.get("amendment")), "")
        if entry.action == ABORTED:
            return self.ended.get((entry.study_id, entry.details.get("session")), "")
        return self.excluded.get(entry.id, "")

    def _studies(self, action: str) -> set[int | None]:
        return {entry.study_id for entry in self.entries if entry.action == action}

    def _details(self, key: str, action: str) -> set[Any]:
        return {entry.details.get(key) for entry in self.entries if entry.action == action}

    def _named(
        self, model: type[Model], key: str, *fields: str, action: str | tuple[str, ...] = ""
    ) -> dict[int, Sequence[Any]]:
        """For each entry, these fields of the row whose id is in its detail `key`."""
        ids = {
            entry.id: entry.details[key]
            for entry in self.entries
            if entry.action.startswith(action) and isinstance(entry.details.get(key), int)
        }
        rows = {pk: rest for pk, *rest in model._base_manager.filter(pk__in=ids.values()).values_list("pk", *fields)}
        return {entry: rows[pk] for entry, pk in ids.items() if pk in rows}


def _by_rest(rows: QuerySet[Any, Any]) -> dict[tuple[Any, ...], str]:
    """A mapping from each row's other values to its last one."""
    return {row[:-1]: row[-1] for row in rows}


def _exclusion_reasons(studies: set[int | None]) -> dict[int, str]:
    """The reason for each exclusion's entry. It is on the session or seat, or in its own record once lifted."""
    sessions = Session.objects.filter(study__in=studies).exclude(excluded_at=None)
    seats = Seat.objects.filter(session__study__in=studies).exclude(excluded_at=None)
    latest = _by_rest(sessions.values_list("study", "name", "exclusion_reason"))
    latest |= _by_rest(seats.values_list("session__study", "session__name", "name", "exclusion_reason"))
    lifted = dict(LiftedExclusion.objects.filter(session__study__in=studies).values_list("id", "reason"))
    reasons = {}
    for entry in AuditEntry.objects.filter(study__in=studies, action__in=[EXCLUDED, LIFTED]).reverse():
        key = (entry.study_id, *(entry.details[name] for name in ("session", "seat") if name in entry.details))
        if entry.action == LIFTED:
            latest[key] = lifted.get(entry.details.get("record"), "")
        else:
            reasons[entry.id] = latest.pop(key, "")
    return reasons
