"""Finding the endpoint that a condition names."""

from language.errors import InputError
from studies.models import Endpoint


def find_endpoint(name: str) -> Endpoint:
    """The endpoint of that name, or the default one for an empty name."""
    found = Endpoint.objects.filter(**({"name": name} if name else {"is_default": True})).first()
    if found is None:
        raise InputError(f"There is no endpoint named {name!r}." if name else "No default endpoint is configured.")
    return found
