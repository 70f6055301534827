"""The pay sheet of a study, of one session, or of those who never got a seat."""

from datetime import timedelta
from decimal import Decimal

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Count, Max, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from governance import retention
from language.errors import InputError
from payments import batches, ledger, rates, receipts, sheet
from payments.account import REWARDED, UNREWARDED, Account, Status
from payments.models import Payment, PaymentBatch
from payments.prolific import bonus_files, rewards
from portal.admin.hub import admin_url, is_played, session_page, study_page, url_of
from portal.admin.own_pages import Context, SignedIn, attachment, cleaned, explained, page, route
from portal.admin.scoping import ScopedAdmin, log_identifier_view, scoped_or_404
from portal.payments import prolific, waves
from sessions.models import Session
from studies.access import Right, may
from studies.models import Participant, Study
from studies.recruiters import MINIMUM_HOURLY

PER_PAGE = 200
UNDRAWN = (Session.Status.LOBBY, Session.Status.CANCELLED)
UNSEATED = "none"
CONVERTED = "converted"
NOTICE = timedelta(days=14)  # of the deletion of an unpaid person's id
BONUSES = "bonuses"
# What a researcher can record, and the field that holds its amount.
RECORDED = {Status.APPROVED.value: "reward", Status.SCREENED_OUT.value: "screen_out_reward", BONUSES: BONUSES}


class AmountForm(forms.Form):
    amount = forms.DecimalField(min_value=0, max_digits=9, decimal_places=2)


def _people(request: SignedIn, study: Study) -> tuple[QuerySet[Participant], str]:
    """Whom the address asks for, and what to call them."""
    people = sheet.payees(study) if request.POST.get("do") == "prepare" else sheet.on_sheet(study)
    wanted = request.GET.get("session")
    if not wanted:
        return people, "everyone"
    if wanted == UNSEATED:
        return people.filter(seat=None), "people without a seat"
    session = scoped_or_404(request, Right.RUN, study.sessions.all(), pk=wanted)
    return people.filter(seat__session=session.first_id or session.id), session.name


def _confirmed_currency(request: SignedIn, people: QuerySet[Participant]) -> str | None:
    currency = request.POST.get("currency", "")
    if currency in MINIMUM_HOURLY:
        return currency
    if currency != CONVERTED and people.filter(source=Participant.Source.PROLIFIC).exists():
        raise InputError("Say which currency your Prolific study pays in: it reads a bonus file's figures in that one.")
    return None


def _state(row: Account) -> str:
    """The state as in the CSV file, except that a fee which waits for a record says what to record."""
    if row.state not in ("due", "base fee only") or row.due():
        return row.state
    if row.pending:
        return "in an unpaid batch"
    if row.open_fee:
        return "record the return"
    return "record the approval" if row.needs_approval else "record the payment"


def _shown(row: Account) -> dict[str, object]:
    return {
        "row": row,
        "state": _state(row),
        "finished_first": row.has_finished and row.participant.outcome == Participant.Outcome.WITHDRAWN,
        "rate": rates.actual(row),
        "has_odd_id": bonus_files.has_odd_id(row),
        "is_closed": row.status in (*REWARDED, *UNREWARDED),
    }


def _usual_rewards(rows: list[Account]) -> dict[str, Decimal | None]:
    """The amounts that the form for recording begins with. A study on Prolific has one reward: the lowest fee."""
    known = [row.reward_for(Status.APPROVED) for row in rows]
    fees = [row.participant.seat.session.settings.base_fee for row in rows if hasattr(row.participant, "seat")]
    return {
        "reward": min(filter(None, known), default=min(fees, default=None)),
        "screen_out_reward": min(filter(None, (row.participant.screening_pay for row in rows)), default=None),
    }


def _record(request: SignedIn, study: Study, people: QuerySet[Participant], what: str) -> None:
    names = " ".join(request.POST.getlist("who")).split()
    chosen = people.filter(pseudonym__in=names)
    if what in UNREWARDED:
        count = receipts.record_submissions(request.user, study, chosen, what)
    elif what in RECORDED:
        amount = cleaned(AmountForm({"amount": request.POST.get(RECORDED[what])}))["amount"]
        if what == BONUSES:
            count = receipts.record_bonuses(request.user, study, chosen, amount)
        else:
            count = receipts.record_submissions(request.user, study, chosen, what, amount)
    else:
        raise InputError("That button is not known. Reload the page.")
    messages.success(request, f"Recorded for {count} {'person' if count == 1 else 'people'}.")


