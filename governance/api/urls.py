from django.urls import include, path

from governance.api import analysis_views, data_views, governance_views, public, simulation_views, study_views
from governance.package.contents import LOADERS
from governance.package.tables import TABLES

app_name = "api"

of_study = [
    path("", study_views.StudyView.as_view(), name="study"),
    path("simulations/", simulation_views.SimulationsView.as_view(), name="simulations"),
    path("analysis/", analysis_views.AnalysisView.as_view(), name="analysis"),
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
    path("studies/", study_views.StudiesView.as_view(), name="studies"),
    path("studies/<slug:slug>/", include(of_study)),
]
