"""What service units add to a load and to a report, and what a change of weights takes."""

import json
import sys
import time

from benchmarks import data
from benchmarks.measuring import (
    QUIET_SECONDS,
    ROUNDS,
    Comparison,
    best_of,
    drop_results,
    measure_command,
    median_round,
)
from tests.support.servers import mariadb
from tests.support.site import Site, fetch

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
    token = site.superuser_token()
    with site.serving("serve") as (address, _):
        time.sleep(QUIET_SECONDS)

        def seconds(measure):
            def ask():
                drop_results(site)
                url = f"{address}/api/v1/usage/?period=2025&measure={measure}"
                status, body = fetch(url, Authorization=f"Token {token}")
                if status != 200 or not json.loads(body)["rows"][0][measure]:
                    sys.exit(f"The report failed: {status} {body[:200]}")

            return best_of(ask, times=9)

        peer, ours = seconds("core_seconds"), seconds("units")
    return Comparison(work="a year of units by group", peer="of core-hours", peer_seconds=peer, seconds=ours)
