import json
from argparse import REMAINDER, ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from commonground.checkout import run_benchmark


class Command(BaseCommand):
    help = "Run one of benchmarks/ from a checkout. `benchmark NAME --help` lists its options."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the figures as JSON")
        parser.add_argument("name", nargs="?", default="", help="leave out to list the benchmarks")
        parser.add_argument("flags", nargs=REMAINDER, help="the benchmark's own options")

    def handle(self, name: str, flags: list[str], **options: Any) -> str:
        figures = run_benchmark(name, [flag for flag in flags if flag != "--json"])
        if options["json"] or "--json" in flags:
            return json.dumps(figures, indent=2)
        return "\n".join(f"{key}: {value}" for key, value in figures.items())
