"""Paying the sheet in batches, so that nobody is paid twice."""

from collections import defaultdict
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from language.errors import InputError
from payments import journal, ledger, suspension
from payments.account import Account, Channel, Kind, reasons_of
from payments.models import LedgerEntry, Payment, PaymentBatch
from studies import audit
from studies.access import Right, require
from studies.locks import short_transaction
from studies.models import Participant, Study, User

# The recruiter's advice for one request. Direct payments have the same limit, as a batch is one transaction.
MOST_IN_A_BONUS = 200


def _file_of(account: Account) -> tuple[str, str, str]:
    """A recruiter takes a bonus file for one of its studies at a time."""
    return account.channel, account.owed.currency, account.listing_id


def _is_foreign(account: Account, bonus_currency: str | None) -> bool:
    return account.is_paid_by_bonus and bonus_currency not in (None, account.owed.currency)


def prepare_batches(
    actor: User | None,
    study: Study,
    people: QuerySet[Participant],
    *,
    with_part_fees: bool = False,
    bonus_currency: str | None = None,
) -> list[PaymentBatch]:
    """Put all that is due into batches, one for each channel, currency and study on the recruiter's site.

    Without `with_part_fees`, the fees of those who should return their submission stay undecided. The recruiter reads a
    bonus in its own study's currency, so with `bonus_currency` its people who are owed another are left out.

    Each batch is a transaction of its own. If this is cut short, the rest are still due.
    """
    require(actor, Right.RUN, study)
    suspension.require_not_suspended(study)
    ledger.enter_owed(rows := ledger.accounts(people))
    foreign = [row for row in rows if _is_foreign(row, bonus_currency) and row.due(with_part_fees=True)]
    files: dict[tuple[str, str, str], list[Account]] = defaultdict(list)
    for row in rows:
        if row.due(with_part_fees=with_part_fees) and not _is_foreign(row, bonus_currency):
            files[_file_of(row)].append(row)
    batches = [
        batch
        for group in files.values()
        for start in range(0, len(group), MOST_IN_A_BONUS)
        if (batch := _prepare(actor, study, group[start : start + MOST_IN_A_BONUS], with_part_fees))
    ]
    if foreign and not batches:
        owed = " and ".join(sorted({row.owed.currency for row in foreign}))
        raise InputError(
            f"They are owed {owed}, and {foreign[0].recruiter} would pay the same figures in {bonus_currency}. "
            "No batch was made."
        )
    if not batches:
        raise InputError("Nothing is due here that is not in a batch already.")
    return batches


def _new_batch(study: Study, first: Account) -> PaymentBatch:
    """The journal knows a batch by its time, so no two share one, even where the system's clock is coarse."""
    taken = set(study.payment_batches.values_list("created_at", flat=True))
    batch = study.payment_batches.create(channel=first.channel, currency=first.owed.currency)
    while batch.created_at in taken:
        batch.created_at += timedelta(microseconds=1)
        batch.save(update_fields=["created_at"])
    return batch


@short_transaction()
def _prepare(actor: User | None, study: Study, rows: list[Account], with_part_fees: bool) -> PaymentBatch | None:
    """Make the batch for these people of one file, unless another process has just done so."""
    ledger.lock(study.id)
    due = [row for row in ledger.as_now(rows) if row.due(with_part_fees=with_part_fees)]
    if not due:
        return None
    batch = _new_batch(study, due[0])
    Payment.objects.bulk_create(
        Payment(
            batch=batch,
            participant=row.participant,
            amount=row.due(with_part_fees=with_part_fees),
            fee=row.fee_due(with_part_fees=with_part_fees),
        )
        for row in due
    )
    journal.note(row.participant.id for row in due)
    audit.record(actor, "payment batches prepared", study, batches=[batch.id])
    return batch


def still_unpaid(batch: PaymentBatch) -> PaymentBatch:
    """Lock the ledger and read the batch again, refusing one that is paid or sent. Call it in a transaction."""
    ledger.lock(batch.study_id)
    current = PaymentBatch.objects.filter(id=batch.id, paid_at=None).first()
    if current is None:
        raise InputError(f"{batch} has already been paid or discarded.")
    if current.sent_at:
        raise InputError(f"{batch} was sent to Prolific, and may have been paid. Settle it on the Prolific page.")
    return current


def people_in(batch: PaymentBatch) -> QuerySet[Participant]:
    return Participant.objects.filter(payment__batch=batch.id)


@transaction.atomic
def mark_paid(actor: User | None, batch: PaymentBatch) -> None:
    require(actor, Right.RUN, batch.study)
    batch = still_unpaid(batch)
    if batch.channel == Channel.BONUS and batch.downloaded_at is None:
        raise InputError(f"The file of {batch} has never been downloaded, so it cannot have been paid.")
    enter_as_paid(actor, batch)


def _taken_back(batch: PaymentBatch, kind: Kind) -> list[LedgerEntry]:
    """The unsaved entries that cancel what is left of the batch's entries of one kind."""
    left: dict[tuple[int, str, str], Decimal] = defaultdict(Decimal)
    for entry in batch.entries.filter(kind=kind):
        left[entry.participant_id, entry.reason, entry.currency] += entry.amount
    return [
        LedgerEntry(participant_id=person, kind=kind, reason=reason, amount=-amount, currency=currency, batch=batch)
        for (person, reason, currency), amount in left.items()
        if amount
    ]


def enter_as_paid(actor: User | None, batch: PaymentBatch) -> None:
    """Enter an unpaid batch in the ledger as paid. The caller has locked the ledger.

    Its bonuses that the recruiter had listed already are the same money, and so stop counting as paid by hand.
    """
    batch.paid_at = timezone.now()
    batch.save(update_fields=["paid_at"])
    paid = [
        LedgerEntry(
            participant=line.participant,
            kind=Kind.PAID,
            reason=reason,
            amount=amount,
            currency=batch.currency,
            batch=batch,
        )
        for line in batch.payments.prefetch_related("participant__seats__session").order_by("id")
        for reason, amount in zip(reasons_of(line.participant), (line.fee, line.amount - line.fee), strict=True)
        if amount
    ]
    people = {entry.participant_id for entry in paid}
    ledger.add([*paid, *(entry for entry in _taken_back(batch, Kind.BY_HAND) if entry.participant_id in people)])
    audit.record(actor, "payment batch paid", batch.study, batch=batch.id)


@transaction.atomic
def discard(actor: User | None, batch: PaymentBatch) -> None:
    """Give up a batch that was not paid. Its people are due again."""
    require(actor, Right.RUN, batch.study)
    current = still_unpaid(batch)
    ledger.add(_taken_back(current, Kind.APPROVAL))  # Batches of release 2.0.0 could leave a fee to approval.
    people = list(current.payments.values_list("participant", flat=True))
    current.delete()
    journal.note(people)
    audit.record(actor, "payment batch discarded", batch.study, batch=batch.id)


@transaction.atomic
def leave_out(actor: User | None, line: Payment) -> None:
    """Take one person out of a batch that was not paid. They are due again."""
    require(actor, Right.RUN, line.batch.study)
    batch = still_unpaid(line.batch)
    if not batch.payments.filter(id=line.id).delete()[0]:
        raise InputError(f"They have been left out of {batch} already.")
    journal.note([line.participant_id])
    audit.record(actor, "left out of a payment batch", batch.study, batch=batch.id, row=line.participant_id)
    if not batch.payments.exists():
        discard(actor, batch)
