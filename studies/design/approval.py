"""What a study's protocol allows. Each check refuses with an InputError; the demo is exempt."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from language.errors import InputError
from studies.endpoints import find_endpoint
from studies.models import Endpoint, Protocol, Study
from studies.parts import conditions_of
from studies.request_cache import once_per_design
from studies.schema import GameSettings, schema_of


@dataclass(frozen=True)
class Clearance:
    """What a study has on record. Its checks make no query, so a checklist can put them to many studies at once."""

    is_demo: bool
    protocol: Protocol | None = None
    endpoint_ids: Collection[int] = ()
    has_consent_form: bool = False

    @classmethod
    def of(cls, study: Study) -> "Clearance":
        if study.origin == Study.Origin.DEMO:
            return cls(is_demo=True)
        protocol, approved = Protocol.objects.filter(study=study).first(), approved_endpoints(study)
        return cls(False, protocol, set(approved.values_list("id", flat=True)), study.consent_versions.exists())

    def check_protocol(self, settings: GameSettings, endpoints: Iterable[Endpoint]) -> None:
        if self.is_demo:
            return
        if (protocol := self.protocol) is None:
            raise InputError("The study has no ethical approval on record. Add its protocol first, or rehearse.")
        if protocol.approved_on > timezone.now().date():
            raise InputError(f"The study's approval begins only on {protocol.approved_on}.")
        if not protocol.is_current:
            raise InputError(f"The study's approval expired on {protocol.expires_on}.")
        if not protocol.incomplete_disclosure and (deception := next(iter(settings.deceptions.values()), None)):
            raise InputError(f"{deception}, and the protocol does not approve incomplete disclosure.")
        for endpoint in endpoints:
            if endpoint.id not in self.endpoint_ids:
                raise _not_allowed(endpoint)

    def check_design(self, settings: GameSettings, endpoints: Iterable[Endpoint]) -> None:
        self.check_protocol(settings, endpoints)
        if not (self.is_demo or self.has_consent_form):
            raise InputError("The study has no consent form. Publish one before real participants take part.")

    def check_recruiting(self, conditions: Iterable[GameSettings], find: Callable[[str], Endpoint]) -> None:
        """Refuse a study that may not yet ask anyone to consent. Give the settings of every game of each condition."""
        if self.is_demo:
            return
        kinds = {(*each.deceptions, *sorted(each.endpoint_names)): each for each in conditions if each.humans}
        if not kinds:
            raise InputError("The study has no condition with seats for people.")
        for settings in kinds.values():
            self.check_design(settings, map(find, settings.endpoint_names))


def _not_allowed(endpoint: Endpoint) -> InputError:
    return InputError(f"The protocol does not allow the endpoint {endpoint.name!r} to receive participants' text.")


def approved_endpoints(study: Study) -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(protocols__study=study)


def check_endpoint(study: Study, endpoint: Endpoint) -> None:
    """Refuse to send people's texts to an unapproved endpoint. Any will do without a protocol or real people."""
    is_bound = Protocol.objects.filter(study=study).exists() or study.participants.filter(is_rehearsal=False).exists()
    if study.origin != Study.Origin.DEMO and is_bound and endpoint not in approved_endpoints(study):
        raise _not_allowed(endpoint)


def check_design(study: Study, settings: GameSettings, endpoints: Iterable[Endpoint]) -> None:
    """Refuse settings or endpoints that real participants may not play with."""
    Clearance.of(study).check_design(settings, endpoints)


@once_per_design
def check_recruiting(study: Study) -> None:
    """Before anyone is asked to consent."""
    conditions = conditions_of(study)
    for game, _ in (game for condition in conditions for game in condition.stored_games):
        schema_of(game)
    if study.origin != Study.Origin.DEMO:
        Clearance.of(study).check_recruiting((game for each in conditions for game in each.all_settings), find_endpoint)
