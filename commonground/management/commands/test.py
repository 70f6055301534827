import os
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from commonground.checkout import run_checks


class Command(BaseCommand):
    help = "Check lint, format, types, import layers and migrations, and run the tests."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--all",
            action="store_true",
            default=bool(os.environ.get("CI")),
            help="include the slow tests: browsers, workers, R and the local model (the default where CI is set)",
        )
        parser.add_argument("pytest", nargs="*", help="run pytest alone with these arguments; put options after --")

    def handle(self, **options: Any) -> None:
        run_checks(options["pytest"], slow=options["all"])
