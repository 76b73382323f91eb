import re

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import QuerySet

from accounting.billing.reconciling import disagreements
from accounting.imports import sightings
from accounting.models import CostCentre, FullName, Funding, Import, Sighting
from tests.billing.issued import must, run
from tests.billing.support import billed, close, fund, job, rate
from tests.imports.support import GRID_ENGINE, SLURM, load, sacct, usage

pytestmark = pytest.mark.django_db
PERSON = re.compile(r"\balice\b|Alice Synthetic|a\.s@example")


def traces():
    found = {
        model.__name__
        for model in apps.get_models()
        if model._meta.managed and PERSON.search(str(list(QuerySet(model).values_list())))
    }
    return found | {
        "Sighting"
        for each in Sighting.objects.all()
        if PERSON.search(str(sightings.unpack(each.packed).rows()))
    }


def load_named(path, *options):
    cluster = "ge" if path.parent == GRID_ENGINE else "slurm"
    assert not load(path, f"--cluster={cluster}", *options).counts["refused"]


@pytest.mark.full
@pytest.mark.both
def test_a_person_is_forgotten_and_every_figure_stays(file):
    own = job(900, "2026-09-02T00:00", 10, User="alice", Account="alice", JobName="for Alice Synthetic")
    files = [
        *(
            SLURM / name
            for name in ("early/sacct-all.txt", "late/sacct.json.gz", "series/00-scontrol-job.txt.gz")
        ),
        *(SLURM / "late/sacct-all.txt", SLURM / "early/sacct-narrow.txt", GRID_ENGINE / "accounting"),
        file(sacct(own | {"JobName": "/home/alice/x"}, own | {"JobID": 901, "NCPUS": "many"})),
    ]
    for path in (*files[:-1], file(sacct(own)), files[-1]):
        load_named(path)
    FullName.objects.create(login="alice", name="Alice Synthetic", email="a.s@example.org")
    User.objects.create_user("alice", "a.s@example.org")
    rate(100), fund("alice", {"own": 100}), fund("physics", {"lab": 100})
    Funding.objects.create(
        group="physics", user="alice", cost_centre=CostCentre.objects.get(code="own"), first_date="2026-01-01"
    )
    close("2026-09", force=True)
    before, amounts, places = usage("user", "period"), billed("code"), traces()
    assert {
        "Owner",
        "SlurmJob",
        "RecordVersion",
        "RejectedLine",
        "Closing",
        "StatementLine",
        "Plan",
    } <= places

    assert (must("forgetperson", "alice", "--dry-run").endswith("stored.\n"), traces()) == (True, places)
    pseudonym = must("forgetperson", "alice").split()[-1].rstrip(".")
    renamed = {
        (pseudonym if user == "alice" else user, month): used for (user, month), used in before.items()
    }
    assert (traces(), usage("user", "period"), disagreements()) == (set(), renamed, [])

    for path in files:
        load_named(path, *["--observed-at=2026-11-01T00:00"] * ("sacct-all" not in path.name))
    load_named(file(sacct(own | {"JobName": "alice"}))), must("withdrawimport", Import.objects.first().pk)
    assert "has been forgotten" in run("loadnames", file("alice,Alice,Synthetic\n"))[2]
    must("correct", "--reason=Nothing")
    assert (traces(), billed("code"), disagreements()) == (set(), amounts, [])
    assert pseudonym in must("forgetperson", "alice")
    assert "nearest is 'bob'" in run("forgetperson", "bobb")[2]
