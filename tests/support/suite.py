"""What `bin/test` runs once everything is installed."""

import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress

import pytest

from tests.support.processes import background, clean_environment
from tests.support.servers import UNSAFE_AND_QUICK, mariadb

CHECKS = [
    "ruff check",
    "ruff format --check",
    "mypy",
    "lint-imports",
    "python -m django makemigrations --check --dry-run --settings tests.settings",
]
# A file's tests stay together, since they share what is slow to set up. By default the files with the
# fewest tests come last, and those are the ones that wait for servers while the cores stand idle.
SPREAD = ["--numprocesses=auto", "--maxprocesses=8", "--dist=loadfile", "--no-loadscope-reorder"]


def start(running, command, **settings):
    return running.enter_context(background(command, env=clean_environment(**settings)))


def finish(title, job):
    """Show the job's output as it comes. That of the others waits in their files."""
    print(f"\n### {title}", flush=True)
    shown = 0
    while True:
        status, output = job.process.poll(), job.output
        print(output[shown:], end="", flush=True)
        shown = len(output)
        if status is not None:
            # Process ids come round again within one full run, so this cannot wait for its end.
            job.end()
            return status
        time.sleep(0.2)


def interrupt(processes):
    """Let pytest stop the servers that its tests started."""
    for process in processes:
        process.send_signal(signal.SIGINT)
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)


def main(arguments):
    everything = arguments[:1] == ["--all"]
    arguments = arguments[everything:]
    with ExitStack() as running:
        command = [sys.executable, "-u", "-m", "pytest", *([] if everything else ["-m", "not full"])]
        command += arguments or SPREAD
        checks = {} if arguments else {check: start(running, check.split()) for check in CHECKS}
        tests = {"tests on SQLite": start(running, command)}
        if everything:
            scratch = running.enter_context(tempfile.TemporaryDirectory(prefix="hpcreport-suite-"))
            server = running.enter_context(mariadb(*UNSAFE_AND_QUICK))
            # Two passes would overwrite each other's record of failed tests.
            command = [*command, "-o", f"cache_dir={scratch}"]
            tests["tests on MariaDB"] = start(
                running, command, DATABASE_URL=server.create_database("hpcreport")
            )
        try:
            checks = {title: finish(title, job) for title, job in checks.items()}
            tests = {title: finish(title, job) for title, job in tests.items()}
        except (KeyboardInterrupt, SystemExit):
            interrupt([job.process for job in tests.values()])
            raise
    # The chosen tests may all belong to one database.
    ran = {title: code for title, code in tests.items() if code != pytest.ExitCode.NO_TESTS_COLLECTED}
    failed = [title for title, code in (checks | (ran if arguments and ran else tests)).items() if code]
    if failed and not ran and not everything:
        print("\nNo test ran. One that needs a server or a browser runs with bin/test --all.")
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nAll passed.")
    return bool(failed)


if __name__ == "__main__":
    # Unwinding stops the database server.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    sys.exit(main(sys.argv[1:]))
