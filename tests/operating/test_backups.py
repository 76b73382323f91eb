import json

import pytest

from tests.faults.support import run_all
from tests.loading.support import SLURM
from tests.support.site import GRID_ENGINE_SAMPLE, Site
from tests.support.template import unmigrated

EVERYTHING = """
import json
from django.apps import apps
models = apps.get_models(include_auto_created=True)
print(json.dumps({m._meta.label: sorted(map(repr, m._base_manager.values())) for m in models}))
"""


def contents(site):
    return json.loads(site.run("shell", "--verbosity=0", "--command", EVERYTHING).stdout)


@pytest.fixture
def server(tmp_path, django_db_blocker):
    with django_db_blocker.unblock(), unmigrated(tmp_path) as site:
        yield site


@pytest.mark.mysql
def test_a_site_moves_from_sqlite_to_mysql_and_back_with_nothing_lost(tmp_path, server):
    first, last = Site(tmp_path, DATA_DIR=tmp_path / "first"), Site(tmp_path, DATA_DIR=tmp_path / "last")
    (tmp_path / "funding.csv").write_text("group,cost_centre,share,from\ncfd,007,33.3333,2026-01-01\n")
    run_all(
        first,
        ["loadaccounting", GRID_ENGINE_SAMPLE, SLURM / "early/sacct-all.txt", SLURM / "late/sacct-all.txt"],
        ["setrate", "--resource=core", "--price=12.34567891", "--from=2026-01-01"],
        ["loadfunding", tmp_path / "funding.csv"],
        ["closeperiod", "2026-09", "--force"],
        ["createsuperuser", "--no-input", "--username=root", "--email=root@example.org"],
        ["createtoken", "root"],
    )
    before = contents(first)
    assert all(
        before[name] for name in ("accounting.StatementLine", "accounting.RunVersion", "accounting.ApiToken")
    )

    for source, target in ((first, server), (server, last)):
        source.run("backup", tmp_path / "backup.zip")
        target.run("restore", tmp_path / "backup.zip")
        assert contents(target) == before
    assert "not empty" in server.run("restore", tmp_path / "backup.zip", status=1).stderr
    run_all(server, ["closeperiod", "2026-10", "--force"], ["reconcile"])


def test_a_damaged_backup_is_refused(tmp_path):
    (tmp_path / "backup.zip").write_bytes(b"PK\x03\x04 cut short")
    assert "not a backup" in Site(tmp_path).run("restore", tmp_path / "backup.zip", status=1).stderr
