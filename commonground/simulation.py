"""`simulate`: a study file played unattended, on the real engine and workers, into a folder."""

import hashlib
import json
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models.functions import Coalesce
from django.forms import model_to_dict
from django.utils import timezone

from analysis.site.run_size import sized_estimate
from commonground import run_folder
from commonground.failures import is_disk_full
from commonground.run_folder import RESULTS, STUDY, TURNS
from commonground.running import processes
from commonground.running.processes import Supervisor, is_listening
from governance.package.columns import Level
from governance.package.formats import write_csv
from governance.package.tables import interviews
from language import local_model
from language.errors import InputError
from sessions import transcript
from sessions.agents import default_endpoint, own_endpoint
from sessions.agents.estimates import Estimate, estimate, require_fit
from sessions.models import Session, Sweep
from sessions.sweeps import progress, stops, sweeps
from sessions.sweeps.sweeps import Budget
from studies.design.study_file import SECTIONS, StudyFile, dump_study, load_study
from studies.models import Endpoint, Part, Study

POLL_SECONDS = 0.25
REPORT_SECONDS = 10
WATCH = timedelta(seconds=15)
DATABASE_PATIENCE = 60
DOWNLOAD_SECONDS = 3600


class Design(TypedDict):
    design: str
    sections: dict[str, str]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def with_model(file: StudyFile, model: str | None) -> StudyFile:
    """The file with every agent played by one model."""
    if not model:
        return file
    conditions: list[dict[str, Any]] = [each | {"model": model, "other_models": []} for each in file.conditions]
    for each in conditions:
        if each.get("personas"):
            each["personas"] = [row | {"model": ""} for row in each["personas"]]
    return replace(file, conditions=conditions)


@transaction.atomic
def preview(file: StudyFile) -> Estimate:
    """The file's estimate. Nothing is kept and no server is called."""
    with own_endpoint.in_use():
        planned = sized_estimate(_new_study(file))
    for use in planned.uses:
        require_fit(use)
    transaction.set_rollback(True)
    return planned


def simulate(file: StudyFile, out: Path, budget: Budget, *, allows_failures: bool = False) -> Sweep:
    """Start the folder's sweep or resume it, and write its transcript, also when it stops early."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with run_folder.locked(out), ExitStack() as stack:
        sweep, record = _recorded(out)
        with transaction.atomic():  # so that a refusal leaves no endpoint behind
            stack.enter_context(own_endpoint.in_use(sweep))
            planned = preview(file)
            design = _fingerprint(file, planned)
            sweep = _if_same(sweep, record, design, out) if sweep and record else None
        if sweep and sweep.status == Sweep.Status.FINISHED:
            say("This simulation has already finished.")
        else:
            start = partial(_start, file, out, design, budget, allows_failures)
            sweep = play(sweep, planned, start, budget, allows_failures=allows_failures)
        _write_results(sweep, out)
    require_finished(sweep, "simulation")
    return sweep


def play(
    sweep: Sweep | None, planned: Estimate, start: Callable[[], Sweep], budget: Budget, *, allows_failures: bool
) -> Sweep:
    """Resume the sweep, or start one if there is none, and run the processes that play it until it stops."""
    for label, value in planned.lines():
        say(f"{label}: {value}")
    with Supervisor([]) as running:
        _start_local_model(running, planned)
        if sweep:
            _resume(sweep, budget, allows_failures)
        else:
            sweep = start()
        running.add(processes.clock())
        if planned.calls:
            running.add(processes.agent_worker())
        _watch(sweep, running)
    return sweep


def require_finished(sweep: Sweep, noun: str) -> None:
    if sweep.status != Sweep.Status.FINISHED:
        resumes = sweep.status in sweeps.UNENDED and stops.START_ANEW not in sweep.reason
        again = stops.way_on(sweep) or ("Run the same command again to resume." if resumes else "")
        raise InputError(f"The {noun} stopped. {sweep.reason or f'It was {sweep.status}.'} {again}".strip())


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _described(parts: Iterable[Part]) -> list[dict[str, object]]:
    """A questionnaire has its own title, which the file's other sections hold."""
    ignored = ["id", "study", "position"]
    return [model_to_dict(part, exclude=ignored + ["title"] * (part.kind == Part.Kind.QUESTIONNAIRE)) for part in parts]


def _fingerprint(file: StudyFile, planned: Estimate) -> Design:
    models = [use.model or local_model.DEFAULT_MODEL for use in planned.uses]
    sections = {key: digest(content) for key, content in file.sections.items()}
    if file.listed:
        sections["parts"] = digest(_described(file.listed))
    return {"design": digest([file.study, file.conditions, models]), "sections": sections}


