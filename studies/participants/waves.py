"""Later waves: who is asked to each and when, and beginning and finishing one.

A visit is stored once its person has been told of it. Until then it is worked out from the design, so that a wave
which is added later also reaches those who have finished already. A participant stays at their last step throughout.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import Signal, receiver
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from language.errors import InputError
from studies import signals
from studies.locks import lock
from studies.models import Part, Participant, Protocol, Study, WaveVisit
from studies.parts import parts_of, waves

Status, FINISHED = WaveVisit.Status, Participant.Outcome.FINISHED
OPEN = (Status.DUE, Status.BEGUN)

# Sent with `participant`, inside the transaction in which they finish a wave.
finished = Signal()


def later_waves(study: Study) -> dict[Part, list[Part]]:
    """Return the parts of each later wave, by its first part."""
    return {wave[0]: wave for wave in waves(parts_of(study))[1:]}


def link_to(wave: Part) -> str:
    """The address to which a recruiter's study for this wave leads."""
    return str(settings.SITE_URL) + reverse("join-wave", args=[wave.study.slug, wave.id])


def completion_code(wave: Part) -> str:
    return salted_hmac("completion code", f"wave {wave.id}", algorithm="sha256").hexdigest()[:8].upper()


def visits_in(study: Study) -> list[WaveVisit]:
    """Return a visit for each real participant and each wave to which they are asked."""
    return _visits(study, study.participants.filter(is_rehearsal=False).exclude(seat__session__is_rehearsal=True))


def visits_of(person: Participant) -> list[WaveVisit]:
    return _visits(person.study, Participant.objects.filter(id=person.id))


def _visits(study: Study, people: QuerySet[Participant]) -> list[WaveVisit]:
    if not (later := later_waves(study)):
        return []
    protocol = Protocol.objects.filter(study=study).first() or Protocol()
    finishers = people.filter(Q(outcome=FINISHED) | Q(code_outcome=FINISHED), completed_at__isnull=False)
    rows = finishers.select_related("recruitment_id", "withdrawal").prefetch_related("wave_visits", "seats__session")
    return [visit for person in rows for parts in later.values() if (visit := _visit(person, parts, protocol))]


def _visit(person: Participant, parts: Sequence[Part], protocol: Protocol) -> WaveVisit | None:
    """An edit of the wave can give someone more time or pay than they were told, and never less."""
    assert person.completed_at
    wave = parts[0]
    # A stored visit is still theirs after a new part has been put at the head of its wave.
    stored = [each for each in person.wave_visits.all() if each.wave_id in {part.id for part in parts}]
    if visit := max(stored, key=lambda each: (bool(each.finished_at), bool(each.began_at)), default=None):
        visit.wave = wave
    elif _deletion_before(wave, protocol, has_id=person.source != Participant.Source.OPEN):
        return None
    else:
        opens_at = person.completed_at + timedelta(0 if person.is_rehearsal else wave.after_days)
        visit = WaveVisit(participant=person, wave=wave, opens_at=opens_at, closes_at=opens_at, pay=wave.pay)
    if not visit.finished_at:
        visit.closes_at = max(visit.closes_at, visit.opens_at + timedelta(wave.open_days))
        visit.pay = max(visit.pay, wave.pay)
    # Whoever withdraws or is erased once the wave has opened still counts as asked.
    left = [person.withdrawn_at, getattr(getattr(person, "withdrawal", None), "at", None)]
    return None if not visit.began_at and any(at and at <= visit.opens_at for at in left) else visit


def store(visit: WaveVisit) -> WaveVisit:
    """Fix the times and the pay that the person is about to be told."""
    if visit.pk is None:
        told = {name: getattr(visit, name) for name in ("opens_at", "closes_at", "pay")}
        visit.pk = WaveVisit.objects.get_or_create(participant=visit.participant, wave=visit.wave, defaults=told)[0].pk
    return visit


def is_approved(person: Participant) -> bool:
    """Whether the study's ethical approval covers today. The demo and rehearsals need none."""
    protocol = Protocol.objects.filter(study=person.study_id).first()
    return person.is_rehearsal or protocol is None or protocol.is_current


