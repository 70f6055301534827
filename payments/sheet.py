"""The pay sheet: everyone's account, as rows and as a file."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from payments import ledger
from payments.account import Account
from payments.earnings import NOTHING
from sessions.models import Seat
from sessions.seating import lobby
from studies import audit
from studies.access import Right, require
from studies.models import Participant, Study, User
from studies.participants.recruitment import recruitment_of
from studies.participants.waves import later_waves

AMOUNTS = ("base_fee", "bonus", "waiting_pay", "total")


def on_sheet(study: Study) -> QuerySet[Participant]:
    """Everyone who had a seat or has left without one, also before a restore. Rehearsals are never paid."""
    real = study.participants.filter(is_rehearsal=False).exclude(seat__session__is_rehearsal=True)
    return real.filter(Exists(Seat.objects.filter(participant=OuterRef("id"))) | ~Q(outcome="") | ~Q(code_outcome=""))


def payees(study: Study) -> QuerySet[Participant]:
    """End the overdue waits, and return everyone on the sheet. A page that pays nobody calls `on_sheet`."""
    lobby.let_go_of_absent(study)
    return on_sheet(study)


def overdue_waits(study: Study) -> int:
    """How many closed their tab in the lobby, and get their waiting pay unless they come back to the open session."""
    wait = timedelta(minutes=recruitment_of(study).wait_minutes)
    return lobby.waiting(study).filter(ready_at__lte=timezone.now() - wait - lobby.PRESENCE).count()


def unpaid(people: QuerySet[Participant]) -> list[Account]:
    """The accounts with money still to come, counting what a player has earned so far."""
    return [each for each in ledger.accounts(people) if each.unpaid]


def erasure_warning(account: Account) -> str:
    """What a researcher should know before this person's recruitment id goes, if anything."""
    person, currency, warnings = account.participant, account.owed.currency, []
    if account.unpaid and not account.owed.is_final:
        warnings.append(f"{person} is still playing and is unpaid. They stay owed what they have earned.")
    elif account.unpaid:
        warnings.append(f"{person} is unpaid, and stays owed {account.unpaid} {currency}.")
    if account.needs_approval:
        warnings.append(f"Of that, {account.recruiter} is to pay {account.awaited} {currency} for their submission.")
    if warnings and person.source != Participant.Source.OPEN:
        warnings.append("Without their recruitment id, the site cannot say whom to pay.")
    return " ".join(warnings)


def totals(rows: Iterable[Account]) -> dict[str, dict[str, Decimal]]:
    """Sum each amount by currency."""
    sums: dict[str, dict[str, Decimal]] = defaultdict(
        lambda: dict.fromkeys((*AMOUNTS, "wave_pay", "paid", "received", "unpaid"), NOTHING)
    )
    for row in rows:
        if row.owed.total or row.received:
            for name in (*AMOUNTS, "wave_pay"):
                sums[row.owed.currency][name] += getattr(row.owed, name)
            for name in ("paid", "received", "unpaid"):
                sums[row.owed.currency][name] += getattr(row, name)
    return dict(sums)


def sheet_file(actor: User | None, study: Study, people: QuerySet[Participant], *, with_identifiers: bool) -> str:
    require(actor, Right.IDENTIFIERS if with_identifiers else Right.RUN, study)
    header = ["participant", "identifier", "source", "session", "outcome", "currency", *AMOUNTS]
    header += ["state", "approve_in_prolific", "batch", "batch_amount", "paid", "by_approval", "unpaid"]
    of_waves = ["wave_pay"] if later_waves(study) else []
    header += ["received", "submission", *of_waves]
    rows = [
        [
            row.participant.pseudonym,
            not_a_formula(row.identifier) if with_identifiers else "",
            row.participant.source,
            not_a_formula(row.session),
            row.owed.outcome,
            row.owed.currency,
            *(f"{getattr(row.owed, name):.2f}" for name in AMOUNTS),
            row.state,
            "yes" if row.needs_approval and row.is_paid_by_bonus else "",
            *([row.payment.batch_id, row.payment.amount] if row.payment else ["", ""]),
            *(f"{amount:.2f}" for amount in (row.paid, row.by_approval, row.unpaid, row.received)),
            row.status,
            *(f"{row.owed.wave_pay:.2f}" for _ in of_waves),
        ]
        for row in ledger.accounts(people)
    ]
    audit.record(actor, audit.EXPORTED, study, what="pay sheet", identifiers=with_identifiers)
    return as_csv([header, *rows])


def not_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()
