import json
import os
import random
from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction

from accounting.backfill.operations import prune_history
from accounting.models import Plan, Run, Snapshot
from tests.backfill.support import TIMES, report
from tests.imports.support import MARCH_1, SLURM, assert_slurm_truth, load, sacct
from tests.support.databases import by_turns

pytestmark = pytest.mark.django_db


def seconds(text):
    return text and int(datetime.fromisoformat(text).timestamp())


@pytest.fixture
def snapshot(file):
    """Return a function that loads a queue at a minute of 1 March. A job has the header's fields."""

    def load_at(minute, *jobs, header="JOBID|STATE|START_TIME|SCHEDNODES|NODELIST|CPUS|ACCOUNT"):
        result = load(file("\n".join([header, *jobs, ""])), "--observed-at", str(MARCH_1 + 60 * minute))
        assert result.status == 0, result.messages

    return load_at


def waiting(job, minute, nodes, cpus=4):
    return f"{job}|PENDING|{MARCH_1 + 60 * minute}|{nodes}||{cpus}|geo"


def spans():
    rows = Plan.objects.filter(running=False).order_by("first_seen_at")
    return [(plan.nodes, plan.first_seen_at.minute, plan.last_seen_at.minute) for plan in rows]


@pytest.mark.parametrize(
    ("formats", "seed"),
    by_turns(("squeue-start", 1), ("squeue-plan-epoch", 2), ("scontrol-job", 4), ("", 5)),
)
@pytest.mark.full
def test_first_plans_and_placements_of_the_real_series(formats, seed):
    names = [name for name in TIMES if name.startswith("series/") and formats in name] + [
        "late/sacct-all.txt"
    ]
    random.Random(seed).shuffle(names)
    for name in names:
        assert load(SLURM / name, "--cluster", "orion", "--observed-at", TIMES[name]).status == 0
    rows = {row["job_id"]: row for row in report()["rows"]}
    expected = json.loads((SLURM / "expected.json").read_text())["backfill"]
    singles = [job for job in expected if job["first_in_series"] and not job["array_remainder"]]
    assert len(singles) == 9
    for job in singles:
        plan, row = job["first_in_series"], rows[job["first_in_series"]["as"]]
        assert (row["planned_nodes"], seconds(row["planned_start"])) == (plan["nodes"], plan["start"])
        assert (row["nodes"], seconds(row["start"])) == (job["actual"]["nodes"], job["actual"]["start"])
    assert (rows["48_[5-9%2]"]["nodes"], rows["48_[5-9%2]"]["start"]) == (None, None)
    assert (rows["47_4"]["planned_nodes"], rows["47_4"]["nodes"]) == ("gpu01", "gpu01")
    assert_slurm_truth()


@pytest.mark.mysql
def test_spans_are_the_same_in_any_order(snapshot):
    nodes = ["n1", "n1", "n2", "n1", "n1", "(null)", "n1"]
    for seed in range(3):
        with transaction.atomic():
            for minute in random.Random(seed).sample(range(len(nodes)), len(nodes)):
                snapshot(minute, waiting(7, 30, nodes[minute]))
            assert spans() == [("n1", 0, 1), ("n2", 2, 2), ("n1", 3, 4), ("", 5, 5), ("n1", 6, 6)]
            assert report()["rows"][0]["plan_changes"] == 2
            transaction.set_rollback(True)


@pytest.mark.both
def test_an_unchanged_plan_only_extends_and_keeps_the_last_priority(snapshot):
    for minute in (0, 2, 1):
        snapshot(
            minute,
            f"7|PD|{MARCH_1 + 900}|n1|{100 + minute}|Priority",
            header="JOBID|ST|START_TIME|MIDPLANELIST|PRIORITY|REASON",
        )
    plan = Plan.objects.get()
    assert (spans(), plan.priority, plan.reason, Snapshot.objects.count()) == (
        [("n1", 0, 2)],
        102,
        "Priority",
        3,
    )


def test_the_same_bytes_in_a_newer_file_are_a_later_snapshot(file):
    path = file(f"JOBID|STATE|START_TIME|SCHEDNODES\n7|PENDING|{MARCH_1 + 900}|n1\n")
    for minute in (0, 1):
        os.utime(path, (MARCH_1 + 60 * minute,) * 2)
        load(path)
    assert spans() == [("n1", 0, 1)]


def test_a_missing_field_is_no_dropped_plan(snapshot):
    snapshot(0, waiting(7, 30, "n1"))
    snapshot(1, f"7|PENDING|{MARCH_1 + 1800}", header="JOBID|STATE|START_TIME")
    snapshot(2, "7|PENDING|n1", header="JOBID|STATE|SCHEDNODES")
    assert spans() == [("n1", 0, 2)]


