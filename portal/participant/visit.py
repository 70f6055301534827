"""One request of a participant, with all that its page needs."""

from functools import cached_property
from typing import Any

from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from portal.participant import route
from portal.speaking import speak
from sessions.engine.embedders import unread_warning
from sessions.game import GAMES, played_by_models
from sessions.pages import in_own_words
from studies.models import Participant, Recruitment
from studies.participants import booking, wording
from studies.participants.recruitment import recruitment_of
from studies.participants.steps import Step
from studies.placeholders import in_words

STAGES = {
    "consent": [Step.CONSENT],
    "preparation": [Step.SCREENING, Step.REVIEW, Step.BOOKING, Step.BEFORE, Step.INSTRUCTIONS],
    "game": [Step.LOBBY, Step.GAME],
    "questions": [Step.AFTER, Step.RATINGS],
    "finish": [Step.DEBRIEF],
}
# The settings from which the number of agents, or their role, would follow.
COUNTS = ("seats", "agents", "committed", "events", "agent_roles", "human_roles")


def participant_of(token: str) -> Participant:
    return get_object_or_404(
        Participant.objects.select_related("study").prefetch_related("seats__session"), token=token
    )


class Visit:
    def __init__(self, request: HttpRequest, token: str) -> None:
        self.request, self.participant = request, participant_of(token)
        self.study = self.participant.study
        if self.participant.step == Step.CONSENT:  # Its checks go through the conditions several times.
            prefetch_related_objects([self.study], "conditions")
        self.seat = route.catch_up(self.participant)
        name, self.settings = route.game_ahead(self.participant, self.seat)
        self.game = GAMES[name]
        self.language = route.language_for(self.participant, self.seat)
        speak(request, self.language)

    @cached_property
    def recruitment(self) -> Recruitment:
        return recruitment_of(self.study)

    @property
    def posted(self) -> Any:
        """What was sent, unless it came from a stale tab that still shows another step."""
        return self.request.POST if self.request.POST.get("step") == self.participant.step else None

    @property
    def action(self) -> str:
        return str(self.posted.get("action", "")) if self.posted else ""

    @cached_property
    def say(self) -> dict[str, dict[str, str]]:
        settings, rules = self.settings, self.recruitment
        given = {"max_characters": settings.longest_text, **dict(settings), "waiting_pay": rules.waiting_pay}
        values = {name: in_words(value, settings.currency) for name, value in given.items() if name not in COUNTS}
        values |= {name: getattr(rules, name) for name in ("wait_minutes", "sentence_words", "descriptions")}
        values["early_minutes"] = booking.EARLY.seconds // 60
        if self.seat and self.participant.step == Step.DEBRIEF:
            seats = self.seat.session.seats.all()
            values |= {"seats": seats.count(), "agents": played_by_models(seats).count()}
        say = in_own_words(self.game, wording.words_in(self.language, self.study, values))
        if self.game.has_conversation(settings):  # There people are also dropped for absence.
            say |= {group: say[group] | {"dropped": say["talk"]["dropped"]} for group in ("game", "exit")}
        return say

    @property
    def form_words(self) -> dict[str, dict[str, str]]:
        """The words for a form's labels. A save shows none, so it takes the defaults and spares the queries."""
        return in_own_words(self.game, wording.GROUPS) if self.action == "save" else self.say

    @property
    def context(self) -> dict[str, Any]:
        step = self.participant.step
        stages = [(self.say["page"][name], step in steps) for name, steps in STAGES.items()]
        return {
            "participant": self.participant,
            "study": self.study,
            "say": self.say,
            "unread": self.participant.is_rehearsal and self.seat and unread_warning(self.seat.session),
            "is_erased": step in (Step.DEBRIEF, Step.EXIT) and hasattr(self.participant, "withdrawal"),
            "stages": stages if step not in (Step.GAME, Step.EXIT) else [],
        }

    def show(self, page: str, **context: object) -> HttpResponse:
        return render(self.request, f"participant/{page}.html", self.context | context)

    def onward(self) -> HttpResponse:
        return redirect(self.participant.path)
