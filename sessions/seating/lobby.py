"""The lobby: who is present, when a session starts, who gets a seat, and who goes home."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Least
from django.dispatch import receiver
from django.utils import timezone

from language.errors import InputError
from sessions import signals
from sessions.agents.checks import check_condition
from sessions.engine import outages, rounds
from sessions.engine.embedders import check_embedder
from sessions.models import Draw, Seat, Session
from sessions.seating import itinerary, matching, schedule
from sessions.seating.lifecycle import open_session, start_session
from studies import jobs
from studies.access import Right, require
from studies.locks import locking, locking_free
from studies.models import Condition, Participant, Recruitment, Study, User
from studies.participants import steps
from studies.participants.recruitment import recruitment_of
from studies.participants.steps import BEFORE_GAME, BETWEEN_GAMES, Outcome, Step

PRESENCE = timedelta(seconds=10)  # a waiting page polls every second
STILL_READING = timedelta(seconds=45)  # any other page polls every five seconds
MOST_STARTS_AT_ONCE = 10  # The clock has deadlines to keep meanwhile.
MAX_OWN_SESSIONS = 20  # of the demo, at the same time


def open_next(actor: User | None, study: Study, condition: Condition | None = None) -> Session:
    """Open the schedule's next session, or one of a named condition, once its endpoints pass their check.

    The check's warnings stay in the session's alert until it starts.
    """
    require(actor, Right.RUN, study)
    chosen = condition or schedule.next_entry(study).condition
    if not chosen.settings.humans:
        raise InputError(f"The condition {chosen.name!r} has no seat for a person. Run it as a simulation.")
    check_embedder(chosen)
    warnings = check_condition(actor, chosen)
    with transaction.atomic():
        entry = None if condition else schedule.next_entry(study)
        if entry and entry.condition != chosen:
            raise InputError("Someone else has just opened a session. Look at the lobby before you open another.")
        session = open_session(actor, chosen)
        session.alert = " ".join(warnings)[:1000]
        session.save(update_fields=["alert"])
        if entry:
            entry.session = session
            entry.save(update_fields=["session"])
    return session


def open_sessions(study: Study) -> QuerySet[Session]:
    """Return the sessions in their lobby, in the order in which they fill."""
    return study.sessions.filter(status=Session.Status.LOBBY, purpose=Session.Purpose.LIVE).order_by("id")


def waiting(study: Study) -> QuerySet[Participant]:
    return study.participants.filter(step=Step.LOBBY, is_rehearsal=False)


def is_present(participant: Participant) -> bool:
    return participant.seen_at is not None and participant.seen_at >= timezone.now() - PRESENCE


def _present(study: Study, now: datetime) -> QuerySet[Participant]:
    return waiting(study).filter(seen_at__gte=now - PRESENCE).order_by("pseudonym")


def deadline(participant: Participant, recruitment: Recruitment) -> datetime:
    return (participant.ready_at or timezone.now()) + timedelta(minutes=recruitment.wait_minutes)


def enter(participant: Participant) -> None:
    """Begin the wait, which for a booked slot counts from its start. A rehearsal and the demo begin at once."""
    study = participant.study
    if participant.is_rehearsal:
        condition = participant.rehearsed_condition or schedule.next_entry(study).condition
        check_embedder(condition)
    with outages.between_heartbeats():
        now = outages.steady_now()
        ready_at = max(now, participant.slot.starts_at) if participant.slot else now
        if not steps.move(participant, Step.LOBBY, ready_at=ready_at, seen_at=now):
            return
        if participant.is_rehearsal:
            _seat(None, open_session(None, condition, Session.Purpose.REHEARSAL), [participant])
        elif recruitment_of(study).plays_at_once and not open_sessions(study).exists():
            _play_alone(participant)


@transaction.atomic
def _play_alone(participant: Participant) -> None:
    study = participant.study
    alone = next((each for each in study.conditions.all() if each.settings.humans == 1), None)
    under_way = study.sessions.filter(status__in=[Session.Status.WAITING, Session.Status.RUNNING])
    has_room = under_way.order_by().values("name").distinct().count() < MAX_OWN_SESSIONS
    if alone and has_room and steps.lock_at_step(participant):
        _seat(None, open_session(None, alone), [participant])


def _seat(actor: User | None, session: Session, people: Sequence[Participant]) -> Session:
    """Give them their seats, and send them to the session's first part."""
    step, part = itinerary.first_stop(session)
    session = start_session(actor, session, people, at_once=step == Step.GAME)
    Participant.objects.filter(id__in=[each.id for each in people]).update(step=step, part=part)
    for each in people:
        each.step, each.part = step, part
    return session


