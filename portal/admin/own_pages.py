"""What the admin's own pages share: their routes, their frame, and how a refusal is shown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods

from language.errors import InputError
from studies.models import Study, User

admin.site.site_header = admin.site.site_title = "Commonground"
admin.site.index_title = "Home"
admin.site.site_url = None
admin.site.enable_nav_sidebar = False

Context = dict[str, Any]  # of a template


class SignedIn(HttpRequest):
    """A request that the admin site has let in."""

    user: User


def user_of(request: HttpRequest) -> User:
    """The user in a method that overrides Django's, whose signature cannot ask for `SignedIn`."""
    assert isinstance(request.user, User)
    return request.user


def route(pattern: str, view: Callable[..., HttpResponseBase], name: str, methods: str = "GET HEAD") -> URLPattern:
    return path(pattern, admin.site.admin_view(require_http_methods(methods.split())(view)), name=name)


def page(request: HttpRequest, template: str, title: str, study: Study | None, **context: object) -> TemplateResponse:
    """A page that extends admin/own_page.html."""
    frame = admin.site.each_context(request) | {"title": title, "study": study}
    return TemplateResponse(request, template, frame | context)


def attachment(name: str, content_type: str, content: str = "") -> HttpResponse:
    headers = {"Content-Disposition": str(content_disposition_header(True, name))}
    return HttpResponse(content, content_type=f"{content_type}; charset=utf-8", headers=headers)


@contextmanager
def explained(request: HttpRequest) -> Iterator[None]:
    """Show a refusal as a message on the next page."""
    try:
        yield
    except InputError as error:
        messages.error(request, str(error))


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """The form's values, or an `InputError` with its first validation message."""
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise InputError(f"{form[name].label}: {problems[0]}" if name in form.fields else problems[0])
    return form.cleaned_data
