"""How an analysis run sends a study's texts to a model, for its own codes and for its judges alike."""

from contextlib import suppress

from analysis.models import CachedValue, CodingRun
from analysis.site.coded_texts import counted_games
from analysis.site.lease import LeaseLost, RunLease, StoredCache
from calls.direct import QueuedAsker
from calls.models import UsedFor
from language.chat_errors import ChatError, Fault
from language.errors import InputError
from language.services import pinned_providers
from sessions.models import Session
from studies.design.approval import check_endpoint
from studies.models import Endpoint, Study
from studies.participants.consent import Agreement

JUDGE_CONCURRENCY = 2


class AnswerCache(StoredCache):
    """It is written in the transaction that records a call, which must stand even if the answer is dropped."""

    def __setitem__(self, key: str, value: object, /) -> None:
        with suppress(LeaseLost):  # The run learns of it at its next step.
            super().__setitem__(key, value)


def access(
    study: Study, endpoint: Endpoint, model: str, lease: RunLease, run: CodingRun | None = None
) -> tuple[QueuedAsker, AnswerCache]:
    """A coding run pays from its budget, and a judge has none. Nothing is sent once an erasure has taken the lease."""
    check_endpoint(study, endpoint)

    def before_sending() -> None:
        lease.write(step=f"{'Labelling texts' if run else 'Judging'}, whenever {endpoint.name} has room")
        try:
            check_endpoint(study, endpoint)
        except InputError as error:
            raise ChatError(Fault.FORBIDDEN, str(error)) from None

    use, at_once = (UsedFor.CODE, endpoint.concurrency) if run else (UsedFor.JUDGE, JUDGE_CONCURRENCY)
    fields = consented_fields(study, endpoint) if run else _pinned_providers(study, endpoint)
    asker = QueuedAsker(endpoint, endpoint.target(model), use, study.id, at_once, before_sending, fields, run)
    return asker, AnswerCache(lease, CachedValue.Kind(use))


def consented_fields(study: Study, endpoint: Endpoint) -> dict[str, object]:
    """The further fields of a coding run's requests. It refuses a provider that an author's consent does not name."""
    people = study.participants.filter(seat__session__name__in=counted_games(study).values("name"), withdrawal=None)
    agreement = Agreement.of(people.filter(is_rehearsal=False))
    fields = agreement.pinned(endpoint, _pinned_providers(study, endpoint))
    if missing := agreement.lacks(endpoint, fields):
        raise InputError(f"The consent form of some players does not name {missing}, so their texts cannot go there.")
    return fields


def _pinned_providers(study: Study, endpoint: Endpoint) -> dict[str, object]:
    """Where the players' consent form named the providers behind an endpoint, their texts go to those alone."""
    live = study.sessions.filter(purpose=Session.Purpose.LIVE).exclude(started_at=None)
    played = [each.settings for each in live] or [own for each in study.conditions.all() for own in each.all_settings]
    fields = [settings.request_fields for settings in played]
    named = list(dict.fromkeys(name for each in fields for name in pinned_providers(endpoint.url, each)))
    return {"provider": {"only": named}} if named else {}
