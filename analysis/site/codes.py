"""A study's `[[codes]]`. They are part of its design, so they freeze with it."""

import hashlib
import json

from analysis.coding.codebook import Code, read_codes
from analysis.models import Codebook, CodingRun
from studies.models import Study, User

EDITED = "The codes were changed. Start again to label the texts by the new ones."


def section_of(study: Study) -> list[dict[str, object]] | None:
    return [code.model_dump(mode="json", exclude_none=True) for code in codes_of(study)] or None


def codes_of(study: Study) -> list[Code]:
    stored = Codebook.objects.filter(study=study).first()
    return read_codes(stored.section) if stored else []


def wording_of(code: Code) -> str:
    """A hash of all that a coder is asked and shown. Stored labels hold it, so it must never be computed otherwise."""
    return hashlib.sha256(json.dumps([code.question, code.options, code.scale, code.context]).encode()).hexdigest()


def wordings(study: Study) -> dict[str, str]:
    return {code.key: wording_of(code) for code in codes_of(study)}


def store_codes(actor: User | None, study: Study, section: object) -> None:
    """No label is deleted, so those of an earlier wording count again if it comes back."""
    codes, before = read_codes(section), wordings(study)
    stored = [code.model_dump(mode="json", exclude_none=True) for code in codes]
    Codebook.objects.update_or_create(study=study, defaults={"section": stored})
    if wordings(study) != before:  # A run's estimate and budget were for the earlier codes.
        running = CodingRun.objects.filter(study=study, status=CodingRun.Status.RUNNING)
        running.update(status=CodingRun.Status.STOPPED, reason=EDITED)
