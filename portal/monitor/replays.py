"""Predicting and rerunning a session: the set-up, a replay's page with its report, and a study's list of replays."""

import hashlib

from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import FileResponse, Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.clickjacking import xframe_options_sameorigin

from analysis.site import replays as results
from analysis.site import runs
from governance.package import replay_tables
from language.errors import InputError
from portal.admin.hub import admin_url, session_page, study_page, url_of
from portal.admin.own_pages import SignedIn, attachment, explained, page, route
from portal.admin.refusals import worded
from portal.admin.scoping import scoped_or_404
from portal.monitor.replay_form import ReplayForm
from portal.monitor.sweeps import BudgetForm, budget_of, sweep_context
from sessions.agents.estimates import require_fit
from sessions.models import Replay, Session, Sweep
from sessions.replay.branching import require_replayable
from sessions.replay.plans import MAX_VARIANTS
from sessions.replay.replays import estimate_replay, replays_of, start_replay
from studies.access import Right
from studies.models import Study

SESSIONS_SHOWN = 200


def set_up(request: SignedIn, pk: int, mode: str) -> HttpResponse:
    """A replay starts only from the choices whose estimate the page has shown."""
    source = scoped_or_404(request, Right.RUN, Session, pk=pk)
    if mode not in Replay.Mode.values:
        raise Http404
    try:
        require_replayable(source)
    except InputError as error:
        messages.error(request, str(error))
        return redirect(admin_url("play_session_change", pk))
    form = ReplayForm(source, mode, request.POST or None)
    shown: dict[str, object] = {"budget": BudgetForm(request.POST or None, label_suffix="")}
    try:
        if request.POST.get("do") in ("estimate", "start"):
            planned = estimate_replay(request.user, plan := form.plan())
            if not planned.uses:
                raise InputError("Choose at least one seat that has a turn to play.")
            for use in planned.uses:
                require_fit(use)
            shown |= {"planned": planned, "estimated": hashlib.sha256(repr(plan).encode()).hexdigest()}
            if request.POST["do"] == "start" and request.POST.get("estimated") == shown["estimated"]:
                return redirect(admin_url("replay", start_replay(request.user, plan, budget_of(request)).id))
            shown["has_changed"] = request.POST["do"] == "start"
    except InputError as error:
        shown["problem"] = worded(form.variants[0], error)
    shown["caution"] = results.DEFAULTS if source.purpose == Session.Purpose.IMPORTED else ""
    shown |= {"form": form, "session": source, "may_add": len(form.variants) < MAX_VARIANTS}
    return page(request, "admin/replay/set_up.html", f"{mode.capitalize()} {source.name}", source.study, **shown)


def listing(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.DATA, Study, pk=pk)
    status = Subquery(Sweep.objects.filter(study=OuterRef("study")).values("status"))
    replays = replays_of(study).annotate(status=status).order_by("-id")
    return page(request, "admin/replay/list.html", "Replays", study, replays=replays)


def _replay(request: SignedIn, pk: int) -> Replay:
    return scoped_or_404(request, Right.DATA, Replay, in_replays=True, pk=pk)


def overview(request: SignedIn, pk: int) -> HttpResponse:
    replay = _replay(request, pk)
    if request.method == "POST":
        runs.recompute(request.user, replay.study)
        return redirect(request.path)
    state, reason = results.state_of(replay)
    branches = replay.study.sessions.filter(part=replay.part).select_related("source", "condition")
    branches = branches.order_by("source", "condition", "run")
    shown: dict[str, object] = {"replay": replay, "state": state, "reason": reason}
    shown |= {"tables": replay_tables.tables_of(replay), **sweep_context(request, replay.sweep)}
    shown |= {"branches": branches[:SESSIONS_SHOWN], "seats": sum(map(len, replay.seats.values()))}
    return page(request, "admin/replay/replay.html", replay.study.name, replay.study, **shown)


@xframe_options_sameorigin
def report(request: SignedIn, pk: int) -> HttpResponse:
    with explained(request):
        return HttpResponse(results.report_html(request.user, _replay(request, pk)))
    return redirect(admin_url("replay", pk))


def download(request: SignedIn, pk: int, name: str) -> HttpResponseBase:
    replay = _replay(request, pk)
    stem = f"{replay.study.governing.slug}-{replay.study.name.lower().replace(' ', '-')}-{name}"
    with explained(request):
        if name == "report":
            return attachment(f"{stem}.html", "text/html", results.report_html(request.user, replay))
        if name == "results":
            return attachment(f"{stem}.json", "application/json", results.result_json(request.user, replay))
        (file := replay_tables.table_csv(request.user, replay, name)).seek(0)
        return FileResponse(file, as_attachment=True, filename=f"{stem}.csv")
    return redirect(admin_url("replay", pk))


ROUTES = [
    route("<int:pk>/replay/<slug:mode>/", set_up, "replay_set_up", "GET HEAD POST"),
    route("replays/of/<int:pk>/", listing, "replays"),
    route("replays/<int:pk>/", overview, "replay", "GET HEAD POST"),
    route("replays/<int:pk>/report/", report, "replay_report"),
    route("replays/<int:pk>/download/<slug:name>/", download, "replay_download"),
]


def _set_up_url(session: Session, mode: str) -> str | None:
    return admin_url("replay_set_up", session.id, mode) if session.ended_at and session.round is not None else None


def _list_url(session: Session) -> str | None:
    return admin_url("replays", session.study_id) if session.branches.exists() else None


PREDICT = "See whether a model foresees each move better than two simple rules."
RERUN = "Play on from any round with a model in chosen seats."
session_page.link("Results", "Predict", Right.RUN, lambda session: _set_up_url(session, "predict"), PREDICT)
session_page.link("Results", "Rerun", Right.RUN, lambda session: _set_up_url(session, "rerun"), RERUN)
session_page.link("Results", "Replays", Right.DATA, _list_url, "The predictions and reruns that were made.")
study_page.link("Results", "Replays", Right.DATA, url_of("replays", when=replays_of), "Predictions and reruns")