@transaction.atomic
def begin(visit: WaveVisit) -> None:
    unbegun = WaveVisit.objects.filter(id=store(visit).id, began_at=None)
    if unbegun.update(began_at=timezone.now(), closes_at=visit.closes_at, pay=visit.pay):
        Participant.objects.filter(id=visit.participant_id).update(part=visit.wave.name)


def current_part(visit: WaveVisit) -> Part:
    parts = later_waves(visit.wave.study)[visit.wave]
    return next((part for part in parts if part.name == visit.participant.part), parts[0])


@transaction.atomic
def move_on(visit: WaveVisit, done: Part) -> None:
    """Go to the next part, or finish the wave after its last. Of two tabs or two presses only the first counts."""
    lock(visit.participant)
    visit.participant.refresh_from_db(fields=["part"])
    if current_part(visit) != done:
        return
    parts = later_waves(visit.wave.study)[visit.wave]
    if rest := parts[parts.index(done) + 1 :]:
        Participant.objects.filter(id=visit.participant_id).update(part=rest[0].name)
    elif WaveVisit.objects.filter(id=visit.id, finished_at=None).update(finished_at=timezone.now(), pay=visit.pay):
        Participant.objects.filter(id=visit.participant_id).update(part="")
        finished.send(Participant, participant=visit.participant)
        signals.data_changed.send(Study, study=visit.wave.study)


def attendance(study: Study) -> list[dict[str, str | int]]:
    """Count, for each wave and session, who was invited, began it, finished it, and can still come."""
    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    conditions = dict(study.conditions.values_list("id", "name"))
    for visit in visits_in(study):
        if seat := getattr(visit.participant, "seat", None):
            counts[visit.wave.name, conditions[seat.session.condition_id], seat.session.name].update(
                invited=1,
                returned=int(bool(visit.began_at)),
                finished=int(bool(visit.finished_at)),
                pending=int(visit.status in (Status.UPCOMING, *OPEN)),
            )
    return [dict(zip(("wave", "condition", "session"), key, strict=True)) | dict(each) for key, each in counts.items()]


def _deletion_before(wave: Part, protocol: Protocol, *, has_id: bool) -> str:
    """Name what the protocol has deleted by the time the wave opens, if anything."""
    periods = {"responses": protocol.keep_responses_days, "identifiers": has_id and protocol.keep_identifiers_days}
    return next((f"{what} for {days} days" for what, days in periods.items() if days and days <= wave.after_days), "")


def protocol_warnings(study: Study) -> Iterator[str]:
    """Describe each way in which the protocol stands in the way of a later wave."""
    if not (later := later_waves(study)) or not (protocol := Protocol.objects.filter(study=study).first()):
        return
    for wave in later:
        if kept := _deletion_before(wave, protocol, has_id=True):
            who = "Nobody is" if kept.startswith("responses") else "Only people from the open link are"
            yield f"“{wave}” opens after {wave.after_days} days, and the protocol keeps {kept}. {who} asked to it."
        elif timezone.now().date() + timedelta(wave.after_days + wave.open_days) > protocol.expires_on:
            yield (
                f"The approval expires on {protocol.expires_on}, before “{wave}” closes for someone who finishes "
                "today. Nobody can begin it after that day."
            )


def heir_of(part: Part) -> Part | None:
    """Return the part that stands for this one's wave once it is removed, if there is another."""
    wave = next((parts for parts in later_waves(part.study).values() if part in parts), [])
    return next((each for each in wave if each != part), None)


@receiver(signals.part_removing)
def keep_visited_wave(part: Part, **_: object) -> None:
    """The invitations to a wave pass to its next part. One that someone has begun keeps at least that."""
    if heir := heir_of(part):
        part.visits.exclude(participant__wave_visits__wave=heir).update(wave=heir)
    if part.visits.filter(participant__is_rehearsal=False).exclude(began_at=None, listing_id="").exists():
        raise InputError(f"People have begun “{part}” or have been invited to it on Prolific, so it cannot be removed.")
