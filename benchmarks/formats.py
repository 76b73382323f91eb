"""The same jobs as Grid Engine, PBS and LSF log them, and as the first release loads them."""

import json
import sys
from dataclasses import replace

from benchmarks import data
from benchmarks.measuring import FIRST_RELEASE, ROUNDS, Comparison, measure_command, median_round, release
from tests.support.servers import mariadb
from tests.support.site import Site


def each_scheduler(*, folder, records):
    data.write_grid_engine_file(folder / "Grid Engine", records=records)
    data.write_other_files(folder / "Grid Engine", pbs_path=folder / "PBS", lsf_path=folder / "LSF")
    earlier = release(folder, FIRST_RELEASE)
    with mariadb("--innodb-buffer-pool-size=1G") as server:

        def load(name, program=None):
            with server.connect() as connection:
                connection.query("DROP DATABASE IF EXISTS hpcreport")
            site = Site(folder, DATABASE_URL=server.create_database("hpcreport"), TIME_ZONE="UTC")
            site.program = program or site.program
            site.run("migrate")
            seconds, peak_mib = measure_command(site, "loadaccounting", folder / name)
            rows = json.loads(site.run("usagereport", "--format=json").stdout)["rows"]
            totals.add(tuple(sum(row[key] for row in rows) for key in ("runs", "core_seconds")))
            work = f"{records:,} jobs of {name} into MariaDB"
            return Comparison(
                work=work, peer="Grid Engine's", peer_seconds=0, seconds=seconds, peak_mib=peak_mib
            )

        rounds, totals = [], set()
        for _ in range(ROUNDS):
            before, ours = load("Grid Engine", earlier), load("Grid Engine")
            others = (replace(load(name), peer_seconds=ours.seconds) for name in ("PBS", "LSF"))
            rounds.append([replace(ours, peer="the first release", peer_seconds=before.seconds), *others])
    if len(totals) != 1:
        sys.exit(f"The runs and core-seconds differ: {totals}.")
    return [median_round(each) for each in zip(*rounds, strict=True)]
