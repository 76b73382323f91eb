"""A GPU type in any letter case, and types that nothing measures."""

from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from accounting.billing.reconciling import disagreements
from accounting.models import GpuCapacity, Rate, Weight
from tests.billing.issued import must, run
from tests.billing.support import billed, close, fund, rate
from tests.imports.support import load, sacct
from tests.usage.gpus import SAMPLES, holding, measured, set_weights

pytestmark = pytest.mark.django_db


def test_a_type_is_the_same_in_any_letter_case(file, admin_client):
    load(file(sacct(holding(1, "gres/gpu:A100=2"), holding(2, "gres/gpu:t4=1"))), "--cluster=orion")
    for name, price in (("a100", 4), ("A100", 5)):
        options = [f"--gpu-type={name}", "--from=2026-01-01"]
        assert run("setrate", "--resource=gpu", f"--price={price}", *options)[2] == ""
        assert "No job" not in run("setcapacity", "orion", f"--gpus={price}", *options)[2]
    set_weights("--gpu=A100=8")

    assert (Rate.objects.get().price, GpuCapacity.objects.get().gpus) == (5, 5)
    only = ("gpu_type", "--gpu-type=A100")
    assert (measured("cost", *only), measured("units", *only)) == ({"a100": 10}, {"a100": 16})
    assert measured("gpu_utilization_percent", *only)["a100"] > 0
    assert len(admin_client.get("/api/v1/runs/?gpu_type=A100").json()["results"]) == 1
    assert "any letter case" in run("setweights", "--gpu=t4=1", "--gpu=T4=2", "--from=2026-01-01")[2]


@pytest.mark.both
def test_stored_spellings_are_folded_and_their_closing_still_reconciles(file):
    load(file(sacct(holding(1, "gres/gpu:a100=1"), holding(2, "gres/gpu:t4=1"))), "--cluster=orion")
    rate(1, resource="gpu"), rate(2, resource="gpu", gpu_type="t4"), fund("geo", {"a": 100})
    stored = MigrationLoader(connection).project_state().apps
    for name, price in (("A100", 10), ("T4", 99)):
        stored.get_model("accounting.Rate").objects.create(
            resource="gpu", gpu_type=name, price=price, first_date="2026-01-01"
        )
    Weight.objects.create(first_date="2026-01-01", gpu_types={"A100": "8", "T4": "9", "t4": "3"})
    # Today such a spelling is refused.
    close("2026-03", force=True)
    assert billed("resource") == {"gpu": "3.00"}

    import_module("accounting.migrations.0017_gpu_types_in_lower_case").fold(stored, None)
    must("reweigh")
    assert (measured("units", "gpu_type"), disagreements()) == ({"a100": 8, "t4": 3}, [])
    close("2026-04")
    assert (billed("resource"), disagreements()) == ({"gpu": "12.00"}, [])


def test_a_type_without_figures_is_unknown_and_not_idle(file):
    load(SAMPLES / "unmeasured-gpu-type.txt")
    rows = []
    for number, held, memory, percent in (
        (4, "gres/gpu=1", "5G", 0),
        (5, "gres/gpu:a100=1,gres/gpu:mi100=1", "5G", 50),
        (6, "gres/gpu:t4=1", "5G", 0),
    ):
        row, used = holding(number, held), f"gres/gpumem={memory},gres/gpuutil={percent}"
        rows += [row, row | {"JobID": f"{number}.batch", "TRESUsageInTot": used}]
    load(file(sacct(*rows)))

    unknown = dict.fromkeys(["mi100", "a100_3g.20gb", "(none)"])
    assert measured("gpu_efficiency_percent", "gpu_type") == {"a100": 50, "t4": 0, **unknown}
