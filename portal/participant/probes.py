"""A person's probes: inside the game's page between two rounds, and on a page of their own after the last."""

import re
from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from portal.participant.answer_watermark import arrival_of
from portal.participant.too_large import refuses_too_large
from portal.participant.visit import Visit
from questionnaires import probes
from questionnaires.forms import ProbeForm
from studies.participants.steps import Step
from studies.request_cache import request_cache


def due_form(visit: Visit) -> ProbeForm | None:
    """The first probe that is due, with what was sent if it was meant for that probe and round."""
    number, due = probes.due(visit.seat) if visit.seat else (0, [])
    if not (visit.seat and due):
        return None
    is_meant = visit.posted and visit.posted.get("probe") == ProbeForm.mark_of(due[0], number)
    return ProbeForm(visit.seat, due[0], number, visit.form_words, visit.posted if is_meant else None)


def _posted_form(visit: Visit) -> ProbeForm | None:
    """The probe that the answers were meant for, if they were given in its time.

    An outage can keep them in the browser until later, so the page says for how many seconds they have `waited`.
    """
    posted, seat = visit.request.POST, visit.seat
    if not (seat and posted):
        return None
    if (form := _shown_form(visit)) and form.is_bound:
        return form
    waited = int(posted["waited"]) if re.fullmatch(r"[0-9]{1,9}", posted.get("waited", "")) else 0
    for number, each in probes.was_due(seat, arrival_of(visit.request) - timedelta(seconds=waited)):
        if posted.get("probe") == ProbeForm.mark_of(each, number):
            return ProbeForm(seat, each, number, visit.form_words, posted)
    return None


def _shown_form(visit: Visit) -> ProbeForm | None:
    is_at_game = visit.seat and (visit.participant.step, visit.participant.part) == (Step.GAME, visit.seat.session.part)
    return due_form(visit) if is_at_game else None


@csrf_exempt  # the secret in the address is the credential; no cookie is involved
@never_cache
@require_http_methods(["GET", "POST"])
@refuses_too_large
@request_cache()
def probe(request: HttpRequest, token: str) -> HttpResponse:
    """The fields to show next, or no content if there are none. Whatever is valid is saved in any case."""
    visit, is_saving = Visit(request, token), request.POST.get("action") == "save"
    if game := request.GET.get("game"):  # A late answer belongs to the game whose page asked for it.
        visit.seat = next((seat for seat in visit.seats if str(seat.session.part_number) == game), None)
    if form := _posted_form(visit):
        form.save(hand_in=not is_saving and form.is_valid())
    if is_saving:
        return HttpResponse(status=form.saved_status() if form else 204)
    shown = _shown_form(visit)
    return visit.show("probe", form=shown) if shown else HttpResponse(status=204)
