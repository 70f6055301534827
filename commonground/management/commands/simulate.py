from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from commonground import simulation
from commonground.baseline import write_baseline
from commonground.flags import add_budget_flags
from language.errors import InputError
from sessions.sweeps.sweeps import Budget
from studies.design.study_file import read_study_file, warnings_of


class Command(BaseCommand):
    help = "Play a study unattended, with scripted players in the human seats. Run it again to resume."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a study file (TOML)")
        parser.add_argument("--out", type=Path, metavar="DIR", help="write turns.csv here")
        parser.add_argument("--model", help="the model of every agent, in place of the file's")
        only = parser.add_mutually_exclusive_group()
        only.add_argument("--estimate", action="store_true", help="only print the size, the cost and any limit")
        only.add_argument("--baseline", action="store_true", help="only write the baseline of the game's theory")
        add_budget_flags(parser)

    def handle(self, file: Path, out: Path | None, **options: Any) -> None:
        study = simulation.with_model(read_study_file(file), options["model"])
        for warning in warnings_of(study):
            simulation.say(f"Warning: {warning}")
        if options["estimate"]:
            for label, value in simulation.preview(study).lines():
                self.stdout.write(f"{label}: {value}")
        elif out is None:
            raise InputError("Give a folder for the results with --out DIR.")
        elif options["baseline"]:
            simulation.say(f"Wrote {write_baseline(study, out)}.")
        else:
            budget = Budget(options["max_calls"], options["max_tokens"], options["max_cost"])
            simulation.simulate(study, out, budget, allows_failures=options["allow_failures"])
