import io

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from accounting.billing.closing import CannotClose
from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import traced_runs
from accounting.models import Import, Run, StatementLine
from tests.billing.support import billed, close, fund, job, rate
from tests.loading.support import GRID_ENGINE, SLURM, assert_slurm_truth, load, sacct, total

pytestmark = pytest.mark.django_db
KEPT = (
    "Run",
    "DailyUsage",
    "MonthlyUsage",
    "MonthlyShape",
    "MonthlyWait",
    "IdleRun",
    "GEJob",
    "GETask",
    "SlurmJob",
    "SlurmStep",
)


def stored():
    models = (model for model in apps.get_models() if model.__name__ in KEPT)
    return {model.__name__: sorted(map(repr, model.objects.values())) for model in models}


def withdraw(result):
    call_command("withdrawimport", result.counts["imports"][0]["id"], stdout=io.StringIO())


def test_imports_are_withdrawn_newest_first_and_leave_no_trace(small_blocks):
    paths = [SLURM / "early/sacct-narrow.txt", GRID_ENGINE / "accounting", SLURM / "late/sacct-all.txt"]
    steps = [(stored(), load(path, "--cluster", "orion")) for path in paths]
    with pytest.raises(CommandError, match="newest first"):
        withdraw(steps[0][1])
    for before, result in reversed(steps):
        withdraw(result)
        assert stored() == before
    assert load(paths[2], "--cluster", "orion").counts["new"] == 141
    assert_slurm_truth()


def test_a_wrong_zone_can_be_put_right_in_the_admin(admin_client):
    entry = load(SLURM / "late/sacct-xdmod.txt").counts["imports"][0]["id"]
    load(SLURM / "series/03-squeue-start.txt", "--cluster", "orion")
    address = f"/admin/accounting/import/{entry}/withdraw/"
    assert address in admin_client.get(f"/admin/accounting/import/{entry}/change/").text
    assert admin_client.get(address).status_code == 200 and total()
    assert admin_client.post(address).status_code == 302 and not total()
    assert load(SLURM / "late/sacct-xdmod.txt", "--timezone", "UTC").status == 0
    assert_slurm_truth()


def test_a_billed_import_is_credited_and_its_statement_keeps_its_runs(file):
    load(file(sacct(job(1, "2026-03-02T00:00", 10))))
    wrong = load(file(sacct(job(1, "2026-03-02T00:00", 10, 3), job(2, "2026-03-05T00:00", 5))))
    rate(1), fund("geo", {"c": 100})
    close("2026-03")
    withdraw(wrong)
    assert disagreements() == []
    close("2026-04")
    first, credit = StatementLine.objects.all()
    assert [(run.job_id, run.amount) for run in traced_runs(first)] == [("1", 30), ("2", 5)]
    assert [(run.job_id, run.amount) for run in traced_runs(credit)] == [("1", -20), ("2", -5)]
    assert (billed("code"), disagreements()) == ({"c": "10.00"}, [])


@pytest.mark.parametrize("remedy", ["load again", "withdraw"])
def test_an_interrupted_import_blocks_closing(file, monkeypatch, remedy):
    path = file(sacct(job(1, "2026-03-02T00:00", 10)))
    rate(1), fund("geo", {"c": 100})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("accounting.imports.runs.RunWriter.finish", lambda self: 1 / 0)
        load(path)
    assert (Import.objects.get().status, Run.objects.count()) == ("interrupted", 0)
    with pytest.raises(CannotClose, match="have not finished"):
        close("2026-03")
    if remedy == "withdraw":
        call_command("withdrawimport", Import.objects.get().pk, stdout=io.StringIO())
    else:
        load(file(path.read_text()))
    assert close("2026-03").statement_count == (remedy == "load again")
