"""Starting programs, waiting for them and stopping them again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]


def clean_environment(**settings):
    """Return this process's environment, with the given `HPCREPORT_*` settings in place of its own."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("HPCREPORT_", "DJANGO_", "CELERY_", "PYTHONPATH"))
    }
    return inherited | {f"HPCREPORT_{name}": str(value) for name, value in settings.items()}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def accepts(address, host="127.0.0.1"):
    """Say whether a server listens on this loopback port or Unix socket."""
    is_port = isinstance(address, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as client:
        return client.connect_ex((host, address) if is_port else str(address)) == 0


class Background:
    def __init__(self, process, log):
        self.process = process
        self._log = log
        self._ended = False

    def end(self):
        """Kill the process group, once: afterwards its id may be another's."""
        if not self._ended:
            self._ended = True
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def wait_until(self, condition, seconds=120, pause=0.05):
        deadline = time.monotonic() + seconds
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Gave up waiting for {self.process.args}:\n{self.output}")
            time.sleep(pause)


@contextmanager
def background(command, **options):
    """Run a command in a process group of its own, and end that group afterwards."""
    with tempfile.NamedTemporaryFile("ab") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
        )
        job = Background(process, Path(log.name))
        try:
            yield job
        finally:
            job.end()


def chromium():
    """Return Chromium's path. Its headless shell is the same engine without windows, and takes less time."""
    found = [*filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"]))]
    assert found, "Chromium is not on PATH. bin/test --all installs it."
    return found[0]
