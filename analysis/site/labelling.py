"""A model's labelling of texts. It is the first stage of an analysis run, and stores labels only under its lease."""

import logging
import time
from collections.abc import Mapping

from django.db import transaction
from django.db.models import F

from analysis.coding.codebook import Code
from analysis.coding.model_coder import ModelCoder, request_for
from analysis.coding.texts import CodedText
from analysis.models import CodingRun, Label
from analysis.site.coded_texts import counted_sessions
from analysis.site.codes import codes_of, wording_of
from analysis.site.coding import reply_tokens, unlabelled
from analysis.site.lease import LeaseLost, RunLease
from analysis.site.model_access import access
from calls.attempts import prompt_hash
from language.errors import InputError
from studies.locks import OUTAGE
from studies.models import Study

log = logging.getLogger(__name__)

Status = CodingRun.Status
# After this long the worker turns to other studies, and the clock sends it back.
SLICE_SECONDS = 60
TEXTS_FOR_EACH_PLACE = 10  # So many texts for each of the endpoint's places are stored, and show as progress, together.


def label_texts(study: Study, lease: RunLease) -> bool:
    """Go on with the study's coding run, if it has one. Returns False if there is more to do."""
    if not (run := study.coding_runs.filter(status=Status.RUNNING).select_related("endpoint").first()):
        return True
    try:
        if not _label_slice(run, lease):
            return False
    except InputError as error:
        end_run(study, str(error), id=run.id)
    except (LeaseLost, *OUTAGE):
        raise
    except Exception as error:
        log.exception("The labelling of study %s failed", study.id)
        end_run(study, f"An unexpected {type(error).__name__}; the worker's log has the details.", id=run.id)
    else:
        end_run(study, id=run.id)
    return True


def end_run(study: Study, reason: str = "", **which: int) -> None:
    """A run that ends for a reason is stopped."""
    running = study.coding_runs.filter(status=Status.RUNNING, **which)
    running.update(status=Status.STOPPED if reason else Status.FINISHED, reason=reason)


def _label_slice(run: CodingRun, lease: RunLease) -> bool:
    if not (endpoint := run.endpoint):
        raise InputError("The endpoint was deleted.")
    study, until, size = run.study, time.monotonic() + SLICE_SECONDS, TEXTS_FOR_EACH_PLACE * endpoint.concurrency
    asker, cache = access(study, endpoint, run.model, lease, run)
    coder = ModelCoder(asker.target, cache=cache, asker=asker, max_tokens=reply_tokens(study))
    codes, counted, sessions = codes_of(study), set(counted_sessions(study)), list(run.sessions)
    for place, session in enumerate(sessions, 1):
        for code, texts in unlabelled(study, session, codes, run.coder, retries=False) if session in counted else ():
            ids = list(texts)
            for start in range(0, len(ids), size):
                _label(run, lease, coder, code, {pk: texts[pk] for pk in ids[start : start + size]})
                if time.monotonic() > until:
                    return False
        CodingRun.objects.filter(id=run.id).update(sessions=sessions[place:])
    return True


def _label(run: CodingRun, lease: RunLease, coder: ModelCoder, code: Code, texts: Mapping[int, CodedText]) -> None:
    """A text that got no label is stored as such, unless the run ended before it could be asked."""
    given = dict(zip(texts, coder.label(code, list(texts.values())), strict=True))
    named = {"code": code.key, "wording": wording_of(code), "coder": run.coder}
    labels = [
        Label(turn_id=pk, label=label or "", prompt_hash=prompt_hash(request_for(code, texts[pk])), **named)
        for pk, label in given.items()
        if label or not coder.error
    ]
    with transaction.atomic():
        lease.write()
        Label.objects.bulk_create(labels, ignore_conflicts=True)
        CodingRun.objects.filter(id=run.id).update(done=F("done") + len(labels))
    if coder.error:
        raise InputError(str(coder.error))
