"""Runs a module of the tests beside a real Slurm."""

import json
import subprocess
import sys

from tests.support.processes import ROOT


def play_in_sandbox(module, *, site, folder, **variables):
    """Return the JSON that the module writes to the file that its argument names."""
    sandbox = [ROOT / "tests/samples/slurm/slurm-sandbox", folder / "sandbox", "--"]
    facts = folder / "facts.json"
    subprocess.run(
        [*sandbox, sys.executable, "-m", f"tests.system.slurm.{module}", facts],
        env=site.environment | {"DJANGO_SETTINGS_MODULE": "hpcreport.settings", **variables},
        cwd=ROOT,
        check=True,
        timeout=400,
    )
    return json.loads(facts.read_text())
