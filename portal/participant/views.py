"""The addresses of the path. The secret in a personal link is the only credential, so no form depends on a cookie."""

from collections.abc import Callable

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_http_methods, require_safe

from governance import erasure
from governance.personal_copy import personal_copy
from language.errors import InputError
from payments.prolific.arrivals import check_arrival
from payments.prolific.waves import arrive
from portal.participant import after_game, before_game, shared_computer, waves
from portal.participant.caching import with_cache
from portal.participant.too_large import refuses_too_large
from portal.participant.visit import Visit, participant_of
from portal.speaking import speak
from sessions.game import GAMES
from sessions.seating import capacity, departures
from studies.design.approval import check_recruiting
from studies.languages import language_of
from studies.models import Study
from studies.participants import booking, consent, recruitment, steps, strangers, wording
from studies.participants.steps import Step

PAGES: dict[str, Callable[[Visit], HttpResponse]] = {
    Step.CONSENT: before_game.consent_page,
    Step.SCREENING: before_game.screening_page,
    Step.REVIEW: before_game.review_page,
    Step.BOOKING: before_game.booking_page,
    Step.BEFORE: before_game.part_page,
    Step.INSTRUCTIONS: before_game.instructions_page,
    Step.LOBBY: before_game.lobby_page,
    Step.GAME: after_game.game_page,
    Step.AFTER: before_game.part_page,
    Step.BRIEFING: before_game.instructions_page,
    Step.WAITING: before_game.waiting_page,
    Step.RATINGS: after_game.ratings_page,
    Step.DEBRIEF: after_game.debrief_page,
    Step.EXIT: after_game.exit_page,
}


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    demo = Study.objects.filter(slug="demo", origin=Study.Origin.DEMO).exclude(recruitment__is_open=False).first()
    is_offered = demo and not strangers.shuts_out(demo, request.user)
    return render(request, "participant/home.html", {"demo": demo if is_offered else None})


@csrf_exempt  # a POST acts on a cookie that no other site's form can send
@require_http_methods(["GET", "POST"])
@never_cache
@with_cache
def join(request: HttpRequest, slug: str, wave: int | None = None) -> HttpResponse:
    """Resume whoever the link's id names, ask who is there if only a cookie does, and admit anyone else."""
    studies = Study.objects.exclude(origin=Study.Origin.IMPORTED)
    study = get_object_or_404(studies, slug=slug)
    try:
        link = recruitment.read_link(study, request.GET.dict())
        participant = (link and recruitment.known(link)) or shared_computer.remembered(request, study, link)
        if participant and not link:
            return shared_computer.ask_who(request, participant)
        if request.method == "POST":
            return redirect(request.get_full_path())
        arrive(participant, link, wave)
        if participant is None:
            check_recruiting(study)
            strangers.check_visitor(study, request.user)
            if recruitment.recruitment_of(study).is_open:
                capacity.check_room(study)
            recruitment.check_new(study, link)
            check_arrival(study, link)
            participant = recruitment.admit(study, link)
            recruitment.keep_parameters(participant, request.GET.dict())
    except InputError as error:
        return _refusal(request, study, str(error) if isinstance(error, recruitment.NotAdmitted) else "not_open")
    return shared_computer.let_in(request, participant, link)


def _refusal(request: HttpRequest, study: Study, why: str) -> HttpResponse:
    speak(request, language_of(study))
    say = wording.words(study)
    response = render(request, "participant/closed.html", {"study": study, "say": say, "reason": say["closed"][why]})
    if why == capacity.BUSY:
        capacity.count_turned_away(study)
        response["Retry-After"] = capacity.RETRY_SECONDS
    response.status_code = 503 if why == capacity.BUSY else 403
    return response


@csrf_exempt
@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@refuses_too_large
@with_cache
def step(request: HttpRequest, token: str) -> HttpResponse:
    """Every step has this one address, so none can be reached out of turn."""
    visit = Visit(request, token)
    if visit.participant.step == Step.INVITED:
        return _refusal(request, visit.study, "took_part")
    if request.GET and visit.participant.step == Step.CONSENT and not visit.participant.consented_at:
        recruitment.keep_parameters(visit.participant, request.GET.dict())  # those of an invitation's link
    if request.method == "POST" and visit.posted is None:
        return visit.onward()
    if visit.game.name not in GAMES and visit.participant.step in [*departures.UNTIL_GAME, Step.BRIEFING]:
        return visit.show("closed", stages=[], reason=visit.say["closed"]["no_game"])
    steps.promise(visit.participant, visit.settings.currency)
    response = PAGES[visit.participant.step](visit)
    return shared_computer.take_over(request, visit.participant, response) if request.method == "GET" else response


@csrf_exempt
@require_http_methods(["GET", "POST"])
@never_cache
@refuses_too_large
def leave(request: HttpRequest, token: str) -> HttpResponse:
    visit = Visit(request, token)
    if request.method == "GET":
        return after_game.leave_page(visit)
    if request.POST.get("action") == "erase":
        erasure.withdraw(visit.participant, keep_id_for_pay="keep_id" in request.POST)
    elif request.POST.get("action") == "stop":
        departures.stop(visit.participant)
    return visit.onward()


def _download(response: HttpResponse, name: str) -> HttpResponse:
    response["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


@require_GET
@never_cache
def consent_copy(request: HttpRequest, token: str) -> HttpResponse:
    """The form that they agreed to, or the one that they are reading."""
    participant = participant_of(token)
    speak(request, language_of(participant.study))
    given = None if participant.step == Step.CONSENT else participant.consents.last()
    form = given.version if given else consent.current_form(participant.study)
    context = {"say": wording.words(participant.study), "form": form, "given": given}
    return _download(render(request, "participant/consent_copy.html", context), "consent-form.html")


@require_GET
@never_cache
def calendar(request: HttpRequest, token: str) -> HttpResponse:
    participant = participant_of(token)
    if request.GET.get("of") == "waves":
        content = waves.calendar_file(participant)
    elif participant.slot:
        content = booking.calendar_file(participant, participant.slot)
    else:
        raise Http404
    return _download(HttpResponse(content, content_type="text/calendar; charset=utf-8"), "study.ics")


@require_GET
@never_cache
def own_data(request: HttpRequest, token: str) -> HttpResponse:
    """It is served only on the last page. Until then it could tell them more than the game does."""
    participant = Visit(request, token).participant
    if participant.step != Step.EXIT:
        raise Http404
    return _download(JsonResponse(personal_copy(None, participant), json_dumps_params={"indent": 1}), "my-data.json")
