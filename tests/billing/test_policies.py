"""The manual's charging policies against a run-by-run calculation, and the commands around them."""

import json
import math
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.core import mail

from accounting.billing import budgets
from accounting.billing.reconciling import disagreements
from accounting.models import Allocation, Weight
from tests.billing.issued import must, run
from tests.billing.support import allocate, billed, close, fund, job
from tests.imports.support import MARCH_1, SLURM, ge_line, load, report, sacct
from tests.support.manual import examples

pytestmark = [pytest.mark.django_db, pytest.mark.full]
# In the manual's order: a run's units an hour, and its least seconds.
POLICIES = [
    (lambda r: r["cores"], 0),
    (lambda r: max(0.8 * r["cores"], 0.102 * r["gib"], 8 * r["gpus"] * (r["type"] == "a100")), 0),
    (lambda r: r["cores"] + 0.25 * r["gib"] + 50 * r["gpus"], 0),
    (lambda r: 128 * r["nodes"], 900),
    (lambda r: r["cores"] * (0.5 if r["qos"] == "low" else 1), 0),
    (lambda r: max(r["cores"], math.ceil(r["gib"] / 2)), 0),
]


def synthetic_runs():
    chance = random.Random(12)
    for number in range(1, 121):
        yield {
            "number": number,
            "start": MARCH_1 + chance.randrange(86400, 35 * 86400),
            "seconds": chance.choice([chance.randrange(1, 1200), chance.randrange(1, 5 * 86400)]),
            "nodes": (nodes := chance.choice([1, 1, 2])),
            "cores": nodes * chance.choice([1, 4, 32]),
            "gib": chance.choice([1, 16, 500]),
            "gpus": chance.choice([0, 0, 1, 4]),
            **{key: chance.choice(names.split()) for key, names in NAMES.items()},
        }


NAMES = {"type": "a100 t4", "qos": "low normal", "group": "geo bio"}


def as_row(r):
    gpus = ",gres/gpu={gpus},gres/gpu:{type}={gpus}" if r["gpus"] else ""
    return {
        **{"JobID": r["number"], "Account": r["group"], "QOS": r["qos"], "NCPUS": r["cores"]},
        **{"Submit": r["start"], "Start": r["start"], "End": r["start"] + r["seconds"]},
        "ElapsedRaw": r["seconds"],
        "AllocTRES": ("cpu={cores},mem={gib}G,node={nodes}" + gpus).format(**r),
    }


@pytest.mark.parametrize("number", range(len(POLICIES)))
def test_each_policy_of_the_manual(number, file, settings):
    settings.TIME_ZONE = "UTC"
    runs, (hourly, least) = list(synthetic_runs()), POLICIES[number]
    rows = list(map(as_row, runs))
    # Half are weighed by the change, and half by their load.
    load(file(sacct(*rows[::2], without=["Elapsed"])))
    blocks = examples("finance/policy.md")
    for command in blocks[number]:
        must(*command)
    load(file(sacct(*rows[1::2], without=["Elapsed"])))

    expected, april = Counter(), datetime(2026, 4, 1, tzinfo=UTC).timestamp()
    for r in runs:
        in_march = min(max(april - r["start"], 0), r["seconds"])
        top_up = max(least - r["seconds"], 0)
        in_march += top_up * (r["start"] + r["seconds"] < april)
        expected["2026-03", r["group"]] += hourly(r) * in_march / 3600
        expected["2026-04", r["group"]] += hourly(r) * (r["seconds"] + top_up - in_march) / 3600
    found = {(row["period"], row["group"]): float(row["units"]) for row in report("--measure", "units")}
    assert found == pytest.approx(expected, abs=0.001)

    fund("geo", {"a": 100}), fund("bio", {"a": 100})
    if "a100=8" in blocks[number][0]:
        assert "GPUs of type t4 have no rate or weight" in run("closeperiod", "2026-03")[2]
        must(*blocks[number][0], "--gpu=0")
    close("2026-03")
    due = {group: f"{expected['2026-03', group] * 0.05:.2f}" for group in ("geo", "bio")}
    assert (billed("group"), disagreements()) == (due, [])


