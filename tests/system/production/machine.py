"""A throwaway Debian, on which tests type what an operator would."""

import json
import subprocess
import sysconfig
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.certificates import loopback_certificate
from tests.support.checkouts import copy_of_the_checkout
from tests.support.processes import ROOT, background

TOOLS = ROOT / ".deployment"
URL = "https://usage.example.org"
INSTALL = "'a checkout/deploy/install'"


class Machine:
    def __init__(self, folder, keeper):
        self.folder, self._keeper = folder, keeper

    def run(self, script, status=0):
        """Run lines of bash as root, in the test's folder, and return all that they print."""
        spaces = f"/proc/{self._keeper.process.pid}/ns"
        enter = [f"--{kind}={spaces}/{kind}" for kind in ("net", "uts", "ipc")]
        enter += [f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        result = subprocess.run(
            ["nsenter", *enter, "bash", "-ec", f"cd /srv/test\n{script}"],
            env={"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        if result.returncode != status:
            logs = self.run("tail -n 20 /run/units/{nginx,hpcreport}*.log || true")
            raise AssertionError(f"{script}\nexited with {result.returncode}:\n{result.stdout}\n{logs}")
        return result.stdout

    def curl(self, path, options=""):
        return self.run(f"curl -sS --cacert certificate.pem {options} '{URL}{path}'")

    def api(self, path, options=""):
        return json.loads(self.curl(f"/api/v1/{path}", f"--fail-with-body -H @token {options}"))

    def make_token(self, hpcreport="hpcreport"):
        script = "User.objects.create_superuser('root', password='right'); call('createtoken', 'root')"
        imports = "from django.core.management import call_command as call"
        token = self.run(f'{hpcreport} shell -v0 -c "{imports}; {script}"')
        (self.folder / "token").write_text(f"Authorization: Token {token}")

    def upload(self, file):
        """Load a file over HTTPS, and wait for the worker."""
        number, deadline = self.api("imports/", f"-F 'file=@{file}'")["id"], time.monotonic() + 300
        while (status := self.api(f"imports/{number}/")["status"]) in ("queued", "running"):
            assert time.monotonic() < deadline, self.run("cat /run/units/hpcreport-worker.service.log")
            time.sleep(0.5)
        assert status == "finished"

    def core_hours_of_january(self):
        return sum(row["core_seconds"] for row in self.api("usage/?period=2026-01")["rows"]) / 3600

    def processes(self):
        """Return the ids of the three services' processes, which must be running."""
        units = "/run/units/hpcreport-{web,worker,beat}.service"
        return self.run(f"for unit in {units}; do ls -d /proc/$(cat $unit); done").split()


@contextmanager
def machine_in(folder):
    """Yield a machine whose folder has a checkout, and a certificate for the site."""
    assert TOOLS.exists(), "bin/test --all fetches what this test needs."
    copy_of_the_checkout(folder)
    loopback_certificate(folder, "DNS:usage.example.org")
    folder.chmod(0o755)
    (folder / "dependencies").symlink_to(sysconfig.get_path("purelib"))
    (folder / "wheels").symlink_to(TOOLS / "wheels")
    spaces = ["--mount", "--net", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc"]
    command = ["unshare", *spaces, "bash", Path(__file__).with_name("machine.sh"), folder]
    with background(["setpriv", "--pdeathsig=KILL", *command]) as keeper:
        keeper.wait_until(lambda: "The machine is up." in keeper.output)
        yield Machine(folder, keeper)
