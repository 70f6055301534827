"""One request of a participant, with all that its page needs."""

from copy import copy
from functools import cached_property
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from portal.participant import route
from portal.participant.words import words_for
from portal.speaking import speak
from sessions.engine.embedders import unread_warning
from sessions.game import GAMES
from sessions.pages import in_own_words
from sessions.seating import itinerary, waiting_room
from studies.models import Participant, Recruitment, Study
from studies.participants import wording
from studies.participants.recruitment import recruitment_of
from studies.participants.steps import Step
from studies.participants.waits import pay_for_wait
from studies.parts import parts_of
from studies.placeholders import in_words
from studies.request_cache import once_per_design
from studies.rows import rows_with

PREPARATION = (Step.SCREENING, Step.REVIEW, Step.BOOKING, Step.BEFORE, Step.INSTRUCTIONS)


@once_per_design
def _study(study_id: int) -> Study:
    return rows_with(Study, id=study_id)[0]


def participant_of(token: str) -> Participant:
    for participant in rows_with(Participant, token=token):
        participant.study = copy(_study(participant.study_id))
        return participant
    raise Http404


class Visit:
    def __init__(self, request: HttpRequest, token: str) -> None:
        self.request, self.participant = request, participant_of(token)
        self.study = self.participant.study
        self.seats = route.catch_up(self.participant, request.POST.get("step", ""))
        self.seat = route.seat_at(self.participant, self.seats)
        name, self.settings = route.game_ahead(self.participant, self.seat)
        self.game = GAMES[name]
        self.language = route.language_for(self.participant, self.seat)
        speak(request, self.language)

    @cached_property
    def recruitment(self) -> Recruitment:
        return recruitment_of(self.study)

    @property
    def posted(self) -> Any:
        """What was sent, unless it came from a stale tab that still shows another step or part."""
        return self.request.POST if self.request.POST.get("step") == self.participant.place else None

    @property
    def action(self) -> str:
        return str(self.posted.get("action", "")) if self.posted else ""

    @cached_property
    def say(self) -> dict[str, dict[str, str]]:
        wait: dict[str, object] = {}
        if self.seat and self.participant.step == Step.WAITING:
            limit = waiting_room.limit_of(self.seat.session)
            pay = in_words(pay_for_wait(self.recruitment, limit), self.settings.currency)
            wait = {"limit_minutes": limit.seconds // 60, "limit_pay": pay}
        return words_for(self.study, self.game, self.settings, self.language, **wait)

    @property
    def game_count(self) -> int:
        return len(self.seats) or sum(part.is_game for part in parts_of(self.study))

    @property
    def stages(self) -> list[tuple[str, bool]]:
        """The progress bar. What lies between two games counts toward the one ahead."""
        words, step, count = self.say["page"], self.participant.step, self.game_count
        games = [f"{words['game']} {number}" for number in range(1, count + 1)] if count > 1 else [words["game"]]
        names = [words["consent"], words["preparation"], *games, words["questions"], words["finish"]]
        if step in itinerary.STEPS_OF_A_GAME and self.seats:
            here = 2 + itinerary.games_passed(self.participant, self.seats)
        else:
            fixed = {Step.CONSENT: 0, **dict.fromkeys(PREPARATION, 1), Step.LOBBY: 2, Step.DEBRIEF: count + 3}
            here = fixed.get(Step(step), count + 2)
        return [(name, number == here) for number, name in enumerate(names)]

    @property
    def form_words(self) -> dict[str, dict[str, str]]:
        """The words for a form's labels. A save shows none, so it takes the defaults and spares the queries."""
        return in_own_words(self.game, wording.GROUPS) if self.action == "save" else self.say

    @property
    def context(self) -> dict[str, Any]:
        step = self.participant.step
        return {
            "participant": self.participant,
            "study": self.study,
            "say": self.say,
            "seat": self.seat,
            "unread": self.participant.is_rehearsal and self.seat and unread_warning(self.seat.session),
            "is_erased": step in (Step.DEBRIEF, Step.EXIT) and hasattr(self.participant, "withdrawal"),
            "stages": self.stages if step not in (Step.GAME, Step.EXIT) else [],
        }

    def show(self, page: str, **context: object) -> HttpResponse:
        return render(self.request, f"participant/{page}.html", self.context | context)

    def onward(self) -> HttpResponse:
        return redirect(self.participant.path)
