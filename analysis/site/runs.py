"""Asking for a study's analysis, and knowing how it stands. Any number of changes add up to one run."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from analysis.models import Analysis, CachedValue, Result
from analysis.options import Options
from language.errors import InputError
from sessions.models import Session, Sweep, Turn
from studies import audit
from studies.access import Right, require
from studies.design.approval import check_endpoint
from studies.discarding import delete_in_batches
from studies.endpoints import find_endpoint
from studies.locks import locking
from studies.models import Study, User

# A sweep ends a session every few seconds, so while one is playing its study rests this long between runs.
SWEEP_REST = timedelta(minutes=10)
STALE = "Stale: the data, the options or the software have changed since this report was made."


def request(study_id: int, **changes: object) -> None:
    """Mark the result as stale. The clock then sees to a new one."""
    analysis = Analysis.objects.filter(study=study_id)
    if not analysis.update(wanted=F("wanted") + 1, **changes):
        Analysis.objects.get_or_create(study_id=study_id)
        analysis.update(wanted=F("wanted") + 1, **changes)


def due() -> QuerySet[Analysis]:
    """The analyses that are out of date and have no run in progress, or only one whose lease ran out."""
    now = timezone.now()
    sweeping = Session.objects.filter(purpose=Session.Purpose.SIMULATION, status=Session.Status.RUNNING)
    resting = Q(finished_at__gt=now - SWEEP_REST, study__in=sweeping.values("study"))
    # A replay is analysed once, when it has ended.
    resting |= Q(study__in=Sweep.objects.filter(study__source__isnull=False, ended_at=None).values("study"))
    return Analysis.objects.filter(wanted__gt=F("reached")).exclude(leased_until__gt=now).exclude(resting)


def recompute(actor: User | None, study: Study, **choices: bool) -> None:
    """Compute every session again from its turns. A judge's scores are kept, as they cost calls.

    `choices` changes any of the `session_choices`, for this run and all later ones.
    """
    require(actor, Right.DATA, study)
    drop_cached(study, kind=CachedValue.Kind.SESSION)
    with transaction.atomic():
        _restart(study)
        if choices:
            chosen = session_choices(study) | choices
            stored = Analysis.objects.values_list("options", flat=True).get(study=study)
            options = Options(**stored | {"pool_designs": chosen["pool_designs"]})
            rehearsals, excluded = chosen["include_rehearsals"], chosen["include_excluded"]
            set_options(actor, study, options, include_rehearsals=rehearsals, include_excluded=excluded)
        CachedValue.objects.filter(study=study, kind=CachedValue.Kind.SESSION).delete()
        audit.record(actor, "analysis requested", study)


def ended_sessions(study: Study) -> QuerySet[Session]:
    """The games of the sessions in which no game is still to be played."""
    ended = study.sessions.filter(status__in=[Session.Status.FINISHED, Session.Status.ABORTED])
    playing = study.sessions.filter(status__in=[Session.Status.WAITING, Session.Status.RUNNING])
    return ended.exclude(name__in=playing.values("name"))


def session_choices(study: Study) -> dict[str, bool]:
    """The options that decide which sessions count."""
    analysis = Analysis.objects.defer("norms", "judge_scores").filter(study=study).first() or Analysis()
    return {
        "include_rehearsals": analysis.include_rehearsals,
        "include_excluded": analysis.include_excluded,
        "pool_designs": Options(**analysis.options).pool_designs,
    }


@transaction.atomic
def set_options(
    actor: User | None,
    study: Study,
    options: Options,
    *,
    include_rehearsals: bool = False,
    include_excluded: bool = False,
    judges: Sequence[tuple[str, str]] | None = None,
    judge_scores: Sequence[Mapping[str, Any]] | None = None,
    norms: Mapping[str, float] | None = None,
) -> None:
    """None keeps the present judges, scores or norms. Choosing judges sends texts away, so it takes more right."""
    require(actor, Right.DATA, study)
    chosen: dict[str, Any] = {
        "options": options.model_dump(exclude_defaults=True),
        "include_rehearsals": include_rehearsals,
        "include_excluded": include_excluded,
    }
    if judges is not None:
        require(actor, Right.DESIGN, study)
        found = [(find_endpoint(endpoint), model) for endpoint, model in judges]
        for endpoint, model in found:
            check_endpoint(study, endpoint)
            if not (model or endpoint.model):
                raise InputError(f"The endpoint {endpoint.name!r} has no model of its own. Name one.")
        chosen["judges"] = list(dict.fromkeys((endpoint.name, model or endpoint.model) for endpoint, model in found))
    files = {name: rows for name, rows in (("judge_scores", judge_scores), ("norms", norms)) if rows is not None}
    _restart(study, **chosen, **files)
    audit.record(
        actor, "analysis options changed", study, **chosen, **{name: len(rows) for name, rows in files.items()}
    )


@transaction.atomic
def forget(study: Study) -> None:
    """After an erasure: drop all that was derived from the study's texts, and compute it again from what remains."""
    _restart(study, step="", error="")
    Result.objects.filter(study=study).only("id").delete()
    CachedValue.objects.filter(study=study).delete()


