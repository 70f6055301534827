"""The pages of a later wave. They stand in for the last page while a wave is open."""

from datetime import timedelta

from django.http import Http404, HttpResponse
from django.utils import timezone

from portal.participant import route
from portal.participant.before_game import form_page
from portal.participant.visit import Visit
from questionnaires.earlier import has_questions_for, page_text
from questionnaires.forms import QuestionnaireForm
from studies.models import Part, Participant, WaveVisit, Withdrawal
from studies.participants import booking, waves, wording
from studies.recruiters import recruiter_of

Status = WaveVisit.Status
CODE_STAYS = timedelta(hours=12)  # on the last page, although the next wave is open


class WaveForm(QuestionnaireForm):
    wave_visit: WaveVisit
    wave_part: Part

    def lock_person(self) -> bool:
        """An erasure leaves someone at their last step, so it has to be looked for."""
        return super().lock_person() and not Withdrawal.objects.filter(participant=self.participant).exists()

    def finish(self) -> None:
        if not self.mark_try():
            waves.move_on(self.wave_visit, self.wave_part)


def visits_of(visit: Visit) -> list[WaveVisit]:
    """Return the participant's later waves. From now on their times and pay are a promise."""
    has_parts = visit.seat and visit.seat.session.part
    return [waves.store(each) for each in waves.visits_of(visit.participant)] if has_parts else []


def _next(visits: list[WaveVisit]) -> WaveVisit | None:
    return next((each for each in visits if each.status in (Status.UPCOMING, *waves.OPEN)), None)


def open_page(visit: Visit, visits: list[WaveVisit]) -> HttpResponse | None:
    """Return the invitation to a wave that is open, or the part of it that they are at."""
    ahead = _next(visits)
    if ahead is None or ahead.status == Status.UPCOMING:
        return None
    if ahead.status == Status.BEGUN:
        return _part_page(visit, ahead)
    if visit.action == "begin" and waves.is_approved(visit.participant):
        waves.begin(ahead)
        return visit.onward()
    last_seen = max(filter(None, (ahead.participant.completed_at, *(each.finished_at for each in visits))))
    return visit.show("wave", **_announcement(visit, visits)) if timezone.now() > last_seen + CODE_STAYS else None


def _part_page(visit: Visit, own: WaveVisit) -> HttpResponse:
    participant = visit.participant
    if (part := waves.current_part(own)).name != participant.part:  # An edit has removed the part that they were at.
        Participant.objects.filter(id=participant.id, part=participant.part).update(part=part.name)
        return visit.onward()
    if (questionnaire := route.questionnaire_at(participant)) and has_questions_for(participant, questionnaire):
        form = WaveForm(participant, questionnaire, visit.form_words, visit.posted, visit.settings)
        form.wave_visit, form.wave_part = own, part
        return form_page(visit, "questionnaire", form)
    if part.kind == Part.Kind.PAGE and visit.action != "continue":
        return visit.show("text", part=part, text=page_text(participant, part, visit.settings))
    waves.move_on(own, part)
    return visit.onward()


def _announcement(visit: Visit, visits: list[WaveVisit]) -> dict[str, object]:
    ahead = _next(visits)
    return {
        "wave": ahead,
        "currency": visit.settings.currency,
        "may_begin": ahead and ahead.status == Status.DUE and waves.is_approved(visit.participant),
        "is_on_recruiter": ahead and ahead.listing_id and not ahead.by_recruiter,
        "has_missed": not ahead and visits[-1].status == Status.MISSED and not visit.participant.withdrawn_at,
    }


def on_last_page(visit: Visit, visits: list[WaveVisit]) -> dict[str, object]:
    """Return what later waves change on the last page: after one, it is that wave's own, with its own code."""
    if not visits:
        return {}
    context, participant, words = _announcement(visit, visits), visit.participant, visit.say["wave"]
    if not (done := next((each for each in reversed(visits) if each.finished_at), None)):
        return context
    recruiter = recruiter_of(participant.source)
    is_paid_by_bonus = recruiter.pays_bonuses and not done.by_recruiter
    code = "REHEARSAL" if participant.is_rehearsal else waves.completion_code(done.wave)
    context |= {"code": "" if is_paid_by_bonus else code, "should_return": False}
    context["return_url"] = recruiter.code_url + code if done.by_recruiter else ""
    if not participant.withdrawn_at:
        body = [words["finished"], words["by_bonus"]] if is_paid_by_bonus and done.pay else [words["finished"]]
        context |= {"title": words["finished_title"], "body": "\n\n".join(body)}
    return context


def calendar_file(participant: Participant) -> bytes:
    """One event for each wave that is still to come."""
    coming = [each for each in waves.visits_of(participant) if each.status in (Status.UPCOMING, *waves.OPEN)]
    if not coming:
        raise Http404
    title = wording.words(participant.study)["wave"]["event"]
    times = {f"{participant.pseudonym}-{each.wave_id}": (each.opens_at, timedelta(minutes=30)) for each in coming}
    return booking.calendar_of(participant, title, times, reminder=timedelta())
