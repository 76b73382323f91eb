import itertools
from datetime import UTC, datetime

import pytest
from django.db import transaction

from accounting.imports.models import RecordVersion
from accounting.usage.models import Capacity, Run
from scheduler.models import LLJob, LLNode, LLStep
from tests.imports.support import ge_line, load, sacct, total, usage
from tests.scheduler.loadleveler.support import at, llq, llstatus, llsummary, runs
from tests.support.databases import by_turns

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def utc(settings):
    settings.TIME_ZONE = "UTC"


def seen(clock):
    return "--observed-at", f"2026-03-02T{clock}:00Z"


IDLE = llq(status="Idle", dispatch_time="", tasks=0), *seen("09:30")
EARLY, LATE = (llq(), *seen("10:10")), (llq(), *seen("10:30"))
HELD = llq(status="User Hold", tasks=0), *seen("10:40")
AGAIN = llq(dispatch_time=at("12:00")), *seen("12:05")
DONE = (llsummary(),)
WHOLE = llq(node_usage="not_shared"), *seen("10:10")
CASES = {
    "idle, running, done": ([IDLE, EARLY, DONE], [("completed", 3600, 4)]),
    "the longer observation": ([EARLY, LATE], [("running", 1800, 4)]),
    "a second dispatch": ([IDLE, LATE, AGAIN], [("requeued", 1800, 4), ("running", 300, 4)]),
    "observed too late": ([(llq(), *seen("13:00")), AGAIN], [("requeued", 7200, 4), ("running", 300, 4)]),
    "held with a stale dispatch": ([HELD], [("pending", 0, 0)]),
    "held, then dispatched": ([HELD, AGAIN], [("running", 300, 4)]),
    "running, then held": ([LATE, HELD], [("requeued", 1800, 4)]),
    "running, then idle": ([LATE, (IDLE[0], *seen("10:40"))], [("requeued", 1800, 4)]),
    "removed while held": ([LATE, HELD, (llsummary(status="Removed"),)], [("cancelled", 1800, 4)]),
    "removed while idle": ([IDLE, (llsummary(status="Removed", dispatch_time=""),)], [("cancelled", 0, 0)]),
    "only a start time": (
        [EARLY, (llsummary(dispatch_time="", start_time=at("10:01")),)],
        [("completed", 3600, 4)],
    ),
    "whole nodes": ([WHOLE, (llstatus(),)], [("running", 600, 32)]),
    "nodes that grew later": ([WHOLE, (llstatus(),), (llstatus(64, stamp="15:00"),)], [("running", 600, 32)]),
    "a number used again": (
        [EARLY, (llsummary(queue_date=at("09:10"), dispatch_time=at("10:59"), step_type="Serial"),)],
        [("completed", 60, 1), ("running", 600, 4)],
    ),
}


@pytest.mark.parametrize("case", by_turns(*CASES))
@pytest.mark.full
def test_any_order_gives_the_same_runs(file, case):
    loads, expected = CASES[case]
    for order in itertools.permutations(loads):
        with transaction.atomic():
            for text, *options in order:
                assert load(file(text), *options).status == 0
            assert runs() == expected
            assert total() == sum(elapsed * cores for _, elapsed, cores in expected)
            transaction.set_rollback(True)


@pytest.mark.both
def test_joined_dumps_are_merged_like_separate_ones(file):
    assert load(file(IDLE[0] + llq() + llq()), *seen("10:10")).counts["records"] == 3
    assert (runs(), LLJob.objects.count()) == ([("running", 600, 4)], 1)


def test_a_running_step_counts_to_the_newest_event(file):
    other = llq(job_step_id="head.13.0", queue_date=at("10:20"), dispatch_time="", status="Idle", tasks=0)
    load(file(llq().partition("1 job step")[0] + other))
    assert total() == 1200 * 4


