"""Reading a study's tables, one by one or as a package."""

from collections.abc import Callable
from typing import IO

from django.http import FileResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from governance.api.base import REFUSALS, ApiView
from governance.api.queries import LevelQuery, TableQuery, page_schema, read_query, wants_csv
from governance.api.responses import CSV, XLSX, ZIP, download
from governance.package import exports
from governance.package.columns import Level
from governance.package.table import Table
from studies.access import Right
from studies.models import Study, User


def table_view(table: Table) -> type[ApiView]:
    asking = TableQuery(table)

    class TableView(ApiView):
        @extend_schema(
            operation_id=table.name,
            summary=table.description,
            description=f"Needs the right to {table.right}.",
            tags=["Governance" if table.right is Right.OVERSIGHT else "Data"],
            parameters=[asking.schema],
            responses={200: page_schema(table), (200, CSV): OpenApiTypes.STR} | REFUSALS,
        )
        def get(self, request: Request, slug: str) -> HttpResponseBase:
            study, query = self.study(table.right), read_query(request, asking.schema)
            asked = (self.actor, study, Level(query["level"]), table, asking.filters(query))
            if wants_csv(request):
                return download(request, exports.export_csv(*asked), f"{slug}-{table.name}.csv", CSV)
            page = exports.export_page(*asked, query["cursor"], query["limit"])
            following = page.cursor and replace_query_param(request.build_absolute_uri(), "cursor", page.cursor)
            return Response({"count": page.total, "next": following, "results": page.rows})

    return TableView


class WholeStudyView(ApiView):
    throttle_scope = "heavy"

    def send(self, export: Callable[[User, Study, Level], IO[bytes]], extension: str, media_type: str) -> FileResponse:
        study, level = self.study(Right.DATA), Level(read_query(self.request, LevelQuery)["level"])
        return download(self.request, export(self.actor, study, level), f"{study.slug}-{level}.{extension}", media_type)


class PackageView(WholeStudyView):
    @extend_schema(
        operation_id="package",
        summary="The data package as a zip file, from one snapshot.",
        tags=["Export"],
        parameters=[LevelQuery],
        responses={(200, ZIP): OpenApiTypes.BINARY} | REFUSALS,
    )
    def get(self, request: Request, slug: str) -> FileResponse:
        return self.send(exports.export_zip, "zip", ZIP)


class WorkbookView(WholeStudyView):
    @extend_schema(
        operation_id="spreadsheet",
        summary="The package's tables as an xlsx file, in which no text is a formula.",
        tags=["Export"],
        parameters=[LevelQuery],
        responses={(200, XLSX): OpenApiTypes.BINARY} | REFUSALS,
    )
    def get(self, request: Request, slug: str) -> FileResponse:
        return self.send(exports.export_workbook, "xlsx", XLSX)
