import csv
import io
import json
from datetime import UTC, datetime

from django.core.management import call_command

from accounting.models import Snapshot
from tests.imports.support import MARCH_1, SLURM, load

with (SLURM / "COMMANDS.tsv").open() as commands:
    TIMES = {row["file"]: row["capture_time"] for row in csv.DictReader(commands, delimiter="\t")}


def report(*options):
    out = io.StringIO()
    call_command("backfillreport", "--format", "json", *options, stdout=out, stderr=io.StringIO())
    return json.loads(out.getvalue())


def queued(number, nodes, start, end, *, running=False, partition="batch", user="ada"):
    """Return a job's line for `load_queue`. Times are minutes of 1 March."""
    place = f"RUNNING||{nodes}" if running else f"PENDING|{nodes}|"
    return f"{number}|{place}|{MARCH_1 + 60 * start}|{MARCH_1 + 60 * end}|{partition}|{user}|4"


def load_queue(file, minute, *jobs):
    header = "JOBID|STATE|SCHEDNODES|NODELIST|START_TIME|END_TIME|PARTITION|USER|CPUS"
    result = load(file("\n".join([header, *jobs, ""])), "--observed-at", MARCH_1 + 60 * minute)
    assert result.status == 0, result.messages
    return Snapshot.objects.get(observed_at=datetime.fromtimestamp(MARCH_1 + 60 * minute, UTC))
