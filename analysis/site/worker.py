"""One run of a study's analysis, on the analysis worker."""

import json
import logging
from contextlib import suppress

import pandas as pd
from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from analysis.coding.built_in import Judge
from analysis.installed import by_part
from analysis.judge import ModelJudge, TableJudge
from analysis.models import Analysis, CachedValue, Result
from analysis.options import Options
from analysis.packed import packed
from analysis.part_paths import joined
from analysis.pipeline import analyse
from analysis.reading.judge_scores import clean_judge_scores
from analysis.report.page import render_report
from analysis.report.parts import count, some
from analysis.results import StudyResult, curve_at
from analysis.site.labelling import end_run, label_texts
from analysis.site.labels import labels_set_aside, study_labels
from analysis.site.lease import LeaseLost, RunLease, StoredCache
from analysis.site.model_access import access
from analysis.site.plans import design_with_sessions
from analysis.site.replay_result import stored_result
from analysis.site.study_tables import study_answers, study_tables, study_visits
from language.errors import InputError
from sessions.game import GAMES
from sessions.models import Session
from studies import audit
from studies.endpoints import find_endpoint
from studies.models import Study

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 5
KEEPS_STOPPING = f"The worker stopped {MAX_ATTEMPTS} times in a row, perhaps for lack of memory."


def run(study_id: int) -> None:
    lease = RunLease(study_id)
    analysis = lease.take()
    if analysis is None:
        return
    with suppress(LeaseLost), lease.renewed():
        try:
            if analysis.attempts > MAX_ATTEMPTS:
                end_run(analysis.study, KEEPS_STOPPING)
                raise InputError(KEEPS_STOPPING)
            if not label_texts(analysis.study, lease):
                lease.write(attempts=0, lease="", leased_until=None, hinted_at=None)  # It is still due.
                return
            result = _compute(analysis, lease)
        except InputError as error:
            _release(analysis, lease, str(error))
        except (LeaseLost, OperationalError, InterfaceError):
            # After an outage of the database the lease runs out, and the clock starts another run.
            raise
        except Exception as error:
            log.exception("The analysis of study %s failed", study_id)
            _release(analysis, lease, f"An unexpected {type(error).__name__}; the worker's log has the details.")
        else:
            if result:
                result.data, result.report = packed(result.data), packed(result.report)
            with transaction.atomic():
                _release(analysis, lease)
                Result.objects.filter(study=study_id).only("id").delete()
                if result:
                    result.save()


def _release(analysis: Analysis, lease: RunLease, error: str = "") -> None:
    lease.write(
        reached=analysis.wanted, error=error, finished_at=timezone.now(), attempts=0, lease="", leased_until=None
    )


def _compute(analysis: Analysis, lease: RunLease) -> Result | None:
    lease.progress(0, 0, "Reading the turns")
    if analysis.study.source_id:
        return stored_result(analysis, lease.progress)
    tables = study_tables(analysis)
    cache = StoredCache(lease, CachedValue.Kind.SESSION)
    if tables is None:
        cache.drop_unused()
        return None
    options = Options(**analysis.options | {"clustering_range": True})
    judges, notes = _judges(analysis, lease, options.judge_tokens)
    design, norms = design_with_sessions(analysis.study, set(tables.turns["session"])), analysis.norms or None
    if analysis.study.origin == Study.Origin.IMPORTED:
        names = dict(analysis.study.sessions.values_list("name", "condition__name"))
        tables.turns["condition"] = tables.turns["session"].map(names)  # A condition may have been renamed since.
        # Nothing shows what its agents were asked, or how.
        bare = [each.model_copy(update={"settings": {}, "prompts": []}) for each in design.conditions]
        design = design.model_copy(update={"conditions": bare})
    answers = study_answers(analysis.study, tables.turns, design.questions)
    data = analyse(
        *tables,
        options,
        lease.progress,
        judges=judges,
        norms=norms,
        cache=cache,
        design=design,
        answers=answers,
        visits=study_visits(analysis.study),
        labels=study_labels(analysis.study, tables.turns),
    )
    aborted = analysis.study.sessions.filter(status=Session.Status.ABORTED).values_list("name", flat=True)
    if short := [name for name in dict.fromkeys(aborted) if name in data["sessions"]]:
        notes.append(
            f"These sessions ended early, and count as far as they got unless you exclude them: {some(short)}."
        )
    if amended := analysis.study.amendments.count():
        plan = " The plan of the analysis is that of the last." if design.plan else ""
        notes.append(f"The frozen design has {count(amended, 'amendment')}.{plan}")
    for code, number in labels_set_aside(analysis.study).items():
        notes.append(f"People gave {count(number, 'label')} to an earlier wording of the code {code!r}. None counts.")
    data["notes"] += notes
    cache.drop_unused()
    return Result(
        study=analysis.study,
        version=analysis.wanted,
        input_hash=data["provenance"]["input_hash"],
        provenance=data["provenance"],
        curves=_monitor_curves(data),
        data=json.dumps(data, allow_nan=False),
        report=render_report(data, analysis.study.name, lease.progress),
        computed_at=timezone.now(),
    )


def _judges(analysis: Analysis, lease: RunLease, max_tokens: int) -> tuple[list[Judge], list[str]]:
    """The judges that may still be used, and a note on each of the others."""
    judges: list[Judge] = []
    notes = []
    for name, model in analysis.judges:
        try:
            endpoint = find_endpoint(name)
            asker, cache = access(analysis.study, endpoint, model, lease)
            judges.append(
                ModelJudge(asker.target, name=f"{model} at {name}", cache=cache, asker=asker, max_tokens=max_tokens)
            )
        except InputError as error:
            notes.append(f"The judge {model} was not used. {error}")
        else:
            with transaction.atomic():
                audit.record(None, audit.TEXTS_JUDGED, analysis.study, endpoint=endpoint.id, model=model)
    if analysis.judge_scores:
        judges.append(TableJudge("scores from a file", clean_judge_scores(pd.DataFrame(analysis.judge_scores))))
    return judges, notes


def _monitor_curves(data: StudyResult) -> dict[str, list[tuple[int, float | None]]]:
    """By session and part, the points of the analysed curve that has the title of its game's curve on the monitor."""
    points = {}
    for part, game, sessions in by_part(data["sessions"].values()):
        paths = {title: path for path, title in game.curves.items()}
        if path := paths.get(GAMES[game.name].curve.title):
            for session in sessions:
                if values := curve_at(session, path):
                    points[joined(part, session["name"])] = list(zip(session["rounds"], values, strict=True))
    return points
