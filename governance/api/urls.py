from django.urls import include, path

from governance.api import (
    analysis_views,
    coding_views,
    data_views,
    governance_views,
    public,
    replay_views,
    session_views,
    simulation_views,
    study_views,
)
from governance.package.contents import LOADERS
from governance.package.tables import TABLES

app_name = "api"

CONTROLS = [
    ("pause", simulation_views.PauseView),
    ("resume", simulation_views.ResumeView),
    ("cancel", simulation_views.CancelView),
]

of_study = [
    path("", study_views.StudyView.as_view(), name="study"),
    path("file/", study_views.FileView.as_view(), name="study_file"),
    path("copy/", study_views.CopyStudyView.as_view(), name="copy_study"),
    path("simulations/", simulation_views.SimulationsView.as_view(), name="simulations"),
    path("simulations/estimate/", simulation_views.EstimateView.as_view(), name="estimate"),
    path("simulations/<int:pk>/", simulation_views.SimulationView.as_view(), name="simulation"),
    *(path(f"simulations/<int:pk>/{verb}/", view.as_view(), name=f"{verb}_simulation") for verb, view in CONTROLS),
    path("sessions/open/", session_views.OpenView.as_view(), name="open_session"),
    path("coding/", coding_views.CodingView.as_view(), name="coding"),
    path("coding/estimate/", coding_views.EstimateView.as_view(), name="estimate_coding"),
    path("coding/stop/", coding_views.StopView.as_view(), name="stop_coding"),
    path("coding/sample/", coding_views.SampleView.as_view(), name="draw_sample"),
    path("coding/labels/", coding_views.LabelsView.as_view(), name="upload_labels"),
    path("replays/", replay_views.ReplaysView.as_view(), name="replays"),
    path("replays/estimate/", replay_views.EstimateView.as_view(), name="estimate_replay"),
    path("replays/<int:pk>/", replay_views.ReplayView.as_view(), name="replay"),
    *(
        path(f"replays/<int:pk>/{verb}/", replay_views.control_view(verb, view).as_view(), name=f"{verb}_replay")
        for verb, view in CONTROLS
    ),
    path("replays/<int:pk>/result/", replay_views.ResultView.as_view(), name="replay_result"),
    path("replays/<int:pk>/report/", replay_views.ReportView.as_view(), name="replay_report"),
    path("replays/<int:pk>/tables/<slug:name>/", replay_views.TableView.as_view(), name="replay_table"),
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
