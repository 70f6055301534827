"""An owner's page for inviting colleagues."""

from datetime import UTC, datetime, time

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from accounts import invitations
from accounts.hashed_secrets import new_form_key
from accounts.models import Invitation
from portal.admin.hub import study_page, url_of
from portal.admin.own_pages import SignedIn, explained, page
from portal.admin.scoping import scoped_or_404
from studies.access import Right, may
from studies.models import Membership, Study
from studies.site_address import public_address

SHOWN = 100
ROLES = {
    "experimenter": "Experimenter: designs the study, runs sessions and reads the responses",
    "analyst": "Analyst: reads and exports pseudonymised responses",
    "auditor": "Auditor: reads the protocol, consents and log, and no responses",
    "coder": "Coder: labels a sample of texts, and sees nothing else of the study",
    "owner": "Owner: does everything, and manages the team",
}


class InvitationForm(forms.Form):
    name = forms.CharField(label="Who it is for", max_length=100, help_text="So that you know which link is whose.")
    role = forms.ChoiceField(choices=list(ROLES.items()), initial="experimenter", widget=forms.RadioSelect)
    sees_identifiers = forms.BooleanField(
        required=False, help_text="Recruitment ids and payment files. For owners and experimenters."
    )
    role_expires_at = forms.DateField(
        label="Last day of the role",
        required=False,
        help_text="In UTC. Leave it empty for no end.",
        widget=forms.DateInput({"type": "date"}),
    )
    form_key = forms.CharField(required=False, initial=new_form_key, widget=forms.HiddenInput)

    def clean_role_expires_at(self) -> datetime | None:
        day = self.cleaned_data["role_expires_at"]
        if day and day < timezone.now().date():
            raise forms.ValidationError("That day has passed.")
        return datetime.combine(day, time(23, 59, 59), UTC) if day else None

    def clean(self) -> None:
        given = self.cleaned_data
        Membership(role=given.get("role", ""), sees_identifiers=given.get("sees_identifiers", False)).clean()


def invite(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.MANAGE, Study, pk=pk)
    if "revoke" in request.POST:
        with explained(request):
            chosen = scoped_or_404(request, Right.MANAGE, Invitation, study=study, pk=request.POST["revoke"])
            invitations.revoke(request.user, chosen)
            messages.success(request, f"The link for {chosen.name} no longer works.")
        return redirect(request.path)
    asked = {"role": request.GET["role"]} if "role" in request.GET else None
    form, made = InvitationForm(request.POST if request.method == "POST" else None, initial=asked), {}
    if form.is_valid():
        with explained(request):
            made = {"link": invitations.invite(request.user, study, **form.cleaned_data), **form.cleaned_data}
        form = InvitationForm(initial={} if made else {**request.POST.dict(), "form_key": new_form_key()})
    if not may(request.user, Right.IDENTIFIERS, study):
        form.fields["sees_identifiers"].help_text = "Only someone who sees identifiers can give this right."
    context = {
        "form": form,
        "made": made,
        "days": invitations.LASTS.days,
        "is_local": public_address() is None,
        "invitations": study.team_invitations.select_related("invited_by", "accepted_by")[:SHOWN],
    }
    return page(request, "admin/accounts/invite.html", "Invite a colleague", study, **context)


study_page.link("Govern", "Invite a colleague", Right.MANAGE, url_of("invite_colleague"), "By a link")
