"""The Prolific page of a study: its token, the draft, places, approvals, returns and bonuses."""

from collections import Counter
from decimal import Decimal

from django import forms
from django.contrib import messages
from django.db.models import Count, Sum
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.views.decorators.debug import sensitive_post_parameters

from language.errors import InputError
from payments import batches
from payments.models import PaymentBatch
from payments.prolific import (
    bonuses,
    completion_codes,
    drafts,
    listings,
    places,
    recruiting,
    review,
    rewards,
    sync,
    tokens,
)
from payments.prolific.models import ProlificStudy
from payments.prolific.quotes import Quote
from payments.prolific.submissions import ReviewState, all_submissions
from portal.admin.hub import study_page, url_of
from portal.admin.own_pages import SignedIn, cleaned, explained, page, route
from portal.admin.scoping import log_identifier_view, scoped_or_404
from portal.guide.facts import refusal
from portal.payments.prolific_draft import draft_view
from sessions.seating.schedule import conditions_with_people
from studies.access import Right
from studies.models import Participant, Recruitment, Study
from studies.participants.recruitment import recruitment_of

PEOPLE_SHOWN = 100
# Those who need a look come first.
LISTED = [
    ReviewState.MANUAL,
    ReviewState.UNCONFIRMED,
    ReviewState.OTHER_CURRENCY,
    ReviewState.RETURNING,
    ReviewState.NO_CODE,
    ReviewState.APPROVING,
]


class PlacesForm(forms.Form):
    more = forms.IntegerField(label="Places to add", min_value=1, max_value=places.MOST_PLACES)


def routes() -> list[URLPattern]:
    return [
        route("prolific/<int:pk>/", sensitive_post_parameters("token")(prolific_view), "prolific", "GET HEAD POST"),
        route("prolific/<int:pk>/draft/", draft_view, "prolific_draft", "GET HEAD POST"),
    ]


def prolific_view(request: SignedIn, pk: int) -> HttpResponse:
    """Opening it asks nothing of Prolific."""
    study = scoped_or_404(request, Right.IDENTIFIERS, Study, pk=pk)
    if request.method == "POST":
        with explained(request):
            if confirmation := _act(request, study):
                return confirmation
        return redirect(request.path)
    return page(request, "admin/prolific/study.html", "Prolific", study, **_state(request, study))


def _act(request: SignedIn, study: Study) -> HttpResponse | None:
    actor, action = request.user, request.POST.get("do", "")
    match action:
        case "token":
            tokens.save_token(actor, study, request.POST.get("token", ""))
            done = "Prolific accepts the token, and it is saved."
        case "remove_token":
            tokens.remove_token(actor, study)
            done = "The token is removed from this site. It stays valid on Prolific until you delete it there."
        case "look":
            found = drafts.look_for_draft(actor, study)
            done = f"Prolific did make “{found}”." if found else "Prolific made no draft. You can create it again."
        case "read":
            sync.refresh(actor, study)
            done = "Read from Prolific."
        case "returns":
            asked, refusals = review.ask_for_returns(actor, study)
            if refusals:
                messages.error(request, f"Not asked: {len(refusals)}. {refusals[0]}")
            done = f"Asked for a return: {asked}."
        case "prepare":
            done = f"Ready to review: {', '.join(map(str, bonuses.prepare(actor, study)))}."
        case "approve" | "places":
            studies = study.prolific_studies.filter(wave=None).exclude(remote_id="")
            listing = scoped_or_404(request, Right.IDENTIFIERS, studies, pk=request.POST.get("row"))
            return _approve(request, listing) if action == "approve" else _add_places(request, listing)
        case "pay" | "discard" | "was_paid" | "was_not_paid":
            if not (batch := study.payment_batches.filter(pk=_number(request.POST.get("row", ""))).first()):
                raise InputError("That batch has been discarded.")
            return _act_on_batch(request, batch, action)
        case _:
            raise InputError("That button is not known. Reload the page.")
    messages.success(request, done)
    return None


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def confirm(request: SignedIn, study: Study, title: str, verb: str, note: str, quote: Quote) -> HttpResponse:
    again = {name: request.POST[name] for name in ("do", "row", "more") if name in request.POST}
    return page(request, "admin/prolific/confirm.html", title, study, verb=verb, note=note, quote=quote, again=again)


