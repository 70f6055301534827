"""Having Prolific recruit only while the lobby has use for people.

Prolific refills each returned place of an active study, so people who were sent home would be replaced without end.
A study that was full refills none until it is started again.
"""

from datetime import timedelta

from django.utils import timezone

from payments import suspension
from payments.prolific import api, listings
from payments.prolific.api import ACTIVE, COMPLETED, DRAFT, FULL, PAUSED
from payments.prolific.models import ProlificStudy
from payments.prolific.tokens import connect
from sessions.seating.lobby import open_sessions
from studies import audit, jobs
from studies.models import Study
from studies.participants.booking import free_slots
from studies.participants.recruitment import recruitment_of

JOB = "Starting and pausing recruiting on Prolific"
READ_EVERY = timedelta(seconds=30)
PATIENCE_SECONDS = 5


def wants_people(study: Study) -> bool:
    rules = recruitment_of(study)
    if rules.booking:
        return rules.is_open and bool(free_slots(study))
    return rules.is_open and (rules.plays_at_once or open_sessions(study).exists())


def _may_be_out_of_step(listing: ProlificStudy, is_wanted: bool) -> bool:
    if not is_wanted:
        return listing.status == ACTIVE
    return listing.paused_here or listing.read_at is None or abs(timezone.now() - listing.read_at) >= READ_EVERY


def due() -> list[Study]:
    """The studies to ask Prolific about now. A suspended one may be a copy of one that another site runs."""
    followed = ProlificStudy.objects.exclude(remote_id="").exclude(status=COMPLETED).exclude(study__prolific_token=None)
    rows = followed.filter(wave=None, study__in=Study.objects.filter(payment_suspension=None)).select_related("study")
    return list({each.study: None for each in rows if _may_be_out_of_step(each, wants_people(each.study))})


def follow_lobbies() -> None:
    jobs.for_each(JOB, due(), _follow)


def _follow(study: Study) -> None:
    prolific, is_newest = connect(None, study, PATIENCE_SECONDS), True
    for listing in reversed(listings.of_study(study)):
        if listing.status != COMPLETED:
            _bring_in_step(prolific, listing, is_newest)
        is_newest = is_newest and listing.status == DRAFT


def _bring_in_step(prolific: api.Prolific, listing: ProlificStudy, is_newest: bool) -> None:
    """A draft is never published, and a pause that was made on Prolific is left alone. So is a full, earlier study."""
    row = ProlificStudy.objects.filter(id=listing.id)
    if (found := listings.fetch(prolific, listing)) is None:
        row.update(read_at=timezone.now())
        return
    is_wanted = wants_people(listing.study)
    may_start = (found.status == PAUSED and listing.paused_here) or (found.status == FULL and is_newest)
    if found.status == ACTIVE and not is_wanted:
        row.update(paused_here=True)  # first, since a request that gets no answer may have worked
        found.status = prolific.transition(listing.remote_id, "PAUSE")
        audit.record(None, "Prolific recruiting paused", listing.study, name=listing.name)
    elif is_wanted and may_start and prolific.places_taken(listing.remote_id) < (found.total_available_places or 0):
        found.status = prolific.transition(listing.remote_id, "START")
        audit.record(None, "Prolific recruiting started", listing.study, name=listing.name)
    if found.status != PAUSED:
        row.update(paused_here=False)
    listings.store(listing, found)


def state_of(listing: ProlificStudy, is_wanted: bool) -> str:
    """A sentence on why it recruits or does not."""
    if listing.status == PAUSED and not listing.paused_here:
        return "It was paused on Prolific, by you or because its screen-outs are used up. Start it again there."
    if listing.status in (DRAFT, COMPLETED):
        return ""
    if suspension.is_suspended(listing.study):
        return "The site neither starts nor pauses it while payment is suspended."
    if not is_wanted:
        return "It recruits only while a session is open here, or a time slot has room."
    return "It recruits while it has free places. The site pauses it when the last open session starts."
