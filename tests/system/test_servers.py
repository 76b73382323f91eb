"""The same work gives the scheduler's own figures on each kind and setting of server."""

import json

import pytest

from tests.imports.support import GRID_ENGINE, SLURM, slurm_truth
from tests.support import servers
from tests.support.site import Site
from tests.support.template import as_if_migrated
from tests.system.support import run_all

pytestmark = pytest.mark.mysql
GROUPS = json.loads((GRID_ENGINE / "expected.json").read_text())["groups"]


def core_seconds(report):
    return sum(row["core_seconds"] for row in json.loads(report)["rows"])


@pytest.mark.parametrize(
    ("start", "settings"),
    [(servers.mysql, ["OFF", "ON"]), (servers.mariadb, ["OFF"])],
    ids=["mysql", "mariadb"],
)
def test_a_site_loads_bills_backs_up_and_withdraws(tmp_path, start, settings):
    (tmp_path / "funding.csv").write_text("group,cost_centre,share,from\ncfd,007,100,2026-01-01\n")
    with start("--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0") as server:
        url = server.create_database("site").replace("root@", "staff:secret@")
        with server.connect() as root:
            root.query("CREATE USER staff@localhost IDENTIFIED BY 'secret'")
            root.query("GRANT ALL ON site.* TO staff@localhost")
        site = Site(tmp_path, DATABASE_URL=url)
        site.run("migrate") if start is servers.mysql else as_if_migrated(site)
        run_all(
            site,
            ["setrate", "--resource=core", "--price=12.5", "--from=2026-01-01"],
            ["loadfunding", tmp_path / "funding.csv"],
        )

        for setting, month in zip(settings, ["2026-09", "2026-10"], strict=False):
            with server.connect() as root:
                root.query(f"SET GLOBAL local_infile = {setting}")
            # Each setting loads the same samples under names of its own.
            load = ["loadaccounting", "--json", "--force"]
            report = ["usagereport", "--format=json", "--by=group"]
            ge, slurm = f"--cluster=ge-{month}", f"--cluster=slurm-{month}"
            _, grid_engine, _, early, loaded, late, *_ = run_all(
                site,
                [*load, ge, GRID_ENGINE / "accounting"],
                [*report, ge],
                [*load, slurm, SLURM / "early/sacct-all.txt"],
                [*report, slurm],
                [*load, slurm, SLURM / "late/sacct-all.txt"],
                [*report, slurm],
                ["closeperiod", month, "--force"],
                ["reconcile"],
                ["backup", tmp_path / f"{month}.zip"],
            )
            _, withdrawn, _ = run_all(
                site,
                ["withdrawimport", json.loads(loaded)["imports"][0]["id"]],
                [*report, slurm],
                ["reconcile"],
            )

            assert core_seconds(grid_engine) == sum(
                sum(group["slot_seconds_by_month"].values()) for group in GROUPS.values()
            )
            assert core_seconds(late) == sum(slurm_truth().values())
            assert 0 < core_seconds(withdrawn) == core_seconds(early) < core_seconds(late)

        if start is servers.mariadb:
            return  # Its restore is tested with the backups.
        copy = Site(tmp_path, DATABASE_URL=server.create_database("copy"))
        copy.run("restore", tmp_path / f"{month}.zip")
        _, restored = run_all(copy, ["reconcile"], [*report, slurm])
        assert json.loads(restored)["rows"] == json.loads(late)["rows"]
