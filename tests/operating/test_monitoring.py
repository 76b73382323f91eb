from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from accounting.operating.backups import note_backup
from tests.imports.support import ge_line, load


@pytest.mark.both
def test_metrics_give_lag_and_rejected_lines(admin_client, client, file):
    load(file(ge_line() + "broken\n"), "--cluster", 'a"b')
    note_backup(at=timezone.now() - timedelta(days=2))
    assert client.get("/api/v1/metrics/").status_code == 401
    text = admin_client.get("/api/v1/metrics/", headers={"Accept": "application/openmetrics-text"}).text
    found = {
        (s.name, *s.labels.values()): s.value for f in text_string_to_metric_families(text) for s in f.samples
    }
    assert found["hpcreport_rejected_lines", 'a"b'] == 1
    assert 0 <= found["hpcreport_import_lag_seconds", 'a"b'] < 600
    assert found["hpcreport_unfinished_imports", "interrupted"] == 0
    assert found["hpcreport_routine_age_seconds", "backup"] // 3600 == 48
    assert ("hpcreport_routine_age_seconds", "tick") not in found
