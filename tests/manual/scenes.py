"""What each page's examples take for granted: its files, which are synthetic or samples, and its rows."""

import gzip
import shutil
from datetime import date
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.utils import timezone

from accounting.models import Budget, GroupLeader, GroupRequest, Source
from scheduler.models import Cluster
from tests.scheduler.loadleveler.support import llq, llstatus, llsummary
from tests.support.processes import ROOT

SAMPLES = ROOT / "tests/samples"
TOUR_JOBS = ROOT / "docs/examples/sacct.txt"
# A page starts where the tour ends, unless it starts before this one of the tour's commands.
STARTS_BEFORE = {
    "README.md": "loadaccounting",
    "docs/tour.md": "loadaccounting",
    "docs/operators/xdmod.md": "loadaccounting",
    "docs/finance/policy.md": "setrate",
    "docs/finance/price-list.md": "setrate",
    "docs/finance/allocations.md": "closeperiod",
}
# The file with what a scheduler's program pipes into `hpcreport`. tests/system/slurm runs those programs.
PIPED = Path("piped")
_QUEUE = "JOBID|STATE|SUBMIT_TIME|START_TIME|SCHEDNODES|PARTITION|ACCOUNT|USER|CPUS\n"


def lay_out_a_checkout(folder):
    for name in ("docs", "tests"):
        (folder / name).symlink_to(ROOT / name)


def add_users():
    """Add the superuser that `quickstart` makes, and the leader of physics."""
    User.objects.create_superuser("admin")
    leader = User.objects.create_user("ada")
    leader.groups.add(Group.objects.get(name="Group leader"))
    GroupLeader.objects.create(user=leader, group="physics")


def add_source(name):
    (folder := Path("dumps").resolve()).mkdir()
    shutil.copy(TOUR_JOBS, folder)
    settings.SOURCE_FOLDERS = [str(folder)]
    Source.objects.create(
        name=name, kind="files", cluster=Cluster.objects.get(name="orion"), path=str(folder)
    )


def set_up(page, reader):
    shutil.copy(SAMPLES / "slurm/late/sacct-all.txt", PIPED)
    match Path(page).stem:
        case "api":
            Path("accounting.gz").write_bytes(gzip.compress((SAMPLES / "gridengine/accounting").read_bytes()))
        case "backfill":
            PIPED.write_text(
                _QUEUE + "4709|PENDING|2026-03-03T08:15:00|2026-03-03T08:50:00|n01|batch|physics|ada|32\n"
            )
            reader.hpcreport(
                "loadaccounting", str(PIPED), "--cluster=orion", "--observed-at=2026-03-03T08:30"
            )
            PIPED.write_text(
                _QUEUE + "4712|PENDING|2026-04-10T11:00:00|2026-04-10T14:00:00|n02|batch|smith|dana|16\n"
            )
        case "budgets":
            Budget.objects.create(
                group="physics", first_date=date(2026, 1, 1), last_date=date(2026, 12, 31), limit=1000
            )
        case "collection":
            add_source("orion-dumps")
        case "corrections":
            reader.hpcreport("setrate", "--resource=gpu", "--price=45", "--from=2026-03-01", "--force")
            reader.hpcreport("closeperiod", "2026-02")
            reader.hpcreport("closeperiod", "2026-03")
        case "limits":
            Path("weights.txt").write_text(
                (SAMPLES / "slurm/late/scontrol-partition.txt").read_text()
                + "PriorityFlags           =\nName|UsageFactor\nnormal|1.000000\n"
            )
        case "loadleveler":
            Path("nodes.txt").write_text(llstatus())
            Path("queue.txt").write_text(llq())
            Path("history.txt").write_text(llsummary())
        case "requests":
            days = {"first_date": date(2026, 1, 1), "last_date": date(2026, 6, 30)}
            asked = {"asked_by": "ada", "asked_at": timezone.now(), "reason": "A course"}
            GroupRequest.objects.create(
                group="physics", kind="allocation", amount=500, unit="money", **days, **asked
            )
        case "storage" if "leaders" in page:
            rows = ["01,physics,3.1", "01,chemistry,1", "21,physics,6.2", "21,chemistry,1"]
            lines = "".join(f"work,2026-01-{row}\n" for row in rows)
            Path("work.csv").write_text(f"filesystem,date,group,used (TB)\n{lines}")
            reader.hpcreport("loadstorage", "work.csv")
        case "lsf":
            shutil.copy(SAMPLES / "lsf/compound-gpus.acct", "lsb.acct")
        case "pbs":
            log = SAMPLES / "pbs/synthetic/torque-rerun-without-r.log"
            reader.hpcreport("loadaccounting", str(log), "--cluster=torque")
        case "people":
            Path("people.csv").write_text("login,name,email\nada,Ada Long,ada@example.org\n")
        case "xdmod":
            shutil.copy(SAMPLES / "slurm/late/sacct-xdmod.txt", "slurm-dump.txt")
            Path("hierarchy.csv").write_text("SCI,Science,\nPHYS,Physics,SCI\n")
            Path("group-to-hierarchy.csv").write_text("physics,PHYS\n")
            Path("names.csv").write_text("alice,Alice,Example\n")
