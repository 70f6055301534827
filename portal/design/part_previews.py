"""A part as a participant and as a model would get it. No session is started, and nothing is stored."""

import time
from types import SimpleNamespace

from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.views.decorators.clickjacking import xframe_options_sameorigin

from language.prompt_size import count_images, text_of
from portal.admin.hub import admin_url
from portal.admin.own_pages import Context, SignedIn, page, route
from portal.admin.scoping import scoped_or_404
from portal.design.part_summaries import games_in, questionnaire_in, summaries_of
from portal.design.timeline import PLAYED_STUDIES, timeline_url
from portal.participant.before_game import instructions_context
from portal.participant.play.pages import play_context
from portal.participant.words import words_for
from portal.speaking import speak
from questionnaires.agent_parts import request_in
from questionnaires.earlier import page_text
from questionnaires.forms import QuestionnaireForm
from sessions.agents.prompts import figure_of
from sessions.engine.views import prompt_for
from sessions.game import GAMES, View, Words
from sessions.pages import template_of, title_of
from sessions.pictures import pictures_in, pngs_of, source_of, with_pictures_as
from studies.access import Right
from studies.models import Condition, Part, Participant
from studies.parts import parts_of

# A game's page asks for its pictures under a participant's address, in whose place the preview puts its own.
STAND_IN = SimpleNamespace(token="made-up")
FIRST_SCREEN = "instructions"


def _views(game: Condition) -> dict[str, View]:
    """Return a made-up view for each step and role that a person can have, by the name of its screen."""
    settings = game.settings
    views = GAMES[game.game].longest_views(settings)
    played = (view for view in views if view.get("role") not in getattr(settings, "added_roles", ()))
    return {f"turn_{number}": view for number, view in enumerate(played, 1)}


def _words(game: Condition) -> Words:
    return words_for(game.study, GAMES[game.game], game.settings, game.settings.language)


def _screens(condition: Condition, part: Part) -> dict[str, str]:
    if not part.is_game:
        return {FIRST_SCREEN: str(part)}
    [game] = games_in([condition], part)
    say, titles = _words(game), {FIRST_SCREEN: "Instructions"}
    for screen, view in _views(game).items():
        names = (title_of(GAMES[game.game], say, f"{key}s", view[key]) for key in ("step", "role") if view.get(key))
        titles[screen] = ", ".join(names) or "A turn"
    return titles


def preview_view(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.VIEW, PLAYED_STUDIES, pk=pk)
    conditions, summaries = list(study.conditions.all()), summaries_of(study)
    if not conditions or (summary := summaries.get(request.GET.get("part", ""))) is None:
        return redirect(timeline_url(study))
    condition = next((each for each in conditions if str(each.id) == request.GET.get("condition")), conditions[0])
    part, place = summary.part, list(summaries).index(summary.part.name)
    screens = [
        (title, admin_url("studies_part_screen", condition.id, place, screen))
        for screen, title in _screens(condition, part).items()
    ]
    context: Context = {"summary": summary, "summaries": summaries, "screens": screens}
    context |= {"condition": condition, "conditions": conditions}
    if asked := request_in(condition, part):
        context["messages_sent"] = [(each["role"], text_of([each]), count_images([each])) for each in asked.messages]
    return page(request, "admin/design/preview.html", f"Preview: {summary.title}", study, **context)


@xframe_options_sameorigin
def screen_view(request: SignedIn, pk: int, place: int, screen: str) -> HttpResponse:
    """Serve the participant's page that the preview frames, or one of its pictures."""
    condition = scoped_or_404(request, Right.VIEW, Condition.objects.filter(study__in=PLAYED_STUDIES), pk=pk)
    if place >= len(parts := parts_of(condition.study)):
        raise Http404
    part = parts[place]
    game = (games_in([condition], part) or condition.games)[0]
    if screen.endswith(".png"):
        return HttpResponse(_picture(game, screen), content_type="image/png")
    speak(request, game.settings.language)
    say = _words(game)
    shown = _game_screen(game, say, screen) if part.is_game else _other_screen(condition, part, say)
    context = {"study": condition.study, "say": say, "stand_in": STAND_IN if part.is_game else None} | shown
    html = render_to_string("admin/design/screen.html", context, request)
    return HttpResponse(html.replace(f"/p/{STAND_IN.token}/", request.path.removesuffix(screen)))


def _other_screen(condition: Condition, part: Part, say: Words) -> Context:
    person = Participant(study=condition.study, rehearsed_condition=condition)
    if questionnaire := questionnaire_in(condition.study, part):
        return {
            "template": "participant/questionnaire.html",
            "form": QuestionnaireForm(person, questionnaire, say, None),
        }
    return {"template": "participant/text.html", "part": part, "text": page_text(person, part)}


def _game_screen(game: Condition, say: Words, screen: str) -> Context:
    rules, settings = GAMES[game.game], game.settings
    if screen == FIRST_SCREEN:
        return instructions_context(rules, settings, say) | {"template": "participant/instructions.html"}
    if (view := _views(game).get(screen)) is None:
        raise Http404
    template, pictures = template_of(rules, "play"), pictures_in(view)
    if not template:
        prompt = prompt_for(rules, settings, view)
        view = view | {"prompt": f"{prompt.system}\n\n{prompt.user}".strip(), "prompt_pictures": pictures}
    view = with_pictures_as(lambda name: f"pictures/{screen}_{pictures.index(name)}.png", view)
    step, role, now = view.get("step", ""), view.get("role", ""), time.time()
    seconds = rules.seconds_for(settings, step, role) if rules.has_steps else settings.turn_seconds
    state = {"phase": "answer", "round": view.get("round", 1), "view": view, "now": now, "deadline": now + seconds}
    if rules.has_steps:
        state |= {"step": step, "role": role, "turn_seconds": seconds, "missed_turns": []}
    if any(each.repeats and each.name == step for each in rules.steps(settings)):
        state["talk"] = {"is_open": True, "deadline": now + seconds, "max_characters": settings.longest_text}
    return play_context(rules, settings, say) | {"template": template or "play/neutral.html", "state": state}


def _picture(game: Condition, screen: str) -> bytes:
    settings = game.settings
    if screen == "figure.png" and (figure := figure_of(game.study, settings)):
        return figure
    for turn, view in _views(game).items():
        for number, name in enumerate(pictures_in(view)):
            if screen == f"pictures/{turn}_{number}.png":
                return pngs_of(game.study, settings, [source_of(GAMES[game.game].lineage, settings, name)])[0]
    raise Http404


ROUTES = [
    route("<int:pk>/timeline/preview/", preview_view, "studies_part_preview"),
    route("condition/<int:pk>/part/<int:place>/<path:screen>", screen_view, "studies_part_screen"),
]
