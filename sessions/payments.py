"""The pay sheet, and paying it in batches so that nobody is paid twice."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from language.errors import InputError
from sessions.earnings import NOTHING, Owed, owed
from sessions.models import Payment, PaymentBatch
from studies import audit
from studies.access import Right, require
from studies.models import Participant, Study, User

Channel = PaymentBatch.Channel
AMOUNTS = ("base_fee", "bonus", "waiting_pay", "total")


@dataclass(frozen=True)
class Row:
    participant: Participant
    session: str
    identifier: str
    prolific_study: str
    owed: Owed
    payment: Payment | None

    @property
    def channel(self) -> Channel:
        return Channel.PROLIFIC if self.participant.source == Participant.Source.PROLIFIC else Channel.DIRECT

    @property
    def is_unreachable(self) -> bool:
        """Prolific cannot pay someone whose id has been erased."""
        return self.channel == Channel.PROLIFIC and not self.identifier

    @property
    def has_finished(self) -> bool:
        """They played to the end, and got the code for that or still can. Withdrawing first gives another code."""
        person = self.participant
        if not hasattr(person, "seat") or person.seat.left_at:
            return False
        return person.withdrawn_at is None or bool(person.completed_at and person.completed_at < person.withdrawn_at)

    def due(self, *, with_part_fees: bool = False) -> Decimal:
        """What the next batch would pay. Prolific pays the base fee itself when a submission is approved."""
        if self.payment or self.is_unreachable or not self.owed.is_final:
            return NOTHING
        if self.channel == Channel.DIRECT or (with_part_fees and not self.has_finished):
            return self.owed.total
        return self.owed.bonus + self.owed.waiting_pay

    @property
    def needs_approval(self) -> bool:
        """No batch holds their base fee, so only approving their submission in Prolific pays it."""
        if self.channel != Channel.PROLIFIC or not self.owed.is_final:
            return False
        return self.payment.amount < self.owed.total if self.payment else self.has_finished

    @property
    def state(self) -> str:
        if self.payment:
            return "paid" if self.payment.batch.paid_at else "in an unpaid batch"
        if not self.owed.is_final:
            return "still playing"
        if self.is_unreachable:
            return "identifier erased"
        return "due" if self.due() else "base fee only" if self.owed.total else "nothing owed"


def payees(study: Study) -> QuerySet[Participant]:
    """Everyone who had a seat or has left without one. Rehearsals are never paid."""
    real = study.participants.filter(is_rehearsal=False).exclude(seat__session__is_rehearsal=True)
    return real.filter(Q(seat__isnull=False) | ~Q(outcome=""))


def sheet(people: QuerySet[Participant]) -> list[Row]:
    return [
        Row(
            person,
            session=person.seat.session.name if hasattr(person, "seat") else "",
            identifier=person.recruitment_id.value if hasattr(person, "recruitment_id") else "",
            prolific_study=person.recruitment_id.prolific_study if hasattr(person, "recruitment_id") else "",
            owed=owed(person),
            payment=getattr(person, "payment", None),
        )
        for person in people.select_related("study", "seat__session", "recruitment_id", "payment__batch")
    ]


def totals(rows: Iterable[Row]) -> dict[str, dict[str, Decimal]]:
    """Each amount's sum, by currency."""
    sums: dict[str, dict[str, Decimal]] = defaultdict(lambda: dict.fromkeys(AMOUNTS, NOTHING))
    for row in rows:
        for name in AMOUNTS if row.owed.total else ():
            sums[row.owed.currency][name] += getattr(row.owed, name)
    return dict(sums)


