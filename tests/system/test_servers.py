"""One site moves by its backups from SQLite to MySQL, to MariaDB and back, and works on each server."""

import json

import pytest

from tests.imports.sources.support import TOKEN
from tests.imports.support import GRID_ENGINE, SLURM, sacct, slurm_truth
from tests.support import servers
from tests.support.site import Site
from tests.support.template import as_if_migrated
from tests.system.support import column, kill_a_restore

pytestmark = [pytest.mark.mysql, pytest.mark.full]
GROUPS = json.loads((GRID_ENGINE / "expected.json").read_text())["groups"]
KEY = "k" * 50
EVERYTHING = """
import json
from django.apps import apps
# A backup's own time is recorded after it.
models = [m for m in apps.get_models(include_auto_created=True) if m.__name__ != "LastDone"]
# MySQL sorts the keys of JSON.
text = json.JSONEncoder(sort_keys=True, default=repr).encode
print(json.dumps({m._meta.label: sorted(map(text, m._base_manager.values())) for m in models}))
"""
ADD_A_SOURCE = f"""
from accounting.models import Source
from scheduler.models import Cluster
idle = Cluster.objects.create(name="idle")
Source.objects.create(name="rest", cluster=idle, token="{TOKEN}", token_address="https://a:443",
    enabled=False)
"""


def contents(site):
    return json.loads(site.run("shell", "--verbosity=0", "--command", EVERYTHING).stdout)


def core_seconds(report):
    return sum(row["core_seconds"] for row in json.loads(report)["rows"])


def load_bill_and_withdraw(site, name, billing):
    """Load the samples into new clusters, bill them, and compare with the schedulers' own figures."""
    load, report = ["loadaccounting", "--json", "--force"], ["usagereport", "--format=json", "--by=group"]
    ge, slurm = f"--cluster=ge-{name}", f"--cluster=slurm-{name}"
    _, grid_engine, _, early, loaded, late, *_ = site.run_all(
        [*load, ge, GRID_ENGINE / "accounting"],
        [*report, ge],
        [*load, slurm, SLURM / "early/sacct-all.txt"],
        [*report, slurm],
        [*load, slurm, SLURM / "late/sacct-all.txt"],
        [*report, slurm],
        [*billing, "--force"],
        ["reconcile"],
    )
    _, withdrawn, _ = site.run_all(
        ["withdrawimport", json.loads(loaded)["imports"][0]["id"]], [*report, slurm], ["reconcile"]
    )

    assert core_seconds(grid_engine) == sum(
        sum(group["slot_seconds_by_month"].values()) for group in GROUPS.values()
    )
    assert core_seconds(late) == sum(slurm_truth().values())
    assert 0 < core_seconds(withdrawn) == core_seconds(early) < core_seconds(late)


def load_more_than_a_packet(site):
    """Load host lists that together pass the 16 MiB that MariaDB takes in one statement."""
    nodes = ",".join(f"{'rack-' * 13}{n}" for n in range(1024))
    jobs = ({"JobID": n, "NCPUS": 1024, "NodeList": nodes} for n in range(1, 251))
    (site.folder / "wide").write_text(sacct(*jobs))
    _, report = site.run_all(
        ["loadaccounting", "--cluster=wide", "wide"], ["usagereport", "--cluster=wide", "--format=json"]
    )
    assert core_seconds(report) == 250 * 1024 * 3600
    nodes = column(site, "SELECT core_seconds FROM accounting_monthlynode WHERE node LIKE 'rack-%'")
    assert nodes == [250 * 3600] * 1024


def back_up(site):
    """Write backup.zip into the site's folder, and return all that the site holds."""
    site.run("backup", "backup.zip")
    return contents(site)


def test_a_site_moves_between_databases_with_nothing_lost_and_works_on_each(tmp_path):
    (tmp_path / "funding.csv").write_text("group,cost_centre,share,from\ncfd,007,33.3333,2026-01-01\n")
    first = as_if_migrated(Site(tmp_path, DATA_DIR=tmp_path / "first", SECRET_KEY=KEY))
    first.run_all(
        [
            "loadaccounting",
            GRID_ENGINE / "accounting",
            SLURM / "early/sacct-all.txt",
            SLURM / "late/sacct-all.txt",
        ],
        ["setrate", "--resource=core", "--price=12.34567891", "--from=2026-01-01"],
        ["loadfunding", tmp_path / "funding.csv"],
        ["closeperiod", "2026-09", "--force"],
        ["createsuperuser", "--no-input", "--username=root", "--email=root@example.org"],
        ["createtoken", "root"],
        ["shell", "--verbosity=0", "--command", ADD_A_SOURCE],
    )
    held = back_up(first)
    assert all(held[f"accounting.{name}"] for name in ("StatementLine", "RunVersion", "ApiToken"))

    # The other tests on MariaDB have local_infile on.
    close, correct = ["closeperiod", "2026-10"], ["correct", "--reason=More clusters"]
    for start, settings in [
        (servers.mysql, {"OFF": close, "ON": correct}),
        (servers.mariadb, {"OFF": correct}),
    ]:
        with start(*servers.UNSAFE_AND_QUICK) as server, server.connect() as root:
            url = server.create_database("site").replace("root@", "staff:secret@")
            root.query("CREATE USER staff@localhost IDENTIFIED BY 'secret'")
            root.query("GRANT ALL ON site.* TO staff@localhost")
            site = Site(tmp_path, DATABASE_URL=url, SECRET_KEY=KEY)
            if start is servers.mariadb:
                kill_a_restore(site, "backup.zip")
            site.run("restore", "backup.zip")
            assert contents(site) == held
            assert "not empty" in site.run("restore", "backup.zip", status=1).stderr
            for setting, billing in settings.items():
                root.query(f"SET GLOBAL local_infile = {setting}")
                load_bill_and_withdraw(site, f"{start.__name__}-{setting.lower()}", billing)
            held = back_up(site)
            if start is servers.mariadb:
                load_more_than_a_packet(site)

    last = Site(tmp_path, DATA_DIR=tmp_path / "last")
    assert "another secret key: rest. Enter them again" in last.run("restore", "backup.zip").stderr
    last.settings["SECRET_KEY"] = KEY
    assert contents(last) == held
    assert TOKEN in held["accounting.Source"][0]
