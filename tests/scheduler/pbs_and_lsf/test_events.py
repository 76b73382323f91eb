"""What happens to a PBS job between its start and its end."""

import re
from datetime import UTC, datetime

import pytest

from accounting.billing.reconciling import disagreements
from accounting.models import Import, Run, Waiver
from scheduler.models import Cluster
from tests.billing.issued import must
from tests.billing.support import close, fund, rate
from tests.imports.support import MARCH_1, load, total, usage
from tests.scheduler.pbs_and_lsf.support import (
    HOUR,
    OPENPBS,
    PRO,
    SYNTHETIC,
    pbs,
    runs,
    stamped,
    state,
    state_of,
)

pytestmark = pytest.mark.django_db
DAY = 24 * HOUR
# Each run's hours, cores and outcome, in order.
EXPECTED = {
    "released-nodes": [(10, 100, "completed"), (0.1, 10, "completed")],
    "pruned-at-start": [(10, 20, "completed")],
    "checkpoint": [(10, 10, "requeued"), (1, 10, "completed")],
    "node-down": [(1, 10, "node_failure")],
    "suspended": [(1, 10, "running")],
    "torque-rerun-without-r": [(0, 10, "unknown"), (1, 10, "completed")],
    "walltime-reset": [(10, 4, "completed")],
}


def parts(number=1):
    own = Run.objects.filter(job_number=number).order_by("started_at", "counted_until")
    return [(run.elapsed / HOUR, run.cores, run.outcome) for run in own]


def all_synthetic():
    """Return the logs' lines in order of time, with a job number for each log."""
    lines = [
        line.replace(";1.srv;", f";{number}.srv;")
        for number, name in enumerate(EXPECTED, 1)
        for line in (SYNTHETIC / f"{name}.log").read_text().splitlines(keepends=True)
    ]
    return sorted(lines, key=lambda line: line[:19])


@pytest.mark.parametrize("name", EXPECTED)
def test_what_an_event_leaves_of_a_job(name):
    assert load(SYNTHETIC / f"{name}.log", "--strict", "--timezone=UTC").status == 0
    assert parts() == EXPECTED[name]
    assert total() == sum(round(hours * HOUR) * cores for hours, cores, _ in EXPECTED[name])


def test_the_log_of_a_real_server():
    """The seconds are those between the stamps of a phase, or else the server's own walltime."""
    result = load(OPENPBS / "accounting")
    assert (result.status, result.counts["rejected"]) == (3, 3)
    assert result.messages.count("a user typed it into a field of job 6.pbshost") == 3
    found = {}
    for run in Run.objects.order_by("started_at", "counted_until"):
        found.setdefault(run.job_id.removesuffix(".pbshost"), []).append((run.elapsed, run.cores))
    assert found == {
        **{"0": [(10, 2)], "1": [(15, 12), (17, 8), (19, 4)], "2": [(24, 2)], "3": [(16, 3), (18, 3)]},
        **{"4": [(16, 1), (25, 1)], "5": [(17, 1)], "11": [(20, 12)], "12[1]": [(6, 2)], "12[2]": [(5, 2)]},
        **{"13": [(12, 8), (0, 4)], "14": [(8, 8), (6, 4), (19, 8)], "15": [(13, 5)], "16": [(16, 1)]},
        **{str(number): [(0, 1)] for number in range(6, 11)},
    }
    assert set(runs("owner__user", "owner__queue")) == {("ann", "workq")}
    assert {project for (project,) in runs("owner__project")} == {"", "x y"}
    assert set(runs("gpus", "owner__gpu_type")) == {(0, ""), (2, "a100")}
    assert parts(15)[0][2] == "node_failure"


@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.full
def test_cuts_order_and_withdrawals_change_nothing(file, step):
    """The cluster's zone is not the server's, so each event needs its attempt's stamp."""
    Cluster.objects.create(name="default", time_zone="Asia/Kolkata")
    real = re.sub(
        r"(?m)^.*(account=|project=x|jobname=(acct|proj|soft2)|^b ).*\n",
        "",
        (OPENPBS / "accounting").read_text(),
    )
    real = re.sub(r";(\d+(?:\[\d*\])?\.pbshost);", r";10\1;", real).splitlines(keepends=True)
    # Dealt out like cards, so that neighbouring records of a job are in different files.
    lines = all_synthetic() + real
    pieces = ["".join(lines[first::4]) for first in range(4)][::step]
    whole, without_second = (state_of(file("".join(some))) for some in (lines, pieces[:1] + pieces[2:]))
    for piece in pieces:
        assert load(file(piece)).status == 0
    assert state() == whole
    assert [parts(number) for number in range(1, 8)] == list(EXPECTED.values())
    must("withdrawimport", Import.objects.order_by("pk")[1].pk)
    assert state() == without_second
    assert not disagreements()


