"""Coding a study's texts: the model's run, the sample for people, and labels from a file."""

from dataclasses import asdict
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.site import coding
from analysis.site.label_import import import_labels
from analysis.site.sample import draw_sample, sample_status
from governance.api.base import ApiView, described
from governance.api.queries import read_query
from governance.api.simulation_views import BudgetSerializer
from language.errors import InputError
from sessions.sweeps.sweeps import Budget
from studies.access import Right
from studies.models import Study

MAX_LABEL_BYTES = 200_000_000
AN_OBJECT = {200: dict}


class CoderSerializer(serializers.Serializer[Any]):
    endpoint = serializers.CharField(default="", allow_blank=True, help_text="Its name. Empty means the default.")
    model = serializers.CharField(default="", allow_blank=True, help_text="Empty means the endpoint's own.")


class StartCodingSerializer(CoderSerializer, BudgetSerializer):
    pass


class CodingSerializer(BudgetSerializer):
    status = serializers.ChoiceField(["empty", "running", "stopped", "finished"], source="state")
    reason = serializers.CharField(allow_blank=True, help_text="Why it stopped.")
    progress = serializers.CharField()
    endpoint = serializers.CharField(allow_null=True)
    model = serializers.CharField(allow_blank=True)
    done = serializers.IntegerField()
    total = serializers.IntegerField()
    calls = serializers.IntegerField()
    tokens = serializers.IntegerField()
    cost = serializers.FloatField(allow_null=True)
    unreadable = serializers.IntegerField(help_text="The texts to which the model gave no label.")
    unlabelled_sessions = serializers.ListField(child=serializers.CharField())
    set_aside = serializers.DictField(help_text="By code, how many labels people gave to an earlier wording.")
    sample = serializers.DictField(help_text="How many texts are `drawn` for people, and how many are `missing`.")


class LabelsSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(help_text="A table of labels.")


def _status(study: Study, code: int = 200) -> Response:
    status, sample = coding.coding_status(study), sample_status(study)
    status["progress"] = f"{status['done']:,} of {status['total']:,} labels"
    status["sample"] = {"drawn": sample.drawn, "missing": sample.missing}
    return Response(CodingSerializer(status).data, status=code)


class CodingView(ApiView):
    @described("coding", "How far the model and the people have come.", Right.DATA, {200: CodingSerializer})
    def get(self, request: Request, slug: str) -> Response:
        return _status(self.study(Right.DATA))

    @described(
        "start_coding",
        "Have a model label the texts that it has not labelled yet, in the background and within any caps.",
        Right.DESIGN,
        {202: CodingSerializer},
        StartCodingSerializer,
    )
    def post(self, request: Request, slug: str) -> Response:
        study, given = self.study(Right.DESIGN), self.body(StartCodingSerializer)
        coding.start_coding(self.actor, study, given.pop("endpoint"), given.pop("model"), Budget(**given))
        return _status(study, 202)


class EstimateView(ApiView):
    @described(
        "estimate_coding",
        "The calls, tokens and cost of coding.",
        Right.DESIGN,
        AN_OBJECT,
        parameters=[CoderSerializer],
    )
    def get(self, request: Request, slug: str) -> Response:
        study = self.study(Right.DESIGN)
        return Response(asdict(coding.estimate_coding(self.actor, study, **read_query(request, CoderSerializer))))


class StopView(ApiView):
    @described("stop_coding", "Begin no more calls. The labels so far stay.", Right.DESIGN, {200: CodingSerializer})
    def post(self, request: Request, slug: str) -> Response:
        coding.stop_coding(self.actor, study := self.study(Right.DESIGN))
        return _status(study)


class SampleView(ApiView):
    @described("draw_sample", "Draw the texts that people label. `added` counts the new ones.", Right.DESIGN, AN_OBJECT)
    def post(self, request: Request, slug: str) -> Response:
        study = self.study(Right.DESIGN)
        self.body()  # The size of a sample is part of its code, so one that is sent here is refused.
        return Response({"added": draw_sample(self.actor, study)})


class LabelsView(ApiView):
    @described(
        "upload_labels", "Store a file's labels, and count them.", Right.DESIGN, AN_OBJECT, request=LabelsSerializer
    )
    def post(self, request: Request, slug: str) -> Response:
        study, file = self.study(Right.DESIGN), self.upload(LabelsSerializer)["file"]
        if file.size > MAX_LABEL_BYTES:
            raise InputError(f"A file of labels may have {MAX_LABEL_BYTES // 10**6} MB at most.")
        return Response(import_labels(self.actor, study, file.read(), file.name))
