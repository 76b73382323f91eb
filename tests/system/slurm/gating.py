"""Runs inside the Slurm sandbox: submits jobs through `job_submit.lua`, and writes down what Slurm says."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import django

from tests.system.slurm.mishaps import wait_until
from tests.system.slurm.scenario import accounted, has_settled, slurm, submit


def attempt(user, *command):
    """Return what a user is told on standard error, and the job's id or None if it is refused."""
    result = subprocess.run(["as-user", user, *command], capture_output=True, text=True, check=False)
    return result.stderr, None if result.returncode else result.stdout.strip() or "done"


def sbatch(user, *options):
    return attempt(user, "sbatch", "--parsable", "-t1", *options, "--wrap", "true")


def state(job):
    return slurm("squeue", "-tall", "-hj", job, "-o%T %r")


def runs(user, *options):
    told, job = sbatch(user, *options)
    if job:
        wait_until(lambda: state(job).startswith("COMPLETED"))
    return told if job is None else "ran"


def approve_a_request():
    from django.contrib.auth.models import Group, User

    from accounting.access.granting import appoint
    from accounting.billing.requests.asking import ask
    from accounting.billing.requests.deciding import approve
    from accounting.models import GroupLeader, GroupRequest

    leader, clerk = User.objects.create_user("alice"), User.objects.create_user("clerk")
    appoint(leader=GroupLeader(user=leader, group="physics"))
    clerk.groups.add(Group.objects.get(name="Finance"))
    asked = GroupRequest(group="physics", kind="allocation", reason="A deadline", amount=50, unit="su")
    asked.queue, asked.first_date = "batch", date(2020, 1, 1)
    approve(ask(asked, user=leader), who=clerk)


def play(folder):
    from tests.billing.issued import must, run
    from tests.imports.support import load

    slurm("sacctmgr", "-i", "add", "qos", "long", "GrpJobs=4")
    slurm("sacctmgr", "-i", "modify", "user", "dave", "set", "qos+=long")
    slurm("sacctmgr", "-i", "add", "qos", "low")
    slurm("sacctmgr", "-i", "modify", "user", "bob", "set", "qos=low")
    submit("alice", 2, "-n8")
    wait_until(lambda: len(accounted("State")) == 1 and has_settled())
    (folder / "jobs").write_text(slurm("sacct", "-aDP", "-S", "now-1hours", "-o", "ALL") + "\n")
    load(folder / "jobs")
    since = "--from=2020-01-01"
    must("setrate", "--resource=core", "--price=1", since)
    must("setrate", "--resource=core", "--price=0", "--queue=scavenge", since)
    must("allocate", "physics", "--amount=100", "--qos=low", since)
    must("allocate", "physics", "--amount=0.001", "--queue=batch", since)
    must("allocate", "physics", "--amount=100", "--queue=gpu", since)
    must("allocate", "chemistry", "--amount=5000", "--unit=money", since)

    must("slurmlimits", "--lua=/etc/slurm/job_submit.lua")
    facts = {"without_a_file": runs("alice")}
    _, waiting = sbatch("dave", "--hold")
    facts["spared"] = run("slurmlimits", "--all-groups", "--ask-at=help@example.org", "--apply")[2]
    facts["cpu"], facts["gpu"] = runs("alice"), runs("alice", "-pgpu", "--gres=gpu:a100:1")
    facts["free"], facts["money"] = runs("dave", "-pscavenge"), runs("carol")
    facts["other_account"], facts["stranger"] = runs("erin", "-APhysics"), runs("carol", "-Aphysics")
    facts["only_qos"] = runs("bob")
    facts["srun"] = attempt("alice", "srun", "true")
    _, job = sbatch("alice", "-pbatch,gpu", "--hold")
    facts["listed"] = slurm("squeue", "-hj", job, "-o%P")
    facts["moved"] = attempt("alice", "scontrol", "update", f"job={job}", "partition=batch")
    facts["renamed"] = attempt("alice", "scontrol", "update", f"job={job}", "name=other")
    approve_a_request()
    facts["approved"] = runs("alice")

    must("slurmlimits", "--check-time", "--apply")
    asked = (["-t600", "-n10"], ["-t600", "-n11"], ["-t600", "-N2", "--ntasks-per-node=3", "--array=1-2"])
    facts["timed"] = [bool(sbatch("alice", "-pgpu,batch", "--hold", *each)[1]) for each in asked]
    facts["extended"] = [
        attempt("alice", "scontrol", "update", f"job={job}", f"numcpus={each}") for each in (2, 6001)
    ]

    # With a GrpJobs in its QOS, the free partition is out of a hold's reach.
    slurm("sacctmgr", "-i", "add", "qos", "unheld", "GrpJobs=1000")
    wait_until(lambda: "QOS=unheld" in slurm("scontrol", "show", "assoc_mgr", "flags=qos"))
    slurm("scontrol", "update", "partition=scavenge", "qos=unheld")
    must("slurmlimits", "--no-all-groups", "--apply")
    _, defeating = sbatch("dave", "--hold", "--qos=long")
    facts["reported"] = run("slurmlimits", "--opt-in=cfd", "--apply")[2]
    wait_until(lambda: "GrpJobs=0(" in slurm("scontrol", "show", "assoc_mgr", "flags=assoc"))
    slurm("scontrol", "release", f"{waiting},{defeating}")
    wait_until(lambda: state(defeating).startswith("COMPLETED"))
    facts["free_while_held"] = runs("dave", "-pscavenge")
    wait_until(lambda: state(waiting) != "PENDING None")
    facts["waiting"] = state(waiting)
    log = Path("/srv/orion/log/slurmctld.log").read_text()
    facts["log"] = [line for line in log.splitlines() if "hpcreport:" in line]
    return facts


if __name__ == "__main__":
    django.setup()
    result = Path(sys.argv[1])
    result.write_text(json.dumps(play(result.parent)))
