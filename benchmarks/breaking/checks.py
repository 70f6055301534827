"""What must hold after any faults. Each function counts what is wrong, from the rows as they are stored."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

from django.apps import apps
from django.db import OperationalError, connection
from django.db.models import Count, F, Q, QuerySet, Sum

from benchmarks.breaking import talk_checks
from benchmarks.breaking.people import TALK_SECONDS, Seen
from calls.leases import LEASE
from calls.models import Lease, ModelCall
from games.description.payoffs import round_pay, running_total
from games.description.settings import DescriptionSettings
from payments.models import LedgerEntry, Payment
from sessions.models import Seat, Session, Turn
from studies.models import Participant

Kind = LedgerEntry.Kind
PLAYED = (Turn.Status.ANSWERED, Turn.Status.PASSED)
# An outage just before a step back is given back to turns that opened during it too.
SLACK = timedelta(seconds=60)


def lengthened_waits(now: Callable[[], datetime]) -> int:
    """Turns, holds, leases and waits in the lobby that have longer to run than they ever should."""
    running = Session.objects.filter(status=Session.Status.RUNNING)
    longest = timedelta(seconds=max((each.settings.turn_seconds for each in running), default=0))
    turns, latest = Turn.objects.filter(session__in=running, settled_at=None), now() + SLACK
    return (
        turns.filter(Q(deadline__gt=latest + longest) | Q(held_until__gt=latest + longest)).count()
        + Lease.objects.filter(expires_at__gt=latest + LEASE).count()
        + Participant.objects.filter(step=Participant.Step.LOBBY, ready_at__gt=latest).count()
    )


def connections_from(address: str) -> int:
    """Those that PostgreSQL keeps for a host. If it is down it keeps none."""
    with closing(connection), suppress(OperationalError), connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE client_addr = %s", [address])
        return int(cursor.fetchone()[0])
    return 0


def _lost_answers(seen: Seen) -> int:
    answered = Turn.objects.own().filter(status=Turn.Status.ANSWERED)
    stored = answered.values_list("seat__participant__token", "round", "text")
    return len({answer for answer in seen.acknowledged if answer[0] not in seen.erased} - set(stored))


def _unanswered_turns(seen: Seen) -> int:
    """But for those that someone left by erasing their data. A conversation is sat through."""
    left = Q(seat__participant__token__in=seen.erased, settled_at=F("seat__left_at"))
    return Turn.objects.own().exclude(status__in=PLAYED).exclude(id__in=Turn.objects.filter(left)).count()


def _sent_home(seen: Seen) -> int:
    """Whoever got no seat, lost theirs, or has an outcome that they did not choose."""
    people = Participant.objects.exclude(token__in=seen.erased)
    return people.filter(Q(seat=None) | Q(seat__left_at__isnull=False) | ~Q(outcome__in=["", "finished"])).count()


def _erased_words_left(seen: Seen) -> int:
    """In any column of any table."""
    rows = "".join(repr(row) for model in apps.get_models() for row in model._base_manager.values_list())
    return sum(word in rows for word in seen.erased.values())


def _wrongly_scored() -> int:
    """Seats whose turns, points or totals differ from scoring each of their rounds once."""
    wrong = 0
    seats = Seat.objects.filter(session__design__game="description").select_related("session")
    for seat in seats.prefetch_related("turns"):
        settings = DescriptionSettings.model_validate(seat.session.design["settings"])
        total, turns = 0.0, sorted(seat.turns.all(), key=lambda turn: turn.round)
        rounds = list(range(seat.first_round or 1, (seat.last_round or settings.rounds) + 1))
        is_right = [turn.round for turn in turns] == (rounds[: len(turns)] if seat.left_at else rounds)
        for turn in turns:
            if turn.status == Turn.Status.ANSWERED:
                total = running_total(total, turn.payoff or 0, settings.max_total)
                is_right &= turn.total == total
            if "similarity" in turn.values:
                is_right &= turn.payoff == round_pay(turn.values["similarity"], settings.min_pay, settings.max_pay)
        wrong += not (is_right and seat.total == total)
    return wrong


def _events_missed() -> int:
    """Rounds with other agents than the events and the replaced people make."""
    wrong = 0
    for session in Session.objects.filter(purpose=Session.Purpose.LIVE).prefetch_related("rounds", "seats"):
        leavers = sum(bool(seat.left_at) for seat in session.seats.all()) if session.settings.replace_dropouts else 0
        for played in session.rounds.all():
            settings = session.at(played.number).settings
            wrong += not 0 <= played.agents - settings.free_agents - len(settings.added_roles) <= leavers
    return wrong


def _earned() -> dict[object, Decimal]:
    """By participant: the fee, or a leaver's share of it for the rounds and the talk that they had, and the bonus."""
    earned: dict[object, Decimal] = {}
    for seat in Seat.objects.exclude(participant=None).select_related("session").prefetch_related("turns"):
        settings = seat.session.settings
        fee = settings.base_fee
        if seat.left_at:
            own = [turn for turn in seat.turns.all() if not turn.repeat]
            talked = sum(turn.seconds or 0 for turn in own if turn.status == Turn.Status.MISSED) / TALK_SECONDS
            played = sum(turn.status in PLAYED for turn in own) + Decimal(f"{talked:.6f}")
            fee = (fee * played / settings.rounds).quantize(Decimal("0.01"), ROUND_HALF_UP)
        earned[seat.participant_id] = fee + settings.bonus(seat.total)
    return earned


