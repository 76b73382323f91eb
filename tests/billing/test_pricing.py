import json
from collections import Counter
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

import pytest

from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import traced_runs
from accounting.models import (
    Closing,
    CostCentre,
    GroupAlias,
    ManualEntry,
    MonthLock,
    Policy,
    Run,
    StatementLine,
    Waiver,
)
from tests.billing.support import billed, close, fund, job, rate
from tests.imports.support import SLURM, load, sacct

pytestmark = pytest.mark.django_db


@pytest.mark.both
def test_a_month_of_the_real_sample_to_the_cent():
    load(SLURM / "late/sacct-all.txt")
    prices = {"batch": Decimal("41.37"), "gpu": Decimal("63.11"), "gpus": Decimal("977.70")}
    rate(prices["batch"])
    rate(prices["gpu"], queue="gpu")
    rate(prices["gpus"], resource="gpu", gpu_type="a100")
    for account in ("physics", "chemistry", "cfd"):
        fund(account, {account.upper(): 100})
    closing = close("2026-09")

    october, seconds, free = 1790805600, Counter(), 0
    for run in json.loads((SLURM / "expected.json").read_text())["runs"]:
        start = max(run["start"], run["submit"])
        if run["started"] and start < october:
            span = run["end"] - start
            for kind, count in ((run["partition"], run["cpus"]), ("gpus", run["gpus"])):
                used = count * (span - run["suspended"]) * (min(run["end"], october) - start) // max(span, 1)
                if run["state"] == "NODE_FAIL":
                    free += used
                else:
                    seconds[run["account"].upper(), kind] += used
    expected = Counter()
    for (code, kind), used in seconds.items():
        expected[code] += (used * prices[kind] / 3600).quantize(Decimal("0.01"), ROUND_HALF_UP)
    assert billed("code") == {code: str(amount) for code, amount in expected.items()}
    assert closing.proof == {
        "usage": 4693,
        "billed": 4693 - free,
        "waived": free,
        "unpriced": 0,
        "unassigned": 0,
    }
    for line in StatementLine.objects.all():
        assert sum(run.amount for run in traced_runs(line)) == line.amount


@pytest.mark.both
def test_resources_add_up_and_gpus_are_priced_by_type(file):
    resources = "billing=7,cpu=2,gres/gpu:l40=2,gres/gpu:t4=1,mem=3G,node=1"
    load(file(sacct(job(1, "2026-03-02T00:00", 10, 2, AllocTRES=resources))))
    for resource in ("core", "gpu", "memory", "node", "billing"):
        rate("0.1", resource=resource)
    rate(2, resource="gpu", gpu_type="l40")
    fund("geo", {"c": 100})
    close("2026-03")
    assert billed("description") == {
        "core-hour": "2.00",
        "GPU-hour": "1.00",
        "GPU-hour (l40)": "40.00",
        "GiB-hour": "3.00",
        "node-hour": "1.00",
        "billing-hour": "7.00",
    }


@pytest.mark.both
def test_a_run_across_changes_of_rate_funding_and_group_is_priced_on_each_side(file):
    load(file(sacct(job(1, "2026-03-01T12:00", 72))))
    rate(1), rate(2, "2026-03-02")
    fund("geo", {"old": 100}), fund("geo", {"new": 100}, "2026-03-03"), fund("earth", {"third": 100})
    GroupAlias.objects.create(name="geo", group="earth", first_date=date(2026, 3, 4))
    close("2026-03")
    assert billed("code", "price") == {
        ("old", 1): "12.00",
        ("old", 2): "48.00",
        ("new", 2): "48.00",
        ("third", 2): "24.00",
    }


@pytest.mark.both
def test_policy_waivers_and_manual_entries(file):
    states = ["COMPLETED", "COMPLETED", "NODE_FAIL", "PREEMPTED"]
    load(file(sacct(*(job(n, "2026-03-02T00:00", 10, State=state) for n, state in enumerate(states, 1)))))
    rate(1), fund("geo", {"c": 100})
    Policy.objects.create(outcome="preempted", share=25, first_date=date(2026, 1, 1))
    Waiver.objects.create(run=Run.objects.get(job_id="2"), reason="The file system was down.")
    credit = ManualEntry.objects.create(
        cost_centre=CostCentre.objects.get(), entry_date=date(2026, 3, 9), amount=-3, reason="Goodwill"
    )
    closing = close("2026-03")
    assert billed("kind") == {"usage": "12.50", "manual": "-3.00"}
    assert (closing.proof["billed"], closing.proof["waived"]) == (12.5 * 3600, 27.5 * 3600)
    assert close("2026-04").statement_count == 0
    credit.delete()
    close("2026-05")
    assert billed("kind", month="2026-05") == {"adjustment": "3.00"}


def test_a_manual_entry_is_billed_whatever_its_month_and_adjusted_when_it_moves():
    def lines(month):
        close(month)
        return billed("kind", "usage_month", month=month)

    centre, january, march = CostCentre.objects.create(code="c"), date(2026, 1, 1), date(2026, 3, 1)
    entry = ManualEntry.objects.create(cost_centre=centre, entry_date=january, amount=5, reason="A course")
    ManualEntry.objects.create(cost_centre=centre, entry_date=march, amount=0, reason="Nothing")
    assert lines("2026-03") == {("manual", january): "5.00"} and StatementLine.objects.count() == 1
    MonthLock.objects.create(closing=Closing.objects.get())
    entry.entry_date = march
    entry.save()
    assert lines("2026-04") == {("adjustment", january): "-5.00", ("manual", march): "5.00"}
    entry.amount = 7
    entry.save()
    assert lines("2026-05") == {("adjustment", march): "2.00"}
    assert (billed("source"), disagreements()) == ({"manual": "7.00"}, [])
