"""Files that take a while to load, and a look at a site from outside its processes."""

import json
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from urllib.parse import urlsplit

from tests.imports.support import MARCH_1, ge_line
from tests.support.processes import background
from tests.support.servers import connect


def jobs(numbers):
    """Return synthetic jobs of March: job n has n % 7 + 1 cores for n % 5000 + 1 seconds."""
    return "".join(
        ge_line(
            n, start=(start := MARCH_1 + 10 * n), end=start + n % 5000 + 1, slots=n % 7 + 1, group=f"g{n % 3}"
        )
        for n in numbers
    )


def assert_exact(site, numbers):
    expected, found = Counter(), Counter()
    for n in numbers:
        expected.update(
            {(f"g{n % 3}", "runs"): 1, (f"g{n % 3}", "core_seconds"): (n % 7 + 1) * (n % 5000 + 1)}
        )
    report, _ = site.run_all(["usagereport", "--format=json"], ["reconcile"])
    for row in json.loads(report)["rows"]:
        found.update({(row["group"], name): row[name] for name in ("runs", "core_seconds")})
    assert found == expected
    assert column(site, "SELECT COUNT(*) FROM ge_jobs") == [len(numbers)]


def column(site, query):
    if "DATABASE_URL" in site.settings:
        url = urlsplit(site.settings["DATABASE_URL"])
        connection = connect(url.query.removeprefix("unix_socket="), url.path[1:])
    else:
        connection = sqlite3.connect(site.settings["DATA_DIR"] / "hpcreport.sqlite3", timeout=60)
    with closing(connection), closing(connection.cursor()) as cursor:
        cursor.execute(query)
        return [value for (value,) in cursor.fetchall()]


def statuses(site):
    return column(site, "SELECT status FROM accounting_import ORDER BY id")


def started(site, *arguments):
    return background([*site.program, *arguments], env=site.environment, cwd=site.folder)


def kill_a_restore(site, path):
    """Check that a killed restore neither passes for an empty site nor stands in the way of the next one."""

    def has_begun():
        with suppress(Exception):
            return column(site, "SELECT COUNT(*) FROM auth_permission")

    with started(site, "restore", path) as restore:
        restore.wait_until(has_begun, seconds=300, pause=0.05)
        restore.process.kill()
    for command in ("check", "reconcile"):
        assert "Run `hpcreport restore` again" in site.run(command, status=1).stderr
