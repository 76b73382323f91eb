"""Runs the real commands in this process, and writes synthetic records."""

import io
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from django.core.management import call_command

SAMPLES = Path(__file__).parent.parent / "samples"
GRID_ENGINE, SLURM = SAMPLES / "gridengine", SAMPLES / "slurm"
MARCH_1 = 1772323200  # 2026-03-01T00:00:00Z
DAY = 86400


@dataclass
class Result:
    status: int
    counts: dict
    messages: str


def load(*arguments):
    out, err, status = io.StringIO(), io.StringIO(), 0
    try:
        call_command("loadaccounting", *map(str, arguments), "--json", stdout=out, stderr=err)
    except SystemExit as stop:
        status = stop.code
    counts = json.loads(out.getvalue())
    assert counts["records"] == sum(counts[name] for name in ("new", "updated", "unchanged", "rejected"))
    return Result(status, counts, err.getvalue())


def report(*arguments):
    out = io.StringIO()
    call_command("usagereport", *arguments, "--format", "json", stdout=out, stderr=io.StringIO())
    return json.loads(out.getvalue())["rows"]


def usage(*keys, measure="core_seconds", interval="month"):
    """Return the non-zero sums of a measure by `period` and dimensions."""
    by = ",".join(key for key in keys if key != "period") or "cluster"
    sums = Counter()
    for row in report("--by", by, "--interval", interval):
        sums[row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys)] += row[measure]
    return dict(+sums)


def total(measure="core_seconds"):
    return sum(usage("cluster", measure=measure).values())


def ge_line(number=1, *, submit=MARCH_1, start=MARCH_1 + 60, end=MARCH_1 + 160, **changes):
    fields = {"queue": "all.q", "group": "geo", "owner": "user1", "name": "job", "failed": 0, "exit": 0}
    fields |= {
        "wallclock": end - start,
        "slots": 2,
        "task": 0,
        "cpu": 1.5,
        "category": "-q all.q",
        "pe": "NONE",
    }
    return (
        "{queue}:node1:{group}:{owner}:{name}:{number}:sge:0:{submit}:{start}:{end}:{failed}:{exit}:{wallclock}:"
        "1.0:0.5:2048.000000:0:0:0:0:0:0:0:0.000000:0:0:0:0:0:0:NONE:defaultdepartment:NONE:{slots}:{task}:"
        "{cpu}:0.1:0.1:{category}:0.000000:{pe}:4096.000000:0:0\n"
    ).format(number=number, submit=submit, start=start, end=end, **fields | changes)


JOB = {
    "JobID": "1",
    "User": "user1",
    "Account": "geo",
    "State": "COMPLETED",
    "Submit": "2026-03-02T09:00:00",
    "Start": "2026-03-02T10:00:00",
    "End": "2026-03-02T11:00:00",
    "Elapsed": "01:00:00",
    "NCPUS": "1",
}


def sacct(*rows, without=(), delimiter="|"):
    """Return a dump whose rows differ from `JOB` as given."""
    titles = [
        title for title in dict.fromkeys([*JOB, *(t for row in rows for t in row)]) if title not in without
    ]
    lines = [titles, *([str((JOB | row).get(title, "")) for title in titles] for row in rows)]
    return "".join(delimiter.join(line) + "\n" for line in lines)


def slurm_truth(measure="core_seconds"):
    """Return Slurm's own figures by account and month, less the resize that it counts twice."""
    expected = json.loads((SLURM / "expected.json").read_text())
    truth = {
        (account, month): figures[f"{measure}_excl_suspended"]
        for account, months in expected["late"]["by_account_month"].items()
        for month, figures in months.items()
    }
    for overlap in expected["resize_counted_twice"]:
        truth[overlap["account"], "2026-09"] -= overlap.get(measure, 0)
    return truth


def assert_slurm_truth():
    truth, found = slurm_truth(), usage("group", "period")
    # Job 36 ran 65 s on 6 cores over a span of 91 s, 60 of them in September; 46 s really ran then.
    misplaced = 46 * 6 - 65 * 6 * 60 // 91
    truth["cfd", "2026-09"] -= misplaced
    truth["cfd", "2026-10"] += misplaced
    assert found == truth
    assert total("runs") == 62


def piece(day, state="RUNNING", elapsed=DAY):
    """Return a dump that shows one day of a longer job."""
    start = MARCH_1 + day * DAY
    times = {"Submit": MARCH_1 - 7, "Start": start, "End": start + DAY, "ElapsedRaw": elapsed}
    return sacct(times | {"State": state}, without=["Elapsed"])