def heading_for_a_game() -> Q:
    """Select the participants who have a seat, and are on their way to a game that has not begun."""
    seats = Seat.objects.filter(session__status=Session.Status.WAITING, left_at=None)
    return Q(step__in=BETWEEN_GAMES, id__in=seats.values("participant"))


def call_in(*people: Participant) -> None:
    """A sign of life. Whoever comes back after their wait ran out may wait afresh, if a session is open."""
    now = timezone.now()
    for participant in people:
        if participant.step == Step.LOBBY and not is_present(participant):
            study = participant.study
            lapsed = deadline(participant, recruitment_of(study)) + PRESENCE
            if now > lapsed and outages.last_served(now) > lapsed and open_sessions(study).exists():
                waiting_since = Participant.objects.filter(id=participant.id, ready_at=participant.ready_at)
                waiting_since.filter(step=Step.LOBBY).update(ready_at=now)
                participant.ready_at = now
        participant.seen_at = now
    # Someone who is being moved on is passed over: waiting for them, with others' rows held, could deadlock.
    watched = Participant.objects.filter(id__in=[each.id for each in people], step__in=[*BEFORE_GAME, *BETWEEN_GAMES])
    with transaction.atomic():
        Participant.objects.filter(id__in=locking_free(watched).values("id")).update(seen_at=now)


def step_out(participant: Participant) -> None:
    """The tab was closed, so their last sign of life counts as too old at once."""
    lapsed = timezone.now() - PRESENCE - timedelta(seconds=1)
    Participant.objects.filter(id=participant.id, step=participant.step, seen_at__gt=lapsed).update(seen_at=lapsed)


def let_go_of_absent(study: Study, *, spare_early_leavers: bool = False) -> None:
    """End the waits that ran out with the tab closed, which are paid like any other.

    An early leaver was gone by the middle of their wait. If spared, they can come back and wait afresh.
    """
    now, wait = timezone.now(), timedelta(minutes=recruitment_of(study).wait_minutes)
    absent = waiting(study).filter(ready_at__lte=now - wait).exclude(seen_at__gte=now - PRESENCE)
    if spare_early_leavers:
        absent = absent.exclude(seen_at__lt=F("ready_at") + wait / 2)
    for participant in absent:
        _time_out(participant, wait)


def _time_out(participant: Participant, wait: timedelta) -> None:
    """End a wait that has run out. Only time in which the site was serving counts."""
    with outages.between_heartbeats():
        if Participant.objects.filter(id=participant.id, ready_at__lte=outages.last_served(timezone.now()) - wait):
            steps.leave(participant, Outcome.LOBBY_TIMEOUT)


@receiver(signals.time_skipped)
def move_waits(start: datetime, end: datetime, **_: object) -> None:
    """Everyone keeps the wait that they had left. A booked slot that is still to come keeps its time."""
    in_lobby, step = Participant.objects.filter(step=Step.LOBBY), end - start
    in_lobby.exclude(slot__starts_at__gt=max(start, end)).update(ready_at=Least("ready_at", start) + step)
    watched = Q(step=Step.LOBBY) | heading_for_a_game() | Q(step__in=BEFORE_GAME, seen_at__gt=end)
    Participant.objects.filter(watched).update(seen_at=Least("seen_at", start) + step)


def start_now(actor: User | None, session: Session) -> Session:
    """Start with those who are present, leaving any other seats empty."""
    require(actor, Right.RUN, session.study)
    return _start(actor, session, _present(session.study, timezone.now()))


