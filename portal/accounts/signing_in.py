"""The sign-in form. No sign-in exists until the password, and any code, have both been checked."""

from django import forms
from django.contrib import admin
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth.signals import user_login_failed
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from accounts import two_factor
from language.errors import InputError
from studies.access import Right, studies_for
from studies.models import User


def code_field(label: str, help_text: str, required: bool = True) -> forms.CharField:
    typing = {"autocomplete": "one-time-code", "autocapitalize": "none", "spellcheck": "false"}
    widget = forms.TextInput(typing)
    return forms.CharField(label=label, help_text=help_text, required=required, max_length=20, widget=widget)


class SignInForm(AdminAuthenticationForm):
    code = code_field("Two-factor code", "Only if you have set it up. A recovery code works too.", required=False)
    error_messages = AdminAuthenticationForm.error_messages | {
        "invalid_login": "That username and password do not match. Capital letters count in both."
    }

    def confirm_login_allowed(self, user: User) -> None:
        super().confirm_login_allowed(user)
        if not user.two_factor_since:
            return
        if not self.cleaned_data.get("code"):
            raise forms.ValidationError("This account uses two-factor sign-in. Give the app's code with the password.")
        try:
            two_factor.check_code(user, self.cleaned_data["code"])
        except InputError as error:
            user_login_failed.send(__name__, credentials={"username": user.username}, request=self.request)
            raise forms.ValidationError(str(error)) from None


def sign_in(request: HttpRequest) -> HttpResponse:
    """Django's page. Someone whose only role is to label one study's texts lands on those, and not on the home page."""
    response = admin.site.login(request)
    if response.get("Location") == reverse("admin:index") and not studies_for(request.user, Right.VIEW).exists():
        studies = studies_for(request.user, Right.CODE).values_list("id", flat=True)[:2]
        if len(studies) == 1:
            response["Location"] = reverse("admin:coding_label", args=[studies[0]])
    return response
