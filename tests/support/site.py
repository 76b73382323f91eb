"""An installation of hpcreport that tests drive from outside, as an administrator would."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

from tests.support.processes import ROOT, accepts, background, clean_environment, free_port

GRID_ENGINE_SAMPLE = ROOT / "tests/samples/gridengine/accounting"
_RUN_ALL = """
import io, json
from django.core.management import call_command
outputs = []
for command in {commands!r}:
    call_command(*command, stdout=(output := io.StringIO()))
    outputs.append(output.getvalue())
print(json.dumps(outputs))
"""


class Site:
    def __init__(self, folder, program=(sys.executable, ROOT / "manage.py"), **settings):
        self.folder = folder
        self.program = program
        self.settings = {"DATA_DIR": folder / "data", "TIME_ZONE": "Europe/Berlin", **settings}

    @property
    def environment(self):
        return clean_environment(**self.settings)

    def run(self, *arguments, status=0):
        result = subprocess.run(
            [*self.program, *arguments],
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
        )
        if result.returncode != status:
            raise RuntimeError(f"{arguments} exited with {result.returncode}:\n{result.stderr}")
        return result

    def run_all(self, *commands):
        """Return the commands' outputs. One process runs them, as starting it takes longer than most do."""
        script = _RUN_ALL.format(commands=[list(map(str, command)) for command in commands])
        return json.loads(self.run("shell", "--verbosity=0", "--command", script).stdout)

    def superuser_token(self):
        create = ["createsuperuser", "--no-input", "--username=root", "--email=root@example.org"]
        return self.run_all(create, ["createtoken", "root"])[1].removesuffix("\n")

    @contextmanager
    def serving(self, *arguments, host="127.0.0.1"):
        """Yield the server's address and its process."""
        port = free_port()
        command = [*self.program, *arguments, "--bind", f"{host}:{port}"]
        with background(command, env=self.environment, cwd=self.folder) as server:
            # The address is printed after a trial of the port, which would pass for the server.
            server.wait_until(lambda: f":{port}/" in server.output and accepts(port, host), seconds=300)
            yield f"http://{host}:{port}", server

    def worker(self, *options, processes=1):
        usual = (f"--concurrency={processes}", "--loglevel=info", "--without-mingle")
        return self._celery("worker", *usual, *options)

    def beat(self):
        return self._celery("beat")

    def _celery(self, *arguments):
        environment = self.environment | {"DJANGO_SETTINGS_MODULE": "tests.support.quick_beat"}
        return background(
            [sys.executable, "-m", "celery", "-A", "hpcreport", *arguments], env=environment, cwd=ROOT
        )


def fetch(url, data=None, **headers):
    """Return the status and body of an answer from a server on this machine."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, data, headers), timeout=60) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()
