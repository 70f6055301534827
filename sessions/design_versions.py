"""Which sessions of a condition played the same design.

A condition can be edited between its sessions, so each session is described by the copy that it froze. The site and a
data package's `design/sessions.json` give those copies as the same records.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import QuerySet

from sessions.models import Session
from studies.design.endpoint_names import with_endpoints_renamed
from studies.models import Endpoint
from studies.schema import SCHEMAS, GameSettings, group_of, stored_settings

Record = dict[str, Any]

FIELDS = {
    "session": "name",
    "part": "part",
    "seed": "seed",
    "design": "design",
    "condition": "condition__name",
    "purpose": "purpose",
    "status": "status",
    "rehearsal": "is_rehearsal",
}
UNPLAYED = (Session.Status.LOBBY, Session.Status.WAITING, Session.Status.CANCELLED)
MODEL_GROUPS = ("Agents", "Prompts")


def unused_settings(settings: GameSettings) -> list[str]:
    """Return the settings that only concern models, if no model plays."""
    fields = {} if settings.uses_models else type(settings).model_fields
    return [name for name, field in fields.items() if group_of(field) in MODEL_GROUPS]


def in_play(settings: GameSettings) -> dict[str, Any]:
    """The settings that can change how a session goes. The base fee is the same whatever anyone does."""
    return settings.model_dump(mode="json", exclude={"base_fee", *unused_settings(settings)})


def values_of(record: Record) -> dict[str, Any]:
    """The frozen settings, with each endpoint under its present name."""
    return with_endpoints_renamed(record["design"]["settings"], record.get("renamed_endpoints", {}))


def _models_of(design: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [each for each in (*design.get("models", ()), design.get("fallback")) if each]


def _identity(record: Record) -> str:
    """A text that is equal for equal designs, whichever release froze them."""
    design, values = record["design"], values_of(record)
    has_people = True
    if design["game"] in SCHEMAS:  # Without the game's code, the values are compared as they were stored.
        settings = stored_settings(design["game"], values)
        values, has_people = in_play(settings), settings.humans > 0
    probe_times = design.get("pauses", {}) if has_people else {}
    models = [each["model"] for each in _models_of(design)]
    grouping = [design.get("regroup", False), design.get("match", {})]
    return json.dumps([design["game"], values, models, probe_times, grouping], sort_keys=True)


def numbered(records: Iterable[Record]) -> Iterator[Record]:
    """Add `design_version` to each record. It counts a condition's designs of that game from 1, in their order.

    A session that has not started has none. Nor has an imported one, whose settings were only read off its turns.
    """
    versions: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for record in records:
        number = None
        if "study_seed" in record["design"] and record["status"] not in UNPLAYED:
            known = versions[record["condition"], record.get("part", "")]
            number = known.setdefault(_identity(record), len(known) + 1)
        yield record | {"design_version": number}


def records_of(sessions: QuerySet[Session]) -> Iterator[Record]:
    """The numbered record of each session. Give all the sessions of a condition, or none of them."""
    names = dict(Endpoint.objects.values_list("id", "name"))

    def record(row: tuple[Any, ...]) -> Record:
        found = dict(zip(FIELDS, row, strict=True))
        now = {each["endpoint"]: names.get(each["endpoint_id"]) for each in _models_of(found["design"])}
        return found | {"renamed_endpoints": {old: new for old, new in now.items() if new and new != old}}

    return numbered(map(record, sessions.order_by("id").values_list(*FIELDS.values()).iterator(200)))


def version_numbers(sessions: QuerySet[Session]) -> dict[tuple[str, str], int | None]:
    """Return the `design_version` of these sessions of one study, and of their conditions' others, by name and part."""
    of_their_conditions = Session.objects.filter(condition__in=sessions.order_by().values("condition"))
    return {(each["session"], each["part"]): each["design_version"] for each in records_of(of_their_conditions)}
