"""What `bin/test` runs once everything is installed."""

import signal
import subprocess
import sys

import pytest

from tests.support.processes import clean_environment
from tests.support.servers import mariadb

CHECKS = [
    "ruff check",
    "ruff format --check",
    "mypy",
    "lint-imports",
    "python -m django makemigrations --check --dry-run --settings tests.settings",
]


def run(title, command, **settings):
    print(f"\n### {title}", flush=True)
    return subprocess.run(command, env=clean_environment(**settings)).returncode


def main(arguments):
    checks = {} if arguments else {check: run(check, check.split()) for check in CHECKS}
    command = [sys.executable, "-m", "pytest", *arguments]
    tests = {"tests on SQLite": run("tests on SQLite", command)}
    with mariadb("--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0") as server:
        url = server.create_database("hpcreport")
        tests["tests on MariaDB"] = run("tests on MariaDB", command, DATABASE_URL=url)
    # The chosen tests may all belong to one database.
    ran = {title: code for title, code in tests.items() if code != pytest.ExitCode.NO_TESTS_COLLECTED}
    failed = [title for title, code in (checks | (ran if arguments and ran else tests)).items() if code]
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nAll passed.")
    return bool(failed)


if __name__ == "__main__":
    # Unwinding stops the database server.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.exit(main(sys.argv[1:]))
