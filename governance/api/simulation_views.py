"""Estimating, starting, following and controlling a study's simulations."""

from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api.base import REFUSALS, ApiView, described
from governance.api.queries import read_body, read_query
from governance.api.responses import missing
from sessions.agents.estimates import Estimate, estimate, require_fit
from sessions.models import Sweep
from sessions.sweeps import progress, sweeps
from studies.access import Right


class BudgetSerializer(serializers.Serializer[Any]):
    max_calls = serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=sweeps.MAX_CAP)
    max_tokens = serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=sweeps.MAX_CAP)
    max_cost = serializers.FloatField(required=False, allow_null=True, min_value=0, max_value=sweeps.MAX_CAP)


class ResumeSerializer(BudgetSerializer):
    allows_failures = serializers.BooleanField(default=False, help_text="Let a turn fail when its retries end.")


class EstimateSerializer(serializers.Serializer[Estimate]):
    sessions = serializers.IntegerField()
    calls = serializers.IntegerField(help_text="Before retries. With conversations it is a bound.")
    prompt_tokens = serializers.IntegerField(help_text="A bound, as are the next two.")
    reply_tokens = serializers.IntegerField()
    cost = serializers.FloatField(allow_null=True, help_text="Null if an endpoint has no prices.")
    likely_prompt_tokens = serializers.IntegerField(help_text="With conversations the likely figures are bounds too.")
    likely_reply_tokens = serializers.IntegerField()
    likely_cost = serializers.FloatField(allow_null=True)


class SimulationSerializer(serializers.ModelSerializer[Sweep]):
    class Meta:
        model = Sweep
        fields = read_only_fields = [
            *("id", "status", "reason", "planned_turns", "done_turns", "calls", "tokens", "cost"),
            *("max_calls", "max_tokens", "max_cost", "created_at", "ended_at"),
        ]


class ProgressSerializer(SimulationSerializer):
    progress = serializers.SerializerMethodField(help_text="How far it has come, in words.")
    notices = serializers.SerializerMethodField(help_text="What to know before you use its data.")

    class Meta(SimulationSerializer.Meta):
        fields = [*SimulationSerializer.Meta.fields, "progress", "notices"]

    def get_progress(self, sweep: Sweep) -> str:
        return str(progress.progress(sweep))

    def get_notices(self, sweep: Sweep) -> list[str]:
        return progress.alerts(sweep) if sweep.is_active else progress.notices(sweep)


class SimulationsView(ApiView):
    @extend_schema(
        operation_id="simulations",
        summary="The study's simulations, and how far each has come.",
        tags=["Studies"],
        responses={200: inline_serializer("Simulations", {"results": SimulationSerializer(many=True)})} | REFUSALS,
    )
    def get(self, request: Request, slug: str) -> Response:
        return Response({"results": SimulationSerializer(self.study(Right.DATA).sweeps.all(), many=True).data})

    @extend_schema(
        operation_id="simulate",
        summary="Play all conditions unattended, in the background and within any caps. Human seats are scripted.",
        description=f"Needs the right to {Right.RUN}.",
        tags=["Studies"],
        request={"application/json": BudgetSerializer},
        responses={202: SimulationSerializer} | REFUSALS,
    )
    def post(self, request: Request, slug: str) -> Response:
        study = self.study(Right.RUN)
        read_query(request, serializers.Serializer)  # A cap or an option in the address would be ignored.
        sweep = sweeps.start(self.actor, study, sweeps.Budget(**read_body(request, BudgetSerializer)))
        return Response(SimulationSerializer(sweep).data, status=202)


class EstimateView(ApiView):
    @described("estimate", "What a simulation would take. No model is called.", Right.RUN, {200: EstimateSerializer})
    def get(self, request: Request, slug: str) -> Response:
        planned = estimate(self.study(Right.RUN))
        for use in planned.uses:
            require_fit(use)
        return Response(EstimateSerializer(planned).data)


class OneSweepView(ApiView):
    def sweep(self, right: Right) -> Sweep:
        if sweep := self.study(right).sweeps.filter(id=self.kwargs["pk"]).first():
            return sweep
        raise missing("simulation")


class SimulationView(OneSweepView):
    @described("simulation", "How far one simulation has come.", Right.DATA, {200: ProgressSerializer})
    def get(self, request: Request, slug: str, pk: int) -> Response:
        return Response(ProgressSerializer(self.sweep(Right.DATA)).data)


class PauseView(OneSweepView):
    @described("pause_simulation", "Begin no more calls.", Right.RUN, {200: SimulationSerializer})
    def post(self, request: Request, slug: str, pk: int) -> Response:
        sweeps.pause(self.actor, sweep := self.sweep(Right.RUN))
        return Response(SimulationSerializer(sweep).data)


class ResumeView(OneSweepView):
    @described(
        "resume_simulation",
        "Go on. A cap covers what was already spent. One that is not given stays, and null lifts it.",
        Right.RUN,
        {200: SimulationSerializer},
        ResumeSerializer,
    )
    def post(self, request: Request, slug: str, pk: int) -> Response:
        sweep = self.sweep(Right.RUN)
        given = {name: getattr(sweep, name) for name in asdict(sweeps.Budget())} | self.body(ResumeSerializer)
        allows_failures = given.pop("allows_failures")
        sweeps.resume(self.actor, sweep, sweeps.Budget(**given), allows_failures=allows_failures)
        return Response(SimulationSerializer(sweep).data)


class CancelView(OneSweepView):
    @described("cancel_simulation", "End it for good. Finished sessions stay.", Right.RUN, {200: SimulationSerializer})
    def post(self, request: Request, slug: str, pk: int) -> Response:
        sweeps.cancel(self.actor, sweep := self.sweep(Right.RUN))
        return Response(SimulationSerializer(sweep).data)
