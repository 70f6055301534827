"""The default endpoint: the one in COMMONGROUND_LLM_*, else the admin's choice, else the small local model."""

import os

from django.core.exceptions import ValidationError
from django.db import transaction

from language import local_model, local_writer
from language.errors import InputError
from studies.endpoints import save_endpoint
from studies.models import Endpoint

Origin = Endpoint.Origin
VARIABLES = {
    "url": "COMMONGROUND_LLM_URL",
    "model": "COMMONGROUND_LLM_MODEL",
    "concurrency": "COMMONGROUND_LLM_CONCURRENCY",
    "context_tokens": "COMMONGROUND_LLM_CONTEXT",
}
NAMES = {Origin.ENVIRONMENT: "default", Origin.LOCAL: "local model"}


@transaction.atomic
def configure(local_port: int | None = None) -> Endpoint | None:
    """Point the default endpoint at the environment's server, or else at the local model on that port."""
    values = {field: value for field, name in VARIABLES.items() if (value := os.environ.get(name, "").strip())}
    if "url" in values:
        key = os.environ.get("COMMONGROUND_LLM_KEY", "").strip()
        _store(Origin.ENVIRONMENT, {"model": "", **values, "is_default": True}, key)
    elif local_port:
        local = {
            "url": f"http://127.0.0.1:{local_port}/v1",
            "model": local_model.DEFAULT_MODEL,
            "concurrency": local_model.CONCURRENCY,
            "context_tokens": local_writer.CONTEXT_TOKENS,
            "is_default": not Endpoint.objects.filter(origin=Origin.ADMIN, is_default=True).exists(),
        }
        _store(Origin.LOCAL, local, "")
    return Endpoint.objects.filter(is_default=True).first()


def _store(origin: Origin, values: dict[str, object], key: str) -> None:
    endpoint = Endpoint.objects.filter(origin=origin).first() or Endpoint(origin=origin, name=NAMES[origin])
    while not endpoint.pk and Endpoint.objects.filter(name=endpoint.name).exists():
        endpoint.name += "*"
    before = [getattr(endpoint, field) for field in values]
    vars(endpoint).update(values)
    try:
        endpoint.clean_fields(exclude=["checked_at", "adjustments", "findings"])
    except ValidationError as error:
        field, why = next(iter(error.message_dict.items()))
        raise InputError(f"{VARIABLES.get(field, field)}: {why[0]}") from None
    if not endpoint.pk or before != [getattr(endpoint, field) for field in values] or not _has_key(endpoint, key):
        save_endpoint(None, endpoint, key)


def _has_key(endpoint: Endpoint, key: str) -> bool:
    try:
        return endpoint.target().key == key
    except InputError:
        return False
