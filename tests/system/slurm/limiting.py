"""Runs inside the Slurm sandbox: takes its billing weights, lets a group run out, and tops it up."""

import json
import sys
import time
from pathlib import Path

import django

from scheduler.slurm.weights import COMMANDS
from tests.system.slurm.mishaps import wait_until
from tests.system.slurm.scenario import accounted, has_settled, slurm, submit


def play(folder):
    from tests.billing.issued import must
    from tests.imports.support import load, report

    def state(job):
        return slurm("squeue", "-tall", "-hj", job, "-o%T %r")

    slurm("sacctmgr", "-i", "add", "qos", "double", "UsageFactor=2")
    slurm("sacctmgr", "-i", "modify", "user", "bob", "set", "qos+=double")
    wait_until(lambda: "QOS=double" in slurm("scontrol", "show", "assoc_mgr", "flags=qos"))
    submit("alice", 3, "-n3", "--mem=7G"), submit("carol", 3, "-n1", "--mem=30G")
    submit("erin", 3, "-p", "gpu", "--gres=gpu:a100:2", "-n8", "--mem=20G")
    submit("dave", 3, "-p", "typed", "--gres=gpu:a100:1,gpu:T4:3", "-n2", "--mem=20G")
    submit("bob", 3, "-p", "shared", "--gres=shard:2", "-n2", "--mem=1G", "--qos=double")
    wait_until(lambda: len(accounted("State")) == 5 and has_settled())
    (folder / "jobs").write_text(slurm("sacct", "-aDP", "-S", "now-1hours", "-o", "ALL") + "\n")
    load(folder / "jobs")
    (folder / "nodes").write_text(slurm("scontrol", "show", "node") + "\n")
    load(folder / "nodes", "--cluster=orion")
    (folder / "weights").write_text(slurm("sh", "-c", COMMANDS))
    must("setweights", "--cluster=orion", "--from=2020-01-01", "--from-slurm", folder / "weights")
    facts = {
        "users": {row["user"]: row for row in report("--measure=units", "--by=user", "--interval=total")},
        "jobs": accounted("User,ElapsedRaw,AllocTRES%200"),
    }

    running = submit("alice", 50)
    wait_until(lambda: state(running).startswith("RUNNING"))
    must("allocate", "physics", "--amount=0.001", "--from=2020-01-01")
    must("slurmlimits", "--opt-in=physics", "--apply")
    # slurmdbd tells the controller a moment later.
    wait_until(lambda: "GrpJobs=0(" in slurm("scontrol", "show", "assoc_mgr", "flags=assoc"))
    held, other = submit("alice", 1), submit("carol", 1)
    wait_until(lambda: state(other).startswith("COMPLETED"))
    time.sleep(1)
    facts["stopped"] = [state(running), state(held)]
    must("allocate", "physics", "--amount=1000", "--from=2020-01-01")
    must("slurmlimits", "--apply")
    wait_until(lambda: not state(held).startswith("PENDING"))
    facts["topped_up"] = state(held)
    slurm("scancel", running)
    return facts


if __name__ == "__main__":
    django.setup()
    result = Path(sys.argv[1])
    result.write_text(json.dumps(play(result.parent)))
