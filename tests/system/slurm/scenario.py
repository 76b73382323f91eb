"""Runs inside the Slurm sandbox: submits jobs while Celery collects them, and writes down what Slurm says.

`orion` is collected by commands and `orion-rest` through slurmrestd. One site may not have the same runs
twice, so slurmrestd's accounting goes to a copy of it. The result goes to the file named.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

import django
from django.db import connection
from django.utils import timezone

from tests.support import servers
from tests.support.processes import ROOT, background

FORGED_NAME = (
    "x\nJobID|User|Account|State|Submit|Start|End|ElapsedRaw|NCPUS\n"
    "999|carol|chemistry|COMPLETED|1790000000|1790000000|1790003600|3600|64"
)
FORGED_WAITING = "x\nJOBID|USER|ST\n998|carol|PD"
# These run at every tick; the other kinds once.
FREQUENT = ("sacct", "squeue", "slurmrestd-queue")
# Each look starts a program or a query.
PAUSE = 0.4
APART = "slurmrestd-accounting"


def slurm(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def submit(user, seconds, *options):
    return slurm("as-user", user, "sbatch", "--parsable", "-t1", *options, "--wrap", f"sleep {seconds}")


def accounted(fields):
    lines = slurm("sacct", "-aDXPn", "-S", "now-1hours", "-o", fields).splitlines()
    return [line.split("|") for line in lines]


def shown(page, program):
    """Return the output of the command for that program that a page of the manual shows."""
    pattern = rf"^(?:format=.*\n)?SLURM_TIME_FORMAT=%s {program} (?:.*\\\n)*.*"
    command = re.search(pattern, (ROOT / page).read_text(), re.MULTILINE)[0]
    return slurm("sh", "-c", command.partition("| hpcreport")[0]) + "\n"


def has_settled():
    return not slurm("squeue", "-h") and not {"RUNNING", "PENDING"} & {
        state for (state,) in accounted("State")
    }


def celery(*arguments):
    return background([sys.executable, "-m", "celery", "-A", "hpcreport", *arguments], cwd=ROOT)


class Scenario:
    def __init__(self, folder):
        from accounting.models import Run, Source
        from scheduler.models import Cluster
        from scheduler.registry import COLLECTORS

        self.runs, self.sources, self.facts = Run.objects, Source.objects, {}
        (folder / "token").write_text(slurm("scontrol", "token"))
        for kind in COLLECTORS:
            if kind.startswith(("sacct", "squeue", "slurm")):
                Source.objects.create(
                    name=kind,
                    kind=kind,
                    cluster=Cluster.objects.get_or_create(name="orion-rest" if "rest" in kind else "orion")[
                        0
                    ],
                    cluster_name="orion",
                    minutes=0 if kind in FREQUENT else 60,
                    first_date=timezone.localdate() - timedelta(days=2),
                    url="http://127.0.0.1:6820",
                    api_version="v0.0.38",
                    user_name="root",
                    token_file=str(folder / "token"),
                )
        connection.close()
        self.copy = shutil.copytree(os.environ["HPCREPORT_DATA_DIR"], folder / "copy")
        Source.objects.filter(kind=APART).delete()

    def in_the_copy(self, *arguments):
        return slurm("env", f"HPCREPORT_DATA_DIR={self.copy}", sys.executable, ROOT / "manage.py", *arguments)

    def collected(self, worker, names=FREQUENT):
        """Wait until each of these sources has reported on the present, or failed."""
        moment = timezone.now()
        waiting = self.sources.filter(name__in=names, failures=0).exclude(reported_until__gt=moment)
        worker.wait_until(lambda: not waiting.exists(), pause=PAUSE)

    def play(self):
        slurm("scontrol", "update", "node=cn04", "state=down", "reason=broken fan")
        with celery("beat") as beat:
            with celery("worker", "--concurrency=2") as worker:
                self.before_the_outage(worker)
            self.facts["runs_before_outage"] = self.runs.filter(cluster__name="orion").count()
            self.during_the_outage()
            beat.wait_until(has_settled, pause=PAUSE)
            self.facts["runs_after_outage"] = self.runs.filter(cluster__name="orion").count()
            with celery("worker", "--concurrency=2") as worker:
                self.collected(worker)
                worker.wait_until(
                    lambda: not self.sources.filter(succeeded_at=None, failures=0).exists(), pause=PAUSE
                )
        self.in_the_copy("collect", APART)
        self.facts["rest_report"] = self.in_the_copy("usagereport", "--interval=total", "--format=json")
        self.facts["jobs"] = accounted("JobIDRaw,State,NodeList")
        self.facts["dumps"] = {
            page: shown(page, "sacct") for page in ("README.md", "docs/operators/slurm.md")
        }
        totals = Counter()
        for account, seconds in accounted("Account,CPUTimeRAW"):
            totals[account] += int(seconds)
        return {**self.facts, "core_seconds": totals}

    def before_the_outage(self, worker):
        """Leave one job running on all nodes, and one that backfill has planned behind it."""
        submit("alice", 1, "-n4", "-J", FORGED_NAME)
        submit("carol", 1, "--array=1-3", "-n2")
        self.blocker = submit("bob", 300, "-N3", "--exclusive", "-A", "cfd", "-t5")
        worker.wait_until(lambda: slurm("squeue", "-hj", self.blocker, "-o%T") == "RUNNING", pause=PAUSE)
        planned = submit("dave", 2, "-N2", "--exclusive", "-J", FORGED_WAITING)
        worker.wait_until(lambda: slurm("squeue", "-hj", planned, "-o%Y") != "(null)", pause=PAUSE)
        self.facts["planned"] = {"job_id": planned, "nodes": slurm("squeue", "-hj", planned, "-o%Y")}
        self.facts["queue"] = shown("docs/operators/backfill.md", "squeue")
        self.collected(worker)
        self.in_the_copy("collect", APART)

    def during_the_outage(self):
        # The requeue leaves a record that only `sacct -D` shows.
        slurm("scontrol", "requeuehold", self.blocker)
        submit("erin", 2, "-p", "gpu", "--gres=gpu:2", "-n8")
        submit("alice", 1, "-n3")
        time.sleep(2)
        slurm("scancel", self.blocker)


if __name__ == "__main__":
    result = Path(sys.argv[1])
    with servers.redis() as os.environ["HPCREPORT_BROKER_URL"]:
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.quick_beat"
        django.setup()
        result.write_text(json.dumps(Scenario(result.parent).play()))
