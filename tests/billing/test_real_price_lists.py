"""The eight example price lists, each against a calculation by hand on synthetic jobs."""

import json
import re
import shlex
from datetime import date
from itertools import count
from pathlib import Path

import pytest

from accounting.billing.reconciling import disagreements
from accounting.models import Budget, CostCentre, Issuer
from accounting.slurm.notices import stops
from tests.billing.centre import close, funded, lines, ran, totals
from tests.billing.issued import must
from tests.billing.support import job
from tests.storage.support import TB, picture

pytestmark = [pytest.mark.django_db, pytest.mark.full]
FILES = sorted((Path(__file__).parents[2] / "examples" / "policies").glob("*.toml"))
_numbers = count(1)


@pytest.fixture
def take(file):
    """Apply an example as its reader would, and run the commands of its comments."""

    def apply(name, edit=lambda text: text):
        text = edit(must("applypolicy", "--example", name))
        must("applypolicy", file(text, "policy.toml"))
        for command in re.findall(r"^#   hpcreport (.*)", text, re.MULTILINE):
            must(*shlex.split(command.replace("CODE", "B")))

    return apply


def run(day, hours, cores, group="geo", *, gib=1, nodes=1, gpus="", queue="batch", qos="normal"):
    """A job from midnight on a day such as `2026-01-05`. `gpus` is such as `a100=2`."""
    held = f",gres/gpu={gpus.partition('=')[2]},gres/gpu:{gpus}" if gpus else ""
    tres = f"cpu={cores},mem={gib}G,node={nodes}{held}"
    more = {"Account": group, "Partition": queue, "QOS": qos, "NNodes": nodes, "AllocTRES": tres}
    return job(next(_numbers), f"{day}T00:00", hours, cores, **more)


def used(on):
    """What each allocation has given by a day, in the order in which they were added."""
    rows = json.loads(must("balance", f"--on={on}", "--format=json"))["rows"]
    return [float(each["used"]) for each in sorted(rows, key=lambda each: (each["allocation"], each["from"]))]


def stopped(on, *groups):
    """By group, the jobs that Slurm refuses."""
    found = stops(groups, today=date.fromisoformat(on))
    return {group: re.search("stopped for (.*?):", " ".join(texts))[1] for group, texts in found.items()}


def cap(group, amount, last):
    Budget.objects.create(group=group, limit=amount, is_limit=True, first_date="2026-01-01", last_date=last)


def test_each_names_its_source_and_at_most_three_rules_are_not_expressed():
    texts = [path.read_text() for path in FILES]
    assert len(texts) == 8 and all("\n# Source: " in text for text in texts)
    assert sum(text.count("# Not expressed:") for text in texts) <= 3


def test_spend_tiers(file, take, settings):
    """6,500 buy 464,285.71 units and 17,500 buy 2,187,500. The other 348,214.29 cost 1,741.07."""
    settings.FISCAL_YEAR_FIRST_MONTH = 10
    months = [*(f"2025-{n}" for n in (10, 11, 12)), *(f"2026-{n:02}" for n in range(1, 11))]
    # Each month has 10 hours × (20,000 cores + 10 × 500 GPUs) = 250,000 units.
    ran(file, *(run(f"{month}-05", 10, 20_000, gpus="a100=500") for month in months))
    must("loadfunding", file("group,cost_centre,share,from\ngeo,A,100,2025-10-01\n"))
    take("spend-tiers", lambda text: re.sub(r"^# (?=currency|fiscal)", "", text, flags=re.MULTILINE))
    due = [totals(json.loads(must("closeperiod", month, "--json")))["A"] for month in months]
    assert due[:3] == ["3500.00", "3285.71", "2000.00"]
    assert round(sum(map(float, due[:12])), 2) == 25_741.07
    assert due[12] == "3500.00"
    assert disagreements() == []


def test_spend_tiers_in_one_month_with_storage(file, take):
    ran(file, run("2026-01-05", 100, 30_000)), funded(file, "geo,A")
    picture("2026-01-01", geo=25), picture("2026-02-01", geo=25), take("spend-tiers")
    assert lines(close("01"), "kind", "amount") == {
        "A": [("usage", "42000.00"), ("discount", "-16258.93"), ("usage", "40.00")]
    }


def test_the_earlier_tiers_by_quantity(file, take):
    """500,000 hours at 0.013, 2,500,000 at 0.007 and 1,000,000 at 0.005."""
    ran(file, run("2026-01-05", 100, 40_000)), funded(file, "geo,A")
    take("spend-tiers", lambda text: re.sub(r"^# ?", "", text.partition("above.\n")[2], flags=re.MULTILINE))
    assert totals(close("01")) == {"A": "29000.00"}


def test_free_partitions(file, take):
    """480 units of cores, 10 × 68 × 1.5 = 1,020 of memory and 10 × 2 × 43 = 860 of GPUs. 1.5 TB cost 15."""
    day = "2026-01-05"
    paid = (
        run(day, 10, 48),
        run(day, 10, 48, gib=1536, queue="bigmem"),
        run(day, 10, 24, gpus="v100=2", queue="gpu"),
    )
    ran(file, *paid, run(day, 10, 48, queue="free"), run(day, 10, 8, "course", queue="teaching"))
    funded(file, "geo,A"), picture("2026-01-01", geo=2, course=0.5), picture("2026-02-01", geo=2, course=0.5)
    take("free-partitions")
    assert totals(close("01")) == {"A": "38.60"}