def _recorded(out: Path) -> tuple[Sweep, run_folder.Record] | tuple[None, None]:
    """The folder's sweep and its record, unless the folder is free for a new one."""
    record = run_folder.record_of(out)
    sweep = Sweep.objects.filter(uuid=record.sweep).first() if record else None
    if record and not sweep:
        raise InputError(
            f"{out} holds a simulation from another COMMONGROUND_HOME, or of a deleted study. Choose another --out."
        )
    run_folder.require_own(out, *RESULTS)
    if record and sweep and sweep.status != Sweep.Status.CANCELLED:
        return sweep, record
    if sweep and stops.has_answers(sweep) and (out / TURNS).exists():
        raise InputError(f"{out} holds the results of a cancelled simulation. Choose another --out.")
    run_folder.require_own(out, STUDY)
    return None, None


def _if_same(sweep: Sweep, record: run_folder.Record, design: Design, out: Path) -> Sweep | None:
    """The folder's sweep if the file is the one that began it, or None if a new one may take its place."""
    now = design["sections"]
    then = now if record.sections is None else record.sections
    changed = [key for key in sorted(then | now) if then.get(key) != now.get(key)]
    if record.design == design["design"] and not changed and sweep.reason not in (sweeps.OPENING, sweeps.CUT_SHORT):
        return sweep
    if stops.has_answers(sweep) or sweep.status == Sweep.Status.FINISHED:
        where = f" The study file differs in its {' and '.join(changed)}." if changed else ""
        raise InputError(f"{out} holds a simulation of another design or model.{where} Choose another --out.")
    # It never got an answer, as after a misspelt model or a stop while it was being opened, so nothing is lost.
    sweeps.cancel(None, sweep)
    return None


def _start_local_model(running: Supervisor, planned: Estimate) -> None:
    local = [use for use in planned.uses if use.endpoint is None or use.endpoint.origin == Endpoint.Origin.LOCAL]
    if not local:
        return
    model, *others = sorted({use.model or local_model.DEFAULT_MODEL for use in local})
    if others or model not in local_model.SMALL_MODELS:
        raise InputError(
            f"No endpoint serves {', '.join([model, *others])}. Set COMMONGROUND_LLM_URL, or try the study on a small "
            f"local model with --model {local_model.DEFAULT_MODEL}."
        )
    say(f"No endpoint is set, so agents are played by {model} on this machine. It is slow, and for trying things out.")
    stored = Endpoint.objects.filter(origin=Endpoint.Origin.LOCAL).first()
    port = (urlsplit(stored.url).port or 0) if stored else processes.free_port()
    if is_listening(port):
        if model != local_model.DEFAULT_MODEL:
            raise InputError("The site is serving its own local model. Stop it, or set another COMMONGROUND_HOME.")
        return
    server = processes.local_model(port)
    running.add(replace(server, arguments=(*server.arguments, "--model", model)))
    running.wait_until(lambda: is_listening(port), "the local model", DOWNLOAD_SECONDS)
    if not stored:
        default_endpoint.configure(port)


def _new_study(file: StudyFile) -> Study:
    slug = file.study["slug"]
    slugs = (f"{slug[:54]}-{number}" if number > 1 else slug for number in count(1))
    free = next(each for each in slugs if not Study.objects.filter(slug=each).exists())
    return load_study(None, replace(file, study=file.study | {"slug": free}))


def _loaded_study(file: StudyFile) -> Study | None:
    """The study that this very file was loaded as, unless it was simulated before."""
    study = Study.objects.filter(**file.study, sweeps=None).first()
    wanted = [((each["name"], game.part), game.settings) for each in file.conditions for game in file.games_of(each)]
    if study is None or study.sessions_per_condition != file.study.get("sessions_per_condition", 1):
        return None
    # What the file leaves open stays as the condition began.
    unsaid = {name: values.when_new.keys() - values.model_fields_set for name, values in wanted}
    games = {(each.name, game.part): game.settings for each in study.conditions.all() for game in each.games}
    stored = [(name, values.model_dump(exclude=unsaid.get(name))) for name, values in games.items()]
    same = stored == [(name, values.model_dump(exclude=unsaid[name])) for name, values in wanted]
    return study if same and study.seed == file.study.get("seed", 1) and _has_sections(study, file) else None


@transaction.atomic
def _has_sections(study: Study, file: StudyFile) -> bool:
    anew = Study.objects.get(id=_new_study(file).id)
    same = all(SECTIONS[key].dump(study) == SECTIONS[key].dump(anew) for key in file.sections)
    same &= _described(study.parts.all()) == _described(anew.parts.all())
    transaction.set_rollback(True)
    return same


def watched_until() -> datetime:
    return timezone.now() + WATCH


