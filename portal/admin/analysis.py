"""A study's results: progress, options, the report and its downloads; and importing a transcript."""

from typing import Any

from django.contrib import admin, messages
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.utils.http import content_disposition_header
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_POST

from analysis import runs
from analysis.models import Analysis, Result, TranscriptUpload
from language.errors import InputError
from portal.admin.analysis_forms import ImportForm, OptionsForm
from portal.admin.scoping import ScopedAdmin, scoped_or_404
from portal.hub import admin_url, study_page
from studies import audit
from studies.access import Right, may
from studies.models import Study

# The field of the result, its media type, and the end of its file name.
DOWNLOADS = {"html": ("report", "text/html", "report.html"), "json": ("data", "application/json", "results.json")}


def _page(request: Any, template: str, title: str, **context: Any) -> HttpResponse:
    return render(
        request, f"admin/analysis/{template}.html", admin.site.each_context(request) | {"title": title, **context}
    )


def _study(request: Any, pk: int) -> Study:
    return scoped_or_404(request, Right.DATA, Study, pk=pk)


def _status(study: Study) -> dict[str, Any]:
    status = runs.status(study)
    # The page reloads when this changes.
    return status | {"mark": f"{status['state'] in ('waiting', 'running')} {status['computed_at']}"}


def results(request: Any, pk: int) -> HttpResponse:
    study = _study(request, pk)
    rehearsals = study.sessions.filter(is_rehearsal=True).exclude(ended_at=None).count()
    return _page(request, "results", "Results", study=study, status=_status(study), rehearsals=rehearsals)


def progress(request: Any, pk: int) -> HttpResponse:
    return JsonResponse(_status(_study(request, pk)))


@require_POST
def recompute(request: Any, pk: int) -> HttpResponse:
    runs.recompute(request.user, _study(request, pk))
    return redirect("admin:analysis_results", pk)


def options(request: Any, pk: int) -> HttpResponse:
    study = _study(request, pk)
    analysis = Analysis.objects.filter(study=study).first() or Analysis()
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = OptionsForm(analysis, may(request.user, Right.DESIGN, study), *sent)
    if form.is_valid():
        try:
            runs.set_options(request.user, study, **form.cleaned_data)
        except InputError as error:
            form.add_error(None, str(error))
        else:
            return redirect("admin:analysis_results", pk)
    return _page(request, "form", "Options of the analysis", study=study, form=form, button="Save and analyse")


def _stored(study: Study, kind: str) -> HttpResponse:
    result = Result.objects.defer("data", "report").filter(study=study).first()
    if result is None or kind not in DOWNLOADS:
        raise Http404
    field, media_type, _ = DOWNLOADS[kind]
    return HttpResponse(runs.marked(result, field), content_type=f"{media_type}; charset=utf-8")


@xframe_options_sameorigin
def report(request: Any, pk: int) -> HttpResponse:
    return _stored(_study(request, pk), "html")


def download(request: Any, pk: int, kind: str) -> HttpResponse:
    study = _study(request, pk)
    response = _stored(study, kind)
    response["Content-Disposition"] = content_disposition_header(True, f"{study.slug}-{DOWNLOADS[kind][2]}") or ""
    audit.record(request.user, audit.EXPORTED, study, what=f"analysis {DOWNLOADS[kind][2]}")
    return response


def choose_files(request: Any) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        from analysis import importing

        try:
            upload = form.upload(request.user)
            preview = importing.stage(upload)
        except InputError as error:
            form.add_error(None, str(error))
        else:
            return _page(request, "preview", f"Import {upload.name}?", upload=upload, **preview)
    return _page(request, "form", "Import a transcript", form=form, button="Preview")


@require_POST
def confirm_import(request: Any, pk: int) -> HttpResponse:
    from analysis import importing

    upload = get_object_or_404(TranscriptUpload, pk=pk, user=request.user)
    try:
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
        views: dict[str, tuple[str, Any]] = {
            "results": ("study/<int:pk>/", results),
            "progress": ("study/<int:pk>/progress/", progress),
            "recompute": ("study/<int:pk>/recompute/", recompute),
            "options": ("study/<int:pk>/options/", options),
            "report": ("study/<int:pk>/report/", report),
            "download": ("study/<int:pk>/download/<str:kind>/", download),
            "transcriptupload_add": ("import/", choose_files),
            "transcriptupload_confirm": ("import/<int:pk>/", confirm_import),
        }
        own = [
            path(route, self.admin_site.admin_view(view), name=f"analysis_{name}")
            for name, (route, view) in views.items()
        ]
        return own + super().get_urls()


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
    hint="What counts, the judge, norms and seeds",
)
