"""A browser keeps static files without asking again, so their addresses change when they do."""

from functools import cache
from pathlib import Path

from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage


class Dated(StaticFilesStorage):
    @cache  # noqa: B019  (the one storage lasts as long as its process)
    def url(self, name: str | None) -> str:
        path = name and finders.find(name)
        return super().url(name) + (f"?{int(Path(path).stat().st_mtime):x}" if path else "")
