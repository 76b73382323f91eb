"""What `bin/test` runs once everything is installed."""

import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress

import pytest

from tests.support.processes import background, clean_environment
from tests.support.servers import mariadb

CHECKS = [
    "ruff check",
    "ruff format --check",
    "mypy",
    "lint-imports",
    "python -m django makemigrations --check --dry-run --settings tests.settings",
]
SLOW = ["tests/access", "tests/collection", "tests/pages", "tests/platform"]


def start(running, command, **settings):
    return running.enter_context(background(command, env=clean_environment(**settings)))


def finish(title, job):
    """Shows the job's output as it comes. That of the others waits in their files."""
    print(f"\n### {title}", flush=True)
    shown = 0
    while True:
        status, output = job.process.poll(), job.output
        print(output[shown:], end="", flush=True)
        shown = len(output)
        if status is not None:
            return status
        time.sleep(0.2)


def interrupt(processes):
    """Lets pytest stop the servers that its tests started."""
    for process in processes:
        process.send_signal(signal.SIGINT)
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)


def main(arguments):
    with ExitStack() as running:
        scratch = running.enter_context(tempfile.TemporaryDirectory(prefix="hpcreport-suite-"))
        command = [sys.executable, "-u", "-m", "pytest", *arguments]
        checks = {} if arguments else {check: start(running, check.split()) for check in CHECKS}
        # SQLite has twice MariaDB's work, so a whole run gives it two processes.
        parts = (
            {"": []}
            if arguments
            else {", in process": [f"--ignore={path}" for path in SLOW], ", end to end": SLOW}
        )
        tests = {
            f"tests on SQLite{title}": start(
                running, [*command, *part, *(["-o", f"cache_dir={scratch}/slow"] if part is SLOW else [])]
            )
            for title, part in parts.items()
        }
        server = running.enter_context(
            mariadb("--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0")
        )
        url = server.create_database("hpcreport")
        # Two passes would overwrite each other's record of failed tests.
        tests["tests on MariaDB"] = start(running, [*command, "-o", f"cache_dir={scratch}"], DATABASE_URL=url)
        try:
            checks = {title: finish(title, job) for title, job in checks.items()}
            tests = {title: finish(title, job) for title, job in tests.items()}
        except (KeyboardInterrupt, SystemExit):
            interrupt([job.process for job in tests.values()])
            raise
    # The chosen tests may all belong to one database.
    ran = {title: code for title, code in tests.items() if code != pytest.ExitCode.NO_TESTS_COLLECTED}
    failed = [title for title, code in (checks | (ran if arguments and ran else tests)).items() if code]
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nAll passed.")
    return bool(failed)


if __name__ == "__main__":
    # Unwinding stops the database server.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.exit(main(sys.argv[1:]))
