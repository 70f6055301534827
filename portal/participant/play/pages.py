"""The game page, and the requests that it makes."""

import json

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.cache import patch_cache_control
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from portal.participant.answer_watermark import arrival_of
from portal.participant.play.answers import take_answer, take_message
from portal.participant.play.state import pictures_shown, seats_played, states_of
from portal.participant.too_large import refuses_too_large
from sessions import engine
from sessions.agents.prompts import image_of
from sessions.game import Game, Words, game_of
from sessions.models import Seat
from sessions.pages import BINDABLE, roles_of, template_of, title_of
from sessions.pictures import pngs_of, source_of
from studies.schema import GameSettings


def _seat(request: HttpRequest, token: str) -> Seat:
    if seat := seats_played(token, request.GET.get("game", "")).select_related("session").first():
        return seat
    raise Http404


def _posted(request: HttpRequest) -> object:
    try:
        return json.loads(request.body)
    except (ValueError, RecursionError):
        return None


def play_context(game: Game[GameSettings], settings: GameSettings, say: Words) -> dict[str, object]:
    declared = [step for phase in settings.phases() for step in game.steps(phase.settings)]
    steps = {step.name: title_of(game, say, "steps", step.name) for step in declared}
    context: dict[str, object] = {"settings": settings, "say": say, "bindable": BINDABLE}
    roles = roles_of(game, settings, say)
    context |= {"roles": roles if len(roles) > 1 else [], "steps": steps if len(steps) > 1 else {}}
    context |= {"has_free_text": game.has_free_text(settings), "has_talk": any(step.repeats for step in declared)}
    return context | {"text_steps": " ".join(step.name for step in declared if not step.repeats)}


def play_page(request: HttpRequest, seat: Seat, /, say: Words, **context: object) -> HttpResponse:
    """The page of the seat's game. The participant's path shows it while the game is their step."""
    game, session = game_of(seat.session), seat.session
    context |= play_context(game, session.settings, say) | {"participant": seat.participant}
    context["of_game"] = f"?game={session.part_number}" if session.part else ""
    return render(request, template_of(game, "play") or "play/neutral.html", context)


@require_GET
@never_cache
def state(request: HttpRequest, token: str) -> HttpResponse:
    """Serve the state for the first load, and to browsers whose socket is blocked or broken."""
    seat = _seat(request, token)
    Seat.objects.filter(id=seat.id).update(seen_at=timezone.now())
    return JsonResponse(states_of(seat.session, [seat.id])[seat.id])


@csrf_exempt  # the secret in the address is the credential; no cookie is involved
@require_POST
@refuses_too_large
def answer(request: HttpRequest, token: str) -> HttpResponse:
    """Take an answer from a browser whose socket is blocked or broken."""
    receipt = take_answer(_seat(request, token).id, _posted(request), arrival_of(request))
    if receipt.turn:
        engine.follow_up(receipt.turn)
    return JsonResponse(receipt.body, status=receipt.status)


@csrf_exempt
@require_POST
@refuses_too_large
def message(request: HttpRequest, token: str) -> HttpResponse:
    """Take a message of a conversation from such a browser."""
    receipt = take_message(_seat(request, token).id, _posted(request), arrival_of(request))
    return JsonResponse(receipt.body, status=receipt.status)


@require_GET
def figure(request: HttpRequest, token: str) -> HttpResponse:
    """Every game of a session has its figure at this one address, so with parts a browser must ask again."""
    session = _seat(request, token).session
    if (image := image_of(session)) is None:
        raise Http404
    response = HttpResponse(image, content_type="image/png")
    patch_cache_control(response, private=True, max_age=0 if session.part else 3600)
    return response


@require_GET
@cache_control(private=True, max_age=3600)
def picture(request: HttpRequest, token: str, code: str) -> HttpResponse:
    """Serve a picture only to a seat whose view holds it now."""
    session = (seat := _seat(request, token)).session
    if (name := pictures_shown(session, seat.id).get(code)) is None:
        raise Http404
    [png] = pngs_of(session.study, session.settings, [source_of(game_of(session).lineage, session.settings, name)])
    return HttpResponse(png, content_type="image/png")
