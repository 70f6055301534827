"""What the admin's home page lists."""

from typing import Any

from django import template
from django.db.models import QuerySet

from sessions.models import Session
from studies.access import Right, studies_for
from studies.models import Study

register = template.Library()
MOST_SHOWN = 24


@register.simple_tag(takes_context=True)
def my_studies(context: Any) -> QuerySet[Study]:
    return studies_for(context["user"], Right.VIEW).order_by("-id")[:MOST_SHOWN]


@register.simple_tag(takes_context=True)
def my_live_sessions(context: Any) -> QuerySet[Session]:
    sessions = Session.objects.filter(study__in=studies_for(context["user"], Right.RUN), sweep=None)
    return sessions.filter(status__in=[Session.Status.LOBBY, *Session.PLAYING]).select_related("study")[:MOST_SHOWN]
