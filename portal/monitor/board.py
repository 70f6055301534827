"""What the live monitor shows of a session."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min, Q
from django.utils import timezone

from analysis.curves import curve_limits, curve_note, curve_points
from calls.models import CALLED_ENDPOINT, ModelCall
from portal.monitor import talk
from portal.monitor.parts import stops_of
from portal.monitor.reading import LISTED_SEATS
from portal.monitor.standing import PLOT_HEIGHT, events_of, standing_plot, x_of
from sessions.agents.model_changes import changes_around
from sessions.conversation_rows import has_conversation
from sessions.engine import holds
from sessions.engine.embedders import unread_warning
from sessions.engine.groups import current_turns
from sessions.game import game_of
from sessions.models import Seat, Session, Turn
from sessions.seating import capacity, lobby
from sessions.transcript import alias_of
from studies.models import ActivityFlag, Participant, SupportMessage
from studies.participants.recruitment import recruitment_of

RECENT_CALLS = 200
RECENT_CHAT = timedelta(hours=6)
MAX_THREADS = 100
LAST_MESSAGES = 30


def snapshot(session: Session, batch: str = "") -> dict[str, Any]:
    """`batch` says which groups' conversations are shown."""
    now = timezone.now()
    current = {} if session.ended_at else current_turns(session, session.seats.values_list("id", flat=True))
    deadlines = [turn.deadline for turn in current.values() if turn.deadline and turn.status == Turn.Status.OPEN]
    seats = _seats(session, current, now)
    machines = {row["seat"].id for row in seats if row["seat"].kind != Seat.Kind.HUMAN}
    asked = [turn for turn in current.values() if not turn.is_conversation]
    talking = [row for row in seats if row["turn"] and row["turn"].is_talking]
    return {
        "session": session,
        "stops": stops_of(session),
        "is_gathering": session.status == Session.Status.LOBBY and session.purpose == Session.Purpose.LIVE,
        "is_playing": session.status in Session.PLAYING,
        "seconds_left": max((max(deadlines) - (session.paused_at or now)).total_seconds(), 0) if deadlines else None,
        "answered": sum(turn.status == Turn.Status.ANSWERED for turn in asked),
        "asked": sum(turn.acts for turn in asked),
        "talking": len(talking),
        "have_written": sum(bool(row["counts"]["messages"]) for row in talking),
        "talk": talk.rooms(session, current.values(), batch) if has_conversation(game_of(session)) else None,
        "steps": _steps(current.values()),
        "is_holding": any(_is_held(session, turn, now) for turn in asked if turn.seat_id in machines),
        "lobby": _lobby(session, now),
        "seats": seats[:LISTED_SEATS] if session.is_large else seats,
        "all_seats": len(seats),
        "unread": unread_warning(session),
        "plot": _plot(session),
        "standing": standing_plot(session),
        "endpoints": _endpoints(session),
        "model_changes": changes_around(session),
        "threads": _threads(session, now),
    }


def _steps(turns: Iterable[Turn]) -> list[str]:
    """Return the steps that groups are in. In flow there can be several."""
    return [step for _, step in sorted({(turn.step_number, turn.step) for turn in turns if turn.group})]


def _is_held(session: Session, turn: Turn, now: datetime) -> bool:
    """Whether a machine's answer is being held back. One that has no time yet is held until it gets one."""
    if turn.status != Turn.Status.ANSWERED or not holds.applies(session):
        return False
    return turn.held_until > (session.paused_at or now) if turn.held_until else turn.deadline is not None


def _lobby(session: Session, now: datetime) -> dict[str, Any]:
    rules = recruitment_of(session.study)
    waiting = [
        {
            "name": each.pseudonym,
            "is_present": lobby.is_present(each),
            "minutes": max(now - (each.ready_at or now), timedelta()) // timedelta(minutes=1),
        }
        for each in lobby.waiting(session.study)
        if lobby.is_present(each) or lobby.deadline(each, rules) > now
    ]
    steps = [
        Participant.Step.CONSENT,
        Participant.Step.SCREENING,
        Participant.Step.BEFORE,
        Participant.Step.INSTRUCTIONS,
    ]
    arriving = session.study.participants.filter(
        step__in=steps, is_rehearsal=False, seen_at__gt=now - lobby.STILL_READING
    )
    return {
        "waiting": waiting,
        "present": sum(bool(each["is_present"]) for each in waiting),
        "arriving": arriving.count(),
        "turned_away": capacity.turned_away(session.study),
        "is_open": rules.plays_at_once or lobby.open_sessions(session.study).exists(),
    }


