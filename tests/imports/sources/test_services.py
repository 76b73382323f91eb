import gzip
import json
import threading
from datetime import UTC, date, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from accounting.models import Import, Run
from tests.imports.sources.support import TOKEN, run
from tests.support.processes import ROOT

JOBS = gzip.decompress((ROOT / "tests/samples/slurm/late/rest-slurmdb-jobs.json.gz").read_bytes())
NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["X-SLURM-USER-TOKEN"]))
        status, headers, body = self.server.answers.get(self.path.partition("?")[0], self.server.answer)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(settings):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer, server.answers = [], (200, {}, JOBS), {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        settings.SOURCE_HOSTS = [f"127.0.0.1:{server.server_port}"]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def rest(source, server):
    fields = {"url": server.url, "token": TOKEN, "token_address": server.url, "cluster_name": "orion"}
    return lambda **more: source("slurmrestd-accounting", first_date=date(2026, 3, 1), **fields | more)


def test_a_window_is_asked_for_directly_with_the_token(rest, server, monkeypatch):
    # Through a proxy, the request would name the whole URL.
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")

    assert run(rest(), NOW) == "collected"
    target = "/slurmdb/v0.0.41/jobs?start_time=uts1772319600&end_time=uts1772366400&cluster=orion"
    assert server.requests == [(target, TOKEN)]
    assert Run.objects.exists()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((302, {"Location": "/elsewhere"}, b""), "status 302"),
        ((401, {}, f"Bad token {TOKEN}".encode()), "may have expired"),
        ((511, {}, b""), "may have expired"),
        ((500, {}, b'{"errors": [{"description": "slurmdbd is down"}]}'), "slurmdbd is down"),
        ((200, {}, b'{"errors": [{"error_number": 1007, "error": "No entry"}], "jobs": []}'), "No entry"),
        ((200, {"Content-Length": len(JOBS)}, JOBS[:9000]), "broken answer"),
    ],
)
def test_a_bad_answer_is_a_failure_that_keeps_the_token_secret(rest, server, caplog, answer, cause):
    server.answer, source = answer, rest()

    assert (run(source, NOW), source.reported_until, len(server.requests)) == ("failed", None, 1)
    assert cause in source.error
    assert TOKEN not in source.error + caplog.text
    assert not Import.objects.exists()


@pytest.mark.parametrize("stored", ["v0.0.41", ""])
def test_the_servers_newest_version_is_asked_for_once(rest, server, stored):
    paths = ["/slurmdb/v0.0.100/jobs/", "/slurmdb/v0.0.45/jobs/", "/slurm/v0.0.101/jobs/"]
    server.answers["/openapi/v3"] = (200, {}, json.dumps({"paths": dict.fromkeys(paths)}).encode())
    server.answers["/slurmdb/v0.0.41/jobs"] = (404, {}, b"")
    source = rest(api_version=stored)

    assert (run(source, NOW), source.api_version) == ("collected", "v0.0.100")
    assert run(source, NOW.replace(hour=13)) == "collected"
    assert [path for path, _ in server.requests].count("/openapi/v3") == 1


def test_a_server_without_accounting_says_so(rest, server):
    server.answer, source = (404, {}, b""), rest()
    server.answers["/openapi/v3"] = (200, {}, b'{"paths": {"/slurm/v0.0.41/jobs": {}}}')

    assert run(source, NOW) == "failed"
    assert "offers no version" in source.error


def test_a_token_under_another_key_is_asked_for_again(rest, server, settings):
    source, key = rest(), settings.SECRET_KEY
    settings.SECRET_KEY = "another machine's"
    assert (run(source, NOW), server.requests) == ("failed", [])
    assert "Enter it again" in source.error

    settings.SECRET_KEY = key
    assert run(source, NOW) == "collected"


def test_a_stored_token_goes_only_to_its_own_address(rest, server):
    source = rest(token_address="https://slurm.example.org:6820")

    assert (run(source, NOW), server.requests) == ("failed", [])


def test_a_host_that_is_no_longer_allowed_is_not_asked(rest, server, settings):
    settings.SOURCE_HOSTS = []

    assert (run(rest(), NOW), server.requests) == ("failed", [])


def test_a_token_file_is_sent_only_if_it_holds_a_token(rest, server, folder):
    source = rest(token_file=str(folder / "token"))
    (folder / "token").write_text("a private note\n")
    assert (run(source, NOW), server.requests) == ("failed", [])
    assert "private" not in source.error

    (folder / "token").write_text(f"SLURM_JWT=new-{TOKEN}\n")
    assert (run(source, NOW), server.requests[0][1]) == ("collected", f"new-{TOKEN}")
