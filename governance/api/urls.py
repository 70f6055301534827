from django.urls import include, path

from governance.api import data, public, study_views
from governance.package.contents import LOADERS
from governance.package.tables import TABLES

app_name = "api"

of_study = [
    path("", study_views.StudyView.as_view(), name="study"),
    path("package/", data.PackageView.as_view(), name="package"),
    path("spreadsheet/", data.WorkbookView.as_view(), name="spreadsheet"),
    *(path(f"{table.name.replace('_', '-')}/", data.table_view(table).as_view(), name=table.name) for table in TABLES),
]

urlpatterns = [
    path("", public.index, name="index"),
    path("schema/", public.schema, name="schema"),
    path("docs/", public.docs, name="docs"),
    *(path(name, public.loader, {"name": name}, name=name) for name in LOADERS),
    path("studies/", study_views.StudiesView.as_view(), name="studies"),
    path("studies/<slug:slug>/", include(of_study)),
]
