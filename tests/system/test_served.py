"""What only a running server, or several processes, can show."""

import http.client
import json

import pytest

from tests.support.servers import redis
from tests.support.site import Site, fetch

SECRET = "s" * 32
# Four calls in one minute. It prints their statuses.
CALLS = """
from django.test import Client
from accounting.api.authentication import RateLimit
RateLimit.timer = staticmethod(lambda: 0)
client = Client(headers={{"Authorization": "Token {token}", "Host": "localhost"}})
print(*(client.get("/api/v1/clusters/").status_code for _ in range(4)))
"""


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