def _start(file: StudyFile, out: Path, design: Design, budget: Budget, allows_failures: bool) -> Sweep:
    # The check calls the server, which must not happen inside a transaction.
    warnings = sweeps.require_possible(preview(file), budget)
    for warning in warnings:
        say(f"Warning: {warning}")
    with transaction.atomic():
        study = _loaded_study(file) or _new_study(file)
        planned, drafts = estimate(study), sweeps.drafts_of(study)
        sweep = sweeps.register(
            None, study, planned, budget, watched_until(), warnings, allows_failures=allows_failures
        )
        record = run_folder.Record(study=study.slug, sweep=sweep.uuid, **design)
        run_folder.begin(out, record, STUDY, *RESULTS)
        with run_folder.writing(out, STUDY) as written:
            written.write(dump_study(study, codes=False))
    say(f"Playing it as the study {study.slug}.")
    sweeps.open_sessions(sweep, planned, drafts)
    Sweep.objects.filter(id=sweep.id).update(watched_until=watched_until())  # Opening may have outlasted the watch.
    return sweep


def _resume(sweep: Sweep, budget: Budget, allows_failures: bool) -> None:
    """A cap stays as it was unless it is given again."""
    caps = {name: getattr(sweep, name) if cap is None else cap for name, cap in asdict(budget).items()}
    own_endpoint.move(sweep)
    sweeps.resume(None, sweep, Budget(**caps), watched_until(), allows_failures=allows_failures)
    say(f"Resuming at {progress.progress(sweep)}.")


def _watch(sweep: Sweep, running: Supervisor) -> None:
    reported = reached = time.monotonic()
    try:
        while sweep.status == Sweep.Status.RUNNING:
            running.check()
            time.sleep(POLL_SECONDS)
            try:
                sweep.refresh_from_db()
                if sweep.watched_until and sweep.watched_until < timezone.now() + WATCH * 0.8:
                    Sweep.objects.filter(id=sweep.id).exclude(watched_until=None).update(watched_until=watched_until())
                reached = time.monotonic()
                if reached - reported > REPORT_SECONDS:
                    reported = reached
                    say(str(progress.progress(sweep)))
            except (OperationalError, InterfaceError) as error:
                if is_disk_full(error) or time.monotonic() - reached > DATABASE_PATIENCE:
                    raise
                connection.close()
    except KeyboardInterrupt:
        with suppress(InputError):
            sweeps.pause(None, sweep)
        say("Paused. Run the same command again to resume.")
        raise


def _write_answers(study: Study, sessions: set[str], out: Path) -> None:
    """Without clock times and in a fixed order, so that two runs can give the same file."""
    for table in (interviews.PROBES, interviews.AGENT_ANSWERS):
        columns = [column for column in table.columns_in(study, Level.PSEUDONYMISED) if not column.is_clock]
        if rows := [row for row in table.rows(study, columns) if row["session"] in sessions]:
            key = [name for name in table.key if name in rows[0]]  # Only a study with parts has `part`.
            with run_folder.writing(out, name := f"{table.name}.csv") as file:
                write_csv(file.buffer, columns, sorted(rows, key=itemgetter(*key)))
            say(f"Wrote {len(rows):,} answers to {out / name}.")


def _write_results(sweep: Sweep, out: Path) -> None:
    sweep.refresh_from_db()
    unfinished = sweep.sessions.exclude(status=Session.Status.FINISHED).values("name")
    finished = sweep.sessions.exclude(name__in=unfinished).order_by(Coalesce("first", "id"), "id")
    if names := set(finished.values_list("name", flat=True)):
        with run_folder.writing(out, TURNS) as file:
            transcript.write_csv(finished, file)
        if not (out / STUDY).exists():  # It is written at the start, before anyone can edit the study.
            with run_folder.writing(out, STUDY) as file:
                file.write(dump_study(sweep.study, codes=False))
        say(f"Wrote {len(names):,} of {sweep.sessions.firsts().count():,} sessions to {out / TURNS}.")
        _write_answers(sweep.study, names, out)
        run_folder.write_answers(out, finished.only("study", "sweep", "part"))
    say_how_it_went(sweep)


def say_how_it_went(sweep: Sweep) -> None:
    if calls := progress.outcomes(sweep):
        by_outcome = ", ".join(f"{number:,} {outcome}" for outcome, number in calls.items())
        say(f"Calls: {by_outcome}. Tokens: {sweep.tokens:,}." + (f" Cost: {sweep.cost:,.2f}." if sweep.cost else ""))
    for notice in progress.notices(sweep):
        if stops.START_ANEW not in notice:  # which the command's last words give
            say(f"Note: {notice}")
