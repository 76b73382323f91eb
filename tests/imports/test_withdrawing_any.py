"""Withdrawing any import leaves what a site has that loaded the other files only."""

import random

import pytest
from django.apps import apps
from django.db import transaction

from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import traced_runs
from accounting.imports.withdrawing import withdraw
from accounting.models import Import, Owner, Run, StatementLine
from scheduler.runs import OWNER
from tests.billing.support import close, fund, job, rate
from tests.imports.support import MARCH_1, SLURM, ge_line, load, sacct
from tests.scheduler.loadleveler.support import at, llq

pytestmark = pytest.mark.django_db
TABLES = "Run DailyUsage MonthlyUsage MonthlyShape MonthlyWait GEJob GETask SlurmJob SlurmStep LLJob LLStep"


def stored():
    """Return every row, with names in place of the ids that depend on what else was ever loaded."""
    owners = {owner.pop("id"): owner for owner in Owner.objects.values("id", *OWNER)}
    files = dict(Import.objects.values_list("pk", "checksum"))
    found = []
    for model in apps.get_models():
        if model.__name__ in TABLES.split():
            rows = list(model.objects.values())
            for row in rows:
                row |= {"id": 0, "cluster_id": 0, "owner_id": owners.get(row.get("owner_id"))}
                row["import_id"] = files.get(row.get("import_id"))
                if model is Run:
                    row |= {"imported_by_id": 0, "line": 0}
            found += [(model.__name__, *row.items()) for row in rows]
    return sorted(found, key=repr)


def loaded(path):
    return Import.objects.get(pk=load(path, "--cluster", "orion").counts["imports"][0]["id"])


def site_of(paths):
    with transaction.atomic():
        for path in paths:
            loaded(path)
        found = stored()
        transaction.set_rollback(True)
    return found


def slurm_files(chance):
    for number in range(5):
        rows = [job(100 + number, "2026-03-20T00:00", 1)]
        for each in chance.sample(range(1, 7), 4):
            row = job(each, f"2026-03-0{each}T00:00", chance.choice([5, 5, 9]), chance.choice([1, 1, 4]))
            row |= {"Account": chance.choice(["geo", "geo", "bio"]), "QOS": chance.choice(["", "high"])}
            step = row | {"JobID": f"{each}.0", "TotalCPU": f"0{chance.randint(1, 2)}:00:00"}
            if chance.random() < 0.3:
                row |= {"State": "RUNNING", "End": "Unknown"}
            rows += chance.choice([[row], [row], [row, step], [step]])
        yield sacct(*rows, without=chance.choice([(), ("QOS",), ("User",)]))


def grid_engine_files(chance):
    """Return files, of which some are an earlier one that has grown."""
    lines = {}
    for number in range(5):
        lines = lines if chance.random() < 0.5 else {}
        for each in (100 + number, *chance.sample(range(1, 6), 3)):
            end = MARCH_1 + chance.choice([3660, 7260])
            lines.setdefault(each, ge_line(each, slots=chance.choice([2, 2, 8]), end=end))
        yield "".join(lines.values())


def traces():
    return [
        [(run.job_id, run.amount, run.import_id) for run in traced_runs(line)]
        for line in StatementLine.objects.all()
    ]


@pytest.mark.parametrize(("files", "seed"), [(slurm_files, 0), (grid_engine_files, 1)])
@pytest.mark.full
def test_the_site_is_one_that_loaded_the_other_files_only(file, monkeypatch, files, seed):
    monkeypatch.setattr("accounting.imports.replaying.RECORDS_AT_ONCE", 8)
    chance = random.Random(seed)
    paths = [file(text) for text in files(chance)]
    order = chance.sample(paths, 3)
    expected = [site_of(path for path in paths if path not in order[: count + 1]) for count in range(3)]
    entries = {path: loaded(path) for path in paths}
    rate(1), fund("geo", {"c": 100}), fund("bio", {"c": 100})
    close("2026-03", force=True)
    billed = traces()
    for path, site in zip(order, expected, strict=True):
        withdraw(entry=entries[path])
        assert stored() == site
        assert not Run.objects.exclude(imported_by__status="finished")
    assert disagreements() == []
    assert billed and traces() == billed


@pytest.mark.both
def test_what_a_later_dump_told_and_lost_by_holds_again():
    paths = [SLURM / "late/sacct-all.txt", SLURM / "early/sacct-narrow.txt"]
    expected = site_of(paths[1:])
    first, *_ = map(loaded, paths)
    withdraw(entry=first)
    assert stored() == expected


def test_a_loadleveler_step_gets_its_end_back_when_a_wrong_dispatch_goes(file):
    listings = [llq(), llq(dispatch_time=at("10:30")), llq(status="Completed", completion_date=at("11:00"))]
    paths = [file(text) for text in listings]
    expected = site_of(paths[::2])
    _, wrong, _ = map(loaded, paths)
    withdraw(entry=wrong)
    assert stored() == expected
    assert Run.objects.get().elapsed == 3600
