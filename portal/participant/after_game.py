"""The pages from the game to the completion code."""

from django.http import HttpResponse
from django.utils import timezone

from payments.ledger import account_of
from portal.participant import shared_computer
from portal.participant.before_game import form_page
from portal.participant.play.pages import play_page
from portal.participant.visit import Visit
from questionnaires.forms import RatingsForm
from questionnaires.own_rounds import ratings_for
from sessions.game import COMMITTED
from sessions.seating import departures, missed_games
from studies.models import Participant
from studies.participants.recruitment import completion_code, return_url
from studies.participants.support import allows_flags


def game_page(visit: Visit) -> HttpResponse:
    assert visit.seat
    visit.seat.participant = visit.participant
    return play_page(visit.request, visit.seat, **visit.context, flags=allows_flags(visit.participant))


def ratings_page(visit: Visit) -> HttpResponse:
    assert visit.seat
    form = RatingsForm(visit.participant, ratings_for(visit.seat), visit.form_words, visit.posted)
    return form_page(visit, "ratings", form)


def debrief_page(visit: Visit) -> HttpResponse:
    participant, settings = visit.participant, visit.settings
    if visit.action == "finish":
        departures.finish(participant)
        return visit.onward()
    Participant.objects.filter(id=participant.id, debriefed_at=None).update(debriefed_at=timezone.now())
    words, seat = visit.say["debrief"], visit.seat
    ending = seat and departures.ending_of(seat.session, seat, departures.has_turn_left(seat))
    applies = {
        "committed": seat and seat.session.seats.filter(role=COMMITTED).exists(),
        **dict.fromkeys(settings.deceptions, True),
        "ended_early": ending == "aborted",
    }
    departure = visit.say["game"][seat.departure] if seat and seat.departure else ""
    return visit.show("debrief", departure=departure, notes=[words[name] for name in applies if applies[name]])


def exit_page(visit: Visit) -> HttpResponse:
    participant, words = visit.participant, visit.say["exit"]
    if visit.action == "close":
        return shared_computer.close(visit.request, participant, visit.onward())
    why = missed_games.reason_at_exit(participant) or participant.outcome
    if why == Participant.Outcome.SCREENED_OUT and participant.attempts.exists():
        why = "quiz_failed"
    Participant.objects.filter(id=participant.id, completed_at=None).update(completed_at=timezone.now())
    account = account_of(participant)
    pay = account.owed
    is_real = not participant.is_rehearsal and visit.study.origin != visit.study.Origin.DEMO
    return visit.show(
        "exit",
        title=words[f"{why}_title"],
        body=words[why],
        code="REHEARSAL" if participant.is_rehearsal else completion_code(visit.study, participant.completion_outcome),
        pay=pay,
        parts=[
            (words[name], amount) for name in ("base_fee", "bonus", "waiting_pay") if (amount := getattr(pay, name))
        ],
        must_collect=is_real
        and participant.source == Participant.Source.OPEN
        and (account.unpaid > 0 or not pay.is_final),
        should_return=account.should_return if pay.is_final else account.is_paid_by_bonus,
        has_more_coming=account.unpaid > 0,
        return_url=return_url(participant),
        return_label=words.get(participant.source),
        plays_again=visit.recruitment.plays_at_once,
        seat=visit.seat,
    )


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
