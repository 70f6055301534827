"""Withdrawal and erasure: what goes is what field_classes.toml classes so.

The participant's row stays under its pseudonym, with their consent, outcome and pay, so that the flow adds up.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from analysis.site.labels import forget_labels
from analysis.site.runs import drop_cached, forget
from calls import throttle
from governance import copies, deleting, notes
from governance.field_classes import erasures
from governance.gate import endpoint_ids
from governance.purge import purge
from payments import journal as pay_journal
from payments import ledger
from sessions import engine
from sessions.engine import erased, events, hiding, rounds
from sessions.models import Seat, Session
from sessions.seating import departures, missed_games
from studies import audit, journal
from studies.access import Right, require
from studies.locks import lock, short_transaction
from studies.models import Endpoint, Participant, RecruitmentId, Study, User, Withdrawal
from studies.models.participant import new_token
from studies.participants import wording

Source = Withdrawal.Source
ID_KEPT_FOR_PAY = timedelta(days=30)  # of someone who is owed no money, and may be owed course credit
# Up to release 2.0.0 these texts said "for 30 days at most", as its frozen designs and study files still do.
ON_KEPT_IDS, NAMES_THE_LIMIT = ("leaving.keep_id", "leaving.erased_but_id"), re.compile(r"(?<!\d)30(?!\d)")
ERASED = "participant erased"

# Each part erases one kind of data and says how many rows it reached.
PARTS: dict[str, Callable[[Participant], int]] = {each.part: each.erase for each in erasures() if each.responses}


def withdraw(participant: Participant, keep_id_for_pay: bool = False) -> Withdrawal:
    """Erase someone at their own wish. They may ask that their recruitment id stay until they have been paid."""
    missed_games.stop_waiting(participant)
    withdrawal = erase_rows(None, participant, Source.PARTICIPANT, keep_id_for_pay)
    transaction.on_commit(purge)
    return withdrawal


def erase(actor: User | None, participant: Participant, keep_id_for_pay: bool = False) -> Withdrawal:
    """Erase someone, with their recruitment id unless it is to stay until they have been paid. It is safe to repeat."""
    require(actor, Right.MANAGE, participant.study)
    missed_games.stop_waiting(participant)
    withdrawal = erase_rows(actor, participant, Source.RESEARCHER, keep_id_for_pay)
    transaction.on_commit(purge)
    return withdrawal


def erase_rows(actor: User | None, person: Participant, source: Source, keep_id: bool = False) -> Withdrawal:
    """The part of an erasure that is one transaction. `purge` must follow it."""
    seats = Seat.objects.filter(participant=person).order_by("session__part_number")
    seat = seats.first()
    # What can be done beforehand is, so that the transaction is short. A session that has ended no longer changes.
    has_ended, earlier = bool(seat and not seat.session.games.filter(ended_at=None)), copies.reach(list(seats))
    if seat and not Withdrawal.objects.filter(participant=person).exists():
        drop_cached(person.study)
    with _locked(seat) as games, ExitStack() as sparing:
        lock(person)  # one erasure of a person at a time
        if seat is None and seats.exists():  # they were seated just now
            return erase_rows(actor, person, source, keep_id)
        _leave_games(games, person)
        texts, exposed, interviews, _ = earlier if has_ended else copies.reach(list(seats.all()), earlier)
        reached = {"notes": notes.erase_notes(person, texts)}
        for own in seats.all():
            events.disinherit(games[own.session_id], own)
            sparing.enter_context(erased.sparing_unscored(own))
        reached |= {name: part(person) for name, part in PARTS.items()}
        sparing.close()
        reached["copies"] = copies.erase_exposed(exposed) + copies.erase_interview_copies(interviews)
        for game in games.values():
            hiding.drop_replies(game)
        reached["identifiers"] = 0 if keep_id else RecruitmentId.objects.filter(participant=person).delete()[0]
        _leave_path(person, source)
        withdrawal, is_new = Withdrawal.objects.get_or_create(
            participant=person, defaults={"source": source, "at": timezone.now()}
        )
        link = RecruitmentId.objects.filter(participant=person)
        if is_new and keep_id and _promises_limit(person.study, seat.session if seat else None):
            link.update(kept_until=withdrawal.at + ID_KEPT_FOR_PAY)
        found_more = any(reached[part] for part in ("chat", "notes", "identifiers"))
        if withdrawal.purged_at and found_more:
            withdrawal.purged_at = None
            withdrawal.save(update_fields=["purged_at"])
        if is_new and seat:  # only players are analysed, and a new analysis can cost a judge's calls
            forget(person.study)
            deleting.drop_branches(seat.session.games)
        forget_labels(list(games))  # after `forget`, which keeps a model's run from storing any more
        if is_new or found_more:
            pay_journal.note([person.id])
            kept = {"keep_id": keep_id, "kept_until": link.values_list("kept_until", flat=True).first()}
            journal.record(journal.ERASURE, participant=person.pseudonym, source=source, **kept)
        if is_new or source != Source.PARTICIPANT or reached["identifiers"]:
            audit.record(actor, ERASED, person.study, withdrawal=withdrawal.id, by=source, rows=reached)
    for game in (each for each in games.values() if each.status in Session.PLAYING):
        copies.erase_exposed(exposed)  # a scripted player answers without a lock
        engine.advance(game.id)
    return withdrawal


def _promises_limit(study: Study, session: Session | None) -> bool:
    """Whether the pages of someone in this session, or in none, say that a kept id goes after 30 days, paid or not."""
    texts = wording.texts_of(study, session.settings.language if session else "")
    return any(NAMES_THE_LIMIT.search(texts[key]) for key in ON_KEPT_IDS)


def ids_no_longer_needed(study: Study, now: datetime) -> list[int]:
    """The erased participants whose recruitment id was kept for their pay, and can go at that time."""
    kept = study.participants.filter(withdrawal__isnull=False, recruitment_id__isnull=False)
    overdue = set(kept.filter(withdrawal__at__lte=now - ID_KEPT_FOR_PAY).values_list("id", flat=True))
    settled = {
        each.participant.id
        for each in ledger.accounts(kept)
        if each.owed.is_final
        and not (each.unpaid or each.pending)
        and (each.received or each.lines or each.participant.id in overdue)
    }
    return sorted(settled.union(kept.filter(recruitment_id__kept_until__lte=now).values_list("id", flat=True)))


def delete_ids(study: Study, people: Collection[int]) -> int:
    """Delete these participants' recruitment ids, and the notes that hold one, which could not be found afterwards."""
    ids = RecruitmentId.objects.filter(participant__in=people)
    notes.replace(study, notes.names_in(ids))
    if names := list(ids.values_list("participant__pseudonym", flat=True)):
        pay_journal.note(people)
        journal.record(journal.IDS_DELETED, study=journal.key_of(study), participants=names)
    return ids.delete()[0]


