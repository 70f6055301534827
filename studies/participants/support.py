"""The support chat, and the flags for pastes and focus losses."""

from datetime import timedelta

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone
from django.utils.translation import gettext

from language.errors import InputError
from studies import audit
from studies.access import Right, require
from studies.models import ActivityFlag, Participant, Study, SupportMessage, User

MAX_MESSAGE = 2000
MAX_MESSAGES_PER_MINUTE = 20
MAX_MESSAGES = 1000
MAX_FLAGS = 2000


def _checked(text: str) -> str:
    if not (text := text.strip()):
        raise InputError(gettext("Please write a message first."))
    if "\0" in text or len(text) > MAX_MESSAGE:
        raise InputError(gettext("A message is plain text of {limit} characters at most.").format(limit=MAX_MESSAGE))
    return text


def ask(participant: Participant, text: str) -> SupportMessage:
    sent = participant.messages.filter(from_researcher=False)
    if sent.filter(sent_at__gt=timezone.now() - timedelta(minutes=1)).count() >= MAX_MESSAGES_PER_MINUTE:
        raise InputError(gettext("That is a lot of messages. Please wait a minute."))
    if sent.count() >= MAX_MESSAGES:
        raise InputError(gettext("The chat holds {limit} messages at most.").format(limit=MAX_MESSAGES))
    return participant.messages.create(text=_checked(text), sent_at=timezone.now())


@transaction.atomic
def reply(actor: User | None, participant: Participant, text: str) -> SupportMessage:
    require(actor, Right.RUN, participant.study)
    audit.record(actor, "support message sent", participant.study, participant=participant.pseudonym)
    return participant.messages.create(text=_checked(text), from_researcher=True, sent_at=timezone.now())


def allows_flags(participant: Participant) -> bool:
    """Whether the last form that they agreed to says so."""
    return bool(participant.consents.values_list("version__flags_activity", flat=True).order_by("id").last())


def flag(participant: Participant, kind: str, round_number: int, part: str = "") -> None:
    if kind in ActivityFlag.Kind.values and allows_flags(participant) and participant.flags.count() < MAX_FLAGS:
        participant.flags.create(kind=kind, round=round_number, part=part)


def unanswered(study: Study) -> QuerySet[Participant]:
    """The participants who had the last word in their chat."""
    last = SupportMessage.objects.filter(participant=OuterRef("pk")).order_by("-id").values("from_researcher")[:1]
    return study.participants.alias(is_answered=Subquery(last)).filter(is_answered=False)
