"""A year of daily pictures, beside the same centre's jobs: loading them, and reporting by group."""

import json
import sys
from datetime import UTC, date, datetime, timedelta

from benchmarks import data
from benchmarks.measuring import ROUNDS, Comparison, inside, measure_command, median_round
from tests.support.servers import mariadb
from tests.support.site import Site

USERS, GROUPS, DAYS = 5_000, 800, 365


def a_year_of_pictures(*, folder, records):
    year, figures = datetime.now(UTC).year - 1, USERS * DAYS
    start, end = (int(datetime(each, 1, 1, tzinfo=UTC).timestamp()) for each in (year, year + 1))
    sizes = {"groups": GROUPS, "users": USERS, "nodes": 2_000, "hours": 8}
    data.write_uniform_file(folder / "jobs", records=records, start=start, end=end, **sizes)
    byte_days = data.write_pictures(
        folder / "pictures", first=date(year, 1, 1), days=DAYS, users=USERS, groups=GROUPS
    )
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        site = Site(folder, DATABASE_URL=server.create_database("hpcreport"), TIME_ZONE="UTC")
        site.run("migrate")
        job_seconds, _ = measure_command(site, "loadaccounting", folder / "jobs")
        seconds, peak_mib = measure_command(site, "loadstorage", folder / "pictures")
        _check_means(site, byte_days, year)
        yield Comparison(
            work=f"{figures:,} figures of storage in {DAYS} daily files",
            peer=f"as many job records, at the rate of {records:,}",
            peer_seconds=job_seconds * figures / records,
            seconds=seconds,
            peak_mib=peak_mib,
        )
        rounds = [inside(site, "time_reports", ["usagereport", "storagereport"], year) for _ in range(ROUNDS)]
        for state, text in (("cold", "with nothing kept"), ("warm", "again")):
            work = {"work": f"a year's storage by group and month, {text}", "peer": "its usage report"}
            times = (each[state] for each in rounds)
            yield median_round([Comparison(**work, peer_seconds=peer, seconds=ours) for peer, ours in times])


def _check_means(site, byte_days, year):
    days = [f"--from={year}-01-01", f"--to={date(year, 1, 1) + timedelta(DAYS - 1)}"]
    rows = json.loads(site.run("storagereport", *days, "--interval=total", "--format=json").stdout)["rows"]
    expected = {f"group{number}": round(total / DAYS) for number, total in enumerate(byte_days)}
    if {row["group"]: row["mean_bytes"] for row in rows} != expected:
        sys.exit("The groups' means differ from those of the files.")
