"""Listing studies, creating and updating one from a study file, and copying one."""

from dataclasses import asdict
from io import BytesIO
from typing import Any

from django.http import HttpResponseBase
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.tokens import issue_token
from governance.api.base import REFUSALS, ApiView, described
from governance.api.queries import FormatQuery, page_schema, read_query, wants_csv
from governance.api.responses import CSV, TOML, download
from governance.package.formats import as_json, write_csv
from governance.package.tables import TABLES
from governance.package.tables.design import STUDIES
from governance.study_updates import update_study
from studies.access import Right, may
from studies.design.freeze import current_design
from studies.design.study_file import MAX_BYTES, copy_study, load_study, parse_study_file, without_codes
from studies.models import Study


class StudySerializer(serializers.ModelSerializer[Study]):
    tables = serializers.SerializerMethodField(help_text="The address of each table that your role may read.")

    class Meta:
        model = Study
        fields = [column.name for column in STUDIES.columns] + ["tables"]

    def get_tables(self, study: Study) -> dict[str, str]:
        request = self.context["request"]
        rights = {right for right in Right if may(request.user, right, study)}
        return {
            table.name: request.build_absolute_uri(reverse(f"api:{table.name}", args=[study.slug]))
            for table in TABLES
            if table.right in rights
        }


class StudyFileSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(help_text="A study file (TOML).")


class UpdateSerializer(StudyFileSerializer):
    reason = serializers.CharField(default="", allow_blank=True, help_text="Needed once the design is frozen.")


class CopySerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=200)
    slug = serializers.SlugField(max_length=60, required=False, help_text="By default it is made from the name.")


UPDATED = inline_serializer(
    "Updated",
    {
        "changed": serializers.ListField(
            child=serializers.CharField(), help_text="Top-level keys of the study's file."
        ),
        "amendment": serializers.IntegerField(allow_null=True, help_text="Its number, if the change became one."),
        "warnings": serializers.ListField(child=serializers.CharField()),
    },
)
CREATED = inline_serializer(
    "Created",
    {
        "slug": serializers.CharField(),
        "url": serializers.URLField(),
        "token": serializers.CharField(allow_null=True, help_text="For the new study. It ends when yours does."),
    },
)


def _created(view: ApiView, study: Study) -> Response:
    parent = view.token
    secret = parent and issue_token(view.actor, study, parent.name, parent.expires_at, True, parent)
    url = view.request.build_absolute_uri(reverse("api:study", args=[study.slug]))
    return Response({"slug": study.slug, "url": url, "token": secret}, status=201, headers={"Location": url})


class StudiesView(ApiView):
    @extend_schema(
        operation_id="studies",
        summary=STUDIES.description,
        tags=["Studies"],
        parameters=[FormatQuery],
        responses={200: page_schema(STUDIES), (200, CSV): OpenApiTypes.STR} | REFUSALS,
    )
    def get(self, request: Request) -> HttpResponseBase:
        read_query(request, FormatQuery)
        rows = [row for study in self.studies() for row in STUDIES.rows(study, STUDIES.columns)]
        if wants_csv(request):
            write_csv(file := BytesIO(), STUDIES.columns, rows)
            return download(request, file, "studies.csv", CSV)
        return Response({"count": len(rows), "next": None, "results": [as_json(STUDIES.columns, row) for row in rows]})

    @extend_schema(
        operation_id="create_study",
        summary="Create a study from a study file, with you as its owner.",
        description="Needs a token that belongs to no study.",
        tags=["Studies"],
        request=StudyFileSerializer,
        responses={201: CREATED} | REFUSALS,
    )
    def post(self, request: Request) -> Response:
        if self.token and self.token.study_id:
            raise PermissionDenied("This token belongs to one study. To create studies, make a token with no study.")
        upload = StudyFileSerializer(data=request.data)
        upload.is_valid(raise_exception=True)
        file = parse_study_file(upload.validated_data["file"].read(MAX_BYTES + 1))
        return _created(self, load_study(self.actor, file))


class StudyView(ApiView):
    @extend_schema(
        operation_id="study",
        summary="One study, with the addresses of its tables.",
        tags=["Studies"],
        responses={200: StudySerializer} | REFUSALS,
    )
    def get(self, request: Request, slug: str) -> Response:
        return Response(StudySerializer(self.study(Right.VIEW), context={"request": request}).data)


class FileView(ApiView):
    @described("study_file", "The study's present file, without its completion codes.", Right.VIEW, {(200, TOML): str})
    def get(self, request: Request, slug: str) -> HttpResponseBase:
        design = without_codes(current_design(self.study(Right.VIEW))[0])
        return download(request, BytesIO(design.encode()), f"{slug}.toml", TOML)

    @described(
        "update_study",
        "Make the study like a study file, whole or not at all. It keeps its short name.",
        Right.DESIGN,
        {200: UPDATED},
        request=UpdateSerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        study, given = self.study(Right.DESIGN), self.upload(UpdateSerializer)
        file = parse_study_file(given["file"].read(MAX_BYTES + 1))
        return Response(asdict(update_study(self.actor, study, file, given["reason"])))


class CopyStudyView(ApiView):
    @described(
        "copy_study", "Copy the design into a new study of your own.", Right.VIEW, {201: CREATED}, CopySerializer
    )
    def post(self, request: Request, slug: str) -> Response:
        return _created(self, copy_study(self.actor, self.study(Right.VIEW), **self.body(CopySerializer)))
