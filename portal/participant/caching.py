"""Gives a view the designs that its web process has already read."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from django.http import HttpRequest, HttpResponse

from studies.request_cache import request_cache

Named = ParamSpec("Named")


def with_cache(
    view: Callable[Concatenate[HttpRequest, Named], HttpResponse],
) -> Callable[Concatenate[HttpRequest, Named], HttpResponse]:
    @wraps(view)
    def cached(request: HttpRequest, /, *arguments: Named.args, **named: Named.kwargs) -> HttpResponse:
        with request_cache(getattr(request, "scope", {}).get("designs")):
            return view(request, *arguments, **named)

    return cached
