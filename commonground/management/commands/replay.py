import json
import sys
from argparse import ArgumentParser
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from analysis.reading.layout import Layout
from commonground.flags import add_budget_flags, add_reading_flags, from_flags
from language.errors import InputError
from sessions.sweeps.sweeps import Budget
from studies.design.study_file import read_study_file


class Command(BaseCommand):
    help = "Have a model predict the turns in a transcript, or rerun it with models in some seats. Run again to resume."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="the transcript, as analyse reads it")
        parser.add_argument("--out", type=Path, metavar="DIR", help="write the report, the results and the calls here")
        parser.add_argument("--study", type=Path, metavar="FILE", help="a study file with the game's settings")
        parser.add_argument(
            "--seats", choices=["human", "agent", "all"], default="human", help="whose turns models get. Default: human"
        )
        parser.add_argument("--json", action="store_true", help="print the whole result as JSON")
        parser.add_argument("--rerun", action="store_true", help="play on with models in those seats")
        parser.add_argument("--from-round", type=int, metavar="N", help="the first round that models play or predict")
        parser.add_argument("--part", default="", help="the game that --from-round counts in. Default: the first")
        parser.add_argument("--runs", type=int, metavar="N", help="how often to rerun each session. Default: 1")
        for flag, about in (
            ("--model", "a model at the endpoint; several are compared"),
            ("--condition", "a condition of the study file, whose settings all sessions get; several are compared"),
            ("--session", "replay only this session"),
        ):
            parser.add_argument(flag, action="append", default=[], metavar="NAME", help=f"{about}; may be repeated")
        parser.add_argument("--no-figure", action="store_true", help="send the models no figure")
        parser.add_argument("--estimate", action="store_true", help="only print the calls, tokens and cost")
        add_budget_flags(parser)
        add_reading_flags(parser)

    def handle(self, file: Path, out: Path | None, **flags: Any) -> str:
        from analysis.files import read_mapping
        from analysis.replay.report import headline
        from commonground import replaying
        from commonground.replay_source import Source

        if flags["runs"] is not None and not flags["rerun"]:
            raise InputError("--runs needs --rerun: a turn is predicted once.")
        if flags["condition"] and not flags["study"]:
            raise InputError("--condition needs --study with the file that has the condition.")
        study = read_study_file(flags["study"]) if flags["study"] else None
        reading = read_mapping(flags["column"]), from_flags(Layout, {}, flags)
        source = Source(file, *reading, flags["session"], study, flags["condition"], flags["model"])
        runs = 1 if flags["runs"] is None else flags["runs"]
        chosen = flags["rerun"], flags["seats"], flags["part"], flags["from_round"]
        task = replaying.Task(source, *chosen, runs, shows_figure=not flags["no_figure"])
        if flags["estimate"]:
            return "\n".join(f"{label}: {value}" for label, value in replaying.preview(task).lines())
        if out is None:
            raise InputError("Give a folder for the results with --out DIR.")
        budget = Budget(flags["max_calls"], flags["max_tokens"], flags["max_cost"])
        with redirect_stdout(sys.stderr):  # Whatever a library prints must not end up in the JSON.
            result = replaying.replay(task, out, budget, allows_failures=flags["allow_failures"])
        return json.dumps(result, allow_nan=False, indent=1) if flags["json"] else "\n".join(headline(result))
