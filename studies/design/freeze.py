"""A design freezes when the first real participant consents. After that, a change is an amendment with a reason."""

import hashlib

from django.db import transaction
from django.utils import timezone

from language.errors import InputError
from studies import audit
from studies.access import Right, require
from studies.design.study_file import dump_study, in_full, loaded_on_trial, parse_study_file
from studies.locks import lock
from studies.models import Amendment, FrozenDesign, Study, User
from studies.parts import games_of
from studies.schema import SCHEMAS
from studies.signals import design_saved

NEEDS_REASON = "The design is frozen, so this change is an amendment. Give a reason for it."


def current_design(study: Study) -> tuple[str, str]:
    """The study's file and its SHA-256: the latest version's own, for as long as the design is the one in it."""
    design, latest = dump_study(Study.objects.get(id=study.id), codes=False), latest_version(study)
    if latest and in_full(latest.design) == in_full(design):
        return latest.design, latest.sha256
    return design, hashlib.sha256(design.encode()).hexdigest()


def is_frozen(study: Study) -> bool:
    return FrozenDesign.objects.filter(study=study).exists()


def latest_version(study: Study) -> Amendment | FrozenDesign | None:
    """The latest frozen version. Its file, which may hold pictures, is fetched only if it is read."""
    return study.amendments.defer("design").last() or FrozenDesign.objects.defer("design").filter(study=study).first()


@transaction.atomic
def freeze(study: Study) -> None:
    """Freeze the design unless it is frozen already. The demo never freezes."""
    if study.origin != Study.Origin.DESIGNED or is_frozen(study):
        return
    lock(study)
    if not is_frozen(study):
        design, sha256 = current_design(study)
        FrozenDesign.objects.create(study=study, design=design, sha256=sha256, at=timezone.now())
        design_saved.send(Study, study=study, is_first_consent=True)
        audit.record(None, "design frozen", study, sha256=sha256)


def _require_loadable(study: Study, design: str, latest: Amendment | FrozenDesign | None) -> None:
    """Each page checks only its own rows. Loading the file checks that they still fit all the others.

    A fault that an earlier release let into a frozen design does not hold up its other amendments.
    """
    games = games_of(study)
    if study.origin == Study.Origin.IMPORTED or not games <= SCHEMAS.keys():
        return
    if (problem := _why_unloadable(design)) and not (latest and problem == _why_unloadable(latest.design)):
        raise InputError(f"That does not fit the rest of the study's design. {problem}")


def _why_unloadable(design: str) -> str:
    try:
        with loaded_on_trial(parse_study_file(design.encode())):
            return ""
    except InputError as error:
        return str(error)


@transaction.atomic
def design_changed(actor: User | None, study: Study, change: str, reason: str = "", *, check: bool = True) -> None:
    """Log a change of design, after making it and inside its transaction, which a refusal rolls back.

    It refuses a design whose file would not load. `check=False` is for a change that only respells a name.
    """
    require(actor, Right.DESIGN, study)
    lock(study)
    latest, change, reason = latest_version(study), change[:300], reason.strip()
    design, sha256 = current_design(study)
    if check and (latest is None or sha256 != latest.sha256):
        _require_loadable(study, design, latest)
    design_saved.send(Study, study=study)
    if latest is None or sha256 == latest.sha256:
        audit.record(actor, "design changed", study, change=change, sha256=sha256)
        return
    if not reason:
        raise InputError(NEEDS_REASON)
    if len(reason) > Amendment.MAX_REASON or "\0" in reason:
        raise InputError(f"A reason is plain text of at most {Amendment.MAX_REASON:,} characters.")
    amendment = Amendment(study=study, design=design, sha256=sha256, change=change, reason=reason, at=timezone.now())
    amendment.number, amendment.actor = study.amendments.count() + 1, actor.username if actor else ""
    amendment.save()
    audit.record(actor, "design amended", study, amendment=amendment.number, change=change, sha256=sha256)
