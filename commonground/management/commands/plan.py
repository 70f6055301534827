import json
import sys
from argparse import ArgumentParser
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from analysis.planning.assumptions import Assumptions, read_assumptions
from language.errors import InputError


class Command(BaseCommand):
    help = "Say what a study needs: sessions, people, model calls, money and hours. It calls no model."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a study file (TOML) with an [analysis] section")
        parser.add_argument("--pilot", type=Path, metavar="FILE", help="a transcript to take the spread from")
        parser.add_argument(
            "--pilot-answers", action="append", default=[], type=Path, metavar="FILE", help="the pilot's answers"
        )
        parser.add_argument("--pilot-labels", type=Path, metavar="FILE", help="the labels of the pilot's texts")
        only = parser.add_mutually_exclusive_group()
        only.add_argument("--json", action="store_true", help="print it all as JSON")
        only.add_argument("--preregistration", action="store_true", help="print a draft under AsPredicted's headings")
        group = parser.add_argument_group("assumptions")
        for name, each in Assumptions.model_fields.items():
            default = "" if each.default is None else f" Default: {each.default}."
            about = f"{each.title}. {each.description}{default}"
            group.add_argument(f"--{name.replace('_', '-')}", metavar="X", help=about)

    def handle(self, file: Path, pilot: Path | None, **flags: Any) -> str:
        from analysis.design import plan_of
        from analysis.files import Files, with_answers
        from analysis.planning import preregistration, wording
        from analysis.planning.pilot import measure_pilot, pilot_spreads
        from analysis.reading.exclusions import Tables
        from analysis.reading.labels import read_labels
        from analysis.reading.transcript import read_transcript
        from analysis.site.design_files import answers_beside, read_design
        from analysis.site.materials import read_materials
        from analysis.site.needs import needs_of
        from sessions.agents import own_endpoint
        from studies.design.study_file import loaded_on_trial, read_study_file, rolled_back

        assumed, design = read_assumptions(flags), read_design(file)
        plan, spreads = plan_of(design), {}
        if pilot:
            with redirect_stdout(sys.stderr):
                files = Files(
                    pilot, design=design, answers=flags["pilot_answers"], answers_beside=answers_beside(pilot)
                )
                turns, answers = with_answers(read_transcript(pilot), files)
                labels = read_labels(flags["pilot_labels"], turns, design.codes) if flags["pilot_labels"] else None
                spreads = pilot_spreads(measure_pilot(Tables(turns), plan, answers, design.codes, labels), plan)
        elif flags["pilot_labels"]:
            raise InputError("--pilot-labels needs the pilot's transcript: give --pilot.")
        elif flags["pilot_answers"]:
            raise InputError("--pilot-answers needs the pilot's transcript: give --pilot.")
        # The site's endpoints give the models and their prices. Nothing is kept, and no server is called.
        with rolled_back(), own_endpoint.in_use(), loaded_on_trial(read_study_file(file)) as study:
            needs, materials = needs_of(study, design, assumed, spreads), read_materials(study)
        if flags["json"]:
            return json.dumps(needs, allow_nan=False, indent=1)
        text = (
            preregistration.draft(design, needs, materials=materials)
            if flags["preregistration"]
            else wording.as_text(needs)
        )
        encoding = sys.stdout.encoding or "utf-8"
        return text.encode(encoding, "replace").decode(encoding)