def test_monthly_credit(file, take):
    """Each account uses 100.00 of compute in January, and holds 3 TB at 6. One has 68 and 1 TB free."""
    accounts = ("pi-geo", "pi-geo-grant", "pi-geo-prepaid")
    ran(file, *(run("2026-01-05", 10, 1000, each) for each in accounts), run("2026-02-05", 10, 100, "pi-geo"))
    funded(file, "pi-geo,A", "pi-geo-grant,C", "pi-geo-prepaid,B")
    picture("2026-01-01", **dict.fromkeys(accounts, 3)), picture("2026-02-01", **dict.fromkeys(accounts, 0))
    take("monthly-credit")
    assert totals(close("01")) == {"A": "44.00", "B": "500.00", "C": "118.00"}
    assert totals(close("02")) == {"A": "0.00"}
    assert used("2026-02-28") == [68, 10, 118]
    assert stopped("2026-01-31", *accounts).keys() == {"pi-geo"}
    cap("pi-geo-grant", 118, "2026-01-31")
    assert stopped("2026-01-31", *accounts).keys() == {"pi-geo", "pi-geo-grant"}
    assert not stopped("2026-02-01", *accounts)


def test_storage_by_quota(file, take):
    """1,000 units at 0.0205 and 1,000 at 0.0029. A twelfth of 24 × 50 + 6 × 250 + 12 × 100 + 120 × 5."""
    ran(file, run("2026-01-05", 10, 10, gib=400), run("2026-01-05", 10, 100, gib=100, queue="owned"))
    funded(file, "geo,A"), CostCentre.objects.update(ledger_code="1000-370-42-G77")
    for name, quota in {"tier0": 24, "tier1": 6, "tier2": 12, "tape": 120}.items():
        for day, times in (("01-01", 5), ("01-15", 1), ("01-16", 9), ("02-01", 9)):
            picture(f"2026-{day}", name, geo={"used": TB, "quota": times * quota * TB})
    take("storage-by-quota"), Issuer.objects.create(name="Example Computing", revenue_code="4100-370-1")
    assert totals(close("01")) == {"A": "398.40"}
    must("postjournal", "--layout=ledger", f"--output={(path := Path(file('', 'journal.csv')))}")
    first, _, debit, *_ = path.read_text(encoding="utf-8-sig").splitlines()
    assert first.startswith("BATCH,1,398.40") and debit.startswith("01/31/2026,1000,370,42,G77,398.40,")


def test_condo_hours(file, take):
    """2,500 hours take the owner's 2,000 and 500 granted ones. 1,500 take the other 500 and 10.00 bought."""
    ran(file, run("2026-01-20", 10, 250), run("2026-02-05", 10, 150), run("2026-07-15", 10, 30))
    funded(file, "geo,A"), picture("2026-01-01", geo=10), picture("2026-02-01", geo=9), take("condo-hours")
    # The 50.00 paid in advance, two purchases at 10.00 a month, and 1 TB beyond them at 5.00.
    assert totals(close("01")) == {"A": "75.00"}
    assert used("2026-01-31") == [2000, 500, 0]
    assert totals(close("02")) == {"A": "20.00"}
    assert used("2026-07-31") == [2000, 300, 1000, 10]


def test_allocations_only(file, take):
    """The first job has 72 units. The others, and the TB-hours, are the centre's own examples."""
    day = "2026-01-05"
    small = run(day, 24, 1, gib=5), run(day, 24, 4, gib=4), run(day, 24, 4, gib=32)
    ran(file, *small, run(day, 12, 16, nodes=16, queue="standard"))
    for name in ("scratch", "flash"):
        (
            picture("2026-01-01", name, geo=1.2),
            picture("2026-01-05", name, geo=0),
            picture("2026-02-01", name, geo=0),
        )
    take("allocations-only")
    assert totals(close("01")) == {}
    assert used("2026-01-31") == [72 + 96 + 384 + 24_576, 115.2 + 1152]


def test_node_hour_pools(file, take):
    def on(queue, nodes, hours, qos="normal"):
        return run("2026-01-05", hours, nodes, nodes=nodes, queue=queue, qos=qos)

    cpu = on("cpu", 255, 2), on("cpu", 256, 2), on("cpu", 10, 1, "preempt"), on("cpu", 3, 5, "premium")
    gpu = (
        on("gpu", 128, 4),
        on("gpu", 8, 1, "preempt"),
        on("gpu", 8, 6, "preempt"),
        on("gpu", 9, 9, "overrun"),
    )
    ran(file, *cpu, *gpu), take("node-hour-pools")
    assert totals(close("01")) == {}
    assert used("2026-01-31") == [510 + 256 + 10 + 30, 256 + 4 + 12]
    ran(file, on("cpu", 100, 100))
    assert stopped("2026-01-31", "geo") == {
        "geo": "jobs in any queue but gpu with any QOS but overrun on default"
    }


def test_priority_queues(file, take):
    """In 100 hours: 8 cores, 300 GB ÷ 15, 2 × 15 and 100 are 15,800 units. The other lab owes nothing."""
    day, paid = "2026-01-05", {"queue": "priority"}
    cpu = run(day, 100, 8, gib=30, **paid), run(day, 100, 8, gib=300, **paid)
    gpu = (run(day, 100, 8, gpus=each, queue="priority_gpu") for each in ("a5000=2", "a100=1"))
    ran(file, *cpu, *gpu, run(day, 100, 64), run(day, 100, 8, "lab", gpus="h100=1"))
    funded(file, "geo,A"), take("priority-queues")
    assert totals(close("01")) == {"A": "63.20"}
    cap("geo", "63.21", "2026-12-31")
    assert not stopped("2026-12-31", "geo")
    cap("geo", "63.20", "2026-12-31")
    assert stopped("2026-12-31", "geo") == {"geo": "jobs on default, except free ones"}
