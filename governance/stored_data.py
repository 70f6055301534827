"""What has been erased of participants, and what is still stored."""

from collections import Counter

from django.db.models import Case, Q, QuerySet, Value, When

from calls.models import ModelCall
from governance.erasure import ERASED
from governance.field_classes import FieldClass, erasures, fields_of
from governance.notes import ERASED as MARK
from sessions.models import Turn
from studies.models import Participant, Study, Withdrawal
from studies.ownership import within

# Everyone arrives with a recruitment id, except by the open link.
ID_DELETED = Q(recruitment_id__isnull=True) & ~Q(source=Participant.Source.OPEN)
ID_STATE = Case(
    When(ID_DELETED, then=Value("deleted")), When(recruitment_id__isnull=False, then=Value("held")), default=None
)


def has_more_to_erase(person: Participant) -> bool:
    """Someone who was erased may have kept their id for their pay, and can still use the chat."""
    return not hasattr(person, "withdrawal") or hasattr(person, "recruitment_id") or person.messages.exists()


def in_words(person: Participant) -> str:
    state = Participant.objects.values_list(ID_STATE, flat=True).get(id=person.id)
    of_id = f"Their recruitment id is {state}." if state else "They came without a recruitment id."
    if not hasattr(person, "withdrawal"):
        return f"Their texts and answers are held. {of_id}"
    chat = " Chat messages written since then are held." * person.messages.exists()
    erased = f"Their texts and answers were erased on {person.withdrawal.at:%Y-%m-%d}."
    return f"{erased} {of_id}{chat} Their pseudonym, consent, outcome and pay stay on record."


def erased_counts(study: Study, people: QuerySet[Participant]) -> dict[str, int]:
    """How much has been erased of these people and with them. Deleted rows are known from the log."""
    withdrawals = set(Withdrawal.objects.filter(participant__in=people).values_list("id", flat=True))
    logged: Counter[str] = Counter()
    for details in study.audit_entries.filter(action=ERASED).values_list("details", flat=True):
        if details["withdrawal"] in withdrawals:
            logged.update(details["rows"])
    turns = Turn.objects.filter(session__in=people.values("seat__session"))
    written = turns.filter(Q(status=Turn.Status.ANSWERED, seen=None) | Q(repeat__gt=0))
    marks = Counter(written.exclude(erased="").values_list("erased", flat=True))
    this = Study.objects.filter(id=study.id)
    notes = [within(each.model._base_manager.filter(**{each.name: MARK}), this) for each in fields_of(FieldClass.NOTE)]
    replaced = Q(
        *((each.name, MARK) for each in fields_of(FieldClass.REPLY) if each.model is ModelCall), _connector=Q.OR
    )
    return {
        "participants": len(withdrawals),
        "recruitment_ids": people.filter(ID_DELETED).count(),
        "own_texts": marks[Turn.Erased.AUTHOR],
        "copied_texts": marks[Turn.Erased.COPY],
        "matching_texts": marks[Turn.Erased.MATCH],
        "raw_replies": ModelCall.objects.filter(replaced, turn__in=turns).count(),
        "notes": sum(rows.count() for rows in notes),
        "screenings": people.filter(withdrawal__isnull=False, screening__isnull=False).count(),
    } | {each.part: logged[each.part] for each in erasures() if each.deletes and each.responses}
