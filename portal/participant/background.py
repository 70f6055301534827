"""What an open page sends and asks in the background: presence, the chat and the flags."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from language.errors import InputError
from portal.participant import route
from portal.participant.play.state import seats_played
from portal.participant.polls import Poll, answer_polls
from portal.participant.too_large import refuses_too_large
from portal.participant.visit import participant_of
from portal.speaking import speak
from sessions.seating import departures, lobby
from studies.participants import support
from studies.participants.steps import Step


@csrf_exempt
@require_POST
@refuses_too_large
def poll(request: HttpRequest, token: str) -> HttpResponse:
    participant = participant_of(token)
    if "message" in request.POST:
        speak(request, route.language_for(participant, departures.seat_of(participant)))
        try:
            support.ask(participant, request.POST["message"])
        except InputError as error:
            return JsonResponse({"error": str(error)}, status=400)
    return JsonResponse(answer_polls({Poll(token, request.POST.get("step", ""))})[token])


@csrf_exempt
@require_POST
def away(request: HttpRequest, token: str) -> HttpResponse:
    if (participant := participant_of(token)).step in (Step.LOBBY, Step.WAITING):
        lobby.step_out(participant)
    return HttpResponse(status=204)


@csrf_exempt
@require_POST
@refuses_too_large
def flag(request: HttpRequest, token: str) -> HttpResponse:
    participant = participant_of(token)
    if seat := seats_played(token, request.GET.get("game", "")).select_related("session").first():
        number = seat.turns.own().filter(settled_at=None).order_by("round").values_list("round", flat=True).first()
        if number is not None and not seat.session.ended_at:
            support.flag(participant, request.POST.get("kind", ""), number, seat.session.part)
    return HttpResponse(status=204)
