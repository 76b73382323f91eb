"""What only a running server, or several processes, can show."""

import http.client
import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.processes import background
from tests.support.servers import redis
from tests.support.site import GRID_ENGINE_SAMPLE, Site, fetch

SECRET = "s" * 32
# Four calls in one minute. It prints their statuses.
CALLS = """
from django.test import Client
from accounting.api.authentication import RateLimit
RateLimit.timer = staticmethod(lambda: 0)
client = Client(headers={{"Authorization": "Token {token}", "Host": "localhost"}})
print(*(client.get("/api/v1/clusters/").status_code for _ in range(4)))
"""
# A machine with a name, a full name and an address, in a network of its own that leads nowhere.
MACHINE = """
hostname head
ip link set lo up
ip link add own type veth
ip address add 192.0.2.7/32 dev own
ip link set own up
echo 127.0.1.1 head.example.org head >hosts
mount --bind hosts /etc/hosts
exec "$@"
"""


def test_on_every_interface_the_server_answers_only_to_the_machines_names(site):
    site.settings["ALLOWED_HOSTS"] = "alias.example.org"
    command = ["unshare", "--net", "--uts", "--mount", "sh", "-ec", MACHINE, "-", *site.program]
    with background([*command, "serve", "--bind=0.0.0.0:8000"], env=site.environment, cwd=site.folder) as web:

        def status(host):
            curl = ["curl", "-s", "--noproxy", "*", "-w", "%{http_code}", "-H", f"Host: {host}:8000"]
            inside = ["nsenter", "--net", f"--target={web.process.pid}"]
            answer = subprocess.run([*inside, *curl, "http://127.0.0.1:8000/health/"], capture_output=True)
            return int(answer.stdout[-3:])

        web.wait_until(lambda: "unencrypted" in web.output and status("localhost"), pause=0.3)
        known = ["head", "head.example.org", "192.0.2.7", "alias.example.org"]
        assert [status(host) for host in known] == [200] * 4
        assert [status(host) for host in ("other.example.org", "192.0.2.8")] == [400] * 2
        assert "head, head.example.org, 192.0.2.7. Add other names" in web.output


def test_the_server_does_not_take_underscores_for_the_proxys_header(site):
    site.settings |= {"TRUSTED_PROXIES": "127.0.0.1", "PROXY_SECRET": SECRET, "SSO_HEADER": "Remote-User"}
    site.run("createsuperuser", "--no-input", "--username=root", "--email=root@example.org")

    with site.serving("serve") as (url, _):

        def status(header):
            # Unlike urllib, it sends a header's name as it is.
            connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
            connection.request("GET", "/admin/", headers={"X-Hpcreport-Proxy-Secret": SECRET, header: "root"})
            with connection.getresponse() as response:
                return response.status

        assert (status("Remote-User"), status("Remote_User")) == (200, 302)


def test_health_follows_the_broker(site):
    broker = redis()
    site.settings["BROKER_URL"] = broker.__enter__()
    with site.serving("serve") as (address, _):
        try:
            assert fetch(f"{address}/health/")[0] == 200
        finally:
            broker.__exit__(None, None, None)
        status, body = fetch(f"{address}/health/")
        assert (status, json.loads(body)) == (503, {"failing": ["broker"]})


@pytest.mark.full
def test_the_deployment_checks_are_clean(tmp_path):
    site = Site(tmp_path, PUBLIC_URL="https://usage.example.org")
    assert "no issues" in site.run("check", "--deploy", "--fail-level=WARNING").stdout


def test_processes_share_the_count_through_redis_and_outlast_it(site):
    script = CALLS.format(token=site.superuser_token())

    def calls():
        return site.run("shell", "--no-imports", "-c", script).stdout.strip()

    with redis() as url:
        site.settings |= {"BROKER_URL": url, "API_RATE": "5"}
        assert [calls(), calls()] == ["200 200 200 200", "200 429 429 429"]
    assert calls() == "200 200 200 200"


def test_the_server_prepares_pages_after_a_load_and_leaves_no_process_behind(site):
    def runs(pid):
        with suppress(OSError):
            return Path(f"/proc/{pid}/cmdline").read_bytes()

    with site.serving("serve") as (_, server):
        site.run("loadaccounting", GRID_ENGINE_SAMPLE)
        server.wait_until(lambda: list((site.folder / "data/cache").glob("*.djcache")))
        children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
        server.process.terminate()
        deadline = time.monotonic() + 60
        while any(map(runs, children)) and time.monotonic() < deadline:
            time.sleep(0.2)
        assert len(children) == 2 and not any(map(runs, children))
        assert "could not be prepared" not in server.output
