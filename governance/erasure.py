"""Withdrawal and erasure: a registry of small parts, one for each kind of data.

The participant's row stays under its pseudonym, with their consent, outcome and pay, so that the flow adds up.
"""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from analysis.runs import forget
from governance import copies
from governance.purge import purge
from questionnaires.models import Screening
from sessions import engine, rounds
from sessions.models import Seat, Session, Turn
from studies import audit
from studies.access import Right, require
from studies.models import Participant, RecruitmentId, User, Withdrawal
from studies.models.participant import new_token

Source = Withdrawal.Source
ID_KEPT_FOR_PAY = timedelta(days=30)

# Each part erases one kind of data and says how many rows it reached.
PARTS: dict[str, Callable[[Participant], int]] = {
    "answers": lambda person: person.answers.all().delete()[0],
    "ratings": lambda person: person.ratings.all().delete()[0],
    "chat": lambda person: person.messages.all().delete()[0],
    "flags": lambda person: person.flags.all().delete()[0],
    "screening": lambda person: Screening.objects.filter(participant=person).update(
        sentence="", descriptions="", goal="", faults=[]
    ),
    "turns": lambda person: Turn.objects.filter(seat__participant=person).update(
        text="", draft="", embedding=None, similarity=None, stance=None, proposed_stance=None
    ),
    "seats": lambda person: Seat.objects.filter(participant=person).update(stance=None),
}


def withdraw(participant: Participant, keep_id_for_pay: bool = False) -> Withdrawal:
    """Erase someone at their own wish. They may ask that their recruitment id stay until they have been paid."""
    withdrawal = erase_rows(None, participant, Source.PARTICIPANT, keep_id_for_pay)
    transaction.on_commit(purge)
    return withdrawal


def erase(actor: User | None, participant: Participant) -> Withdrawal:
    """Erase someone, recruitment id and all. It is safe to repeat."""
    require(actor, Right.MANAGE, participant.study)
    withdrawal = erase_rows(actor, participant, Source.RESEARCHER)
    transaction.on_commit(purge)
    return withdrawal


def erase_rows(actor: User | None, person: Participant, source: Source, keep_id: bool = False) -> Withdrawal:
    """The part of an erasure that is one transaction. `purge` must follow it."""
    seats = Seat.objects.filter(participant=person)
    seat = seats.first()
    with rounds.locked(seat.session_id) if seat else transaction.atomic() as session:
        Participant.objects.filter(id=person.id).update(step=F("step"))  # one erasure of a person at a time
        if seat is None and seats.exists():  # they were seated just now
            return erase_rows(actor, person, source, keep_id)
        if session:
            _leave_game(session, seats.get())
        texts = copies.own_texts(seat) if seat else {}
        reached = {"notes": copies.erase_notes(person, texts)}
        reached |= {name: part(person) for name, part in PARTS.items()}
        reached["copies"] = copies.erase_copies(seat, texts) if seat else 0
        reached["identifiers"] = 0 if keep_id else RecruitmentId.objects.filter(participant=person).delete()[0]
        _leave_path(person, source)
        withdrawal, is_new = Withdrawal.objects.get_or_create(
            participant=person, defaults={"source": source, "at": timezone.now()}
        )
        if withdrawal.purged_at and (reached["chat"] or reached["identifiers"]):
            withdrawal.purged_at = None
            withdrawal.save(update_fields=["purged_at"])
        if is_new and seat:  # only players are analysed, and a new analysis can cost a judge's calls
            forget(person.study)
        if is_new or source != Source.PARTICIPANT:
            audit.record(actor, "participant erased", person.study, withdrawal=withdrawal.id, by=source, rows=reached)
    if seat and session and not session.ended_at:
        copies.erase_copies(seat, texts)  # a reply may have been stored while the transaction ran
        engine.advance(seat.session_id)
    return withdrawal


def _leave_game(session: Session, seat: Seat) -> None:
    if session.status in Session.PLAYING and not seat.left_at:
        rounds.leave(session, seat, Seat.Departure.WITHDRAWN, timezone.now())
        rounds.end_if_deserted(session, timezone.now())


def _leave_path(person: Participant, source: Source) -> None:
    """Someone who had already left keeps that outcome, unless they now withdraw."""
    if source == Source.RETENTION:
        # They did not withdraw, so they stay where they stopped. Their link ends, so that nothing new is stored.
        Participant.objects.filter(id=person.id).update(token=new_token())
        return
    person.refresh_from_db()
    if source == Source.PARTICIPANT or not person.outcome:
        person.outcome = Participant.Outcome.WITHDRAWN
        person.withdrawn_at = person.withdrawn_at or timezone.now()
    person.step, person.slot = Participant.Step.EXIT, None
    person.save(update_fields=["outcome", "withdrawn_at", "step", "slot"])
