"""The pages from consent to the lobby. Each shows its step, and acts on what that step sends."""

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext

from language.errors import InputError
from portal.participant.play.number_fields import with_plain_numbers
from portal.participant.probes import due_form
from portal.participant.route import questionnaire_of
from portal.participant.visit import Visit
from questionnaires.forms import AnswersForm, QuestionnaireForm, ScreeningForm
from sessions.pages import roles_of, template_of, text_of, title_of
from sessions.seating import lobby, missed_games
from studies.design.approval import check_recruiting
from studies.participants import booking, consent, steps
from studies.participants.steps import Outcome


def consent_page(visit: Visit) -> HttpResponse:
    participant = visit.participant
    if visit.action == "decline":
        steps.leave(participant, Outcome.WITHDRAWN if participant.consented_at else Outcome.DECLINED)
        return visit.onward()
    try:
        if not participant.is_rehearsal:
            check_recruiting(visit.study)
        if visit.action == "agree" and consent.agree(participant, visit.posted.get("form", "")):
            return visit.onward()
    except InputError:
        return visit.show("closed", reason=visit.say["closed"]["not_open"])
    has_changed = visit.action == "agree" or participant.consented_at is not None
    return visit.show("consent", form=consent.current_form(visit.study), has_changed=has_changed)


def form_page(visit: Visit, page: str, form: ScreeningForm | AnswersForm) -> HttpResponse:
    """What is valid is saved in any case. The step is over only when all of it is, and it is handed in."""
    if form.is_bound:
        is_done = visit.action != "save" and form.is_valid()
        form.save(hand_in=is_done)
        if is_done:
            return visit.onward()
        if visit.action == "save":
            return HttpResponse(status=form.saved_status())
    elif visit.request.method == "POST":  # It was meant for another form of this step, which is done.
        return visit.onward()
    return visit.show(page, form=form)


def screening_page(visit: Visit) -> HttpResponse:
    form = ScreeningForm(visit.participant, visit.game.name, visit.form_words, visit.posted)
    return form_page(visit, "screening", form)


def review_page(visit: Visit) -> HttpResponse:
    return visit.show("review")


def booking_page(visit: Visit) -> HttpResponse:
    participant = visit.participant
    if visit.action == "book" and booking.book(participant, visit.posted.get("slot", "")):
        return visit.onward()
    booked = None if booking.is_missed(participant.slot) else participant.slot
    slots = [slot for slot in booking.free_slots(visit.study) if slot != booked]
    was_missed = bool(participant.slot and not booked)
    return visit.show("booking", booked=booked, slots=slots, was_missed=was_missed, was_full=visit.action == "book")


def questionnaire_page(visit: Visit) -> HttpResponse:
    if probe := due_form(visit):  # of the last round
        return form_page(visit, "questionnaire", probe)
    questionnaire = questionnaire_of(visit.participant, visit.participant.step)
    if questionnaire is None:
        return visit.onward()
    settings = visit.seat.session.at(visit.settings.rounds).settings if visit.seat else visit.settings
    posted = None if "probe" in visit.request.POST else visit.posted  # from a stale tab
    form = QuestionnaireForm(visit.participant, questionnaire, visit.form_words, posted, settings)
    return form_page(visit, "questionnaire", form)


def _rules(visit: Visit) -> dict[str, object]:
    """A role is drawn only when a session starts, so everyone reads the instructions of every role."""
    common = text_of(visit.game, visit.say["instructions"]) or visit.say["instructions"]["neutral_rules"]
    return {"rules": common, "roles": [role for role in roles_of(visit.game, visit.settings, visit.say) if role.rules]}


def instructions_page(visit: Visit) -> HttpResponse:
    """A practice turn is read as a real one is, and no text is kept. There is one for each step and role, in order."""
    participant, practice = visit.participant, template_of(visit.game, "practice")
    views = visit.game.longest_views(visit.settings) if practice else []
    keys = ("step", "role") if visit.game.has_steps else ()
    # No person plays an added role, and practising it would give a hidden mediator away.
    views = [view for view in views if not keys or view["role"] not in visit.settings.added_roles]
    sent, feedback, error = visit.posted or {}, None, ""
    number = next((each for each in range(len(views)) if str(each) == sent.get("practice")), 0)
    try:
        if visit.action == "practise":
            if practice:
                turn = {key: views[number][key] for key in keys}
                feedback = visit.game.practise(visit.settings, visit.say, with_plain_numbers(sent) | turn)
                sent, number = {}, number + 1
            if number == len(views):
                participant.practised_at = timezone.now()
                participant.save(update_fields=["practised_at"])
        elif visit.action == "ready" and (participant.practised_at or not practice):
            lobby.enter(participant)
            return visit.onward()
    except InputError as refusal:
        error = gettext(str(refusal))
    context = _rules(visit) | {"practice": practice, "settings": visit.settings, "sent": sent, "number": number}
    if number < len(views):
        titles = {key: title_of(visit.game, visit.say, f"{key}s", views[number][key]) for key in keys}
        talks = {step.name for step in visit.game.steps(visit.settings) if step.repeats}
        context |= {"view": views[number], "titles": titles, "is_talk": views[number].get("step") in talks}
    return visit.show("instructions", feedback=feedback, error=error, is_done=number == len(views), **context)


def lobby_page(visit: Visit) -> HttpResponse:
    """The lobby shows no count of people or seats, from which the number of agents would follow."""
    participant = visit.participant
    if act := {"stop": missed_games.stop_waiting, "book": missed_games.book_again}.get(visit.action):
        act(participant)
        return visit.onward()
    lobby.call_in(participant)
    slot = participant.slot if participant.slot and participant.slot.starts_at > timezone.now() else None
    return visit.show("lobby", slot=slot, missed=missed_games.reason_now(participant), **_rules(visit))
