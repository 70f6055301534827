"""How the clients treat redirects, refusals and work that stops, against two small servers."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from commonground_client import ApiError, Site, Stopped
from tests import needs


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.tokens.append(self.headers["Authorization"])
        status, headers, body = self.server.script.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET


@pytest.fixture
def serve():
    servers = []

    def start(*script):
        servers.append(server := HTTPServer(("127.0.0.1", 0), Scripted))
        server.script, server.tokens, server.url = list(script), [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def servers(serve):
    """The site moves a read on its own host, then asks for patience, answers, and sends the next read elsewhere."""
    other = serve((200, {}, {}))
    moved, busy = (302, {"Location": "/moved/"}, {}), (429, {"Retry-After": "0"}, {})
    site = serve(moved, busy, (200, {}, {"calls": 3}), (302, {"Location": f"{other.url}/"}, {}), moved)
    site.script.append((400, {}, {"detail": "Größe: no."}))
    yield site
    assert (site.tokens, other.tokens) == (["Bearer secret"] * 6, [])


def test_python_waits_when_told_to_and_keeps_the_token_on_its_host(servers):
    study = Site(servers.url, "secret").study("ours")
    assert study.estimate() == {"calls": 3}
    for call in (study.estimate, study.simulate):
        with pytest.raises(ApiError, match="It redirects to"):
            call()
    with pytest.raises(ApiError, match="400: Größe: no."):
        study.simulate()
    assert "secret" not in repr(study)


@pytest.mark.slow
def test_r_does_the_same(servers):
    code = f"""
        for (file in Sys.glob("{needs.ROOT}/clients/r/R/*.R")) source(file)
        study <- cg_study("{servers.url}", "ours", "secret")
        refusal <- function(call) tryCatch(call(study), commonground_error = function(error) error$status)
        cat(cg_estimate(study)$calls, refusal(cg_estimate), refusal(cg_simulate), refusal(cg_simulate))
    """
    done = subprocess.run([needs.program("Rscript"), "-e", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("3 302 302 400", "")


def test_waiting_reports_progress_and_says_why_the_work_stopped(serve):
    running = {"status": "running", "progress": "0 of 2"}
    site = serve((200, {}, running), (200, {}, {"status": "paused", "progress": "1 of 2", "reason": "The cap."}))
    shown = []
    with pytest.raises(Stopped, match="paused. The cap."):
        Site(site.url, "secret").study("ours").simulation(1).wait(shown.append)
    assert shown == ["0 of 2", "1 of 2"]
