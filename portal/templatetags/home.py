"""What the admin's home page lists, and the way back to a study."""

from typing import Any

from django import template

from portal.admin.scoping import study_in_address
from portal.guide import home
from studies.models import Study
from studies.ownership import study_of, study_path
from studies.site_address import public_address

register = template.Library()
# The tables that belong to no one study's page. The others are reached from there.
SITE_TABLES = {
    "Study": "All studies",
    "Endpoint": "Endpoints",
    "User": "Accounts",
    "ApiToken": "API tokens",
    "AuditEntry": "Audit log",
}


@register.simple_tag(takes_context=True)
def home_page(context: Any) -> dict[str, Any]:
    user = context["user"]
    tables = {model["object_name"]: model["admin_url"] for app in context["available_apps"] for model in app["models"]}
    return {
        "needs": home.needs(user),
        "coded": home.coded_studies(user),
        "sessions": home.live_sessions(user),
        "sweeps": home.live_sweeps(user),
        "studies": (studies := home.my_studies(user)),
        "has_own": any(each.study.origin != Study.Origin.DEMO for each in studies),
        "has_more": len(studies) == home.MOST_SHOWN,
        "address": public_address(),
        "tables": [(label, tables[name]) for name, label in SITE_TABLES.items() if tables.get(name)],
    }


@register.simple_tag(takes_context=True)
def page_study(context: Any) -> Study | None:
    """The study of the row that a stock page shows, or the one that its address names."""
    if row := context.get("original"):
        return study_of(row)
    return study_in_address(context["request"], study_path(context["opts"].model) or "study")