def drop_cached(study: Study, **only: str) -> None:
    """Outside a transaction, delete what `forget` or `recompute` would otherwise have to delete inside one."""
    delete_in_batches(CachedValue.objects.filter(study=study, **only))


def forget_scores(study: Study) -> None:
    """Drops the uploaded scores of erased texts. It reads every turn, so call it outside a transaction."""

    def words(text: str) -> tuple[str, ...]:
        return tuple(text.casefold().split())

    analysis = Analysis.objects.filter(study=study)
    if gone := {words(row["text"]) for row in analysis.values_list("judge_scores", flat=True).first() or ()}:
        texts = Turn.objects.filter(session__study=study).values_list("text", flat=True)
        gone.difference_update(map(words, texts.iterator()))
    if gone:
        with transaction.atomic():
            scores = locking(analysis).values_list("judge_scores", flat=True).get()
            _restart(study, judge_scores=[row for row in scores if words(row["text"]) not in gone])


def _restart(study: Study, **changes: object) -> None:
    """Take the lease from a run in progress, so that it stops at its next step and writes nothing more."""
    request(study.id, lease="", leased_until=None, attempts=0, hinted_at=None, finished_at=None, **changes)


def marked(result: Result, field: str) -> str:
    """The result's `report` or `data`. A stale one says so, wherever it is then saved."""
    text: str = getattr(result, field)
    if not result.is_stale:
        return text
    if field == "report":
        return text.replace("</h1>", f'</h1><p class="caution">{STALE}</p>', 1)
    return '{"stale": true, ' + text.removeprefix("{")


def why_no_result(study: Study, state: Mapping[str, Any]) -> str:
    """Says why a study with this `status` has no result, and names the option that would give one."""
    if state["state"] == "failed":
        return f"The analysis failed. {state['error']}"
    chosen = session_choices(study)
    ended = study.sessions.filter(status__in=[Session.Status.FINISHED, Session.Status.ABORTED])
    counted = ended if chosen["include_rehearsals"] else ended.filter(is_rehearsal=False)
    if not ended.exists():
        return "There is nothing to analyse yet, as no session has ended."
    if not counted.exists():
        return (
            f"Every session that has ended ({ended.count():,}) is a rehearsal or has scripted seats, and those are "
            "left out unless the option include_rehearsals is set."
        )
    if state["state"] != "empty":
        return "The analysis has been asked for, and has not finished yet."
    if not Turn.objects.filter(session__in=counted).exclude(settled_at=None).exists():
        return "No session that counts got as far as the end of a round."
    is_excluded = Q(excluded_at__isnull=False) | Q(seats__excluded_at__isnull=False)
    if not chosen["include_excluded"] and counted.filter(is_excluded).exists():
        return "All that was played is excluded, and is left out unless the option include_excluded is set."
    return "The study has not been analysed yet."


def status(study: Study) -> dict[str, Any]:
    """`state` is empty, waiting, running, failed or done. `stale` is about the stored result, if there is one."""
    analysis = Analysis.objects.defer("norms", "judge_scores").filter(study=study).first() or Analysis()
    result = Result.objects.defer("data", "report", "curves").filter(study=study).first()
    if analysis.leased_until and analysis.leased_until > timezone.now():
        state = "running"
    elif analysis.wanted > analysis.reached:
        state = "waiting"
    else:
        state = "failed" if analysis.error else "done" if result else "empty"
    running = state == "running"
    return {
        "state": state,
        "stale": bool(result and result.is_stale),
        "done": analysis.done if running else 0,
        "total": analysis.total if running else 0,
        "step": analysis.step if running else "",
        "error": analysis.error if state == "failed" else "",
        "computed_at": result.computed_at if result else None,
        "input_hash": result.input_hash if result else None,
    }
