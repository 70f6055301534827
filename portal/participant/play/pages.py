"""The game page, and the requests that it makes."""

import json

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from portal.participant.answer_watermark import arrival_of
from portal.participant.play.answers import take_answer, take_message
from portal.participant.play.state import pictures_shown, states_of
from portal.participant.too_large import refuses_too_large
from sessions import engine
from sessions.agents.prompts import image_of
from sessions.game import Words, game_of
from sessions.models import Seat
from sessions.pages import BINDABLE, roles_of, template_of, title_of
from sessions.pictures import pngs_of, source_of


def _seat(token: str) -> Seat:
    return get_object_or_404(Seat.objects.select_related("session"), participant__token=token)


def _posted(request: HttpRequest) -> object:
    try:
        return json.loads(request.body)
    except (ValueError, RecursionError):
        return None


def play_page(request: HttpRequest, seat: Seat, say: Words, **context: object) -> HttpResponse:
    """The page of the seat's game. The participant's path shows it while the game is their step."""
    game, settings = game_of(seat.session), seat.session.settings
    declared = [step for phase in seat.session.phases for step in game.steps(phase.settings)]
    steps = {step.name: title_of(game, say, "steps", step.name) for step in declared}
    context |= {"participant": seat.participant, "settings": settings, "say": say, "bindable": BINDABLE}
    roles = roles_of(game, settings, say)
    context |= {"roles": roles if len(roles) > 1 else [], "steps": steps if len(steps) > 1 else {}}
    context |= {"has_free_text": game.has_free_text(settings), "has_talk": any(step.repeats for step in declared)}
    context["text_steps"] = " ".join(step.name for step in declared if not step.repeats)
    return render(request, template_of(game, "play") or "play/neutral.html", context)


@require_GET
@never_cache
def state(request: HttpRequest, token: str) -> HttpResponse:
    """Serve the state for the first load, and to browsers whose socket is blocked or broken."""
    seat = _seat(token)
    Seat.objects.filter(id=seat.id).update(seen_at=timezone.now())
    return JsonResponse(states_of(seat.session, [seat.id])[seat.id])


@csrf_exempt  # the secret in the address is the credential; no cookie is involved
@require_POST
@refuses_too_large
def answer(request: HttpRequest, token: str) -> HttpResponse:
    """Take an answer from a browser whose socket is blocked or broken."""
    receipt = take_answer(_seat(token).id, _posted(request), arrival_of(request))
    if receipt.turn:
        engine.follow_up(receipt.turn)
    return JsonResponse(receipt.body, status=receipt.status)


@csrf_exempt
@require_POST
@refuses_too_large
def message(request: HttpRequest, token: str) -> HttpResponse:
    """Take a message of a conversation from such a browser."""
    receipt = take_message(_seat(token).id, _posted(request), arrival_of(request))
    return JsonResponse(receipt.body, status=receipt.status)


@require_GET
@cache_control(private=True, max_age=3600)
def figure(request: HttpRequest, token: str) -> HttpResponse:
    if (image := image_of(_seat(token).session)) is None:
        raise Http404
    return HttpResponse(image, content_type="image/png")


@require_GET
@cache_control(private=True, max_age=3600)
def picture(request: HttpRequest, token: str, code: str) -> HttpResponse:
    """Serve a picture only to a seat whose view holds it now."""
    session = (seat := _seat(token)).session
    if (name := pictures_shown(session, seat.id).get(code)) is None:
        raise Http404
    [png] = pngs_of(session.study, session.settings, [source_of(game_of(session).lineage, session.settings, name)])
    return HttpResponse(png, content_type="image/png")
