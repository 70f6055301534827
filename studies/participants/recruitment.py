"""How people come into a study, once each, and the codes with which they leave."""

import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from urllib.parse import quote

from django.conf import settings
from django.db import IntegrityError, transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from language.errors import InputError
from studies import audit
from studies.access import Right, require
from studies.locks import short_transaction
from studies.models import Condition, LinkParameter, Participant, Recruitment, RecruitmentId, Study, User
from studies.participants import earlier_studies
from studies.recruiters import RECRUITERS, recruiter_of
from studies.request_cache import once_per_design

Source, Outcome = Participant.Source, Participant.Outcome

MAX_ARRIVALS_PER_MINUTE = 1000
MAX_INVITATIONS = 5000
INVITED_AT_ONCE = 100
PLAIN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,199}")


class NotAdmitted(InputError):
    """The message names the text of the wording's `closed` group that explains it."""


@once_per_design
def recruitment_of(study: Study) -> Recruitment:
    return next(iter(Recruitment.objects.filter(study=study)), None) or Recruitment(study_id=study.id)


def join_link(study: Study) -> str:
    return str(settings.SITE_URL) + reverse("join", args=[study.slug])


def read_link(study: Study, query: Mapping[str, str]) -> RecruitmentId | None:
    """The id that a link carries, unsaved. Names of parameters are read in any case."""
    given = {name.lower(): value.strip() for name, value in query.items()}
    for source, recruiter in RECRUITERS.items():
        if (name := recruiter.id_parameter) in given:
            if not PLAIN_ID.fullmatch(given[name]):  # such as a placeholder that the platform did not fill in
                raise NotAdmitted("broken_link")
            found = RecruitmentId(study=study, source=source, value=given[name])
            if source == Source.PROLIFIC:
                more = [given.get(each, "") for each in ("study_id", "session_id")]
                found.prolific_study, found.prolific_session = (
                    each if PLAIN_ID.fullmatch(each) else "" for each in more
                )
            return found
    return None


def known(link: RecruitmentId) -> Participant | None:
    return Participant.objects.filter(
        recruitment_id__study=link.study_id, recruitment_id__source=link.source, recruitment_id__value=link.value
    ).first()


def check_new(study: Study, link: RecruitmentId | None) -> None:
    """Refuse someone who took part in a study that this one excludes."""
    if earlier_studies.took_part(recruitment_of(study), link):
        raise NotAdmitted("took_part")


def keep_parameters(participant: Participant, query: Mapping[str, str]) -> None:
    """Store the printable beginning of each named parameter of their link. The first value stands."""
    given = {name.lower(): "".join(filter(str.isprintable, value)).strip() for name, value in query.items()}
    kept = [
        LinkParameter(participant=participant, name=name, value=value[: LinkParameter.MAX_LENGTH])
        for name in recruitment_of(participant.study).link_parameters
        if (value := given.get(name.lower()))
    ]
    LinkParameter.objects.bulk_create(kept, ignore_conflicts=True)


def admit(study: Study, link: RecruitmentId | None) -> Participant:
    """Create a participant. Two requests that carry the same id at the same moment get the same one."""
    recruitment, source = recruitment_of(study), link.source if link else Source.OPEN
    if not recruitment.is_open:
        raise NotAdmitted("not_open")
    if recruitment.admits not in (Recruitment.Admits.ANYONE, source):
        raise NotAdmitted("broken_link")
    recent = study.participants.filter(created_at__gt=timezone.now() - timedelta(minutes=1))
    if recent.exclude(source=Source.INVITATION).count() >= MAX_ARRIVALS_PER_MINUTE:
        raise NotAdmitted("busy")
    try:
        with transaction.atomic():
            if not recruitment_of(study).is_open:  # The reading above may be older than the closing.
                raise NotAdmitted("not_open")
            participant = Participant.objects.create(study=study, source=source)
            if link:
                link.participant = participant
                link.save()
    except IntegrityError:
        if link and (first := known(link)):
            return first
        raise
    return participant


def invite(actor: User | None, study: Study, names: Iterable[str]) -> int:
    """Make a personal link for each name or address that has none. Returns how many are new."""
    require(actor, Right.IDENTIFIERS, study)
    wanted = {name.strip().casefold(): name.strip() for name in names if name.strip()}
    if len(wanted) > MAX_INVITATIONS:
        raise InputError(f"Invite {MAX_INVITATIONS:,} people at most at a time.")
    if any(len(name) > 200 for name in wanted.values()):
        raise InputError("A name or address may have 200 characters at most. Write one a line.")
    names = list(wanted.values())
    starts = range(0, len(names) or 1, INVITED_AT_ONCE)
    return sum(_invite(actor, study, names[start : start + INVITED_AT_ONCE]) for start in starts)


@short_transaction()
def _invite(actor: User | None, study: Study, names: list[str]) -> int:
    """If a long list is cut short, sending it again invites the rest."""
    wanted = {name.casefold(): name for name in names}
    for value in study.recruitment_ids.filter(source=Source.INVITATION).values_list("value", flat=True):
        wanted.pop(value.casefold(), None)
    people = Participant.objects.bulk_create(
        Participant(study=study, source=Source.INVITATION, step=Participant.Step.INVITED) for _ in wanted
    )
    RecruitmentId.objects.bulk_create(
        RecruitmentId(study=study, participant=person, source=Source.INVITATION, value=name)
        for person, name in zip(people, wanted.values(), strict=True)
    )
    audit.record(actor, "people invited", study, count=len(people))
    return len(people)


@transaction.atomic
def set_open(actor: User | None, study: Study, *, is_open: bool) -> None:
    require(actor, Right.RUN, study)
    Recruitment.objects.update_or_create(study=study, defaults={"is_open": is_open})
    audit.record(actor, "recruitment opened" if is_open else "recruitment closed", study)


@transaction.atomic
def rehearse(actor: User | None, condition: Condition) -> Participant:
    """A stand-in with whom a researcher walks the path. Scripted players take the other people's seats."""
    require(actor, Right.RUN, condition.study)
    if not condition.settings.humans:
        raise InputError(f"The condition {condition.name!r} has no seat for a person.")
    audit.record(actor, "rehearsal begun", condition.study, condition=condition.name)
    return Participant.objects.create(study=condition.study, is_rehearsal=True, rehearsed_condition=condition)


def completion_code(study: Study, outcome: str) -> str:
    """The study's own code for the outcome, or else one that cannot be guessed from the others."""
    own: str = getattr(recruitment_of(study), f"code_{outcome}")
    return own or salted_hmac("completion code", f"{study.id} {outcome}", algorithm="sha256").hexdigest()[:8].upper()


def return_url(participant: Participant) -> str:
    """The URL that the last page links to. SONA's and Connect's grant the reward, so they must be earned."""
    study = participant.study
    if code_url := recruiter_of(participant.source).code_url:
        return code_url + completion_code(study, participant.completion_outcome)
    if participant.source == Source.CONNECT:
        return recruitment_of(study).connect_url(participant.completion_outcome)
    link = RecruitmentId.objects.filter(participant=participant, source=Source.SONA).first()
    if link and (participant.ready_at or hasattr(participant, "seat")):
        return re.sub(r"(?<=survey_code=)[^&#]*", quote(link.value), recruitment_of(study).sona_credit_url)
    return ""