def _sums(rows: QuerySet[LedgerEntry] | QuerySet[Payment], *keys: str) -> dict[object, Decimal]:
    sums = rows.order_by().values_list(*keys).annotate(Sum("amount"))
    return defaultdict(Decimal, {(tuple(key) if len(key) > 1 else key[0]): round(amount, 2) for *key, amount in sums})


def _describe_pay(person: int, earned: Decimal | None) -> None:
    """Print the rows behind a wrong sum, since the database ends with the benchmark."""
    turns = Turn.objects.own().filter(seat__participant=person).order_by("round")
    print(
        f"Participant {person} earned {earned}.",
        *Seat.objects.filter(participant=person).values("session__name", "total", "left_at", "departure"),
        *turns.values("round", "status", "seconds", "payoff", "opened_at", "deadline", "paused_for", "settled_at"),
        *LedgerEntry.objects.filter(participant=person).values("kind", "reason", "amount", "at"),
        sep="\n",
    )


def _ledger() -> dict[str, int]:
    earned, entries = _earned(), LedgerEntry.objects
    owed, paid = (
        _sums(rows, "participant")
        for rows in (entries.filter(kind=Kind.OWED), entries.filter(kind__in=LedgerEntry.RECEIVED))
    )
    lines = _sums(Payment.objects.exclude(batch__paid_at=None), "batch", "participant")
    entered = _sums(entries.filter(kind=Kind.PAID), "batch", "participant")
    for person in Participant.objects.values_list("id", flat=True):
        if not owed.get(person, 0) == paid.get(person, 0) == earned.get(person, 0):
            _describe_pay(person, earned.get(person))
    return {
        "wrongly_owed": sum(owed[person] != earned.get(person, 0) for person in {*owed, *earned}),
        "overpaid": sum(paid[person] > owed[person] for person in list(paid)),
        "left_unpaid": sum(paid[person] < owed[person] for person in list(owed)),
        "batch_lines_unlike_the_ledger": sum(lines[line] != entered[line] for line in {*lines, *entered}),
    }


def violations(seen: Seen) -> dict[str, int]:
    """Each count must be 0 once everyone has finished and been paid."""
    acknowledged = Counter((token, number) for token, number, _ in seen.acknowledged)
    calls = (
        ModelCall.objects.filter(used_for="turn", outcome=ModelCall.Outcome.ANSWERED)
        .values("turn")
        .annotate(calls=Count("id"))
    )
    return {
        "lost_answers": _lost_answers(seen),
        "answers_taken_twice": sum(times > 1 for times in acknowledged.values()),
        "unanswered_turns": _unanswered_turns(seen),
        **talk_checks.violations(seen),
        "sent_home": _sent_home(seen),
        "erased_words_left": _erased_words_left(seen),
        "wrongly_paid_seats": _wrongly_scored(),
        "events_missed": _events_missed(),
        **_ledger(),
        "repeated_calls": calls.filter(calls__gt=1).count(),
        "unfinished_sessions": Session.objects.exclude(started_at=None).exclude(status=Session.Status.FINISHED).count(),
    }
