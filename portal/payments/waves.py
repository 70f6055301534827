"""The page of a study's later waves: who is due, came back or missed one, their links, and the wave on Prolific."""

from collections import Counter

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from language.errors import InputError
from payments import sheet
from payments.prolific import api, drafts, tokens
from payments.prolific import waves as on_prolific
from portal.admin.hub import admin_url, study_page, url_of
from portal.admin.own_pages import Context, SignedIn, attachment, explained, page, route
from portal.admin.scoping import log_identifier_view, scoped_or_404
from portal.payments.prolific import confirm
from portal.payments.prolific_draft import DraftForm
from studies import audit
from studies.access import Right, may, require
from studies.models import Part, Study, WaveVisit
from studies.participants import waves

PEOPLE_SHOWN = 200
Status = WaveVisit.Status
# Those who can be reminded come first.
ORDER = [Status.DUE, Status.BEGUN, Status.UPCOMING, Status.CAME_BACK, Status.MISSED]


def routes() -> list[URLPattern]:
    return [route("waves/<int:pk>/", waves_view, "waves", "GET HEAD POST")]


def waves_view(request: SignedIn, pk: int) -> HttpResponse:
    """Opening it asks nothing of Prolific."""
    study = scoped_or_404(request, Right.RUN, Study, pk=pk)
    later = waves.later_waves(study)
    if request.method == "POST":
        with explained(request):
            if not (wave := next((each for each in later if str(each.id) == request.POST.get("row")), None)):
                raise InputError("That wave has been changed or removed. Look again.")
            if response := _act(request, wave):
                return response
        return redirect(request.path)
    visits, sees_identifiers = waves.visits_in(study), may(request.user, Right.IDENTIFIERS, study)
    if sees_identifiers and visits:
        log_identifier_view(request, study, "later waves")
    context = {
        "waves": [_shown(wave, [each for each in visits if each.wave == wave]) for wave in later],
        "warnings": list(waves.protocol_warnings(study)),
        "sees_identifiers": sees_identifiers,
        "token": sees_identifiers and tokens.token_of(study),
        "asked": study.prolific_studies.filter(remote_id="").exists(),
    }
    return page(request, "admin/prolific/waves.html", "Later waves", study, **context)


def _shown(wave: Part, visits: list[WaveVisit]) -> Context:
    counts = Counter(each.status for each in visits)
    listed = sorted(
        visits, key=lambda each: (not each.submission_status or bool(each.reward), ORDER.index(each.status))
    )
    return {
        "part": wave,
        "asked": len(visits),
        "counts": [(status.label, counts[status]) for status in Status],
        "visits": listed[:PEOPLE_SHOWN],
        "unlisted": len(listed[PEOPLE_SHOWN:]),
        "has_prolific": any(each.participant.source == on_prolific.PROLIFIC for each in visits),
        "has_submissions": any(each.submission_status for each in visits),
        "listings": on_prolific.of_wave(wave),
        "to_invite": [each.participant.recruitment_id.value for each in on_prolific.to_invite(wave)],
        "to_approve": sum(map(on_prolific.is_to_approve, visits)),
        "to_return": sum(map(on_prolific.is_to_return, visits)),
        "link": on_prolific.link_to(wave),
        "code": waves.completion_code(wave),
    }


def _act(request: SignedIn, wave: Part) -> HttpResponse | None:
    actor, study, action = request.user, wave.study, request.POST.get("do")
    match action:
        case "links":
            return _links(request, wave)
        case "draft":
            return _draft(request, wave)
        case "read":
            read = on_prolific.read(actor, tokens.connect(actor, study), wave)
            audit.record(actor, "Prolific submissions read", study, count=len(read))
            done = "Read from Prolific."
        case "approve" if "seal" not in request.POST:
            note = "Each gets this wave's reward, from the funds that Prolific set aside. This cannot be undone."
            quote = on_prolific.quote_approval(actor, wave)
            return confirm(request, study, f"Approve submissions to “{wave}”", "Approve and pay", note, quote)
        case "approve":
            quote = on_prolific.approve(actor, wave, request.POST["seal"])
            done = f"Sent for approval: {len(quote.lines)}. Prolific takes a few minutes."
        case "returns":
            done = f"Asked for a return: {on_prolific.ask_for_returns(actor, wave)}."
        case "approved" | "returned":
            count = on_prolific.record(actor, wave, request.POST.getlist("who"), is_approved=action == "approved")
            done = f"Recorded for {count} {'person' if count == 1 else 'people'}."
        case _:
            raise InputError("That button is not known. Reload the page.")
    messages.success(request, done)
    return None


def _links(request: SignedIn, wave: Part) -> HttpResponse:
    """A personal link lets its holder act as that person, so only those who can still come are listed."""
    require(request.user, Right.IDENTIFIERS, study := wave.study)
    rows: list[list[object]] = [["participant", "identifier", "status", "opens_at", "closes_at", "link"]]
    for each in waves.visits_in(study):
        if each.wave == wave and each.status in (Status.UPCOMING, *waves.OPEN):
            person, times = (
                each.participant,
                (at.isoformat(timespec="minutes") for at in (each.opens_at, each.closes_at)),
            )
            name = person.recruitment_id.value if hasattr(person, "recruitment_id") else ""
            rows.append([person.pseudonym, sheet.not_a_formula(name), each.status.value, *times, person.link])
    audit.record(request.user, audit.EXPORTED, study, what="links to a later wave", identifiers=True)
    return attachment(f"{study.slug}-{wave.name}-links.csv", "text/csv", "\ufeff" + sheet.as_csv(rows))


def _draft(request: SignedIn, wave: Part) -> HttpResponse:
    study, projects = wave.study, drafts.projects(request.user, wave.study)
    due = on_prolific.check_ready(wave)
    sent = request.POST if "studies_seen" in request.POST else None
    form = DraftForm(sent, projects, initial={"minutes": 5, "studies_seen": study.prolific_studies.count()})
    del form.fields["places"], form.fields["screen_outs"]
    form.fields["description"].help_text = "What people read before they accept. Remind them of their first visit."
    form.fields["minutes"].help_text = "For this wave alone."
    try:
        if form.is_valid():
            seen = form.cleaned_data.pop("studies_seen")
            draft = drafts.Draft(**form.cleaned_data, places=len(due))
            made = on_prolific.create_draft(request.user, wave, draft, studies_seen=seen)
            messages.success(request, f"“{made}” is a draft on Prolific. Publish it there.")
            return redirect(admin_url("waves", study.id))
    except api.Refused as refusal:
        form.add_error(None, str(refusal))
    reward = {"amount": max(each.pay for each in due), "currency": drafts.reward_of(study).currency}
    context = {"form": form, "wave": wave, "people": len(due), "reward": reward}
    return page(request, "admin/prolific/draft.html", f"Create a draft for “{wave}”", study, **context)


study_page.link(
    "Pay",
    "Later waves",
    Right.RUN,
    url_of("waves", when=waves.later_waves),
    "Who is due and who came back, their links, and the wave on Prolific.",
)