def _start(actor: User | None, session: Session, present: QuerySet[Participant], fewest: int = 0) -> Session:
    now, study = timezone.now(), session.study
    with rounds.locked(session.id) as session:
        people = list(locking(present))
        if len(people) < fewest:
            return session
        seated, _ = matching.choose(session, people)
        session = _seat(actor, session, seated)
        Session.objects.filter(id=session.id).update(alert="")
        names = {"present": [each.pseudonym for each in people], "seated": [each.pseudonym for each in seated]}
        Draw.objects.update_or_create(session=session, defaults={"drawn_at": now, **names})
        if not open_sessions(study).exists() and not recruitment_of(study).plays_at_once:
            _send_home(study, now, {each.slot_id for each in people})
    return session


def _send_home(study: Study, now: datetime, slots: set[int | None]) -> None:
    """With no further session open, those without a seat and those still reading are surplus."""
    reading = Q(step__in=[Step.BEFORE, Step.INSTRUCTIONS], seen_at__gte=now - STILL_READING)
    left_over = study.participants.filter(reading | Q(step=Step.LOBBY, seen_at__gte=now - PRESENCE), is_rehearsal=False)
    for participant in left_over.select_related("slot"):
        if participant.slot is None or participant.slot_id in slots or participant.slot.starts_at <= now:
            steps.leave(participant, Outcome.SURPLUS)


def attend(study: Study) -> None:
    """Start the open session if it can start, and let go of those who have waited long enough."""
    now, recruitment = timezone.now(), recruitment_of(study)
    present = _present(study, now).filter(ready_at__lte=now)
    people, session = list(present), open_sessions(study).first()
    let_go_of_absent(study, spare_early_leavers=session is not None)
    if not people:
        return
    served = outages.last_served(now)
    if session is None and recruitment.plays_at_once:
        for participant in people:
            _play_alone(participant)
    elif session is not None:
        try:
            if _call_roll(session, recruitment, present.all(), now, served):
                return
        except InputError as error:
            Session.objects.filter(id=session.id).update(alert=f"The session could not start. {error}"[:1000])
    for participant in people:
        if participant.step == Step.LOBBY and deadline(participant, recruitment) <= served:
            _time_out(participant, timedelta(minutes=recruitment.wait_minutes))


def _first_deadline(people: Sequence[Participant], recruitment: Recruitment) -> datetime:
    return min((deadline(each, recruitment) for each in people), default=timezone.now())


def _call_roll(
    session: Session, recruitment: Recruitment, present: QuerySet[Participant], now: datetime, served: datetime
) -> bool:
    """Whether enough people are there. The start waits until each has called in again, so a dead tab gets no seat."""
    people, settings = list(present), session.settings
    first_deadline = _first_deadline(people, recruitment)
    needed = settings.humans
    if recruitment.short_start and first_deadline <= served:
        needed = min(needed, max(recruitment.short_start, settings.min_humans, 2 - settings.seats + settings.humans))
    if len(people) < needed or matching.awaits_mix(session, people, first_deadline, served):
        Draw.objects.filter(session=session, drawn_at=None).delete()
        return False
    gathered = max(now, min(now + timedelta(seconds=recruitment.gather_seconds), first_deadline))
    draw, _ = Draw.objects.get_or_create(session=session, defaults={"called_at": gathered})
    if draw.called_at and draw.called_at > gathered + outages.OUTAGE:  # The system clock has stepped back.
        draw.called_at = gathered
        draw.save(update_fields=["called_at"])
    answered = present.filter(seen_at__gte=draw.called_at)
    if set(answered) == set(people) and _start(None, session, answered.all(), needed).status != Session.Status.LOBBY:
        # One roll call fills as many sessions as it can, or a crowd would arrive faster than it is seated.
        for following in open_sessions(session.study)[: 0 if recruitment.gather_seconds else MOST_STARTS_AT_ONCE - 1]:
            rest, seats = list(answered.all()), following.settings.humans
            if len(rest) < seats or matching.awaits_mix(following, rest, _first_deadline(rest, recruitment), served):
                break
            Draw.objects.update_or_create(session=following, defaults={"called_at": draw.called_at})
            try:
                _start(None, following, answered.all(), seats)
            except InputError:  # It says why once it is next in line.
                break
    return True


@receiver(signals.clock_ticked)
def attend_all(**_: object) -> None:
    in_lobby = Participant.objects.filter(step=Step.LOBBY, is_rehearsal=False)
    jobs.for_each("Attending to the lobby", Study.objects.filter(id__in=in_lobby.values("study")), attend)
