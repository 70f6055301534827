"""Replays of a study's sessions: the estimate, starting one, following it, and what it found."""

from dataclasses import asdict
from io import BytesIO
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.utils import extend_schema, extend_schema_view, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.site import replays as results
from governance.api.base import ApiView, described
from governance.api.queries import validated
from governance.api.responses import CSV, HTML, download, missing
from governance.api.simulation_views import BudgetSerializer, EstimateSerializer
from governance.package.replay_tables import table_csv, tables_of
from language.errors import InputError
from sessions.models import Replay, Sweep
from sessions.replay.replays import Plan, Variant, estimate_replay, replays_of, start_replay
from sessions.sweeps import progress
from sessions.sweeps.sweeps import Budget
from studies.access import Right
from studies.models import Study

# A replay that has been played is still running, for a client, until its result is there.
STATUSES = {"playing": "running", "analysing": "running", "done": "finished"}


class VariantSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(required=False, allow_blank=True)
    endpoint = serializers.CharField(required=False, allow_blank=True)
    model = serializers.CharField(required=False, allow_blank=True, max_length=200)
    settings = serializers.DictField(required=False, help_text="The prompts or sampling settings that it changes.")

    def to_internal_value(self, data: Any) -> Any:
        if self.parent and isinstance(data, dict):  # A nested serializer would ignore a mistyped name.
            return Variant(**validated(data, VariantSerializer))
        return super().to_internal_value(data)


class PlanSerializer(serializers.Serializer[Any]):
    sessions = serializers.ListField(child=serializers.CharField(), max_length=5000, help_text="Their names.")
    part = serializers.CharField(required=False, help_text="The game to replay. By default it is the first.")
    mode = serializers.ChoiceField(Replay.Mode.values, default=Replay.Mode.PREDICT)
    seats = serializers.JSONField(default="human", help_text="human, agent, all, or a list of players' names.")
    variants = VariantSerializer(many=True, required=False, help_text="The models or prompts that are compared.")
    from_round = serializers.IntegerField(required=False, allow_null=True)
    runs = serializers.IntegerField(default=1, help_text="How often each variant reruns each session.")

    def validate_seats(self, seats: object) -> object:
        if not all(isinstance(each, str) for each in (seats if isinstance(seats, list) else [seats])):
            raise serializers.ValidationError("Give human, agent, all, or a list of players' names.")
        return seats


class StartReplaySerializer(PlanSerializer, BudgetSerializer):
    pass


class ReplaySerializer(serializers.ModelSerializer[Any]):
    status = serializers.ChoiceField(["running", "paused", "cancelled", "failed", "empty", "finished"])
    reason = serializers.CharField(allow_blank=True, help_text="Why it has stopped or has no result.")
    progress = serializers.CharField()
    tables = serializers.ListField(child=serializers.CharField())
    notices = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Replay
        fields = [
            *("id", "mode", "sources", "erased", "seats", "from_round", "runs", "variants", "created_at"),
            *("status", "reason", "progress", "tables", "notices"),
        ]


def _described(replay: Replay) -> dict[str, Any]:
    status = results.status(replay)
    state = status["state"]
    shown = {
        "status": STATUSES.get(state, state),
        "reason": status["reason"],
        "progress": status["progress"] + ", analysing" * (state == "analysing"),
        "tables": tables_of(replay),
        "notices": progress.notices(replay.sweep) if state == "done" else [],
    }
    return dict(ReplaySerializer(vars(replay) | shown).data)


def _plan(study: Study, given: dict[str, Any]) -> Plan:
    names, part = given.pop("sessions"), given.pop("part", "")
    games = study.sessions.filter(part=part) if part else study.sessions.firsts()
    found = {each.name: each for each in games.filter(name__in=names)}
    if unknown := set(names) - found.keys():
        with_part = f" with the part {part[:60]!r}" if part else ""
        raise InputError(f"sessions: The study has no session {min(unknown)[:100]!r}{with_part}.")
    return Plan([found[name] for name in names], **given)


class ReplaysView(ApiView):
    @described(
        "replays",
        "The replays of the study's sessions.",
        Right.DATA,
        {200: inline_serializer("Replays", {"results": ReplaySerializer(many=True)})},
    )
    def get(self, request: Request, slug: str) -> Response:
        return Response({"results": list(map(_described, replays_of(self.study(Right.DATA))))})

    @described(
        "start_replay",
        "Have models predict or rerun sessions, in the background and within any caps.",
        Right.RUN,
        {202: ReplaySerializer},
        StartReplaySerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        study, given = self.study(Right.RUN), self.body(StartReplaySerializer)
        budget = Budget(**{name: given.pop(name, None) for name in asdict(Budget())})
        return Response(_described(start_replay(self.actor, _plan(study, given), budget)), status=202)


class EstimateView(ApiView):
    @described("estimate_replay", "What a replay would take.", Right.RUN, {200: EstimateSerializer}, PlanSerializer)
    def post(self, request: Request, slug: str) -> Response:
        plan = _plan(self.study(Right.RUN), self.body(PlanSerializer))
        return Response(EstimateSerializer(estimate_replay(self.actor, plan)).data)


class OneReplayView(ApiView):
    def replay(self, right: Right) -> Replay:
        if replay := replays_of(self.study(right)).filter(id=self.kwargs["pk"]).first():
            return replay
        raise missing("replay")

    def sweep(self, right: Right) -> Sweep:
        return self.replay(right).sweep


def control_view(verb: str, of_simulation: type[ApiView]) -> type[ApiView]:
    """A replay is paused, resumed and cancelled as the simulation that plays it."""
    view = type(f"{verb.title()}ReplayView", (OneReplayView, of_simulation), {})
    return extend_schema_view(post=extend_schema(f"{verb}_replay"))(view)


class ReplayView(OneReplayView):
    @described("replay", "How far a replay has come.", Right.DATA, {200: ReplaySerializer})
    def get(self, request: Request, slug: str, pk: int) -> Response:
        return Response(_described(self.replay(Right.DATA)))


class ResultView(OneReplayView):
    @described("replay_result", "The result, as `replay --json` prints it.", Right.DATA, {200: dict})
    def get(self, request: Request, slug: str, pk: int) -> HttpResponse:
        return HttpResponse(results.result_json(self.actor, self.replay(Right.DATA)), content_type="application/json")


class ReportView(OneReplayView):
    @described("replay_report", "The report, as one HTML file.", Right.DATA, {(200, HTML): str})
    def get(self, request: Request, slug: str, pk: int) -> HttpResponseBase:
        report = results.report_html(self.actor, self.replay(Right.DATA))
        return download(request, BytesIO(report.encode()), f"{slug}-replay-{pk}.html", HTML)


class TableView(OneReplayView):
    throttle_scope = "heavy"

    @described("replay_table", "Its `predictions` or `turns`, or its `prompts`.", Right.DATA, {(200, CSV): str})
    def get(self, request: Request, slug: str, pk: int, name: str) -> HttpResponseBase:
        file = table_csv(self.actor, self.replay(Right.DATA), name)
        return download(request, file, f"{slug}-replay-{pk}-{name}.csv", CSV)
