from django.urls import include, path

from governance.api import (
    analysis_views,
    data_views,
    governance_views,
    public,
    session_views,
    simulation_views,
    study_views,
)
from governance.package.contents import LOADERS
from governance.package.tables import TABLES

app_name = "api"

of_study = [
    path("", study_views.StudyView.as_view(), name="study"),
    path("file/", study_views.FileView.as_view(), name="study_file"),
    path("copy/", study_views.CopyStudyView.as_view(), name="copy_study"),
    path("simulations/", simulation_views.SimulationsView.as_view(), name="simulations"),
    path("simulations/estimate/", simulation_views.EstimateView.as_view(), name="estimate"),
    path("simulations/<int:pk>/", simulation_views.SimulationView.as_view(), name="simulation"),
    path("simulations/<int:pk>/pause/", simulation_views.PauseView.as_view(), name="pause_simulation"),
    path("simulations/<int:pk>/resume/", simulation_views.ResumeView.as_view(), name="resume_simulation"),
    path("simulations/<int:pk>/cancel/", simulation_views.CancelView.as_view(), name="cancel_simulation"),
    path("sessions/open/", session_views.OpenView.as_view(), name="open_session"),
    path("analysis/", analysis_views.AnalysisView.as_view(), name="analysis"),
    path("analysis/options/", analysis_views.OptionsView.as_view(), name="options"),
    path("recompute/", analysis_views.RecomputeView.as_view(), name="recompute"),
    path("results/", analysis_views.ResultsView.as_view(), name="results"),
    path("package/", data_views.PackageView.as_view(), name="package"),
    path("spreadsheet/", data_views.WorkbookView.as_view(), name="spreadsheet"),
    *(
        path(f"{table.name.replace('_', '-')}/", data_views.table_view(table).as_view(), name=table.name)
        for table in TABLES
    ),
    path("ethics-report/", governance_views.EthicsReportView.as_view(), name="ethics_report"),
    path("participants/<slug:pseudonym>/copy/", governance_views.CopyView.as_view(), name="copy"),
    path("participants/<slug:pseudonym>/erase/", governance_views.EraseView.as_view(), name="erase"),
]

urlpatterns = [
    path("", public.index, name="index"),
    path("schema/", public.schema, name="schema"),
    path("docs/", public.docs, name="docs"),
    *(path(name, public.loader, {"name": name}, name=name) for name in LOADERS),
    *(path(name, public.client, {"name": name}, name=name) for name in public.CLIENTS),
    path("studies/", study_views.StudiesView.as_view(), name="studies"),
    path("studies/<slug:slug>/", include(of_study)),
]
