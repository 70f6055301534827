"""The page that an invitation's link opens. Only its buttons use the invitation up."""

from django.contrib import messages
from django.contrib.auth import login, logout
from django.contrib.auth.forms import UserCreationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from accounts import invitations
from language.errors import InputError
from portal.admin.hub import admin_url
from portal.admin.own_pages import page
from portal.admin.saving import saving
from studies.models import Membership, User

TEMPLATE = "admin/accounts/invitation.html"


class NewAccountForm(UserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username", "email"]
        help_texts = {
            "username": "Your team and the audit log know you by it, so it cannot be changed. No spaces.",
            "email": "Optional. Only for a link when you forget your password.",
        }


@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def accept(request: HttpRequest, secret: str) -> HttpResponse:
    if "sign_out" in request.POST:
        logout(request)
        return redirect(request.path)
    user = request.user if isinstance(request.user, User) and request.user.is_staff else None
    form = NewAccountForm(request.POST if request.method == "POST" and not user else None)
    try:
        invitation = invitations.find(secret)
        if request.method == "POST" and user:
            invitations.accept(user, invitation)
    except InputError as error:
        return page(request, TEMPLATE, "Invitation", None, refusal=str(error))
    if form.is_valid():
        with saving(form):
            invitations.accept(newcomer := form.save(commit=False), invitation)
            login(request, newcomer, "django.contrib.auth.backends.ModelBackend")
    is_for_coder = invitation.role == Membership.Role.CODER
    if request.method == "POST" and not form.errors:
        if is_for_coder:
            return redirect(admin_url("coding_label", invitation.study_id))
        messages.success(request, f"You have joined this study as an {invitation.role}.")
        return redirect(admin_url("studies_study_change", invitation.study_id))
    is_member = user and Membership.current().filter(study=invitation.study, user=user).exists()
    context = {"invitation": invitation, "form": form, "account": user, "is_member": is_member}
    # A study's name may give its hypothesis away, so a coder never sees it.
    title = "Label texts for a study" if is_for_coder else f"Join {invitation.study.name}"
    return page(request, TEMPLATE, title, None, **context)
