import json
import subprocess

import pytest

from tests.imports.support import SLURM


@pytest.mark.mysql
def test_two_processes_close_a_month_once(site, tmp_path):
    (tmp_path / "funding.csv").write_text(
        "group,cost_centre,share,from\ncfd,1,100,2026-01-01\nphysics,2,100,2026-01-01\n"
    )
    site.run_all(
        ["loadaccounting", SLURM / "late/sacct-all.txt"],
        ["setrate", "--resource=core", "--price=10", "--from=2026-01-01"],
        ["loadfunding", tmp_path / "funding.csv"],
    )
    command = [*site.program, "closeperiod", "2026-09", "--force"]
    closers = [subprocess.Popen(command, env=site.environment, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [closer.wait() for closer in closers] == [0, 0, 0]
    statements = json.loads(site.run("statements", "--period=2026-09", "--format=json").stdout)["statements"]
    assert [statement["number"] for statement in statements] == ["S-000001", "S-000002"]


@pytest.mark.both
def test_numbers_have_no_gaps_when_corrections_race_a_closing(site, tmp_path):
    (tmp_path / "funding.csv").write_text(
        "group,cost_centre,share,from\ncfd,1,100,2026-01-01\nphysics,2,100,2026-01-01\n"
    )
    price = ["setrate", "--resource=core", "--from=2026-01-01", "--price"]
    site.run_all(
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

    issued, _ = site.run_all(["statements", "--period=2026", "--format=json"], ["reconcile"])
    statements = json.loads(issued)["statements"]
    assert [each["id"] for each in statements] == list(range(1, len(statements) + 1))
    assert [line["kind"] for each in statements for line in each["lines"]].count("adjustment") == 2
