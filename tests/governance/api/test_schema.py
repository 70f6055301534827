import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import call_command
from rest_framework.throttling import SimpleRateThrottle


@pytest.mark.slow
def test_the_schema_is_valid_and_has_no_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/studies/{slug}/turns/" in (tmp_path / "schema.yaml").read_text()


@pytest.mark.slow
def test_the_docs_page_works_with_no_other_host_and_no_inline_script(live_server, page, collected, token_of):
    from playwright.sync_api import expect

    page.goto(f"{live_server.url}/api/v1/docs/#/Studies/studies")
    page.get_by_role("button", name="Authorize").click()
    page.get_by_label("auth-bearer-value").fill(token_of("analyst"))
    page.locator(".auth-container", has_text="Bearer").get_by_text("Authorize", exact=True).click()
    page.get_by_role("button", name="Close").first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("Our study")


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(live_server, collected, token_of, tmp_path, monkeypatch):
    monkeypatch.setattr(SimpleRateThrottle, "THROTTLE_RATES", {"user": None, "heavy": None})
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.slug" = "ours"\n"path.pseudonym" = "{collected.people[0].pseudonym}"\n'
    )
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{live_server.url}/api/v1/schema/"]
    command += ["--header", f"Authorization: Bearer {token_of('owner', may_act=True)}", "--checks", checks]
    command += ["--seed", "1", "--max-examples", "8", "--phases", "fuzzing", "--generation-database", "none"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert collected.study.audit_entries.filter(details__what="turns").exists()


def test_an_address_that_is_no_route_is_refused_in_json(db, client):
    refused = client.get("/api/v1/studies/ours/replays/0.5/")
    assert refused.status_code == 404 and "no such route" in refused.json()["detail"]
    assert client.get("/nowhere/")["Content-Type"].startswith("text/html")
