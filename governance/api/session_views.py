"""Opening a session for people."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from governance.api.base import ApiView, described
from language.errors import InputError
from language.validation_messages import unknown_name
from sessions.models import Session
from sessions.seating import lobby
from studies.access import Right
from studies.participants.recruitment import join_link


class OpenSerializer(serializers.Serializer[Any]):
    condition = serializers.CharField(
        required=False, max_length=200, help_text="Leave it out for real data, which keep to the random schedule."
    )


class OpenedSerializer(serializers.Serializer[Session]):
    session = serializers.CharField(source="name")
    condition = serializers.CharField(source="condition.name")
    warning = serializers.CharField(source="alert", allow_blank=True, help_text="From the check of its endpoints.")
    link = serializers.SerializerMethodField(help_text="The study's link, by which people reach the lobby.")

    def get_link(self, session: Session) -> str:
        return join_link(session.study)


class OpenView(ApiView):
    @described("open_session", "Open a session's lobby.", Right.RUN, {201: OpenedSerializer}, OpenSerializer)
    def post(self, request: Request, slug: str) -> Response:
        study, name = self.study(Right.RUN), self.body(OpenSerializer).get("condition")
        conditions = {each.name: each for each in study.conditions.all()}
        if name and name not in conditions:
            raise InputError(f"condition: {unknown_name('condition', name, conditions)}")
        session = lobby.open_next(self.actor, study, conditions[name] if name else None)
        return Response(OpenedSerializer(session).data, status=201)
