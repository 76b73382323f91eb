import csv
import shlex
import subprocess
from datetime import datetime
from decimal import Decimal

import pytest

from tests.manual.scenes import TOUR_JOBS, lay_out_a_checkout
from tests.support.manual import assert_shown, examples_of, text_of
from tests.support.processes import clean_environment
from tests.support.site import Site, fetch

TOUR = "docs/tour.md"


@pytest.mark.full
def test_the_tour(tmp_path):
    """It runs as it is written: in one shell, with the real program, from no database."""
    lay_out_a_checkout(tmp_path)
    *steps, last = examples_of(TOUR)
    program = shlex.join(map(str, Site(tmp_path).program))
    script = f'set -e\nhpcreport() {{ {program} "$@" 2>&1; }}\n'
    script += "".join(f"{step.code}printf '\\0'\n" for step in steps) + 'printf %s "$HPCREPORT_DATA_DIR"'
    # Should the tour ever lose its own data folder, this one keeps it away from a real site.
    environment = clean_environment(DATA_DIR=tmp_path / "unused") | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(
        ["bash", "-c", script], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

    *outputs, folder = done.stdout.split("\0")
    for step, output in zip(steps, outputs, strict=True):
        assert "…" not in (step.output or "")
        assert_shown(step.output or "", output)
    assert [path.read_bytes()[:4] for path in (tmp_path / "statements").iterdir()] == [b"%PDF"] * 3

    assert last.arguments == [["quickstart"]]
    with Site(tmp_path, DATA_DIR=folder).serving("quickstart") as (address, server):
        assert fetch(f"{address}/admin/login/")[0] == 200
        assert "User:     admin" in server.output and "2026-03  smith" in server.output


def test_the_tours_total_is_that_of_its_file():
    total, february = Decimal(), datetime.fromisoformat("2026-02-01")
    for job in csv.DictReader(TOUR_JOBS.read_text().splitlines(), delimiter="|"):
        start, end = (min(datetime.fromisoformat(job[key]), february) for key in ("Start", "End"))
        held = dict(pair.split("=") for pair in job["AllocTRES"].split(","))
        hourly = int(held["cpu"]) * Decimal("0.05") + int(held.get("gres/gpu", 0)) * Decimal("0.45")
        total += hourly * int((end - start).total_seconds()) / 3600
    assert f"for {total:.2f} USD in all" in text_of(TOUR)
