"""A study's results: progress, options, the report and its downloads; and importing a transcript."""

import re
from typing import Any

from django.contrib import admin, messages
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.views.decorators.clickjacking import xframe_options_sameorigin

from analysis.models import Analysis, Result, TranscriptUpload
from analysis.site import runs
from language.errors import InputError
from portal.admin.hub import admin_url, study_page
from portal.admin.own_pages import SignedIn, attachment, page, route
from portal.admin.scoping import ScopedAdmin, scoped_or_404
from portal.coding import overview
from portal.design import planning
from portal.results.analysis_forms import ImportForm, OptionsForm
from portal.results.matching import MatchingForm
from studies import audit
from studies.access import Right
from studies.models import Study

# The field of the result, its media type, and the end of its file name.
DOWNLOADS = {"html": ("report", "text/html", "report.html"), "json": ("data", "application/json", "results.json")}


def _study(request: SignedIn, pk: int) -> Study:
    return scoped_or_404(request, Right.DATA, Study, pk=pk)


def _status(study: Study) -> dict[str, Any]:
    status = runs.status(study)
    # The page reloads when this changes.
    return status | {"mark": f"{status['state'] in ('waiting', 'running')} {status['computed_at']}"}


def results(request: SignedIn, pk: int) -> HttpResponse:
    study = _study(request, pk)
    rehearsals = study.sessions.filter(is_rehearsal=True).exclude(ended_at=None).count()
    return page(request, "admin/analysis/results.html", "Results", study, status=_status(study), rehearsals=rehearsals)


def progress(request: SignedIn, pk: int) -> HttpResponse:
    return JsonResponse(_status(_study(request, pk)))


def recompute(request: SignedIn, pk: int) -> HttpResponse:
    runs.recompute(request.user, _study(request, pk))
    return redirect("admin:analysis_results", pk)


def options(request: SignedIn, pk: int) -> HttpResponse:
    study = _study(request, pk)
    analysis = Analysis.objects.filter(study=study).first() or Analysis()
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = OptionsForm(analysis, *sent)
    if form.is_valid():
        try:
            runs.set_options(request.user, study, **form.cleaned_data)
        except InputError as error:
            form.add_error(None, str(error))
        else:
            return redirect("admin:analysis_results", pk)
    return page(request, "admin/own_form.html", "Options of the analysis", study, form=form, verb="Save and analyse")


def _stored(study: Study, field: str) -> str:
    return runs.marked(get_object_or_404(Result.objects.defer("data", "report"), study=study), field)


@xframe_options_sameorigin
def report(request: SignedIn, pk: int) -> HttpResponse:
    study = _study(request, pk)
    response = HttpResponse(_stored(study, "report"))
    audit.record(request.user, audit.EXPORTED, study, what="analysis report, opened in the browser")
    return response


def download(request: SignedIn, pk: int, kind: str) -> HttpResponse:
    study = _study(request, pk)
    if kind not in DOWNLOADS:
        raise Http404
    field, media_type, name = DOWNLOADS[kind]
    response = attachment(f"{study.slug}-{name}", media_type, _stored(study, field))
    audit.record(request.user, audit.EXPORTED, study, what=f"analysis {name}")
    return response


def choose_files(request: SignedIn) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        try:
            return _preview(request, form.upload(request.user))
        except InputError as error:
            form.add_error(None, str(error))
    return page(request, "admin/own_form.html", "Import a transcript", None, form=form, verb="Preview")


def _preview(request: SignedIn, upload: TranscriptUpload) -> HttpResponse:
    """What would be imported, or else the questions about a table that could not be read as it is."""
    from analysis.site import importing, upload_checks

    try:
        preview = importing.stage(upload)
    except InputError as error:
        if not (upload.pk or isinstance(error, upload_checks.UnreadTranscript)):
            raise
        form = MatchingForm(upload, importing.header_of(upload))
        importing.keep(upload)
        return _ask(request, form, re.sub(r" \(--[^)]*\)", "", str(error)))  # without the command's flags
    return page(request, "admin/analysis/preview.html", f"Import {upload.name}?", None, upload=upload, **preview)


def _ask(request: SignedIn, form: MatchingForm, problem: str = "") -> HttpResponse:
    from analysis.site.importing import MAX_UPLOADS

    template = "admin/analysis/matching.html"
    return page(request, template, "Match your columns", None, form=form, problem=problem, max_uploads=MAX_UPLOADS)


def _upload(request: SignedIn, pk: int) -> TranscriptUpload:
    from analysis.site.importing import MAX_UPLOADS

    if not TranscriptUpload.objects.filter(pk=pk).exists():
        raise InputError(
            f"Those files have been imported or have expired: the site keeps your latest {MAX_UPLOADS} uploads for "
            "an hour. To import them, choose them again."
        )
    return get_object_or_404(TranscriptUpload, pk=pk, user=request.user)


def match_columns(request: SignedIn, pk: int) -> HttpResponse:
    from analysis.site import importing

    try:
        upload = _upload(request, pk)
        form = MatchingForm(upload, importing.header_of(upload), request.POST if request.method == "POST" else None)
        return _preview(request, upload) if form.is_valid() else _ask(request, form)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("admin:analysis_transcriptupload_add")


def confirm_import(request: SignedIn, pk: int) -> HttpResponse:
    from analysis.site import importing

    try:
        upload = _upload(request, pk)
        study = importing.import_upload(request.user, upload)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("admin:analysis_transcriptupload_add")
    messages.success(request, "The transcript was imported.")
    return redirect("admin:analysis_results", study.pk)


@admin.register(Analysis)
class AnalysisAdmin(ScopedAdmin):
    view_right = Right.DATA
    list_display = ["study", "state", "finished_at"]

    def get_queryset(self, request: Any) -> Any:
        return super().get_queryset(request).defer("norms", "judge_scores").order_by("-study")

    def state(self, analysis: Analysis) -> str:
        return runs.status(analysis.study)["state"]

    def change_view(self, request: Any, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("admin:analysis_results", self.get_object(request, object_id).study_id)

    def get_urls(self) -> list[URLPattern]:
        return [
            route("study/<int:pk>/", results, "analysis_results"),
            route("study/<int:pk>/progress/", progress, "analysis_progress"),
            route("study/<int:pk>/recompute/", recompute, "analysis_recompute", "POST"),
            route("study/<int:pk>/options/", options, "analysis_options", "GET POST"),
            route("study/<int:pk>/report/", report, "analysis_report"),
            route("study/<int:pk>/download/<str:kind>/", download, "analysis_download"),
            route("import/", choose_files, "analysis_transcriptupload_add", "GET POST"),
            route("import/<int:pk>/columns/", match_columns, "analysis_transcriptupload_columns", "GET POST"),
            route("import/<int:pk>/", confirm_import, "analysis_transcriptupload_confirm", "POST"),
            *planning.ROUTES,
            *overview.ROUTES,
            *super().get_urls(),
        ]


study_page.link(
    "Results",
    "Report",
    Right.DATA,
    lambda study: admin_url("analysis_results", study.pk),
    hint="Every measure, with figures and downloads",
)
study_page.link(
    "Results",
    "Options of the analysis",
    Right.DATA,
    lambda study: admin_url("analysis_options", study.pk),
    hint="What counts, norms and seeds",
)
