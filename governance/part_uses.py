"""Whatever names a part follows its renaming. Data, and people on their way, keep the parts as they are."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from governance import deleting
from language.errors import InputError
from questionnaires.building import is_answered
from sessions.models import Session
from sessions.sweeps.sweeps import UNENDED
from studies.models import Part, Participant, Study
from studies.signals import data_changed, part_removing, part_renamed, visit_changing

Step = Participant.Step

MAY_COME_BACK = timedelta(minutes=30)
ANOTHER_WAY = "To change it anyway, download the study's file and load it as a new study."


def _seated(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Keep the rows of the sessions that have drawn their players."""
    return sessions.exclude(name__in=sessions.filter(first=None, seats=None).values("name"))


def _taking(sessions: QuerySet[Session], name: str) -> QuerySet[Session]:
    """Keep the rows of the sessions whose visit has the part."""
    rows = sessions.values_list("name", "part", "design__parts")
    return sessions.filter(name__in={session for session, own, parts in rows if name in (own, *(parts or ()))})


def _has_data(study: Study, name: str, part: Part) -> bool:
    is_played = _taking(_seated(deleting.real_sessions(study)), name).exists()
    return is_played or (bool(name) and any(map(is_answered, part.questionnaires.all())))


@receiver(visit_changing)
def keep_while_played(study: Study, **_: object) -> None:
    playing = _seated(study.sessions.filter(is_rehearsal=False)).filter(ended_at=None).first()
    if playing or study.sweeps.filter(status__in=UNENDED).exists():
        what = f"the session {playing}" if playing else "a simulation"
        raise InputError(f"The parts and their order cannot change until {what} has ended.")
    lately = timezone.now() - MAY_COME_BACK
    people = study.participants.filter(Q(seen_at__gte=lately) | Q(consented_at__gte=lately), is_rehearsal=False)
    if count := people.filter(outcome="").exclude(step__in=[Step.DEBRIEF, Step.EXIT]).count():
        raise InputError(
            f"The parts and their order cannot change while people are going through them ({count:,} now). "
            "Close the study to newcomers, and wait until they have left."
        )


@receiver(part_renamed)
def follow_the_name(study: Study, old_name: str, name: str, **_: object) -> None:
    """A session's draws follow from its parts' names, so only rehearsals and open lobbies take a new one."""
    if _has_data(study, old_name, part := study.parts.get(name=name)):
        what = f"“{part}” has data under its name, which stays" if old_name else "The study was played without parts"
        raise InputError(f"{what}. {ANOTHER_WAY}")
    for session in _taking(study.sessions.all(), old_name):
        session.part = name if session.part == old_name else session.part
        session.design["parts"] = [name if each == old_name else each for each in session.design.get("parts", [""])]
        session.save(update_fields=["part", "design"])
    at_it = study.participants.filter(part=old_name)
    (at_it if old_name else at_it.filter(step__in=[Step.INSTRUCTIONS, Step.LOBBY, Step.GAME])).update(part=name)
    data_changed.send(Study, study=study)


@receiver(part_removing)
def keep_with_data(part: Part, **_: object) -> None:
    """The rehearsals that took the part go with it, as they do with a condition."""
    study = part.study
    if _has_data(study, part.name, part):
        raise InputError(f"“{part}” cannot be removed, as players have been through it. {ANOTHER_WAY}")
    if ids := list(_taking(_seated(study.sessions.all()), part.name).values_list("id", flat=True)):
        deleting.set_aside(Session.objects.filter(id__in=ids))
        data_changed.send(Study, study=study)
    study.participants.filter(part=part.name).update(part="")