def sheet_file(actor: User | None, study: Study, people: QuerySet[Participant], *, with_identifiers: bool) -> str:
    require(actor, Right.IDENTIFIERS if with_identifiers else Right.RUN, study)
    header = ["participant", "identifier", "source", "session", "outcome", "currency", *AMOUNTS]
    rows = [
        [
            row.participant.pseudonym,
            _not_a_formula(row.identifier) if with_identifiers else "",
            row.participant.source,
            _not_a_formula(row.session),
            row.owed.outcome,
            row.owed.currency,
            *(f"{getattr(row.owed, name):.2f}" for name in AMOUNTS),
            row.state,
            "yes" if row.needs_approval else "",
            *([row.payment.batch_id, row.payment.amount] if row.payment else ["", ""]),
        ]
        for row in sheet(people)
    ]
    audit.record(actor, audit.EXPORTED, study, what="pay sheet", identifiers=with_identifiers)
    return _csv([[*header, "state", "approve_in_prolific", "batch", "batch_amount"], *rows])


def _not_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _csv(rows: Iterable[Sequence[object]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()


def _lock(study: Study) -> None:
    Study.objects.select_for_update(no_key=True).get(id=study.id)


@transaction.atomic
def prepare_batches(
    actor: User | None, study: Study, people: QuerySet[Participant], *, with_part_fees: bool = False
) -> list[PaymentBatch]:
    """Put all that is due into batches. From then on it stays out of every other.

    There is one for each channel, currency and Prolific study, as Prolific takes a bonus file for one study at a time.
    """
    require(actor, Right.RUN, study)
    _lock(study)
    batches: dict[tuple[str, str, str], PaymentBatch] = {}
    for row in sheet(people):
        if amount := row.due(with_part_fees=with_part_fees):
            key = (row.channel, row.owed.currency, row.prolific_study)
            if key not in batches:
                batches[key] = study.payment_batches.create(channel=row.channel, currency=row.owed.currency)
            batches[key].payments.create(participant=row.participant, amount=amount)
    if not batches:
        raise InputError("Nothing is due here that is not in a batch already.")
    audit.record(actor, "payment batches prepared", study, batches=[batch.id for batch in batches.values()])
    return list(batches.values())


def _still_unpaid(batch: PaymentBatch) -> PaymentBatch:
    _lock(batch.study)
    current = PaymentBatch.objects.filter(id=batch.id, paid_at=None).first()
    if current is None:
        raise InputError(f"{batch} has already been paid or discarded.")
    return current


@transaction.atomic
def bonus_file(actor: User | None, batch: PaymentBatch) -> str:
    """Prolific's bulk bonus file: `id,amount` in major units, with no header. A paid batch has none."""
    require(actor, Right.IDENTIFIERS, batch.study)
    batch = _still_unpaid(batch)
    if batch.channel != Channel.PROLIFIC:
        raise InputError(f"{batch} is not paid through Prolific.")
    if batch.downloaded_at is None:
        batch.payments.filter(participant__recruitment_id=None).delete()  # erased since, so in no file and not paid
        batch.downloaded_at = timezone.now()
        batch.save(update_fields=["downloaded_at"])
    reachable = batch.payments.exclude(participant__recruitment_id=None).order_by("id")
    rows = [
        (who, f"{amount:.2f}") for who, amount in reachable.values_list("participant__recruitment_id__value", "amount")
    ]
    audit.record(actor, audit.EXPORTED, batch.study, what="Prolific bonus file", identifiers=True, batch=batch.id)
    return _csv(rows)


@transaction.atomic
def mark_paid(actor: User | None, batch: PaymentBatch) -> None:
    require(actor, Right.RUN, batch.study)
    batch = _still_unpaid(batch)
    if batch.channel == Channel.PROLIFIC and batch.downloaded_at is None:
        raise InputError(f"The file of {batch} has never been downloaded, so it cannot have been paid.")
    batch.paid_at = timezone.now()
    batch.save(update_fields=["paid_at"])
    audit.record(actor, "payment batch paid", batch.study, batch=batch.id)


@transaction.atomic
def discard(actor: User | None, batch: PaymentBatch) -> None:
    """Give up a batch that was not paid. Its people are due again."""
    require(actor, Right.RUN, batch.study)
    _still_unpaid(batch).delete()
    audit.record(actor, "payment batch discarded", batch.study, batch=batch.id)
