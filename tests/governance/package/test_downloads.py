import io
import zipfile

import pytest

from benchmarks.site import _database_url
from governance.package import downloads


@pytest.mark.slow
def test_a_large_study_is_built_by_another_process_and_gives_the_same_files(
    transactional_db, collected, api, monkeypatch
):
    def fetch(client):
        package, turns = (
            client.get(f"/api/v1/studies/ours/{path}").getvalue()
            for path in ("package/", "turns/?format=csv&round_min=2&answered_at_after=2020-01-01T00:00Z")
        )
        archive = zipfile.ZipFile(io.BytesIO(package))
        return turns, {name: archive.read(name) for name in archive.namelist() if name.startswith("data/")}

    here = fetch(api("analyst"))
    monkeypatch.setenv("DATABASE_URL", _database_url())
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "commonground.settings")
    monkeypatch.setattr(downloads, "SMALL_TURNS", 10)
    monkeypatch.setattr(downloads, "snapshot", None)  # so this process cannot have built them
    assert fetch(api("analyst")) == here and b"a fox" in here[0]
