"""What every view of the API shares: the studies that a request can reach."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.utils.cache import add_never_cache_headers
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.views import APIView

from accounts.models import ApiToken
from governance.api.queries import read_form_or_body, read_query, validated
from governance.api.responses import missing
from studies.access import Right, require, studies_for
from studies.models import Study

Method = TypeVar("Method", bound=Callable[..., Any])


class RefusalSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()


REFUSALS: dict[Any, Any] = {
    status: OpenApiResponse(RefusalSerializer, why)
    for status, why in {
        400: "The request cannot be used.",
        401: "No valid token.",
        403: "The role or the token does not allow it.",
        404: "It does not exist for this token.",
        429: "Too many requests. Retry-After says how long to wait.",
    }.items()
}


def described(
    name: str,
    summary: str,
    right: Right,
    responses: dict[Any, Any],
    body: Any = None,
    tag: str = "Studies",
    **more: Any,
) -> Callable[[Method], Method]:
    """Put a route into the OpenAPI schema. `body` is the serializer of its JSON."""
    more.setdefault("request", {"application/json": body} if body else None)
    about = f"Needs the right to {right}."
    return extend_schema(name, summary=summary, description=about, tags=[tag], responses=responses | REFUSALS, **more)


class ApiView(APIView):
    throttle_scope: str | None = None

    @property
    def actor(self) -> Any:
        return self.request.user

    @property
    def token(self) -> ApiToken | None:
        """The request's API token, or None for someone who is signed in to the admin."""
        return self.request.auth if isinstance(self.request.auth, ApiToken) else None

    def studies(self) -> QuerySet[Study]:
        studies = studies_for(self.actor, Right.VIEW)
        return studies.filter(id__in=[self.token.study_id]) if self.token else studies

    def study(self, right: Right) -> Study:
        """The study in the address. To an outsider it does not exist; a member without the right is refused."""
        study = self.studies().filter(slug=self.kwargs["slug"]).first()
        if study is None:
            raise missing("study")
        require(self.actor, right, study)
        if self.request.method not in SAFE_METHODS and self.token and not self.token.may_act:
            raise PermissionDenied("This token only reads. Make one that may act.")
        return study

    def body(self, schema: type[serializers.Serializer[Any]] = serializers.Serializer) -> dict[str, Any]:
        """The request's JSON. A cap or an option in the address would be ignored, so it is refused."""
        read_query(self.request, serializers.Serializer)
        return read_form_or_body(self.request, schema)

    def upload(self, schema: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        read_query(self.request, serializers.Serializer)
        return validated(self.request.POST.dict() | self.request.FILES.dict(), schema)

    def finalize_response(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, *args, **kwargs)
        add_never_cache_headers(response)
        return response
