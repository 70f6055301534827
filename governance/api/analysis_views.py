"""A study's analysis: how it stands, its options, asking for it again, and its result."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from pydantic import ValidationError
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.models import Analysis
from analysis.options import Options
from analysis.site import runs
from governance.api.base import REFUSALS, ApiView, described
from governance.api.queries import read_form_or_body, read_query
from governance.package.exports import export_results
from language.errors import InputError
from language.validation_messages import validation_message
from studies.access import Right
from studies.models import Study

STATUS = inline_serializer(
    "AnalysisStatus",
    {
        "state": serializers.ChoiceField(["empty", "waiting", "running", "failed", "done"]),
        "stale": serializers.BooleanField(help_text="The stored result is behind the data, options or software."),
        "done": serializers.IntegerField(),
        "total": serializers.IntegerField(),
        "step": serializers.CharField(allow_blank=True),
        "progress": serializers.CharField(help_text="The same in words."),
        "error": serializers.CharField(allow_blank=True),
        "computed_at": serializers.DateTimeField(allow_null=True),
        "input_hash": serializers.CharField(allow_null=True),
        "reason": serializers.CharField(allow_blank=True, help_text="Why there is no result."),
        "include_rehearsals": serializers.BooleanField(),
        "include_excluded": serializers.BooleanField(),
        "pool_designs": serializers.BooleanField(),
    },
)


class ChoicesSerializer(serializers.Serializer[Any]):
    include_rehearsals = serializers.BooleanField(required=False, help_text="Count sessions with scripted seats.")
    include_excluded = serializers.BooleanField(required=False, help_text="Count excluded sessions and players.")
    pool_designs = serializers.BooleanField(required=False, help_text=Options.model_fields["pool_designs"].description)


class ResultsQuery(ChoicesSerializer):
    format = serializers.ChoiceField(["json"], required=False)


OPTION_FIELDS: dict[object, Callable[..., object]] = {
    bool: serializers.BooleanField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
}
OptionsSerializer = type(
    "OptionsSerializer",
    (ChoicesSerializer,),
    {
        name: OPTION_FIELDS.get(option.annotation, partial(serializers.CharField, allow_blank=True))(
            required=False, help_text=option.description
        )
        for name, option in Options.model_fields.items()
    },
)


def _options(study: Study) -> dict[str, Any]:
    stored = Analysis.objects.filter(study=study).values_list("options", flat=True).first()
    return Options(**stored or {}).model_dump() | runs.session_choices(study)


def _status(study: Study) -> dict[str, Any]:
    status = runs.status(study)
    reason = "" if status["computed_at"] else runs.why_no_result(study, status)
    step = f", {status['done']:,} of {status['total']:,}: {status['step']}" if status["step"] else ""
    return status | {"reason": reason, "progress": f"Analysis {status['state']}{step}"} | runs.session_choices(study)


class AnalysisView(ApiView):
    @extend_schema(
        operation_id="analysis",
        summary="How the analysis stands.",
        tags=["Analysis"],
        responses={200: STATUS} | REFUSALS,
    )
    def get(self, request: Request, slug: str) -> Response:
        return Response(_status(self.study(Right.DATA)))


class OptionsView(ApiView):
    @described("options", "The options of the analysis.", Right.DATA, {200: OptionsSerializer}, tag="Analysis")
    def get(self, request: Request, slug: str) -> Response:
        return Response(_options(self.study(Right.DATA)))

    @described(
        "set_options",
        "Change the options that are given, and analyse the study again.",
        Right.DATA,
        {200: OptionsSerializer},
        OptionsSerializer,
        "Analysis",
    )
    def post(self, request: Request, slug: str) -> Response:
        study = self.study(Right.DATA)
        given = _options(study) | self.body(OptionsSerializer)
        choices = {name: given.pop(name) for name in ("include_rehearsals", "include_excluded")}
        try:
            options = Options(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{problem['loc'][0]}: {validation_message(problem)}") from None
        runs.set_options(self.actor, study, options, **choices)
        return Response(_options(study))


class RecomputeView(ApiView):
    throttle_scope = "heavy"

    @extend_schema(
        operation_id="recompute",
        summary="Analyse the study again, in the background.",
        description="An option, in the body or the address, is stored as the study's. One that is not given stays.",
        tags=["Analysis"],
        parameters=[ChoicesSerializer],
        request={"application/json": ChoicesSerializer},
        responses={202: STATUS} | REFUSALS,
    )
    def post(self, request: Request, slug: str) -> Response:
        study = self.study(Right.DATA)
        choices = read_query(request, ChoicesSerializer) | read_form_or_body(request, ChoicesSerializer)
        runs.recompute(self.actor, study, **choices)
        return Response(_status(study), status=202)


class ResultsView(ApiView):
    @extend_schema(
        operation_id="results",
        summary="The latest result, as `analyse --json` prints it. The table of measures has its main numbers as CSV.",
        description="With no result, the 404 says why. An option that is given must be the study's: see `recompute`.",
        tags=["Analysis"],
        parameters=[ResultsQuery],
        responses={200: OpenApiTypes.OBJECT} | REFUSALS,
    )
    def get(self, request: Request, slug: str) -> HttpResponse:
        study, asked = self.study(Right.DATA), read_query(request, ResultsQuery)
        status = _status(study)
        if other := {name: value for name, value in asked.items() if status.get(name, value) != value}:
            raise InputError(
                f"The study is analysed with another choice of {', '.join(other)}, and a read does not change that. "
                f"POST {json.dumps(other)} to recompute/ first."
            )
        if results := export_results(self.actor, study):
            return HttpResponse(results, content_type="application/json")
        raise NotFound(f"{status['reason']} A POST to recompute/ sets options and starts the analysis again.")
