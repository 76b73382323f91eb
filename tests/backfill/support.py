import csv
import io
import json

from django.core.management import call_command

from tests.imports.support import SLURM

with (SLURM / "COMMANDS.tsv").open() as commands:
    TIMES = {row["file"]: row["capture_time"] for row in csv.DictReader(commands, delimiter="\t")}


def report(*options):
    out = io.StringIO()
    call_command("backfillreport", "--format", "json", *options, stdout=out, stderr=io.StringIO())
    return json.loads(out.getvalue())
