"""What the admin's home page lists, and the way back to a study."""

from typing import Any

from django import template
from django.db.models import QuerySet

from sessions.models import Session
from studies.access import Right, studies_for
from studies.models import Study
from studies.ownership import study_of, study_path

register = template.Library()
MOST_SHOWN = 24


@register.simple_tag(takes_context=True)
def my_studies(context: Any) -> QuerySet[Study]:
    return studies_for(context["user"], Right.VIEW).order_by("-id")[:MOST_SHOWN]


@register.simple_tag(takes_context=True)
def my_live_sessions(context: Any) -> QuerySet[Session]:
    sessions = Session.objects.filter(study__in=studies_for(context["user"], Right.RUN), sweep=None)
    return sessions.filter(status__in=[Session.Status.LOBBY, *Session.PLAYING]).select_related("study")[:MOST_SHOWN]


@register.simple_tag(takes_context=True)
def page_study(context: Any) -> Study | None:
    """The study of the row that a stock page shows, or the one that its address names."""
    if row := context.get("original"):
        return study_of(row)
    query, lookup = context["request"].GET, study_path(context["opts"].model)
    wanted = query.get(lookup) or query.get(f"{lookup}__id__exact") or ""
    is_key = wanted.isdecimal() and len(wanted) < 19
    return studies_for(context["user"], Right.VIEW).filter(id=wanted).first() if is_key else None