def test_the_most_specific_formula_holds_and_all_factors_multiply(file):
    rows = [job(1, "2026-03-02T20:00", 8, 2, Partition="fat", QOS="low"), job(2, "2026-03-02T00:00", 1, 2)]
    load(file(sacct(*rows)), "--cluster", "orion"), load(file(ge_line(end=MARCH_1 + 3660)), "--cluster", "ge")
    for options in (
        "--core 3 --factor 2",
        "--queue fat --core 5",
        "--qos low --factor 0.5",
        "--cluster ge --core 7",
    ):
        must("setweights", *options.split(), "--from", "2026-01-01")
    must("setweights", "--queue", "fat", "--core", 10, "--from", "2026-03-03")

    found = {row["queue"]: row["units"] for row in report("--measure=units", "--by=queue")}
    assert found == {"fat": str(4 * 2 * 5 + 4 * 2 * 10), "(none)": str(2 * 3 * 2), "all.q": str(2 * 7 * 2)}


def test_weights_come_from_slurms_own_output():
    load(SLURM / "late/sacct-all.txt")
    must(
        "setweights",
        "--cluster=orion",
        "--from=2026-01-01",
        "--from-slurm",
        SLURM / "late/scontrol-partition.txt",
        "--force",
    )
    formulas = {each.queue: each.formula for each in Weight.objects.all()}
    assert formulas["batch"] == "1 × cores + 0.25 × GiB"
    assert formulas["gpu"] == "1 × cores + 0.125 × GiB + 16 × GPUs"


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("setweights --core=-1", "--core"),
        ("setweights --gpu a100=x", "--gpu"),
        ("setweights --core NaN", "--core"),
        ("setweights --core 1 --cluster nowhere", "--cluster"),
        ("allocate geo --amount 5 --to 2025-12-31", "--to"),
        ("allocate geo --amount 0", "--amount"),
        ("allocate geo --amount 1 --every-group", "--group"),
        ("allocate --cost-centre 7 --amount 1", "--cost-centre"),
    ],
)
def test_bad_input_names_its_option_and_stores_nothing(command, named):
    status, _, err = run(*command.split(), "--from", "2026-01-01")
    assert (status, err.partition(":")[0]) == (1, named)
    assert not Weight.objects.exists() and not Allocation.objects.exists()


def test_the_manuals_allocations(file):
    load(file(sacct(job(1, "2026-03-02T00:00", 20, 300, Account="physics"))))
    fund("physics", {"0041": 100})
    for command in examples("finance/allocations.md")[0]:
        must(*command)
    rows = json.loads(must("balance", "--group=physics", "--on=2026-03-31", "--format=json"))["rows"]
    assert sorted(
        (row["from"], row["allocated"], row["used"], row["left"], row["lapsed"]) for row in rows
    ) == [
        ("2026-01-01", "100000", "1000", "99000", "0"),
        ("2026-01-01", "5000", "0", "0", "5000"),
        ("2026-02-01", "5000", "0", "0", "5000"),
        ("2026-03-01", "5000", "5000", "0", "0"),
    ]


def test_a_file_of_allocations_loads_whole_once_and_corrects_itself(file):
    text = "Group;Amount;Valid from;To;Reason\ngeo;{};1 Jan 2026;2026-12-31;Award\n*;10,5;2026-01-01;{};\n"
    status, _, err = run("loadallocations", file(text.format(100, "2025-01-01"), "a.csv"))
    assert (status, "a.csv:3: to: This is before" in err, Allocation.objects.count()) == (1, True, 0)
    assert "2 new" in must("loadallocations", file(text.format(100, "")))
    assert "0 new, 1 changed, 1 unchanged" in must("loadallocations", file(text.format(150, "")), "--force")
    assert set(Allocation.objects.values_list("group", "amount")) == {("geo", 150), ("", Decimal("10.5"))}


def test_thresholds_and_a_lapse_each_send_one_mail(file, settings):
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    load(file(sacct(job(1, "2026-03-02T00:00", 10, 9))))
    allocate(100, group="geo", last="2026-06-30", email="lead@example.org")
    for days in (0, 0, 90, 105, 106, 130):
        budgets.send_alerts(now=datetime(2026, 3, 5, 12, tzinfo=UTC) + timedelta(days))
    assert [each.subject.partition("geo ")[2] for each in mail.outbox] == [
        "has reached 80%",
        "lapses after 2026-06-30",
    ]
