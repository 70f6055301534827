"""What open pages are told when they poll, in the same few queries for any number of them."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from django.db.models import Exists, F, OuterRef, prefetch_related_objects
from django.utils import timezone

from portal.participant import route
from portal.participant.visit import participant_of
from sessions.models import Seat, Session, Turn
from sessions.seating import lobby, missed_games, waiting_room
from studies.models import Participant, Study, SupportMessage, Withdrawal
from studies.models.participant import place_of
from studies.participants import booking
from studies.participants.recruitment import recruitment_of
from studies.participants.steps import BEFORE_GAME, BETWEEN_GAMES, Step
from studies.parts import AFTER

News = dict[str, object]


class Poll(NamedTuple):
    token: str
    step: str  # the place that the page shows


def answer_polls(polls: Collection[Poll]) -> dict[str, News]:
    """The reply to each poll, by token. An unknown token gets none."""
    polling = Participant.objects.filter(token__in={poll.token for poll in polls}).order_by()
    polling = polling.only("token", "study", "slot", "step", "part", "consented_at", "ready_at", "seen_at")
    people = list(polling.annotate(is_erased=Exists(Withdrawal.objects.filter(participant=OuterRef("pk")))))
    if booked := [each for each in people if each.slot_id and each.step in (Step.BOOKING, Step.LOBBY)]:
        prefetch_related_objects(booked, "slot")
    is_booking = cache(lambda study_id: recruitment_of(Study(id=study_id)).booking)
    for person in people:
        if person.step == Step.BOOKING and (booking.is_due(person.slot) or not is_booking(person.study_id)):
            route.catch_up(due := participant_of(person.token))
            person.step, person.part = due.step, due.part
    # Another page of theirs, such as the one for leaving, would not notice the start.
    present = [each for each in people if each.step in BEFORE_GAME and (each.token, each.place) in polls]
    between = [each for each in people if each.step in BETWEEN_GAMES and each.part not in ("", AFTER)]
    if present or between:
        lobby.call_in(*present, *between)
    begun, waits = _games_of(between) if between else ({}, {})
    chats = defaultdict(list)
    for person_id, *message in SupportMessage.objects.filter(participant__in=[each.id for each in people]).values_list(
        "participant", "from_researcher", "text"
    ):
        chats[person_id].append(message)
    lobby_of = cache(_lobby_of)
    return {
        person.token: {"step": begun.get(person.id, person.place), "messages": chats[person.id]}
        | waits.get(person.id, {})
        | (lobby_of(person.study_id)(person) if person.step == Step.LOBBY else {})
        | ({"is_erased": True} if person.is_erased and person.step in (Step.DEBRIEF, Step.EXIT) else {})
        for person in people
    }


def _games_of(people: Collection[Participant]) -> tuple[dict[int, str], dict[int, News]]:
    """Return the place of the game that has begun without a person, and the news for each who waits, by their ids."""
    seats = Seat.objects.filter(participant__in=people, left_at=None)
    has_turns = Exists(Turn.objects.own().filter(seat=OuterRef("pk"), settled_at=None))
    playing = seats.filter(has_turns, session__status__in=Session.PLAYING).values_list("participant", "session__part")
    begun = {person: place_of(Step.GAME, part) for person, part in playing}
    if not any(person.step == Step.WAITING for person in people):
        return begun, {}
    awaited = seats.filter(participant__step=Step.WAITING, participant__part=F("session__part"))
    game_ids = dict(awaited.values_list("participant", "session"))
    games = Session.objects.filter(id__in=game_ids.values())
    news: dict[int, News] = {
        game.id: {"seconds_left": waiting_room.seconds_left(game), "notice": game.notice, "missed": ""}
        for game in waiting_room.with_start_of_wait(games)
    }
    return begun, {person: news[game] for person, game in game_ids.items()}


def _lobby_of(study_id: int) -> Callable[[Participant], News]:
    study = Study(id=study_id)
    recruitment, notice = recruitment_of(study), lobby.open_sessions(study).values_list("notice", flat=True).first()
    last = missed_games.latest(study) if notice is None else None
    return lambda person: {
        "seconds_left": max(0, round((lobby.deadline(person, recruitment) - timezone.now()).total_seconds())),
        "notice": notice or "",
        "missed": missed_games.reason(person, last, recruitment),
    }
