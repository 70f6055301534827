"""The game page, and the requests that it makes."""

import json
import time

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from language.errors import InputError
from portal.play.state import states_of
from sessions import engine
from sessions.game import game_of
from sessions.models import Seat, Session
from studies.figures import flatten

MAX_BODY = 100_000


def _seat(token: str) -> Seat:
    return get_object_or_404(Seat.objects.select_related("session"), participant__token=token)


def play_page(request: HttpRequest, seat: Seat, **context: object) -> HttpResponse:
    """The page of the seat's game. The participant's path shows it while the game is their step."""
    session = seat.session
    context |= {"participant": seat.participant, "settings": session.settings}
    return render(request, f"play/{game_of(session).name}.html", context)


def _state(seat: Seat, status: int = 200, **more: object) -> JsonResponse:
    state = states_of(Session.objects.get(id=seat.session_id), [seat.id])[seat.id]
    return JsonResponse(state | {"now": time.time()} | more, status=status)


@require_GET
@never_cache
def state(request: HttpRequest, token: str) -> HttpResponse:
    """For the first load, and for browsers whose socket is blocked or broken."""
    seat = _seat(token)
    Seat.objects.filter(id=seat.id).update(seen_at=timezone.now())
    return _state(seat)


@csrf_exempt  # the secret in the address is the credential; no cookie is involved
@require_POST
def answer(request: HttpRequest, token: str) -> HttpResponse:
    """The first answer to an open turn stands. Any other changes nothing, and gets the current state to catch up."""
    seat = _seat(token)
    try:
        form = json.loads(request.body) if len(request.body) <= MAX_BODY else None
    except (ValueError, RecursionError):
        form = None
    if not isinstance(form, dict) or type(form.get("round")) is not int:
        return JsonResponse({"error": "The answer could not be read. Please reload the page."}, status=400)
    turn = seat.turns.filter(round=form["round"]).first()
    if turn is None or turn.status != turn.Status.OPEN:
        return _state(seat, status=409)
    turn.session = seat.session
    try:
        given = game_of(seat.session).read_form(seat.session.settings, turn, form)
    except InputError as error:
        return JsonResponse({"error": str(error)}, status=400)
    if not engine.submit(turn, given):
        return _state(seat, status=409)
    return JsonResponse({"round": turn.round, "answer": given.text})


@require_GET
@cache_control(private=True, max_age=3600)
def figure(request: HttpRequest, token: str) -> HttpResponse:
    session = _seat(token).session
    if session.figure is None:
        raise Http404
    return HttpResponse(flatten(session.figure, session.settings.background), content_type="image/png")