def _act(request: SignedIn, study: Study, people: QuerySet[Participant]) -> HttpResponse | None:
    action = request.POST.get("do")
    if action == "prepare":
        ready = bonus_files.prepare_batches(
            request.user,
            study,
            people,
            with_part_fees="part_fees" in request.POST,
            currency=_confirmed_currency(request, people),
        )
        messages.success(request, f"Ready to pay: {', '.join(map(str, ready))}.")
        return None
    if "record" in request.POST:
        _record(request, study, people, request.POST["record"])
        return None
    if "leave_out" in request.POST:
        line = scoped_or_404(request, Right.RUN, Payment, pk=request.POST["leave_out"], batch__study=study)
        batches.leave_out(request.user, line)
        messages.success(request, f"{line.participant} is left out of {line.batch}, and is due again.")
        return None
    batch = scoped_or_404(request, Right.RUN, study.payment_batches.all(), pk=request.POST.get("batch"))
    match action:
        case "download":
            content = bonus_files.bonus_file(request.user, batch)
            return attachment(f"{study.slug}-bonus-{batch.id}-{batch.currency}.csv", "text/csv", content)
        case "paid":
            batches.mark_paid(request.user, batch)
            messages.success(request, f"{batch} is marked as paid.")
        case "discard":
            batches.discard(request.user, batch)
            messages.success(request, f"{batch} was discarded, and its people are due again.")
        case _:
            raise InputError("That button is not known. Reload the page.")
    return None


def _sheet(request: SignedIn, study: Study, people: QuerySet[Participant]) -> Context:
    rows, sees_identifiers = ledger.accounts(people), may(request.user, Right.IDENTIFIERS, study)
    if sees_identifiers and any(row.identifier for row in rows):
        log_identifier_view(request, study, "pay sheet")
    prepared = study.payment_batches.filter(id__in=people.values("payment__batch")).order_by("-id")
    listed = Paginator(rows, PER_PAGE).get_page(request.GET.get("page"))
    recruited = [row for row in rows if row.recruiter]
    overdue = sheet.overdue_waits(study) if request.GET.get("session", "") in ("", UNSEATED) else 0
    return {
        "rows": rows,
        "listed": listed,
        "pages": listed.paginator.get_elided_page_range(listed.number),
        "shown": [_shown(row) for row in listed],
        "prolific_rate": rewards.median_reward(study),
        "currencies": list(MINIMUM_HOURLY),
        "totals": sheet.totals(rows),
        "notice": NOTICE,
        "losing_id": retention.due_in(study, ahead=NOTICE).unpaid,
        "without_id": [row for row in rows if row.has_lost_id and row.unpaid],
        "sees_identifiers": sees_identifiers,
        "has_prolific": any(row.is_paid_by_bonus for row in rows),
        "recruiters": " and ".join(sorted({row.recruiter for row in recruited})),
        "usual": _usual_rewards(recruited),
        "to_approve": [row.participant.pseudonym for row in rows if row.needs_approval],
        "has_open_fees": any(row.open_fee for row in rows),
        "overdue": overdue,
        "has_open_link": any(row.participant.source == Participant.Source.OPEN for row in rows),
        "is_due": overdue or any(row.due(with_part_fees=True) for row in rows),
        "batches": prepared.annotate(
            people=Count("payments"),
            amount=Sum("payments__amount"),
            prolific_study=Max("payments__participant__recruitment_id__prolific_study"),
        ),
        "sessions": study.sessions.firsts().filter(purpose=Session.Purpose.LIVE).exclude(status__in=UNDRAWN),
    }


@admin.register(PaymentBatch)
class PaymentBatchAdmin(ScopedAdmin[PaymentBatch]):
    view_right = Right.RUN
    list_display = ["__str__", "study", "channel", "currency", "created_at", "paid_at"]
    list_filter = ["study"]

    def get_urls(self) -> list[URLPattern]:
        return [
            route("of/<int:pk>/", self.sheet_view, "play_pay_sheet", "GET HEAD POST"),
            route("of/<int:pk>/sheet.csv", self.file_view, "play_pay_sheet_file"),
            *prolific.routes(),
            *waves.routes(),
            *super().get_urls(),
        ]

    def sheet_view(self, request: SignedIn, pk: int) -> HttpResponse:
        study = scoped_or_404(request, Right.RUN, Study, pk=pk)
        people, whom = _people(request, study)
        if request.method == "POST":
            with explained(request):
                if file := _act(request, study, people):
                    return file
            return redirect(request.get_full_path())
        return page(request, "admin/play/pay_sheet.html", f"Payment: {whom}", study, **_sheet(request, study, people))

    def file_view(self, request: SignedIn, pk: int) -> HttpResponse:
        study = scoped_or_404(request, Right.RUN, Study, pk=pk)
        with_identifiers = may(request.user, Right.IDENTIFIERS, study)
        content = sheet.sheet_file(request.user, study, _people(request, study)[0], with_identifiers=with_identifiers)
        return attachment(f"{study.slug}-pay.csv", "text/csv", "\ufeff" + content)  # the mark tells Excel it is UTF-8


def _session_sheet(session: Session) -> str | None:
    is_paid = session.purpose == Session.Purpose.LIVE and session.status not in UNDRAWN
    return admin_url("play_pay_sheet", session.study_id, session=session.id) if is_paid else None


study_page.link(
    "Pay",
    "Payment",
    Right.RUN,
    url_of("play_pay_sheet", when=is_played),
    "What everyone is owed, and Prolific's bonus file.",
)
session_page.link("Run", "Payment", Right.RUN, _session_sheet, "What this session's people are owed.")
