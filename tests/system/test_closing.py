import json
import re
import shlex
import subprocess

import pytest

from tests.imports.support import SLURM
from tests.support.processes import ROOT
from tests.system.support import run_all


def test_the_manual_leads_to_a_first_statement(site, tmp_path):
    commands = re.search(r"```sh\n(.*?)```", (ROOT / "docs/finance/billing.md").read_text(), re.DOTALL)[1]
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


def test_numbers_have_no_gaps_when_corrections_race_a_closing(site, tmp_path):
    (tmp_path / "funding.csv").write_text(
        "group,cost_centre,share,from\ncfd,1,100,2026-01-01\nphysics,2,100,2026-01-01\n"
    )
    price = ["setrate", "--resource=core", "--from=2026-01-01", "--price"]
    run_all(
        site,
        *(
            ["loadaccounting", SLURM / "late/sacct-all.txt"],
            [*price, 10],
            ["loadfunding", tmp_path / "funding.csv"],
        ),
        *(["closeperiod", "2026-09", "--force"], [*price, 20]),
    )
    commands = [["correct", "--reason=Price"]] * 2 + [["closeperiod", "2026-10", "--force"]]
    racers = [
        subprocess.Popen([*site.program, *each], env=site.environment, stdout=subprocess.DEVNULL)
        for each in commands
    ]
    assert [racer.wait() for racer in racers] == [0, 0, 0]

    issued, _ = run_all(site, ["statements", "--period=2026", "--format=json"], ["reconcile"])
    statements = json.loads(issued)["statements"]
    assert [each["id"] for each in statements] == list(range(1, len(statements) + 1))
    assert [line["kind"] for each in statements for line in each["lines"]].count("adjustment") == 2
