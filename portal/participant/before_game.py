"""The pages from consent to a game. Each shows its step, and acts on what that step sends."""

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext

from language.errors import InputError
from portal.participant import route
from portal.participant.play.number_fields import with_plain_numbers
from portal.participant.probes import due_form
from portal.participant.visit import Visit
from questionnaires.earlier import page_text
from questionnaires.forms import AnswersForm, QuestionnaireForm, ScreeningForm
from sessions.game import Game, View, Words
from sessions.pages import roles_of, template_of, text_of, title_of
from sessions.seating import itinerary, lobby, missed_games, waiting_room
from studies.design.approval import check_recruiting
from studies.participants import booking, consent, steps
from studies.participants.steps import Outcome
from studies.schema import GameSettings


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


def part_page(visit: Visit) -> HttpResponse:
    """Show a questionnaire, a page of text, or a probe of the last round of the game that has just ended."""
    participant, seat = visit.participant, visit.seat
    if seat and seat.session.part == participant.part:
        return form_page(visit, "questionnaire", probe) if (probe := due_form(visit)) else visit.onward()
    has_played = seat and seat.session.started_at
    settings = seat.session.at(visit.settings.rounds).settings if seat and has_played else visit.settings
    if questionnaire := route.questionnaire_at(participant):
        posted = None if "probe" in visit.request.POST else visit.posted  # from a stale tab
        form = QuestionnaireForm(participant, questionnaire, visit.form_words, posted, settings)
        return form_page(visit, "questionnaire", form)
    if (part := route.part_at(participant)) and visit.action != "continue":
        return visit.show("text", part=part, text=page_text(participant, part, settings))
    itinerary.move_on(participant, visit.seats)
    return visit.onward()


def rules_of(game: Game[GameSettings], settings: GameSettings, say: Words) -> dict[str, object]:
    """A role is drawn only when a game begins, so everyone reads the instructions of every role."""
    common = text_of(game, say["instructions"]) or say["instructions"]["neutral_rules"]
    return {"rules": common, "roles": [role for role in roles_of(game, settings, say) if role.rules]}


def _practice_views(game: Game[GameSettings], settings: GameSettings) -> list[View]:
    """No person plays an added role, and practising it would give a hidden mediator away."""
    views = game.longest_views(settings) if template_of(game, "practice") else []
    return [view for view in views if not game.has_steps or view["role"] not in settings.added_roles]


def instructions_context(
    game: Game[GameSettings], settings: GameSettings, say: Words, number: int = 0
) -> dict[str, object]:
    """Return what the instructions show to someone who has done `number` practice turns."""
    views = _practice_views(game, settings)
    context = rules_of(game, settings, say) | {"practice": template_of(game, "practice"), "settings": settings}
    context |= {"number": number, "is_done": number == len(views)}
    if number < len(views):
        keys = ("step", "role") if game.has_steps else ()
        titles = {key: title_of(game, say, f"{key}s", views[number][key]) for key in keys}
        talks = {step.name for step in game.steps(settings) if step.repeats}
        context |= {"view": views[number], "titles": titles, "is_talk": views[number].get("step") in talks}
    return context


def instructions_page(visit: Visit) -> HttpResponse:
    """A practice turn is read as a real one is, and no text is kept. There is one for each step and role, in order."""
    participant, game, seat = visit.participant, visit.game, visit.seat
    has_rules = bool(seat) or itinerary.briefs_before_lobby(visit.study)
    views = _practice_views(game, visit.settings) if has_rules else []
    sent, feedback, error = visit.posted or {}, None, ""
    number = next((each for each in range(len(views)) if str(each) == sent.get("practice")), 0)
    try:
        if visit.action == "practise":
            if views:
                turn = {key: views[number][key] for key in ("step", "role") if game.has_steps}
                feedback = game.practise(visit.settings, visit.say, with_plain_numbers(sent) | turn)
                sent, number = {}, number + 1
            if number == len(views) and has_rules:
                participant.practised_at = timezone.now()
                participant.save(update_fields=["practised_at"])
        elif visit.action == "ready" and (participant.practised_at or not views):
            if seat:
                waiting_room.enter(participant, seat)
            else:
                lobby.enter(participant)
            return visit.onward()
    except InputError as refusal:
        error = gettext(str(refusal))
    if not has_rules:
        return visit.show("gathering", error=error)
    context = instructions_context(game, visit.settings, visit.say, number) | {"sent": sent, "feedback": feedback}
    return visit.show("instructions", error=error, has_more_games=visit.game_count > 1, **context)


def waiting_page(visit: Visit) -> HttpResponse:
    """Like the lobby, the wait before a later game shows no count of people."""
    assert visit.seat
    lobby.call_in(visit.participant)
    earlier = visit.seats[: visit.seats.index(visit.seat)]
    return visit.show(
        "waiting",
        is_paid=visit.recruitment.waiting_pay > 0,
        follows_flow=bool(earlier) and earlier[-1].session.settings.pacing == "flow",
        **rules_of(visit.game, visit.settings, visit.say),
    )


def lobby_page(visit: Visit) -> HttpResponse:
    """The lobby shows no count of people or seats, from which the number of agents would follow."""
    participant = visit.participant
    if act := {"stop": missed_games.stop_waiting, "book": missed_games.book_again}.get(visit.action):
        act(participant)
        return visit.onward()
    lobby.call_in(participant)
    slot = participant.slot if participant.slot and participant.slot.starts_at > timezone.now() else None
    rules = rules_of(visit.game, visit.settings, visit.say) if itinerary.briefs_before_lobby(visit.study) else {}
    return visit.show("lobby", slot=slot, missed=missed_games.reason_now(participant), **rules)
