"""What service units add to a load and to a report, and what a change of weights takes."""

from benchmarks import data
from benchmarks.measuring import (
    ROUNDS,
    Comparison,
    measure_command,
    median_round,
)
from benchmarks.pages import fresh_reports
from tests.support.servers import mariadb
from tests.support.site import Site

WEIGHTS = ["setweights", "--memory=0.102", "--gpu=8", "--combine=max", "--minimum-seconds=900"]


def with_and_without_weights(*, folder, records):
    data.write_grid_engine_file(path := folder / "accounting", records=records)
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        rounds, changes = [], []
        for _ in range(ROUNDS):
            times = []
            for has_weights in (False, True):
                with server.connect() as connection:
                    connection.query("DROP DATABASE IF EXISTS hpcreport")
                site = Site(folder, DATABASE_URL=server.create_database("hpcreport"), TIME_ZONE="UTC")
                site.run("migrate")
                if has_weights:
                    site.run(*WEIGHTS, "--core=0.8", "--from=2024-01-01")
                times.append(measure_command(site, "loadaccounting", path))
            (plain, _), (seconds, peak_mib) = times
            work = f"loading {records:,} runs with weights"
            rounds.append(
                Comparison(work=work, peer="without", peer_seconds=plain, seconds=seconds, peak_mib=peak_mib)
            )
            changes.append(_change(site, loading_seconds=seconds))
        site.run("reconcile")
        yield from (median_round(rounds), _report(site), median_round(changes))


def _change(site, *, loading_seconds):
    seconds, peak_mib = measure_command(site, *WEIGHTS, "--core=0.9", "--from=2024-01-01")
    return Comparison(
        work="changing the weights of all those runs",
        peer="loading them",
        peer_seconds=loading_seconds,
        seconds=seconds,
        peak_mib=peak_mib,
    )


def _report(site):
    with fresh_reports(site) as timed:

        def seconds(measure):
            query = f"period=2025&measure={measure}"
            return timed(query, is_right=lambda report: report["rows"][0][measure], times=9)

        peer, ours = seconds("core_seconds"), seconds("units")
    return Comparison(work="a year of units by group", peer="of core-hours", peer_seconds=peer, seconds=ours)
