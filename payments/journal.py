"""People's accounts in the backups' journal, so that a restore brings back no debt that was paid.

An entry holds all of a person's ledger and batch lines as they then stood, so applying it twice changes nothing.
It also holds the outcome whose code they got, on which the way of their fee depends, and their later waves.
A batch is known by its time of creation, since a restored site uses ids again.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from django.db import IntegrityError, transaction
from django.db.models import Model

from payments.models import LedgerEntry, Payment, PaymentBatch
from studies import journal
from studies.models import Part, Participant, WaveVisit

Row = TypeVar("Row", bound=Model)


def note(participant_ids: Iterable[int]) -> None:
    """Call it in the transaction that has changed what these people received, or a batch that holds or held them."""
    if not journal.is_kept():
        return
    ids = list(participant_ids)
    entries = list(LedgerEntry.objects.filter(participant__in=ids))
    lines = list(Payment.objects.filter(participant__in=ids).order_by("id"))
    batches = PaymentBatch.objects.in_bulk(
        {*(each.batch_id for each in entries), *(each.batch_id for each in lines)} - {None}
    )
    rows = Participant.objects.in_bulk(ids)
    people: dict[str, dict[str, Any]] = {each.pseudonym: {"ledger": [], "lines": []} for each in rows.values()}
    for entry in entries:
        person = rows[entry.participant_id]
        people[person.pseudonym]["ledger"].append(_values(entry) | {"batch": str(entry.batch_id)})
        # Only those who have played to the end are in the ledger before they have an outcome.
        people[person.pseudonym]["code"] = person.completion_outcome or Participant.Outcome.FINISHED
    for line in lines:
        people[rows[line.participant_id].pseudonym]["lines"].append(_values(line) | {"batch": str(line.batch_id)})
    for visit in WaveVisit.objects.filter(participant__in=ids).select_related("wave"):
        own = people[rows[visit.participant_id].pseudonym].setdefault("waves", [])
        own.append(_values(visit) | {"wave": visit.wave.name, "after_days": visit.wave.after_days})
    if people:
        journal.record(journal.PAY, people=people, batches={str(pk): _values(each) for pk, each in batches.items()})


@transaction.atomic
def apply(entry: journal.Entry) -> None:
    """Make the accounts as the entry has them. People who came after the backup are unknown, and are passed over."""
    for person in Participant.objects.filter(pseudonym__in=entry["people"]):
        account = entry["people"][person.pseudonym]
        if "code" in account:
            Participant.objects.filter(id=person.id, outcome="").update(code_outcome=account["code"])
        for visit in account.get("waves", ()):
            _restore_wave(person, visit)
        named = dict.fromkeys(row["batch"] for row in (*account["ledger"], *account["lines"]))
        batches = {key: _batch(person, entry["batches"][key]) for key in named if key in entry["batches"]}
        _add_missing_entries(person, account["ledger"], batches)
        lines = {batches[line["batch"]].id: line for line in account["lines"]}
        person.payments.exclude(batch__in=lines).filter(batch__paid_at=None).delete()
        known = dict(person.payments.values_list("batch", "id"))
        for batch_id, line in lines.items():
            _store(_row(Payment, line, id=known.get(batch_id), participant=person, batch_id=batch_id))
    studies = Participant.objects.filter(pseudonym__in=entry["people"]).values("study")
    PaymentBatch.objects.filter(study__in=studies, paid_at=None, payments=None).delete()


def _restore_wave(person: Participant, values: Mapping[str, Any]) -> None:
    """A wave that was finished or paid for cannot be taken again. It may have been renamed since the backup."""
    parts = Part.objects.filter(study=person.study_id)
    same_day = parts.filter(after_days=values["after_days"]).exclude(after_days=0)
    if wave := parts.filter(name=values["wave"]).first() or same_day.first():
        known = person.wave_visits.filter(wave=wave).first()
        if values["finished_at"] or not (known and known.finished_at):
            _store(_row(WaveVisit, values, id=known and known.id, participant=person, wave=wave))


def _batch(person: Participant, values: Mapping[str, Any]) -> PaymentBatch:
    batch = _row(PaymentBatch, values, study_id=person.study_id)
    known = PaymentBatch.objects.filter(study=person.study_id, created_at=batch.created_at).first()
    if known and known.paid_at:
        return known
    batch.pk = known.pk if known else None
    return _store(batch)


def _add_missing_entries(
    person: Participant, journalled: list[dict[str, Any]], batches: Mapping[str, PaymentBatch]
) -> None:
    def content(entry: LedgerEntry) -> tuple[object, ...]:
        return entry.kind, entry.reason, entry.amount, entry.currency

    stored = Counter(map(content, person.ledger.all()))
    for values in journalled:
        entry = _row(LedgerEntry, values, participant=person, batch=batches.get(values["batch"]))
        stored[content(entry)] -= 1
        if stored[content(entry)] < 0:
            # Two sites that were restored from one backup can each have entered the same debt, with other amounts.
            with suppress(IntegrityError), transaction.atomic():
                _store(entry)


def _plain_fields(model: type[Model]) -> list[Any]:
    return [field for field in model._meta.concrete_fields if not (field.primary_key or field.is_relation)]


def _values(row: Model) -> dict[str, object]:
    return {field.name: field.value_from_object(row) for field in _plain_fields(type(row))}


def _row(model: type[Row], values: Mapping[str, Any], **keys: object) -> Row:
    own = {field.name: field.to_python(values[field.name]) for field in _plain_fields(model) if field.name in values}
    return model(**own, **keys)


def _store(row: Row) -> Row:
    """A raw save, as for a fixture, keeps the row's own times."""
    row.save_base(raw=True)
    return row
