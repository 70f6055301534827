"""A replay's result, from the database. The players who are now excluded in its source are left out."""

import json
from collections.abc import Sequence

import pandas as pd
from django.utils import timezone

from analysis import provenance, software
from analysis.models import Analysis, Result
from analysis.options import Options
from analysis.pipeline import Progress
from analysis.reading.exclusions import Tables, without_excluded
from analysis.replay.prediction import prediction_result
from analysis.replay.report import render_report
from analysis.replay.rerun import rerun_result
from analysis.replay.results import About, PredictionResult, RerunResult
from analysis.report.parts import some
from analysis.site.replays import DEFAULTS
from analysis.site.study_tables import clean_turns
from sessions.engine import recording
from sessions.models import Replay, Seat, Session
from sessions.replay import scoring
from studies.models import Study

Players = set[tuple[str, str]]  # each as its source session's name and its own


def stored_result(analysis: Analysis, progress: Progress) -> Result | None:
    replay = analysis.study.replay
    if (result := result_of(replay, progress)) is None:
        return None
    if replay.study.governing.origin == Study.Origin.IMPORTED:
        result["replay"]["notes"].append(DEFAULTS)
    return Result(
        study=analysis.study,
        version=analysis.wanted,
        provenance={"packages": provenance.packages(), "code": software.code()},
        curves={},
        data=json.dumps(result, allow_nan=False),
        report=render_report(result, f"{replay.study} of {replay.study.governing}"),
        computed_at=timezone.now(),
    )


def result_of(replay: Replay, progress: Progress | None = None) -> PredictionResult | RerunResult | None:
    """None if no branch that counts was played to its end."""
    games = replay.study.sessions.select_related("source", "condition")
    unfinished = games.exclude(status=Session.Status.FINISHED).values("name")
    branches = list(games.exclude(name__in=unfinished).filter(source__excluded_at=None))
    sources = {game.source.id: game.source for game in branches if game.source}
    names = {game.name for game in sources.values()}
    barred = Seat.objects.filter(excluded_at__isnull=False, session__in=sources)
    excluded = set(barred.values_list("session__name", "name"))
    about: About = {
        "variants": [variant["name"] for variant in replay.variants],
        "seats": {name: seats for name, seats in replay.seats.items() if name in names},
        "from_round": replay.from_round,
        "runs": replay.runs,
        "notes": [*_default_texts(branches), *_notes(replay, names, excluded)],
    }
    if replay.mode == Replay.Mode.PREDICT:
        rows = [row for row in scoring.prediction_rows(replay.study) if row["session"] in names]
        rows = [row for row in rows if (row["session"], row["player"]) not in excluded]
        return prediction_result(pd.DataFrame(rows, columns=list(scoring.COLUMNS)), about) if rows else None
    origins = {game.name: (game.source.name, game.condition.name) for game in branches if game.source}
    real, again = clean_turns(list(sources.values())), clean_turns(branches)
    if real is None or again is None:
        return None
    # A session that was cut short is replayed, and so compared, only as far as its last whole round.
    ends = {(game.source.name, game.part): game.design["last_round"] for game in branches if game.source}
    places = zip(real["session"], real.get("part", [""] * len(real)), real["round"], strict=True)
    real = real[[number <= ends[name, part or ""] for name, part, number in places]]
    players = zip(again["session"], again["player"], strict=True)
    again["excluded"] = [(origins[name][0], player) in excluded for name, player in players]
    real, again = (without_excluded(Tables(turns)).turns for turns in (real, again))
    chosen = Analysis.objects.filter(study=replay.study.source_id).values_list("options", flat=True).first()
    return rerun_result(real, again, origins, about, Options(**chosen or {}), progress)


def _default_texts(branches: Sequence[Session]) -> list[str]:
    """Return a note for each text that players are shown, such as a topic, which an imported source does not give."""
    notes = (
        f"The transcript gives no {name}, so the prompts carry the default {name}, “{getattr(game.settings, name)}”. "
        f"The real players may have had another. Give theirs in a column named {name}, or in a study file."
        for game in branches
        if recording.is_imported(game)
        for name in game.settings.shown_settings
        if name not in game.design["settings"]
    )
    return list(dict.fromkeys(notes))


def _notes(replay: Replay, reported: set[str], excluded: Players) -> list[str]:
    notes = []
    if replay.erased:
        notes.append(f"An erasure deleted the replay of these sessions: {some(replay.erased)}.")
    if missing := [name for name in replay.sources if name not in {*reported, *replay.erased}]:
        notes.append(f"These sessions are left out, as they are excluded or were not replayed whole: {some(missing)}.")
    if excluded:
        notes.append(f"Excluded players were left out: {len(excluded):,}.")
    if replay.sweep.status == replay.sweep.Status.CANCELLED:
        notes.append("The replay was cancelled, so it covers only what had been played by then.")
    return notes
