"""Limits in Slurm, against a stand-in for sacctmgr that keeps its associations in a file."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from accounting.models import GroupAlias, Import, LimitChange, LimitedGroup
from accounting.tasks import update_slurm_limits
from tests.billing.issued import run
from tests.billing.support import allocate, job, rate
from tests.imports.support import ge_line, load, sacct

pytestmark = pytest.mark.django_db
SACCTMGR = """
import json
accounts = json.load(open({path!r}))
if "qos" in sys.argv:
    print("normal|\\nlow|50\\nlong|4\\nclosed|0" if "low" in accounts else "normal|")
elif "show" in sys.argv:
    for name, (parent, limit) in accounts.items():
        print(f"{{name}}||{{parent}}|{{limit}}\\n{{name}}|user1||")
else:
    limit = sys.argv[-1].removeprefix("GrpJobs=")
    accounts[sys.argv[5].removeprefix("name=")][1] = "" if limit == "-1" else limit
    json.dump(accounts, open({path!r}, "w"))
"""


@pytest.fixture
def slurm(file, program):
    """Let geo use 10 units. Return a function that sets accounts as (parent, limit) and lists the limited."""
    load(
        file(sacct(job(1, "2026-03-02T00:00", 10), job(2, "2026-03-02T00:00", 1, Account="bio"))),
        "--cluster=orion",
    )
    LimitedGroup.objects.create(group="geo")
    path = file(json.dumps({"root": ["", ""], "geo": ["root", ""], "bio": ["root", ""]}))
    program("sacctmgr", SACCTMGR.format(path=str(path)))

    def limits(**changes):
        path.write_text(json.dumps(accounts := json.loads(path.read_text()) | changes))
        return {name: limit for name, (_, limit) in accounts.items() if limit}

    return limits


@pytest.mark.both
def test_it_prints_then_holds_and_releases_each_account_of_the_group(slurm):
    allocate(10, group="geo"), GroupAlias.objects.create(name="geo2", group="geo"), slurm(geo2=["root", ""])
    assert run("slurmlimits")[1].splitlines() == [
        f"sacctmgr -i modify account where name={name} cluster=orion set GrpJobs=0"
        for name in ("geo", "geo2")
    ]
    assert (slurm(), LimitChange.objects.count()) == ({}, 0)

    update_slurm_limits()
    assert (slurm(), run("slurmlimits", "--apply")) == ({"geo": "0", "geo2": "0"}, (0, "", ""))
    allocate(1, group="geo"), run("slurmlimits", "--apply")
    assert slurm() == {}
    assert (
        list(LimitChange.objects.values_list("action", "succeeded"))
        == [("release", True)] * 2 + [("hold", True)] * 2
    )


def test_what_counts_as_left(slurm, file):
    allocate(100, group="geo", last="2026-06-30"), allocate(100, group="geo", unit="money", covers="storage")
    allocate("0.05", group="geo")
    assert run("slurmlimits")[1] == ""
    load(file(ge_line(start=1783000000, end=1783000100)), "--cluster=ge")
    assert "GrpJobs=0" in run("slurmlimits")[1]


@pytest.mark.parametrize("accounts", [{"geo": ["root", "50"]}, {"geo": ["root", "0"]}, {"bio": ["geo", ""]}])
def test_it_leaves_others_limits_and_accounts_alone(slurm, accounts):
    before = slurm(**accounts)
    assert run("slurmlimits", "--apply")[:2] == (0, "")
    allocate(100, group="geo"), run("slurmlimits", "--apply")
    assert slurm() == before


def test_a_limit_that_was_changed_since_is_no_longer_ours(slurm):
    run("slurmlimits", "--apply"), slurm(geo=["root", "5"])
    run("slurmlimits", "--opt-out=geo", "--apply")
    assert (slurm(), LimitChange.objects.first().action) == ({"geo": "5"}, "disown")


def test_a_hold_closes_nothing_that_is_free_or_covered(slurm, program):
    def applied():
        return run("slurmlimits", "--apply")[2]

    rate(1), rate(0, qos="low")
    assert "it would also hold jobs with QOS low, which are free" in applied() and not slurm()
    # From here on, the stand-in has QOS with limits of their own.
    slurm(low=["root", ""])
    assert (applied(), slurm()) == (
        "QOS long has GrpJobs=4 of its own, which defeats GrpJobs=0 on orion: a held group's jobs with that "
        "QOS still start, and so do those of any partition that has it.\n",
        {"geo": "0"},
    )
    rate(0, queue="scavenge")
    assert "jobs in queue scavenge with any QOS but low, which are free" in applied() and not slurm()
    lines = "PartitionName=scavenge Default=NO QoS=low \nPartitionName=week Default=NO QoS=long "
    program("scontrol", f"print({lines!r})")
    assert "and so do those in partition week." in applied() and slurm() == {"geo": "0"}
    allocate(1, group="geo", queue="gpu")
    assert "Only job_submit.lua can refuse the others" in applied() and not slurm()


def test_stale_data_changes_nothing(slurm):
    Import.objects.update(finished_at=timezone.now() - timedelta(hours=25))
    status, out, err = run("slurmlimits", "--apply")
    assert (status, out, "stale" in err, slurm()) == (1, "", True, {})


@pytest.mark.parametrize("account", ["root", "ALL", "all"])
def test_a_name_that_stands_for_every_account_is_never_held(file, account):
    load(file(sacct(job(1, "2026-03-02T00:00", 10, Account=account))), "--cluster=orion")
    status, out, err = run("slurmlimits", f"--opt-in={account}")
    assert (status, out) == (0, "")
    assert f"{account} is not held back, since that name stands for every account" in err