@contextmanager
def _locked(seat: Seat | None) -> Iterator[dict[int, Session]]:
    """A transaction in which the games of the seat's session stand still, and no worker stores a reply for them."""
    with short_transaction(), ExitStack() as locks:
        games = list(seat.session.games) if seat else []
        # In the workers' order: the endpoint, then the session.
        named = {pk for game in games for pk in endpoint_ids(game)}
        seated = Seat.objects.filter(session__in=games).values("endpoint")
        for endpoint in Endpoint.objects.filter(Q(id__in=named) | Q(id__in=seated)).order_by("id") if games else ():
            throttle.locked(endpoint)
        yield {game.id: locks.enter_context(rounds.locked(game.id)) for game in games}


def _leave_games(games: Mapping[int, Session], person: Participant) -> None:
    """Leaving the game at hand also gives up their seats in later ones."""
    for seat in Seat.objects.filter(participant=person).order_by("session__part_number"):
        game = games[seat.session_id]
        if departures.is_playing(seat) or (game.status == Session.Status.WAITING and not seat.left_at):
            rounds.leave(game, seat, Seat.Departure.WITHDRAWN, timezone.now())
            rounds.end_if_deserted(game, timezone.now())
            return


def _leave_path(person: Participant, source: Source) -> None:
    """Someone who had already left keeps that outcome, unless they now withdraw. Their code stays as it was."""
    if source == Source.RETENTION:
        # They did not withdraw, so they stay where they stopped. Their link ends, so that nothing new is stored.
        Participant.objects.filter(id=person.id).update(token=new_token())
        return
    person.refresh_from_db()
    if source == Source.PARTICIPANT or not person.outcome:
        has_played_to_the_end = not person.outcome and Seat.objects.filter(participant=person).exists()
        person.code_outcome = Participant.Outcome.FINISHED if has_played_to_the_end else person.completion_outcome
        person.outcome = Participant.Outcome.WITHDRAWN
        person.withdrawn_at = person.withdrawn_at or timezone.now()
    person.step, person.slot = Participant.Step.EXIT, None
    person.save(update_fields=["outcome", "code_outcome", "withdrawn_at", "step", "slot"])