def _seats(session: Session, current: dict[int, Turn], now: datetime) -> list[dict[str, Any]]:
    flags: dict[int, Counter[str]] = defaultdict(Counter)
    flagged = ActivityFlag.objects.filter(participant__seat__session=session).order_by()
    for participant_id, kind, count in flagged.values_list("participant", "kind").annotate(Count("id")):
        flags[participant_id][kind] = count
    # The last two texts of a seat: the one that others are reading now, and the one that they will read next.
    texts: dict[int, list[Turn]] = defaultdict(list)
    recent = session.turns.own().filter(
        round__gte=min((t.round for t in current.values()), default=session.round or 0) - 1
    )
    for turn in (
        recent.exclude(text="").only("session", "seat", "round", "step", "text", "is_hidden").order_by("round", "id")
    ):
        texts[turn.seat_id].append(turn)
    counts = talk.counts(session, current.values())
    return [
        {
            "seat": seat,
            "turn": (own := current.get(seat.id)),
            "state": _state(session, seat, own, counts[seat.id], now),
            "alias": alias_of(session, seat, own.role) if own and own.is_conversation else None,
            "counts": counts[seat.id],
            "is_present": bool(seat.seen_at and now - seat.seen_at < lobby.PRESENCE),
            "flags": dict(flags[seat.participant_id or 0]),
            "texts": texts[seat.id][-2:],
        }
        for seat in session.seats.select_related("participant").order_by("position", "id")
    ]


def _state(session: Session, seat: Seat, turn: Turn | None, counted: Counter[str], now: datetime) -> str:
    if seat.left_at:
        return seat.departure
    if session.status == Session.Status.WAITING:
        return "on the way" if seat.participant and not seat.ready_at else "waiting"
    if turn is None:
        return "done" if session.ended_at or seat.last_round is not None else "waiting"
    if turn.is_talking:
        return talk.state(session, seat, turn, counted, now)
    if turn.status == Turn.Status.PASSED:
        return "waiting"
    return "writing" if turn.status == Turn.Status.OPEN else turn.status


def _plot(session: Session) -> dict[str, Any] | None:
    """Return the curve in the coordinates of a small drawing, which is far cheaper than the report's figure."""
    points = {number: value for number, value in curve_points(session).items() if value is not None}
    if not points:
        return None
    low, high = curve_limits(session, {**points})
    first, last = game_of(session).first_round, session.settings.rounds
    return {
        "name": game_of(session).curve.title,
        "note": curve_note(session),
        "latest": points[max(points)],
        "first": first,
        "last": last,
        "low": low,
        "high": high,
        "events": events_of(session),
        "dots": [
            (
                x_of(session, number),
                round(PLOT_HEIGHT * (high - max(value, low)) / (high - low)),
            )
            for number, value in points.items()
        ],
    }


def _endpoints(session: Session) -> list[dict[str, Any]]:
    """Sum up the session's latest calls by endpoint. Latency is of the calls that got a reply."""
    latest = ModelCall.objects.filter(turn__session=session).annotate(at=CALLED_ENDPOINT).order_by("-id")
    calls = defaultdict(list)
    for call in latest.values("at", "outcome", "seconds", "detail")[:RECENT_CALLS]:
        calls[call["at"]].append(call)
    summaries = []
    for name, own in sorted(calls.items()):
        replied = [
            c["seconds"] for c in own if c["outcome"] not in (ModelCall.Outcome.ERROR, ModelCall.Outcome.ABANDONED)
        ]
        faulty = [call for call in own if call["outcome"] != ModelCall.Outcome.ANSWERED]
        summaries.append(
            {
                "name": name,
                "calls": len(own),
                "median": statistics.median(replied) if replied else None,
                "slowest": max(replied, default=None),
                "faults": dict(Counter(call["outcome"] for call in faulty)),
                "last_fault": faulty[0]["detail"] if faulty else "",
            }
        )
    return summaries


def _threads(session: Session, now: datetime) -> list[dict[str, Any]]:
    """Return the chats of its people and the recent ones of people with no seat, oldest first so that none jumps."""
    seated = Q(participant__seat__session=session)
    unseated = Q(participant__study=session.study_id, participant__seat=None, sent_at__gt=now - RECENT_CHAT)
    people = Participant.objects.filter(id__in=SupportMessage.objects.filter(seated | unseated).values("participant"))
    newest = people.annotate(first=Min("messages__id")).prefetch_related("seats__session").order_by("-first")
    shown = list(newest[:MAX_THREADS])[::-1]
    messages = defaultdict(list)
    for message in SupportMessage.objects.filter(participant__in=shown):
        messages[message.participant_id].append(message)
    return [
        {"person": person, "messages": said[-LAST_MESSAGES:], "is_unanswered": not said[-1].from_researcher}
        for person in shown
        if (said := messages[person.id])
    ]
