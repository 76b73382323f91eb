"""Runs inside the Slurm sandbox: collects as a plain user while things go wrong, and notes the results."""

import json
import shutil
import sys
import time
from datetime import timedelta
from pathlib import Path

import django
from django.db import transaction
from django.utils import timezone

from tests.system.slurm.scenario import has_settled, slurm, submit

KINDS = ("sacct", "slurmrestd-accounting")
RUNAWAY = 5000


def wait_until(condition):
    while not condition():
        time.sleep(0.2)


def make_runaway(job):
    """Make it as if the job had started 20 days ago, and slurmdbd had never heard of its end."""
    earlier = ", ".join(
        f"time_{name} = {int(time.time()) - 20 * 86400}" for name in ("submit", "eligible", "start")
    )
    change = f"UPDATE orion_job_table SET id_job = {RUNAWAY}, state = 1, time_end = 0, {earlier}"
    slurm("mariadb", "-h127.0.0.1", "-uslurm", "slurm_acct_db", "-e", f"{change} WHERE id_job = {job}")


def slurms_core_seconds(jobs):
    return sum(map(int, slurm("sacct", "-aDXPn", "-j", jobs, "-o", "CPUTimeRAW").split()))


def play(folder):
    from accounting.imports.sources.models import sources_behind
    from accounting.models import Run, Source
    from scheduler.models import Cluster
    from tests.imports.sources.support import run

    def source(name, kind, token="token", cluster_name="orion"):
        return Source.objects.create(
            name=name,
            kind=kind,
            cluster=Cluster.objects.create(name=name),
            cluster_name=cluster_name,
            first_date=timezone.localdate() - timedelta(days=2),
            url="http://127.0.0.1:6820",
            user_name="alice",
            token_file=str(folder / token),
        )

    def result(source, now=None):
        run(source, now)
        # A late message of the controller can bring the runaway job back under its first number.
        runs = Run.objects.filter(cluster=source.cluster, job_id__in=[kept, RUNAWAY])
        return {
            "error": source.error,
            "core_seconds": sum(each.core_seconds for each in runs),
            "behind": source in sources_behind(moment=timezone.now() - timedelta(days=1)),
        }

    # MaxQueryTimeRange does not bind root.
    as_alice = "setpriv --reuid alice --regid phys --clear-groups"
    for name in ("sacct", "sacctmgr"):
        (folder / name).write_text(f'#!/bin/sh\nexec {as_alice} {shutil.which(name)} "$@"\n')
        (folder / name).chmod(0o755)
    (folder / "token").write_text(slurm("scontrol", "token", "username=alice"))
    (folder / "expired").write_text(slurm("scontrol", "token", "username=alice", "lifespan=1"))
    kept, lost = submit("alice", 2, "-n3"), submit("bob", 1, "-n4")
    wait_until(lambda: slurm("sacct", "-aXn", "-j", lost) and has_settled())
    with Path("/etc/slurm/slurm.conf").open("a") as configuration:
        configuration.write("ControlMachine=orion-head\n")

    facts = {"runaway": {}, "repaired": {}}
    for kind in KINDS:
        # Two clusters may not have the same runs, so each kind's are gone before the next begins.
        with transaction.atomic():
            make_runaway(lost)
            lost, each = RUNAWAY, source(kind, kind)
            facts["runaway"][kind] = result(each)
            slurm("sacctmgr", "-i", "show", "runawayjobs")
            facts["repaired"][kind] = result(each, timezone.now() + timedelta(minutes=15))
            transaction.set_rollback(True)
    return facts | {
        "core_seconds": slurms_core_seconds(f"{kept},{RUNAWAY}"),
        "misspelt": {
            kind: result(source(f"misspelt-{kind}", kind, cluster_name="oroin"))
            for kind in (*KINDS, "slurm-events", "slurm-associations")
        },
        "expired": result(source("expired", "slurmrestd-accounting", token="expired")),
        "queue": result(source("queue", "slurmrestd-queue")),
    }


if __name__ == "__main__":
    django.setup()
    written = Path(sys.argv[1])
    written.write_text(json.dumps(play(written.parent)))
