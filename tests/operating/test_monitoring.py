import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.imports.support import ge_line, load
from tests.support.servers import redis
from tests.support.site import Site, fetch


@pytest.mark.both
def test_metrics_give_lag_and_rejected_lines(admin_client, client, file):
    load(file(ge_line() + "broken\n"), "--cluster", 'a"b')
    assert client.get("/api/v1/metrics/").status_code == 401
    text = admin_client.get("/api/v1/metrics/", headers={"Accept": "application/openmetrics-text"}).text
    found = {
        (s.name, *s.labels.values()): s.value for f in text_string_to_metric_families(text) for s in f.samples
    }
    assert found["hpcreport_rejected_lines", 'a"b'] == 1
    assert 0 <= found["hpcreport_import_lag_seconds", 'a"b'] < 600
    assert found["hpcreport_unfinished_imports", "interrupted"] == 0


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


def test_the_deployment_checks_are_clean(tmp_path):
    site = Site(tmp_path, PUBLIC_URL="https://usage.example.org")
    assert "no issues" in site.run("check", "--deploy", "--fail-level=WARNING").stdout
