"""Booking a time slot."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone
from icalendar import Alarm, Calendar, Event

from studies.locks import lock
from studies.models import Participant, Study, TimeSlot
from studies.participants.recruitment import recruitment_of
from studies.participants.wording import words

EARLY = timedelta(minutes=15)  # how long before its start a slot lets people in


def default_places(study: Study) -> int:
    """A slot's default size. It is the same for all, so that it says nothing of the condition to be played."""
    largest = max((condition.settings.humans for condition in study.conditions.all()), default=0)
    return int(largest + recruitment_of(study).over_recruitment)


def free_slots(study: Study) -> list[TimeSlot]:
    places = default_places(study)
    coming = study.slots.filter(starts_at__gt=timezone.now()).order_by("starts_at")
    counted = coming.annotate(booked=Count("participants", filter=Q(participants__outcome="")))
    return [slot for slot in counted if slot.booked < (places if slot.places is None else slot.places)]


@transaction.atomic
def book(participant: Participant, slot_id: str) -> bool:
    """Take a place, in exchange for any that they hold. False if the slot is full or gone."""
    lock(participant.study)  # one booking at a time
    slot = next((slot for slot in free_slots(participant.study) if str(slot.id) == slot_id), None)
    return bool(slot and Participant.objects.filter(id=participant.id, step=participant.step).update(slot=slot))


def is_due(slot: TimeSlot | None) -> bool:
    return slot is not None and timezone.now() >= slot.starts_at - EARLY


def is_missed(slot: TimeSlot | None) -> bool:
    if slot is None:
        return False
    return timezone.now() > slot.starts_at + timedelta(minutes=recruitment_of(slot.study).wait_minutes)


def calendar_file(participant: Participant, slot: TimeSlot) -> bytes:
    """One event. Its id is the participant's, so a calendar replaces it after a change of slot."""
    times = {participant.pseudonym: (slot.starts_at, timedelta(minutes=slot.minutes))}
    return calendar_of(participant, words(participant.study)["booking"]["event"], times, reminder=EARLY)


def calendar_of(
    participant: Participant, title: str, times: Mapping[str, tuple[datetime, timedelta]], reminder: timedelta
) -> bytes:
    """Return a calendar whose events lead to their personal link. `times` has each one's start and length, by id."""
    calendar, link = Calendar.new(prodid="-//Commonground//EN"), participant.link
    for uid, (start, length) in times.items():
        event = Event.new(uid=f"{uid}@commonground", summary=title, description=link, start=start, end=start + length)
        event.add("url", link)
        alarm = Alarm()
        for name, value in (("action", "DISPLAY"), ("description", title), ("trigger", -reminder)):
            alarm.add(name, value)
        event.add_component(alarm)
        calendar.add_component(event)
    return bytes(calendar.to_ical())
