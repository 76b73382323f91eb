"""Grid Engine's file into MariaDB, the reports on it, and loading it again."""

import json
import os
import shutil
import subprocess
import sys

from benchmarks import data, recipe
from benchmarks.measuring import (
    ROUNDS,
    Comparison,
    best_of,
    measure_command,
    median_round,
    seconds_for,
)
from benchmarks.pages import fresh_reports
from tests.support.servers import mariadb
from tests.support.site import Site


def grid_engine_into_mariadb(*, folder, records):
    whole, path = folder / "whole", folder / "accounting"
    data.write_grid_engine_file(whole, records=records + records // 100)
    data.copy_records(whole, path, records=records)
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        site, first, query_seconds = _beside_the_recipe(server, path, records, "records")
        yield first
        site.run("setcapacity", "default", "--cores=16", "--from=2025-01-01")
        yield from _reports(site, path, query_seconds)

        (folder / "empty").touch()
        start_up = best_of(lambda: site.run("loadaccounting", folder / "empty"))
        for work in ("the same file again", "with 1% appended"):
            again, peak_mib = measure_command(site, "loadaccounting", path)
            yield Comparison(
                work=f"{work}, start-up aside",
                peer="our first load",
                peer_seconds=first.seconds - start_up,
                seconds=again - start_up,
                peak_mib=peak_mib,
            )
            shutil.copy(whole, path)


def harder_into_mariadb(*, folder, records):
    """Arrays, wrapped numbers and long runs: beside the recipe, and three times as many for the memory."""
    path = folder / "accounting"
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        totals = data.write_grid_engine_file(path, records=records, harder=True)
        what = "records with arrays, wrapped numbers and runs of up to 40 days"
        _, first, _ = _beside_the_recipe(server, path, records, what, generated=totals)
        yield first
        totals = data.write_grid_engine_file(path, records=3 * records, harder=True)
        _, seconds, peak_mib = _load(server, path, totals)
        yield Comparison(
            work=f"{3 * records:,} of those records",
            peer=f"our {records:,}",
            peer_seconds=first.seconds,
            seconds=seconds,
            peak_mib=peak_mib,
        )


def _beside_the_recipe(server, path, records, what, generated=None):
    """Return the loaded site, the median round, and the time of the recipe's query.

    Only the harder file has `generated` totals, and there the recipe needs a longer key to store every row.
    """
    rounds = []
    for _ in range(ROUNDS):
        _drop_ours(server)
        server.create_database("recipe")
        with server.connect("recipe") as connection, connection.cursor() as cursor:
            recipe.create_table(cursor, every_attempt=bool(generated))
            peer_seconds = seconds_for(lambda: recipe.load(cursor, path))
            totals = recipe.totals(cursor)
            query_seconds = best_of(lambda: recipe.by_month(cursor, 2025))
            # Its unwritten pages and undo records would otherwise be cleared during our load.
            cursor.execute("DROP DATABASE recipe")
        if totals[0] != records or totals != (generated or totals):
            sys.exit(f"The recipe has (jobs, core-seconds) {totals}, and the file {generated or records}.")
        site, seconds, peak_mib = _load(server, path, totals)
        rounds.append(
            Comparison(
                work=f"{records:,} Grid Engine {what} into MariaDB",
                peer="`LOAD DATA` recipe",
                peer_seconds=peer_seconds,
                seconds=seconds,
                peak_mib=peak_mib,
            )
        )
    return site, median_round(rounds), query_seconds


def _drop_ours(server):
    with server.connect() as connection:
        connection.query("DROP DATABASE IF EXISTS ours")


def _load(server, path, expected):
    """Load the file into empty tables and check its totals. Return the site, the seconds and the memory."""
    _drop_ours(server)
    site = Site(path.parent, DATABASE_URL=server.create_database("ours"), TIME_ZONE="UTC")
    site.run("migrate")
    seconds, peak_mib = measure_command(site, "loadaccounting", path)
    rows = json.loads(site.run("usagereport", "--format=json").stdout)["rows"]
    found = tuple(sum(row[name] for row in rows) for name in ("runs", "core_seconds"))
    if found != expected:
        sys.exit(f"The file has (jobs, core-seconds) {expected}, and hpcreport {found}.")
    print(f"Both count {found[0]:,} jobs and {found[1]:,} core-seconds.", file=sys.stderr)
    return site, seconds, peak_mib


def _reports(site, path, query_seconds):
    with fresh_reports(site) as timed:
        seconds = timed("period=2025", is_right=lambda report: len(report["totals"]) == 12, times=7)
    work = "a year's utilization by month and group, through the API, with nothing kept"
    yield Comparison(work=work, peer="the recipe's query", peer_seconds=query_seconds, seconds=seconds)
    yield Comparison(work=work, peer="`qacct -g`", peer_seconds=_qacct_seconds(path), seconds=seconds)


def _qacct_seconds(path):
    # qacct wants a cell, even to read a file.
    common = path.parent / "default" / "common"
    common.mkdir(parents=True)
    (common / "act_qmaster").write_text("localhost\n")
    shutil.copy("/usr/share/gridengine/default-bootstrap", common / "bootstrap")
    cell = os.environ | {"SGE_ROOT": str(path.parent), "SGE_CELL": "default"}
    return seconds_for(
        lambda: subprocess.run(["qacct", "-f", path, "-g"], env=cell, check=True, capture_output=True)
    )