def _approve(request: SignedIn, listing: ProlificStudy) -> HttpResponse | None:
    if "seal" not in request.POST:
        note = "Each gets the reward, from the funds that Prolific set aside for the study. This cannot be undone."
        quote = review.quote_approval(request.user, listing)
        return confirm(request, listing.study, "Approve submissions", "Approve and pay", note, quote)
    quote = review.approve(request.user, listing, request.POST["seal"])
    messages.success(request, f"Sent for approval: {len(quote.lines)}. Prolific takes a few minutes.")
    return None


def _add_places(request: SignedIn, listing: ProlificStudy) -> HttpResponse | None:
    more = cleaned(PlacesForm(request.POST))["more"]
    if "seal" not in request.POST:
        note = "A published study recruits for them at once, so have a session open. Places cannot be taken back."
        quote = places.quote_places(request.user, listing, more)
        return confirm(request, listing.study, "Add places", "Add places for", note, quote)
    places.add_places(request.user, listing, more, request.POST["seal"])
    messages.success(request, f"“{listing}” has {listing.places} places.")
    return None


def _act_on_batch(request: SignedIn, batch: PaymentBatch, action: str) -> HttpResponse | None:
    if action == "pay" and "seal" not in request.POST:
        note = "The total leaves your Prolific balance. This cannot be undone."
        quote = bonuses.quote_bonus(request.user, batch)
        return confirm(request, batch.study, f"Pay the bonuses of {str(batch).lower()}", "Pay", note, quote)
    if action == "pay":
        bonuses.pay(request.user, batch, request.POST["seal"])
        done = f"Prolific has taken {str(batch).lower()}, and pays it within minutes."
    elif action == "discard":
        batches.discard(request.user, batch)
        done = f"{batch} was discarded, and its people are due again."
    else:
        bonuses.settle(request.user, batch, was_paid=action == "was_paid")
        done = f"{batch} is marked as paid." if action == "was_paid" else f"{batch} can be paid again."
    messages.success(request, done)
    return None


def _state(request: SignedIn, study: Study) -> dict[str, object]:
    everyone, codes, unseated = (
        all_submissions(study),
        completion_codes.codes(study),
        places.taken_without_a_seat(study),
    )
    states = [(submission, submission.review_state) for submission in everyone]
    approvals = Counter(submission.account.listing for submission, state in states if state == ReviewState.TO_APPROVE)
    listed = [submission for wanted in LISTED for submission, state in states if state == wanted]
    if (token := tokens.token_of(study)) and listed:  # The page lists them only with a token.
        log_identifier_view(request, study, "Prolific")
    due: dict[str, Decimal] = {}
    for submission in everyone:
        if submission.takes_bonus and (amount := submission.account.due(with_part_fees=True)):
            due[submission.account.owed.currency] = due.get(submission.account.owed.currency, Decimal()) + amount
    links = study.recruitment_ids.filter(source=Participant.Source.PROLIFIC)
    unpaid = study.payment_batches.filter(channel=PaymentBatch.Channel.BONUS, paid_at=None)
    return {
        "token": token,
        "obstacle": refusal(drafts.check_ready, study),
        "asked": study.prolific_studies.filter(remote_id="").first(),
        "studies": [
            {
                "row": each,
                "mismatches": listings.mismatches(each, codes),
                "recruiting": recruiting.state_of(each, recruiting.wants_people(study)),
                "unseated": unseated.get(each.remote_id, 0),
                "more": max(unseated.get(each.remote_id, 0) - each.places_added, 0),
                "to_approve": approvals[each],
            }
            for each in listings.of_study(study)
        ],
        "verdicts": dict(links.values_list("verdict").annotate(Count("id"))),
        "has_people": links.exists(),
        "counts": Counter(state.value for _, state in states),
        "listed": listed[:PEOPLE_SHOWN],
        "unlisted": len(listed[PEOPLE_SHOWN:]),
        "due": due,
        "batches": unpaid.annotate(people=Count("payments"), amount=Sum("payments__amount")).order_by("id"),
        "rates": rewards.hourly_rates(study),
        "codes": codes,
        "with_actions": True,
    }


def _may_recruit(study: Study) -> bool:
    admits = recruitment_of(study).admits in (Recruitment.Admits.ANYONE, Recruitment.Admits.PROLIFIC)
    return admits and study.origin == Study.Origin.DESIGNED and bool(conditions_with_people(study))


_url = url_of("prolific", when=_may_recruit)
study_page.link("Recruit", "Prolific", Right.IDENTIFIERS, _url, "Create the study there, and add places.")
study_page.link("Pay", "Pay on Prolific", Right.IDENTIFIERS, _url, "Approve, ask for returns and pay bonuses.")
