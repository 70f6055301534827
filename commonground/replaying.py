"""`replay`: a transcript replayed on the real engine and workers, into a folder."""

import hashlib
import json
import shutil
import signal
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.db import transaction

from analysis.reading.exclusions import Tables
from analysis.replay.report import Result, cautions, render_report
from analysis.site.replay_result import result_of
from commonground import run_folder, simulation
from commonground.replay_source import Source
from commonground.simulation import say
from governance import deleting
from governance.package.replay_tables import table_csv
from language.errors import InputError
from language.local_model import DEFAULT_MODEL
from sessions.agents import own_endpoint
from sessions.agents.estimates import Estimate
from sessions.models import Replay, Sweep
from sessions.replay.replays import Plan, estimate_replay, start_replay
from sessions.sweeps import stops
from sessions.sweeps.sweeps import Budget
from studies.design.study_file import rolled_back
from studies.models import Study

REPORT, RESULT = "report.html", "results.json"
DEFAULTS = (
    "No study file was given, so the prompts, pay and figure are the game's default settings. Where the real study "
    "had others, the models did not see what its players saw."
)
NO_FIGURE = "The models were shown no figure, so they had only the words of the earlier rounds."


@dataclass(frozen=True)
class Task:
    source: Source
    reruns: bool
    seats: str
    part: str
    from_round: int | None
    runs: int
    shows_figure: bool

    @property
    def notes(self) -> list[str]:
        return [DEFAULTS] * (self.source.study is None) + [NO_FIGURE] * (not self.shows_figure)

    @property
    def tables(self) -> dict[str, str]:
        """The replay's tables, by the names of their files."""
        own = "turns" if self.reruns else "predictions"
        return {f"{own}.csv": own, "calls.csv": "prompts"}

    def plan(self, study: Study, tables: Tables) -> Plan:
        parts = list(dict.fromkeys(study.sessions.values_list("part", flat=True)))
        if self.part and self.part not in parts:
            raise InputError(f"The transcript has no part {self.part!r}. It has: {', '.join(parts) or 'none'}.")
        sessions = list(study.sessions.filter(part=self.part or parts[0]))
        mode = Replay.Mode.RERUN if self.reruns else Replay.Mode.PREDICT
        variants = self.source.variants(tables)
        return Plan(sessions, mode, self.seats, variants, self.from_round, self.runs, self.shows_figure)

    def fingerprint(self, planned: Estimate) -> str:
        """A digest of all that decides the result. The transcript may move, and the server may change its address."""
        source = self.source
        read = [hashlib.sha256(source.content()).hexdigest(), source.mapping, source.layout, sorted(source.sessions)]
        asked = [self.reruns, self.seats, self.part, self.from_round, self.runs, self.shows_figure, source.conditions]
        models = sorted({use.model or DEFAULT_MODEL for use in planned.uses})
        return simulation.digest([read, asked, source.study and source.study.conditions, models])


def preview(task: Task, tables: Tables | None = None) -> Estimate:
    """Return the estimate, or refuse the task. Nothing is kept and no server is called."""
    tables = tables or task.source.tables()
    with rolled_back(), own_endpoint.in_use():
        return estimate_replay(None, task.plan(task.source.imported(tables), tables))


def replay(task: Task, out: Path, budget: Budget, *, allows_failures: bool = False) -> Result:
    """Start the folder's replay or resume it. The site keeps the transcript only while there is something to resume."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tables = task.source.tables()
    for note in [*tables.turns.attrs.get("notes", []), *task.notes]:
        say(f"Note: {note}")
    with run_folder.locked(out), ExitStack() as stack:
        record = run_folder.record_of(out)
        sweep = Sweep.objects.filter(uuid=record.sweep).first() if record else None
        run_folder.require_own(out, REPORT, RESULT, *task.tables)
        with transaction.atomic():  # so that a refusal leaves no endpoint behind
            stack.enter_context(own_endpoint.in_use(sweep))
            design = task.fingerprint(planned := preview(task, tables))
            if record and record.design != design and (sweep or record.written):
                raise InputError(f"{out} holds a run of other data, settings or models. Choose another --out.")
        if not sweep and (out / RESULT).exists():
            say("This replay has already finished.")
            finished: Result = json.loads((out / RESULT).read_text(encoding="utf-8"))
            return finished
        if sweep and sweep.status == Sweep.Status.CANCELLED:
            _delete(sweep.study.governing)
            sweep = None
        stack.callback(_tidy_up, out)
        if not sweep or sweep.status != Sweep.Status.FINISHED:
            start = partial(_start, task, tables, out, design, budget, allows_failures)
            sweep = simulation.play(sweep, planned, start, budget, allows_failures=allows_failures)
        simulation.say_how_it_went(sweep)
        simulation.require_finished(sweep, "replay")
        return _write(task, sweep.study.replay, out)


def _start(task: Task, tables: Tables, out: Path, design: str, budget: Budget, allows_failures: bool) -> Sweep:
    study = task.source.imported(tables)
    try:
        plan = task.plan(study, tables)
        sweep = start_replay(None, plan, budget, simulation.watched_until(), allows_failures=allows_failures).sweep
        record = run_folder.Record(study=study.slug, sweep=sweep.uuid, design=design)
        run_folder.begin(out, record, REPORT, RESULT, *task.tables)
    except BaseException:
        _delete(study)
        raise
    return sweep


def _write(task: Task, made: Replay, out: Path) -> Result:
    """The result is written last, as it marks the folder as finished."""
    say("Scoring and drawing the report.")
    for name, table in task.tables.items():
        with table_csv(None, made, table) as rows, run_folder.writing(out, name) as file:
            rows.seek(0)
            shutil.copyfileobj(rows, file.buffer)
    if (result := result_of(made)) is None:
        raise InputError("No session that counts was replayed to its end, so there is nothing to report.")
    result["replay"]["notes"] += task.notes
    texts = {REPORT: render_report(result, task.source.transcript.name), RESULT: json.dumps(result, indent=1)}
    for name, text in texts.items():
        with run_folder.writing(out, name) as file:
            file.write(text)
    for caution in cautions(result):
        if caution not in task.notes:
            say(f"Note: {caution}")
    say(f"The report is {out / REPORT}")
    return result


def _tidy_up(out: Path) -> None:
    """Delete the site's copy of the transcript, unless it has answers that the folder still lacks."""
    record = run_folder.record_of(out)
    if not (sweep := record and Sweep.objects.filter(uuid=record.sweep).first()):
        return
    study = sweep.study.governing
    if (out / RESULT).exists() or not stops.has_answers(sweep):
        _delete(study)
    else:
        say(f"Until the replay has finished, the site keeps the transcript as the study {study.name!r}.")


def _delete(study: Study) -> None:
    deleting.remove_study(None, study)
    deleting.finish()
