"""The pages from the game to the completion code."""

from django.http import HttpResponse
from django.utils import timezone

from payments.ledger import account_of
from portal.participant import route, shared_computer, waves
from portal.participant.before_game import form_page, rules_of
from portal.participant.play.pages import play_page
from portal.participant.visit import Visit
from portal.participant.words import words_for
from questionnaires.forms import RatingsForm
from sessions.game import COMMITTED, game_of, played_by_models
from sessions.models import Seat
from sessions.seating import departures, itinerary, missed_games
from studies.models import Participant
from studies.participants.recruitment import completion_code, return_url
from studies.participants.support import allows_flags


def game_page(visit: Visit) -> HttpResponse:
    assert visit.seat
    context = visit.context
    context["flags"] = allows_flags(visit.participant)
    context["has_later_game"] = visit.seat != visit.seats[-1]
    if not visit.seat.ready_at and visit.seat.session.part and _had_to_wait(visit.seat):
        context["unread_rules"] = rules_of(visit.game, visit.settings, visit.say)
    return play_page(visit.request, visit.seat, **context)


def _had_to_wait(seat: Seat) -> bool:
    return itinerary.first_stop(seat.session).step != Participant.Step.GAME or seat.session.first_id is not None


def ratings_page(visit: Visit) -> HttpResponse:
    ratings = route.ratings_of(visit.participant, visit.seats)
    return form_page(visit, "ratings", RatingsForm(visit.participant, ratings, visit.form_words, visit.posted))


def _debrief_of(visit: Visit, seat: Seat) -> tuple[str, ...]:
    """Return what there is to tell about one game: who played it, and each way in which it misled."""
    session, seats = seat.session, seat.session.seats.all()
    counts = {"seats": seats.count(), "agents": played_by_models(seats).count()}
    words = words_for(visit.study, game_of(session), session.settings, visit.language, **counts)["debrief"]
    committed = ["committed"] if seats.filter(role=COMMITTED).exists() else []
    return tuple(words[name] for name in ("body", *committed, *session.settings.deceptions))


def debrief_page(visit: Visit) -> HttpResponse:
    participant, seats = visit.participant, visit.seats
    if visit.action == "finish":
        departures.finish(participant)
        return visit.onward()
    Participant.objects.filter(id=participant.id, debriefed_at=None).update(debriefed_at=timezone.now())
    played = [seat for seat in seats if seat.session.started_at] or seats[:1]
    told = [_debrief_of(visit, seat) for seat in played] or [(visit.say["debrief"]["body"],)]
    common = [text for text in told[0] if all(text in texts for texts in told)]
    left = next((seat for seat in seats if seat.departure), None)
    endings = (departures.ending_of(seat.session, seat, departures.has_turn_left(seat)) for seat in seats)
    return visit.show(
        "debrief",
        departure=_departure_words(visit, "game")[left.departure] if left else "",
        common=common,
        games=[[text for text in texts if text not in common] for texts in told],
        ended_early=not left and "aborted" in endings,
    )


def _departure_words(visit: Visit, group: str) -> dict[str, str]:
    """Between two games people are also dropped for absence."""
    has_parts = visit.seat and visit.seat.session.part
    return visit.say[group] | ({"dropped": visit.say["talk"]["dropped"]} if has_parts else {})


def exit_page(visit: Visit) -> HttpResponse:
    participant, words = visit.participant, _departure_words(visit, "exit")
    if visit.action == "close":
        return shared_computer.close(visit.request, participant, visit.onward())
    why = missed_games.reason_at_exit(participant) or participant.outcome
    if why == Participant.Outcome.SCREENED_OUT and participant.attempts.exists():
        why = "quiz_failed"
    Participant.objects.filter(id=participant.id, completed_at=None).update(completed_at=timezone.now())
    later = waves.visits_of(visit)
    if page := waves.open_page(visit, later):
        return page
    account = account_of(participant)
    pay = account.owed
    is_real = not participant.is_rehearsal and visit.study.origin != visit.study.Origin.DEMO
    context = {
        "title": words[f"{why}_title"],
        "body": words[why],
        "code": "REHEARSAL"
        if participant.is_rehearsal
        else completion_code(visit.study, participant.completion_outcome),
        "pay": pay,
        "parts": [
            (words[name], amount)
            for name in ("base_fee", "bonus", "waiting_pay", "wave_pay")
            if (amount := getattr(pay, name))
        ],
        "must_collect": is_real
        and participant.source == Participant.Source.OPEN
        and (account.unpaid > 0 or not pay.is_final),
        "should_return": account.should_return if pay.is_final else account.is_paid_by_bonus,
        "has_more_coming": account.unpaid > 0,
        "return_url": return_url(participant),
        "return_label": words.get(participant.source),
        "plays_again": visit.recruitment.plays_at_once,
    }
    return visit.show("exit", **context | waves.on_last_page(visit, later))


def leave_page(visit: Visit) -> HttpResponse:
    participant = visit.participant
    is_waiting = participant.step == Participant.Step.LOBBY and not missed_games.paid_way_out(participant)
    return visit.show(
        "leave",
        stages=[],
        is_leaving=True,
        account=account_of(participant),
        gives_up_pay=is_waiting and visit.recruitment.waiting_pay > 0,
    )
