"""What a release wrote opens whole, reconciles, and closes the next month to that release's own amounts."""

import gzip
import json
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.faults.support import column, run_all, started
from tests.support.template import unmigrated

pytestmark = [pytest.mark.full, pytest.mark.django_db(transaction=True)]
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/backup.zip"))


def unpacked(path):
    return gzip.decompress(path.read_bytes())


def open_database(site, release):
    if url := urlsplit(site.settings.get("DATABASE_URL", "")).query:
        name = urlsplit(site.settings["DATABASE_URL"]).path[1:]
        client = ["mariadb", "--no-defaults", "-uroot", f"--socket={url.removeprefix('unix_socket=')}", name]
        subprocess.run(client, input=unpacked(release / "mariadb.sql.gz"), check=True)
        site.run("migrate")
    else:
        (site.folder / "data").mkdir()
        (site.folder / "data/hpcreport.sqlite3").write_bytes(unpacked(release / "hpcreport.sqlite3.gz"))


def restore_backup(site, release):
    if release == RELEASES[0]:
        kill_a_restore(site, release)
    site.run("restore", release / "backup.zip")


def kill_a_restore(site, release):
    """What is left must not pass for an empty site, nor stand in the way of the next restore."""

    def has_begun():
        with suppress(Exception):
            return column(site, "SELECT COUNT(*) FROM django_migrations")[0]

    with started(site, "restore", release / "backup.zip") as restore:
        restore.wait_until(has_begun, seconds=300)
        restore.process.kill()
    for command in ("check", "reconcile"):
        assert "Run `hpcreport restore` again" in site.run(command, status=1).stderr


def part(found, like):
    """`found` with only the keys of `like`, since later releases may add some, and no time of issue."""
    if isinstance(like, dict):
        return {key: part(found[key], like[key]) for key in like if key != "issued_at"}
    if isinstance(like, list):
        return [part(*pair) for pair in zip(found, like, strict=True)]
    return found


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("start", [open_database, restore_backup])
def test_the_next_month_closes_as_the_release_closed_it(tmp_path, start, release):
    expected = json.loads(unpacked(release / "statements.json.gz"))
    with unmigrated(tmp_path) as site:
        start(site, release)
        *_, statements, _ = run_all(
            site,
            ["reconcile"],
            ["closeperiod", "2026-03", "--force"],
            ["statements", "--period=2026", "--format=json"],
            ["reconcile"],
        )

    kinds = {line["kind"] for statement in expected["statements"] for line in statement["lines"]}
    assert kinds == {"usage", "adjustment", "manual"}
    assert part(json.loads(statements), expected) == part(expected, expected)
