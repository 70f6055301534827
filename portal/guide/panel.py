"""The checklist on a study's page, with every module's links and panels under its steps."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from governance import ethics
from portal.admin.hub import Hub, admin_url, is_played, study_page, url_of
from portal.admin.own_pages import Context, SignedIn, explained, route, user_of
from portal.admin.scoping import scoped_or_404
from portal.design.differences import differences
from portal.guide.checklist import checklist
from portal.guide.counts import current_games
from portal.guide.facts import facts_of
from sessions.agents.checks import check_study
from studies.access import Right
from studies.models import Study

RECENT_SESSIONS = 6


def shown(request: HttpRequest, study: Study) -> Context:
    """The template context of a study's page. What belongs to none of its steps stands beside them."""
    [facts] = facts_of(user_of(request), [study])
    facts.has_drifted = not facts.unreadable and ethics.differs_from_last_version(study)
    offered = Hub[Study]() if facts.unreadable else study_page  # the other pages need every condition's settings
    found, hub = checklist(facts), offered.shown(request, study, study)
    links, table = hub["sections"], differences(facts.conditions)
    if request.user.is_superuser and "Endpoint" in found.steps:
        endpoints = {"label": "The site's endpoints", "url": admin_url("studies_endpoint_changelist")}
        links["Endpoint"] = [*links.get("Endpoint", []), endpoints]
    played = dict(study.sessions.firsts().filter(is_rehearsal=False).values_list("condition").annotate(Count("id")))
    rows = [
        {
            "name": name,
            "step": step,
            "links": [link for link in links.get(name, []) if not (step.action and step.action.url == link["url"])],
            "panels": [panel for panel in hub["panels"] if panel["section"] == name],
        }
        for name, step in found.steps.items()
    ]
    return {
        "study": study,
        "may": hub["may"],
        "checklist": found,
        "rows": rows,
        "other_links": [link for name, each in links.items() if name not in found.steps for link in each],
        "panels": [panel for panel in hub["panels"] if panel["section"] not in found.steps],
        "table": table,
        "conditions": [(each, cells, played.get(each.id, 0)) for each, cells in table.rows.items()],
        "sessions": current_games(study.sessions.all()).select_related("condition").order_by("-id")[:RECENT_SESSIONS],
        "is_playable": is_played(study),
    }


def check_view(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.RUN, Study, pk=pk)
    with explained(request):
        warnings = check_study(request.user, study)
        messages.success(request, "The check is passed.")
        for warning in warnings:
            messages.warning(request, warning)
    return redirect(admin_url("studies_study_change", pk))


ROUTES = [route("<int:pk>/check/", check_view, "check_study", "POST")]

study_page.link(
    "Run",
    "All sessions",
    Right.DATA,
    url_of("play_session_changelist", by="study__id__exact", when=lambda study: study.sessions.exists()),
)