@pytest.mark.parametrize(
    ("changes", "cores"),
    [
        ({"resources": "ConsumableCpus(3) ConsumableMemory(1.000 gb)"}, 12),
        ({"step_cpus": "8"}, 8),
        ({"step_type": "Serial", "tasks": 0}, 1),
        ({"step_type": "Serial", "tasks": 0, "resources": "ConsumableCpus(6)"}, 6),
    ],
)
def test_cores(file, changes, cores):
    load(file(llq(**changes)), *seen("10:10"))
    assert total() == 600 * cores


def test_unknown_cores_are_warned_of(file):
    assert "unknown number of cores" in load(file(llsummary(node_usage="not_shared"))).messages
    assert (total(), Run.objects.get().nodes) == (0, 2)
    assert "not_shared" in load(file(WHOLE[0])).messages
    assert "not_shared" not in load(file(llstatus())).messages
    assert total() == 3600 * 32


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({"completion_code": "256"}, "failed"),
        ({"status": "Removed", "wall_clk_hard_limit": "01:00:00 (3600 seconds)"}, "timeout"),
        ({"status": "Vacated"}, "requeued"),
        ({"status": "Odd"}, "unknown"),
    ],
)
def test_outcomes(file, changes, outcome):
    load(file(llsummary(step_type="Serial", **changes)))
    assert runs() == [(outcome, 3600, 1)]


def test_history_is_read_in_batches(file, monkeypatch):
    monkeypatch.setattr("scheduler.loadleveler.listings.STEPS_PER_BATCH", 4)
    history = "".join(llsummary(number, steps=3, step_type="Serial") for number in range(1, 4))

    assert load(file(history)).counts["new"] == 9
    assert load(file(history + "\n")).counts["unchanged"] == 9
    assert (usage("group"), LLJob.objects.count()) == ({"geo": 9 * 3600}, 3)
    assert Run.objects.first().cpu_seconds == 90.5


def test_a_file_in_the_wrong_zone_is_refused(file):
    load(file(llsummary(step_type="Serial")))
    result = load(file(llsummary(step_type="Serial")), "--timezone", "Europe/Berlin")
    assert (result.status, total()) == (1, 3600)
    assert "wrong time zone" in result.messages


def autumn(clock, zone=""):
    return f"Sun Oct 25 {clock}:00 {zone} 2026"


def test_order_decides_in_the_repeated_hour(file):
    times = {
        "queue_date": autumn("01:00"),
        "dispatch_time": autumn("02:50"),
        "completion_date": autumn("02:10"),
    }
    load(file(llsummary(step_type="Serial", **times)), "--timezone", "Europe/Berlin")
    assert total() == 1200


@pytest.mark.parametrize("zones", [("", "CET"), ("CET", "")])
def test_a_guessed_time_never_replaces_an_exact_one(file, zones):
    for zone in zones:
        times = {"queue_date": autumn("02:10", zone), "dispatch_time": autumn("02:20", zone)}
        text = llsummary(step_type="Serial", completion_date=autumn("04:00"), **times)
        load(file(text), "--timezone", "Europe/Berlin")
    assert Run.objects.get().started_at == datetime(2026, 10, 25, 1, 20, tzinfo=UTC)
    assert (total(), LLJob.objects.count(), LLStep.objects.count()) == (6000, 1, 1)


@pytest.mark.both
def test_nodes_give_capacity_and_keep_no_history(file):
    assert load(file(llstatus())).counts["records"] == 2
    for text in (llstatus(stamp="09:00", state="Busy"), llstatus(stamp="08:30", state="Idle")):
        load(file(text))

    node = LLNode.objects.first()
    assert (node.state, node.memory, node.job_class) == ("Busy", 65536, {"batch": 2, "short": 1})
    assert dict(Capacity.objects.values_list("queue", "cores")) == {"": 32, "batch": 32, "short": 32}
    assert not RecordVersion.objects.exists()


@pytest.mark.both
def test_one_report_holds_all_three_schedulers(file):
    load(file(sacct({})), "--cluster", "slurm")
    load(file(ge_line()), "--cluster", "ge")
    load(file(llq()), file(llsummary()), "--cluster", "ll")

    assert usage("cluster") == {"slurm": 3600, "ge": 200, "ll": 14400}
    assert usage("group") == {"geo": 18200}
