"""Where a replay may send a session's texts. This is asked before it starts, and again before each call."""

from collections.abc import Mapping

from language.errors import InputError
from sessions.models import Session
from studies.design.approval import check_endpoint
from studies.models import Endpoint, Participant
from studies.participants.consent import Agreement


def agreement_of(source: Session) -> Agreement:
    """An erased person has left no text that could be sent."""
    people = Participant.objects.filter(seat__session__in=source.games, is_rehearsal=False, withdrawal=None)
    return Agreement.of(people)


def check_source(source: Session, endpoint: Endpoint, request_fields: Mapping[str, object]) -> None:
    """Refuse an endpoint that the protocol or a player's consent does not cover. A simulation holds nobody's text."""
    if source.purpose == Session.Purpose.SIMULATION:
        return
    check_endpoint(source.study, endpoint)
    if missing := agreement_of(source).lacks(endpoint, request_fields):
        raise InputError(
            f"The consent form of the people in {source.name} does not name {missing}, so their texts cannot go there."
        )


def check_branch(branch: Session, endpoint: Endpoint) -> None:
    kept = Session.objects.filter(branches=branch, branches__study__discard_after=None).select_related("study")
    if (source := kept.first()) is None:
        raise InputError("The replay of this session has been deleted.")
    check_source(source, endpoint, branch.settings.request_fields)
