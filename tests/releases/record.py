"""Usage: python -m tests.releases.record CHECKOUT NUMBER

Records what the release in CHECKOUT offers and writes, as the folder NUMBER beside this file. The jobs are
synthetic. The release closes January and February, is backed up, and then closes March for comparison.
Format 1 was recorded before `fill_policy`, `fill_people` and `MISCOUNTED` were added.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.imports.support import MARCH_1, SAMPLES, SLURM, ge_line, sacct
from tests.support.servers import dump, mariadb
from tests.support.site import Site
from tests.system.support import column

HERE = Path(__file__).parent
DAY = 86400
RULES = """
Policy.objects.create(outcome="failed", share=50, first_date="2026-01-01")
GroupAlias.objects.create(name="rocks", group="geo")
Waiver.objects.create(run=Run.objects.get(job_id="7", cluster__name="ge"), reason="A node failed")
centre = CostCentre.objects.get(code="0100")
ManualEntry.objects.create(cost_centre=centre, entry_date="2026-02-03", amount=-5, reason="Goodwill")
Budget.objects.create(group="geo", first_date="2026-01-01", last_date="2026-12-31", limit=500)
"""
PEOPLE = """
from accounting.tokens.operations import issue_token
from django.contrib.auth.models import Group, Permission
def user(name, role=None):
    found = User.objects.create_user(name, is_staff=True)
    found.groups.set(Group.objects.filter(name=role))
    return found
script = user("script")
script.user_permissions.add(Permission.objects.get(codename="view_dailyusage"))
issue_token(user=script, name="nightly")
GroupLeader.objects.create(user=user("leader", "Group leader"), group="geo")
DirectoryAccount.objects.create(user=user("clerk", "Finance"), source="ldap", subject="clerk")
"""
# By cluster, the files that 0.2.0 counted wrongly.
MISCOUNTED = {
    "released": [SAMPLES / "pbs/synthetic/released-nodes.log"],
    "compound": [SAMPLES / "lsf/compound-gpus.acct"],
    "truncated": [SLURM / f"synthetic/truncated-{month}.txt" for month in ("february", "january")],
    "requeued": [SLURM / f"synthetic/requeued-{which}-dump.txt" for which in ("first", "second")],
    "forged": [SLURM / "synthetic/record-in-a-name.txt"],
}
FUNDING = """group,cost_centre,share,from
geo,0100,70,2026-01-01
geo,0200,30,2026-01-01
bio,0200,100,2026-01-01
bio,0300,100,2026-02-15
phys,0100,100,2026-01-01
chem,0200,100,2026-01-01
lab,0300,100,2026-01-01
"""


def grid_engine(numbers):
    def line(n):
        start = MARCH_1 - 59 * DAY + n * 125_003
        kind = {"group": ["geo", "bio", "rocks"][n % 3], "slots": n % 5 + 1, "exit": int(n % 7 == 3)}
        return ge_line(n, submit=start - 60 * n, start=start, end=start + 7919 * (n % 23 + 1), **kind)

    return "".join(map(line, numbers))


def slurm():
    rows = [
        {"JobID": 100 + month, "NCPUS": 8, "AllocTRES": "cpu=8,gres/gpu=2,gres/gpu:a100=2,mem=16G,node=1"}
        | {
            name: f"2026-0{month}-10T{hour}:00:00"
            for name, hour in (("Submit", 10), ("Start", 11), ("End", 12))
        }
        for month in (1, 2, 3)
    ]
    return sacct(*rows)


def fill_policy(site):
    for command in (
        "setweights --cluster=orion --core=1 --memory=0.25 --gpu=A100=30 --gpu=10 --combine=max",
        "setrate --resource=unit --price=0.02 --cluster=orion",
        "setrate --resource=gpu --price=0.8 --gpu-type=A100",
        "allocate geo --amount=15",
        "allocate --cost-centre=0200 --amount=3 --unit=money",
    ):
        site.run(*command.split(), "--from=2026-01-01")


def fill_people(site, write):
    site.run("loadorganization", write("organization.csv", "group,org1,org2\ngeo,SCI,EARTH\nbio,SCI,LIFE\n"))
    site.run("loadnames", write("names.csv", "login,name\ngeo,Geology\n"))
    site.run("shell", "-c", PEOPLE)


def fill(site):
    def write(name, text):
        (site.folder / name).write_text(text)
        return name

    site.run("migrate")
    site.run("loadaccounting", "--cluster=ge", write("accounting", grid_engine(range(5, 60))))
    site.run("loadaccounting", "--cluster=orion", write("sacct.txt", slurm()))
    for cluster, paths in MISCOUNTED.items():
        site.run("loadaccounting", f"--cluster={cluster}", "--timezone=UTC", *paths)
    site.run("setcapacity", "ge", "--cores=64", "--from=2026-01-01")
    for resource, price, first in [
        ("core", "0.05", "01-01"),
        ("core", "0.07", "02-10"),
        ("gpu", "0.45", "01-01"),
    ]:
        site.run("setrate", f"--resource={resource}", f"--price={price}", f"--from=2026-{first}")
    site.run("loadfunding", write("funding.csv", FUNDING))
    site.run("shell", "-c", RULES)
    fill_policy(site), fill_people(site, write)
    site.run("closeperiod", "2026-01", "--force")
    # Late jobs of January: one lot for February's closing to adjust, and one for March's.
    site.run("loadaccounting", "--cluster=ge", write("late", grid_engine([3, 4])))
    site.run("closeperiod", "2026-02", "--force")
    (
        site.run("waive", "9", "--cluster=ge", "--reason=A slow disk"),
        site.run("correct", "--reason=As agreed", "--force"),
    )
    site.run("loadaccounting", "--cluster=ge", write("later", grid_engine([1, 2])))


def record(checkout, folder):
    def keep(name, content):
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    program = [sys.executable, checkout / "manage.py"]
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, mariadb() as server:
        site = Site(Path(scratch), program)
        fill(site)
        site.run("backup", "backup.zip")
        shutil.copy(site.folder / "backup.zip", folder)
        column(site, f"VACUUM INTO '{scratch}/copy'")
        keep("hpcreport.sqlite3", (site.folder / "copy").read_bytes())
        site.run("closeperiod", "2026-03", "--force")
        keep("statements.json", site.run("statements", "--period=2026", "--format=json").stdout.encode())

        fill(Site(Path(scratch), program, DATABASE_URL=(url := server.create_database("site"))))
        keep("mariadb.sql", dump(url))

        old = site.environment | {"PYTHONPATH": str(checkout), "DJANGO_SETTINGS_MODULE": "hpcreport.settings"}
        keep("interface.json", subprocess.check_output([sys.executable, HERE / "interface.py"], env=old))


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve(), HERE / sys.argv[2])
