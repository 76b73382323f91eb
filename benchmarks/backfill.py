import sys

from benchmarks import data
from benchmarks.measuring import Comparison, measure_command
from tests.support.servers import mariadb
from tests.support.site import Site

PENDING = 50_000
POLLING_SECONDS = 60


def snapshots_into_mariadb(*, folder):
    """A long queue on empty tables, then the same queue at the next poll."""
    path, rows = folder / "squeue.txt", []
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        site = Site(folder, DATABASE_URL=server.create_database("hpcreport"))
        site.run("migrate")
        for poll, work in enumerate(
            [f"A snapshot of {PENDING:,} pending jobs into MariaDB", "The same queue a minute later"]
        ):
            at = int(data.START.timestamp()) + poll * POLLING_SECONDS
            jobs, planned = data.write_squeue_file(path, pending=PENDING, at=at)
            seconds, peak_mib = measure_command(site, "loadaccounting", f"--observed-at={at}", path)
            expected, found = (jobs, planned, jobs), _count_plans(server, at)
            if found != expected:
                sys.exit(
                    f"The counts of (plan rows, planned jobs, rows seen now) are {found}, not {expected}."
                )
            rows.append(
                Comparison(
                    work=work,
                    peer="a fifth of the polling interval",
                    peer_seconds=POLLING_SECONDS / 5,
                    seconds=seconds,
                    peak_mib=peak_mib,
                )
            )
    print(f"Both snapshots leave {jobs:,} plan rows, {planned:,} with planned nodes.", file=sys.stderr)
    return rows


def _count_plans(server, at):
    with server.connect("hpcreport") as connection, connection.cursor() as cursor:
        cursor.execute(
            "SELECT COUNT(*), SUM(NOT running AND nodes != ''),"
            " SUM(TIMESTAMPDIFF(SECOND, '1970-01-01', last_seen_at) = %s) FROM accounting_plan",
            [at],
        )
        return tuple(int(count or 0) for count in cursor.fetchone())
