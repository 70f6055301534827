"""What anyone may fetch, as it holds nothing of any study: the index, the schema, its page and the loaders."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.views import SpectacularSwaggerSplitView

from governance.package.contents import LOADERS


@cache
def _schema() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


@require_safe
def index(request: HttpRequest) -> JsonResponse:
    names = ("studies", "schema", "docs")
    return JsonResponse({name: request.build_absolute_uri(reverse(f"api:{name}")) for name in names})


@require_safe
def schema(request: HttpRequest) -> JsonResponse:
    return JsonResponse(_schema())


@require_safe
def loader(request: HttpRequest, name: str) -> HttpResponse:
    return HttpResponse(LOADERS[name].read_bytes(), content_type="text/plain; charset=utf-8")


# This form of Swagger UI has no inline script, and all its files come from this site.
docs = SpectacularSwaggerSplitView.as_view(url_name="api:schema")
