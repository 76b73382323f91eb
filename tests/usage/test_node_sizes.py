"""Sizes of nodes are dated, in whatever order their lists are loaded. The lists are synthetic."""

from itertools import permutations

import pytest
from django.db import transaction

from tests.billing.support import job
from tests.imports.support import load, report, sacct
from tests.usage.rows import report as whole_report

pytestmark = pytest.mark.django_db
HOUR = 3600
# By month, the hours of a clock in Berlin.
HOURS = {"2026-01": 744, "2026-02": 672, "2026-03": 743, "2026-04": 720}


@pytest.fixture
def listed(file):
    def write(day, *nodes):
        text = "".join(
            f"NodeName={name} CPUTot={cores} {more}{'' if 'State' in more else ' State=IDLE'}\n"
            for name, cores, more in nodes
        )
        assert load(file(text), "--observed-at", day).status == 0

    return write


def available(selection, resource="core"):
    """Return how many cores or GPUs there were on average in each month."""
    totals = whole_report(f"--from 2026-01-01 --to 2026-04-30 {selection}")["totals"]
    return [(row[f"available_{resource}_seconds"] or 0) / HOUR / HOURS[row["period"]] for row in totals]


def in_any_order(steps):
    for order in permutations(steps):
        with transaction.atomic():
            for step in order:
                step()
            yield
            transaction.set_rollback(True)


@pytest.mark.both
def test_a_node_that_shrinks_keeps_its_earlier_utilization(file, listed):
    listed("2026-01-01", ("n1", 64, ""))
    listed("2026-03-01", ("n1", 16, ""))
    runs = (
        job(1, "2026-01-01T00:00", 744, 64, NodeList="n1"),
        job(2, "2026-04-01T00:00", 720, 8, NodeList="n1"),
    )
    load(file(sacct(*runs)))
    shares = {row["period"]: row["utilization_percent"] for row in report("--by", "node")}
    assert (shares["2026-01"], shares["2026-04"]) == (100, 50)


def test_a_later_size_that_cannot_hold_the_usage_is_unknown(file, listed):
    listed("2026-03-01", ("n1", 16, ""), ("n2", 16, ""))
    runs = (
        job(1, "2026-01-01T00:00", 744, 64, NodeList="n1"),
        job(2, "2026-01-01T00:00", 744, 8, NodeList="n2"),
    )
    load(file(sacct(*runs)))
    found = whole_report("--by node --period 2026-01")
    assert [row["utilization_percent"] for row in found["rows"]] == [None, 50]
    assert any("its size at that time" in hint for hint in found["hints"])


@pytest.mark.full
def test_cores_gpus_types_and_queues_are_dated_in_any_order(listed):
    usual = [("n1", 64, "Gres=gpu:a100:4 Partitions=long"), ("n2", 8, "Partitions=long,old")]
    steps = [
        lambda: listed("2026-01-01", *usual),
        lambda: listed("2026-02-01", ("n1", 16, "Gres=gpu:h100:2 Partitions=short")),
        lambda: listed("2026-03-01", *usual),
    ]
    for _ in in_any_order(steps):
        assert available("--node n1") == [64, 16, 64, 64]
        assert available("--node n1", "gpu") == [4, 2, 4, 4]
        assert available("--node n2") == [8, 0, 8, 8]
        assert available("") == [72, 16, 72, 72]
        assert available("--queue long") == [72, 0, 72, 72]
        assert available("--queue short") == [0, 16, 0, 0]
        assert available("--gpu-type a100", "gpu") == [4, 0, 4, 4]
        assert available("--gpu-type h100", "gpu") == [0, 2, 0, 0]


def test_a_day_has_the_sizes_of_its_last_list(listed):
    listed("2026-01-01T18:00", ("n1", 16, ""))
    listed("2026-01-01T09:00", ("n1", 64, ""))
    assert available("") == available("--node n1") == [16] * 4


@pytest.mark.full
def test_downtime_takes_what_its_node_had_on_each_day(file, listed):
    spare = ("n2", 100, "Gres=gpu:a100:1,gpu:h100:1 Partitions=long,short")
    event = "NodeName|TimeStart|TimeEnd|State|Reason|User\n"
    event += "n1|2026-01-01T00:00:00|2026-04-01T00:00:00|DOWN|fan|root\n"
    steps = [
        lambda: listed("2026-01-01", ("n1", 64, "Gres=gpu:a100:4 Partitions=long"), spare),
        lambda: listed("2026-02-01", ("n1", 16, "Gres=gpu:h100:2 Partitions=short"), spare),
        lambda: load(file(event)),
    ]
    for _ in in_any_order(steps):
        assert available("") == available("--queue short") == [100, 100, 100, 116]
        assert available("--queue long") == [100] * 4
        assert available("--gpu-type a100", "gpu") == [1] * 4
        assert available("--gpu-type h100", "gpu") == [1, 1, 1, 3]


def test_lists_open_and_close_downtime_in_any_order(listed):
    down = "State=DOWN Reason=fan [root@2026-01-01T00:00:00]"
    steps = [
        lambda: listed("2026-01-01", ("n1", 8, down)),
        lambda: listed("2026-02-01", ("n1", 8, "")),
        lambda: listed("2026-03-01", ("n1", 8, "")),
    ]
    for _ in in_any_order(steps):
        assert available("") == [0, 8, 8, 8]


def test_a_node_that_is_removed_while_down_takes_nothing_more(listed):
    listed("2026-01-01", ("n1", 8, "State=DOWN Reason=fan [root@2026-01-01T00:00:00]"), ("n2", 20, ""))
    listed("2026-02-01", ("n2", 20, ""))
    assert available("") == [20] * 4
