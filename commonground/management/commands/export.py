from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from django.core.management.base import BaseCommand

from governance.package.columns import Level
from governance.package.exports import WORKBOOK, WORKBOOK_ROWS, export_folder
from language.errors import InputError
from language.validation_messages import unknown_name
from sessions.models import Session
from studies.models import Study


class Command(BaseCommand):
    help = "Write a study's data package, without identifiers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", help="the study's short name")
        parser.add_argument(
            "--out", type=Path, required=True, metavar="DIR", help="an earlier package there is replaced"
        )
        parser.add_argument("--deidentified", action="store_true", help="drop free text and clock times too")
        parser.add_argument(
            "--xlsx", action=BooleanOptionalAction, help=f"write {WORKBOOK} (default: up to {WORKBOOK_ROWS:,} rows)"
        )

    def handle(self, slug: str, out: Path, deidentified: bool, xlsx: bool | None, **options: object) -> None:
        studies = {study.slug: study for study in Study.objects.all()}
        if slug not in studies:
            raise InputError(f"{slug!r}: {unknown_name('study', slug, studies)}")
        level = Level.DEIDENTIFIED if deidentified else Level.PSEUDONYMISED
        self.stderr.write(f"Exporting {slug}", str)
        rows = export_folder(None, studies[slug], level, out, xlsx)
        sessions = Session.objects.firsts().filter(study=studies[slug]).count()  # The table has a row for each game.
        self.stdout.write(f"Wrote {out}, with sessions: {sessions:,}; turns: {rows['turns']:,}.")
