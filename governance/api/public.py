"""What anyone may fetch, as it holds nothing of any study: the index, the schema, its page, loaders and clients."""

import tarfile
from functools import cache
from io import BytesIO
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.views import defaults
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.views import SpectacularSwaggerSplitView

from governance.package.contents import CLIENT_FOLDER, LOADERS

# The folder of each client's source package, and the patterns of its files.
CLIENTS = {
    "python-client.tar.gz": ("python", "pyproject.toml", "commonground_client/*.py", "commonground_client/py.typed"),
    "r-client.tar.gz": ("r", "DESCRIPTION", "NAMESPACE", "R/*.R"),
}


@cache
def _schema() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


@require_safe
def index(request: HttpRequest) -> JsonResponse:
    names = ("studies", "schema", "docs")
    return JsonResponse({name: request.build_absolute_uri(reverse(f"api:{name}")) for name in names})


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """The site's 404. An address that matches none of the API's routes is refused in JSON, like any other request."""
    if request.path.startswith(reverse("api:index")):
        return JsonResponse({"detail": f"There is no such route. {reverse('api:docs')} lists them."}, status=404)
    return defaults.page_not_found(request, exception)


@require_safe
def schema(request: HttpRequest) -> JsonResponse:
    return JsonResponse(_schema())


@require_safe
def loader(request: HttpRequest, name: str) -> HttpResponse:
    return HttpResponse(LOADERS[name].read_bytes(), content_type="text/plain; charset=utf-8")


@require_safe
def client(request: HttpRequest, name: str) -> HttpResponse:
    """The client that fits this site, as a source package for pip or for R's install.packages."""
    (language, *patterns), packed = CLIENTS[name], BytesIO()
    folder = CLIENT_FOLDER / language
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
            entry = tarfile.TarInfo(f"commonground/{path.relative_to(folder).as_posix()}")
            entry.size, entry.mtime = path.stat().st_size, int(path.stat().st_mtime)
            archive.addfile(entry, BytesIO(path.read_bytes()))
    return HttpResponse(packed.getvalue(), content_type="application/gzip")


# This form of Swagger UI has no inline script, and all its files come from this site.
docs = SpectacularSwaggerSplitView.as_view(url_name="api:schema")
