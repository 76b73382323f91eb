import json
import re
import shlex
import subprocess

import pytest

from tests.loading.support import SLURM
from tests.support.processes import ROOT


@pytest.mark.sqlite
def test_the_manual_leads_to_a_first_statement(site, tmp_path):
    commands = re.search(r"```sh\n(.*?)```", (ROOT / "docs/billing.md").read_text(), re.DOTALL)[1]
    program = shlex.join(map(str, site.program))
    script = f'set -e\nhpcreport() {{ {program} "$@"; }}\n' + commands.replace("/tmp/", f"{tmp_path}/")
    done = subprocess.run(
        ["bash", "-c", script], env=site.environment, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert [path.read_bytes()[:4] for path in (tmp_path / "statements").iterdir()] == [b"%PDF"] * 3
    statements = json.loads(site.run("statements", "--period=2026-09", "--format=json").stdout)["statements"]
    # cfd used 632 core-seconds at 12 an hour, and 74 GPU-seconds at 90.
    assert [(s["cost_centre"], s["total"]) for s in statements][-1] == ("0063", "3.96")


@pytest.mark.mysql
def test_two_processes_close_a_month_once(site, tmp_path):
    (tmp_path / "funding.csv").write_text(
        "group,cost_centre,share,from\ncfd,1,100,2026-01-01\nphysics,2,100,2026-01-01\n"
    )
    site.run("loadaccounting", SLURM / "late/sacct-all.txt")
    site.run("setrate", "--resource=core", "--price=10", "--from=2026-01-01")
    site.run("loadfunding", tmp_path / "funding.csv")
    command = [*site.program, "closeperiod", "2026-09", "--force"]
    closers = [subprocess.Popen(command, env=site.environment, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [closer.wait() for closer in closers] == [0, 0, 0]
    statements = json.loads(site.run("statements", "--period=2026-09", "--format=json").stdout)["statements"]
    assert [statement["number"] for statement in statements] == ["S-000001", "S-000002"]