def test_a_restart_runs_until_its_end_is_loaded_and_again_once_that_is_withdrawn(file):
    rate("1"), fund("geo", {"A": 100})
    start, hold = MARCH_1 + DAY, "Checkpointed and held"
    events = [(1, "C", "Checkpointed"), (2, "C", hold), (24, "T", "Restart from checkpoint"), (27, "C", hold)]
    events.append((48, "T", "Restart from checkpoint"))
    log = pbs("S", 1, start) + "".join(stamped(start + at * HOUR, kind, 1, text) for at, kind, text in events)
    assert load(file(log), "--strict").status == 0
    load(file(pbs("E", 2, start + 49 * HOUR, 0)))
    running = [(2, 2, "requeued"), (3, 2, "requeued"), (1, 2, "running")]
    assert parts() == running
    used = {"resources_used__walltime": "09:00:00", "resources_used__cput": "09:00:00"}
    load(file(pbs("E", 1, start + 48 * HOUR, 4 * HOUR, **used)))
    assert parts() == [*running[:2], (4, 2, "completed")]
    assert usage("period", interval="day") == {f"2026-03-0{day}": day * 2 * HOUR for day in (2, 3, 4)}
    assert {run.cpu_seconds / run.core_seconds for run in Run.objects.filter(job_number=1)} == {0.5}
    close("2026-03")
    must("withdrawimport", Import.objects.latest("pk").pk)
    assert parts() == running
    assert not disagreements()


def test_an_open_attempt_stands_still_while_it_is_suspended(file):
    def log_reaches(hours):
        load(file(pbs("E", 100 + hours, MARCH_1 + hours * HOUR, 0)))
        return parts()[0][0]

    load(file(pbs("S", **PRO) + stamped(MARCH_1 + HOUR, "z", 1) + stamped(MARCH_1 + 40 * HOUR, "r", 1)))
    assert [log_reaches(hours) for hours in (42, 45, 90)] == [3, 6, 10]


def test_other_ends(file):
    busy = {"seconds": 10 * HOUR, "resources_used__walltime": HOUR}
    lines = [
        *(pbs("S", number) for number in (1, 2, 3)),
        *(stamped(MARCH_1 + HOUR, "D", number, "requestor=root@a") for number in (1, 2, 9)),
        pbs("E", 2, seconds=2 * HOUR, Exit_status=271),
        stamped(MARCH_1 + HOUR, "A", 3),
        # These two were suspended. The second's CPU time fits neither its walltime nor its span.
        pbs("E", 4, **busy, resources_used__cput=2 * HOUR),
        pbs("E", 5, **busy, resources_used__cput=64 * HOUR),
        stamped(MARCH_1 + HOUR, "C", 6, "Checkpointed and held"),
        pbs("E", 6, seconds=5 * DAY, resources_used__walltime=HOUR, Exit_status=271),
        stamped(MARCH_1, "D", "R7", "requestor=root@a"),
    ]
    assert load(file("".join(lines)), "--strict").status == 0
    assert [each for number in range(1, 10) for each in parts(number)] == [
        *[(1, 2, "cancelled"), (2, 2, "cancelled"), (1, 2, "failed")],
        *[(1, 2, "completed"), (1, 2, "completed"), (1, 2, "cancelled")],
    ]
    assert Run.objects.get(job_number=6).ended_at == datetime.fromtimestamp(MARCH_1 + HOUR, UTC)


def test_events_correct_stored_runs_and_keep_their_waivers(file):
    """Earlier releases stored only starts and ends."""
    lines = all_synthetic()
    whole = state_of(file("".join(lines)))
    load(file("".join(line for line in lines if line[20] in "SE")))
    must("waive", "1.srv", "--reason=A faulty node")
    load(file("".join(lines)))
    assert state() == whole
    assert sorted((each.run.job_id, each.run.cores) for each in Waiver.objects.all()) == [
        ("1.srv", 10),
        ("1.srv", 100),
    ]
    assert not disagreements()
