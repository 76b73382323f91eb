import json
import sys

from benchmarks import data, recipe
from benchmarks.measuring import Comparison, measure_command, seconds_for
from tests.support.servers import mariadb
from tests.support.site import Site


def grid_engine_into_mariadb(*, folder, records):
    path = folder / "accounting"
    data.write_grid_engine_file(path, records=records)
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        site = Site(folder, DATABASE_URL=server.create_database("hpcreport"))
        site.run("migrate")
        server.create_database("recipe")
        with server.connect("recipe") as connection, connection.cursor() as cursor:
            recipe.create_table(cursor)
            peer_seconds = seconds_for(lambda: recipe.load(cursor, path))
            expected = recipe.totals(cursor)
            # Its unwritten pages and undo records would otherwise be cleared during our load.
            cursor.execute("DROP DATABASE recipe")
        seconds, peak_mib = measure_command(site, "loadaccounting", path)
        rows = json.loads(site.run("usagereport", "--format=json").stdout)["rows"]
    found = tuple(sum(row[name] for row in rows) for name in ("runs", "core_seconds"))
    if found != expected or found[0] != records:
        sys.exit(
            f"Of {records:,} records, the recipe has (jobs, core-seconds) {expected} and hpcreport {found}."
        )
    print(f"Both count {found[0]:,} jobs and {found[1]:,} core-seconds.", file=sys.stderr)
    return Comparison(
        work=f"{records:,} Grid Engine records ({path.stat().st_size / 1e6:,.0f} MB) into MariaDB",
        peer="`LOAD DATA` recipe",
        peer_seconds=peer_seconds,
        seconds=seconds,
        peak_mib=peak_mib,
    )
