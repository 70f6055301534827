"""The endpoint of a simulate command, which follows its COMMONGROUND_LLM_* and alters none of the site's."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from django.db.models import Q

from calls.models import Lease
from sessions.agents import default_endpoint
from sessions.engine import rounds
from sessions.models import Prediction, Sweep
from studies.endpoints import save_endpoint
from studies.models import Endpoint
from studies.models.endpoint import STAND_INS

Origin = Endpoint.Origin
INHERITED: tuple[str, ...] = ("concurrency", "context_tokens", "key_header", "adjustments")
INHERITED += ("input_price", "output_price", "cached_price", "cache_write_price")


@contextmanager
def in_use(sweep: Sweep | None = None) -> Iterator[None]:
    """Here, and nowhere else on the site, conditions that name no endpoint or the environment's get the command's."""
    sites = Endpoint.objects.filter(origin=Origin.ENVIRONMENT).first()
    stand_ins = {}
    if own := _from_environment() or _begun_on(sweep):
        name = sites.name if sites else default_endpoint.NAMES[Origin.ENVIRONMENT]
        stand_ins = dict.fromkeys(["", name] if sites or not Endpoint.named(name) else [""], own)
    elif not Endpoint.named("") and (local := Endpoint.objects.filter(origin=Origin.LOCAL).first()):
        stand_ins = {"": local}
    before = STAND_INS.set(STAND_INS.get({}) | stand_ins)
    try:
        yield
    finally:
        STAND_INS.reset(before)


def _begun_on(sweep: Sweep | None) -> Endpoint | None:
    if sweep is None:
        return None
    designs = sweep.sessions.values_list("design", flat=True)
    used = {model["endpoint_id"] for design in designs for model in design["models"]}
    return Endpoint.objects.filter(origin=Origin.SIMULATION, id__in=used).last()


def _from_environment() -> Endpoint | None:
    """The site's own if it agrees with the environment, so that live sessions keep their priority. Else one apart."""
    values, key = default_endpoint.from_environment()
    if not values:
        return None
    known = list(Endpoint.objects.filter(origin__in=[Origin.ENVIRONMENT, Origin.SIMULATION], url=values["url"]))
    for endpoint in known:
        if endpoint.origin == Origin.ENVIRONMENT:
            endpoint.model = str(values["model"])  # never saved: each seat records its model
        if default_endpoint.is_set_to(endpoint, values, key):
            return endpoint
    inherited = {field: getattr(known[0], field) for field in INHERITED} if known else {}
    name = default_endpoint.free_name(f"simulation at {urlsplit(str(values['url'])).netloc}"[:80])
    return save_endpoint(None, Endpoint(name=name, origin=Origin.SIMULATION, **inherited | values), key)


def move(sweep: Sweep) -> None:
    """Have what remains of a sweep played on the endpoint in use, as its address or key may have changed."""
    stand_ins = STAND_INS.get({})
    if sweep.study.source_id and "" in stand_ins:  # A replay's settings name the endpoint that the command had then.
        earlier = Endpoint.objects.filter(origin=Origin.SIMULATION).values_list("name", flat=True)
        stand_ins = dict.fromkeys(earlier, stand_ins[""]) | stand_ins
    # A session that has ended may still have questions to answer, or turns to be predicted.
    predicted = Prediction.objects.filter(status=Prediction.Status.WAITING).values("turn__session")
    has_work = Q(ended_at=None) | Q(seats__interviews__status="waiting") | Q(id__in=predicted)
    for unended in list(sweep.sessions.filter(has_work).distinct()):
        moves = {
            index: stand_ins[name]
            for index, ((name, _), used) in enumerate(
                zip(unended.settings.models, unended.design["models"], strict=False)
            )
            if name in stand_ins and stand_ins[name].id != used["endpoint_id"]
        }
        for index, endpoint in moves.items():
            with rounds.locked(unended.id) as session:
                used = session.design["models"][index]
                seats = session.seats.filter(endpoint=used["endpoint_id"], model=used["model"])
                Lease.objects.filter(budget=sweep.id, endpoint=used["endpoint_id"]).update(endpoint=endpoint)
                seats.update(endpoint=endpoint)
                used.update(endpoint_id=endpoint.id, endpoint=endpoint.name)
                session.save(update_fields=["design"])