@pytest.mark.both
def test_a_list_that_cannot_be_expanded_stays_as_text(snapshot):
    snapshot(0, waiting(7, 30, "bgq[000x011]"), waiting(8, 30, "n[1-99999999]"))
    assert [row["planned_nodes"] for row in report()["rows"]] == ["bgq[000x011]", "n[1-99999999]"]


def finished(job, submit, start, end, **more):
    times = {"Submit": submit, "Start": start, "End": end}
    return {
        "JobID": job,
        **{name: MARCH_1 + 60 * minute for name, minute in times.items()},
        "Elapsed": f"{end - start}:00",
        **more,
    }


@pytest.mark.parametrize("runs_first", [True, False])
@pytest.mark.both
def test_each_plan_joins_the_attempt_that_was_pending(snapshot, file, runs_first):
    dump = file(
        sacct(finished(7, 0, 10, 20, State="REQUEUED", NodeList="n1"), finished(7, 20, 40, 50, NodeList="n3"))
    )
    if runs_first:
        load(dump)
    snapshot(5, waiting(7, 12, "n1"))
    snapshot(25, waiting(7, 35, "n2"))
    load(dump)
    rows = [(row["planned_nodes"], row["nodes"], row["start_error_seconds"]) for row in report()["rows"]]
    assert rows == [("n1", "n1", -120), ("n2", "n3", 300)]


@pytest.mark.parametrize(
    ("observed", "start"), [("02:10:00+02:00", "02:30:00+02:00"), ("02:40:00+02:00", "02:30:00+01:00")]
)
def test_forecast_in_the_repeated_hour_is_the_first_after_the_snapshot(file, observed, start):
    load(
        file("JOBID|STATE|START_TIME|SCHEDNODES\n7|PENDING|2026-10-25T02:30:00|n1\n"),
        "--observed-at",
        f"2026-10-25T{observed}",
    )
    assert report()["rows"][0]["planned_start"] == f"2026-10-25T{start}"


@pytest.mark.both
def test_summaries(snapshot, file):
    load(
        file("".join(f"NodeName=n{n} CPUTot=16 State=IDLE\n" for n in (1, 2, 3))),
        "--observed-at",
        str(MARCH_1),
    )
    running = f"1|RUNNING|{MARCH_1}|(null)|n1|10|bio"
    for minute in (0, 6, 40):
        snapshot(minute, running, waiting(2, 50, "n[1-2]", 32), waiting(3, 52, "n2"), waiting(4, 54, "n3"))
    common = {"Partition": "batch", "TimelimitRaw": 60, "Flags": "SchedMain"}
    load(
        file(
            sacct(
                finished(2, 0, 51, 57, NodeList="n1,n2", NCPUS=32, **common),
                finished(3, 0, 49, 55, NodeList="n3", NCPUS=4, **common),
                finished(
                    4,
                    0,
                    44,
                    50,
                    NodeList="n3",
                    NCPUS=4,
                    **common | {"Flags": "SchedBackfill", "User": "user2"},
                ),
            )
        )
    )
    found = report()
    assert found["groups"] == [
        {
            "period": "2026-03",
            "cluster": "default",
            "group": "geo",
            "planned_jobs": 3,
            "start_error_median": 180,
            "start_error_p90": 600,
            "on_planned_nodes_percent": 66.67,
            "backfilled_percent": 33.33,
            # 6 cores of n1 and all of n2 and n3, for six minutes; the next gap is too long to tell.
            "held_idle_core_seconds": (6 + 16 + 16) * 360,
        }
    ]
    overstated = [
        (row["user"], row["overstated_core_seconds"], row["limit_used_percent"])
        for row in found["overstated"]
    ]
    assert overstated == [("user1", 36 * 54 * 60, 10), ("user2", 4 * 54 * 60, 10)]
    assert [row["job_id"] for row in report("--planned-node", "n2")["rows"]] == ["2", "3"]
    assert report("--group", "bio")["rows"] == report("--period", "2026-04")["rows"] == []


@pytest.mark.both
def test_only_pruning_forgets_and_it_leaves_usage(snapshot, file, settings):
    settings.PLAN_HISTORY_DAYS = 1
    load(file(sacct(finished(7, 0, 10, 20))))
    snapshot(0, waiting(7, 12, "n1"))
    snapshot(3 * 1440, waiting(8, 5000, "n1"))
    assert Plan.objects.count() == 2
    assert prune_history(now=datetime.fromtimestamp(MARCH_1, UTC) + timedelta(days=3)) == 1
    assert (Plan.objects.get().job_id, Snapshot.objects.count(), Run.objects.count()) == ("8", 1, 1)
