"""A centre that is set up by its commands alone, with synthetic jobs."""

import csv
import io
import json
from collections import Counter
from decimal import Decimal
from itertools import count

from tests.billing.issued import must, run
from tests.billing.support import job
from tests.imports.support import load, sacct

_numbers = count(1)


def used(day, core_hours, group="geo", *, gpus="", **more):
    """A job of ten hours on a day of 2026. `gpus` is such as `a100=2`, or `=2` for no type."""
    kind, _, number = gpus.partition("=")
    held = f",gres/gpu={number}" * bool(gpus) + f",gres/gpu:{gpus}" * bool(kind)
    resources = f"cpu={core_hours // 10},mem=1G,node=1{held}"
    return job(
        next(_numbers), f"2026-{day}T08:00", 10, core_hours // 10, Account=group, AllocTRES=resources, **more
    )


def ran(file, *jobs):
    assert load(file(sacct(*jobs))).status == 0


def setrate(resource, price, *options, first="2026-01-01"):
    return must("setrate", f"--resource={resource}", f"--price={price}", f"--from={first}", *options)


def allocate(amount, *options, first="2026-01-01"):
    return must("allocate", f"--amount={amount}", f"--from={first}", *options)


def funded(file, *rows):
    """Each row has a group and its cost centre, and then perhaps share, first day, class and end."""
    defaults = ["", "", "100", "2026-01-01", "", ""]
    cells = (row.split(",") for row in rows)
    lines = [",".join([*own, *defaults[len(own) :]]) for own in cells]
    must("loadfunding", file("\n".join(["group,cost_centre,share,from,rate_class,cost_centre_ends", *lines])))


def preview(month):
    return json.loads(run("closeperiod", f"2026-{month}", "--dry-run", "--json")[1])


def refusals(month):
    return " ".join(preview(month)["refusals"])


def totals(document):
    return {each["cost_centre"]: each["total"] for each in document["statements"]}


def lines(document, *names):
    """The named fields of each line, by cost centre."""
    return {
        each["cost_centre"]: [tuple(line.get(name) for name in names) for line in each["lines"]]
        for each in document["statements"]
    }


def close(month, *options):
    return json.loads(must("closeperiod", f"2026-{month}", "--json", *options))


def correct(*options, reason="Corrected"):
    return json.loads(must("correct", f"--reason={reason}", "--json", *options))


def ledger():
    """What all statements have debited to each account, less what they have credited."""
    net = Counter()
    for row in csv.DictReader(io.StringIO(must("statements", "--period=2026", "--format=journal"))):
        net[row["account"]] += Decimal(row["debit"]) - Decimal(row["credit"])
    return {account: str(amount) for account, amount in net.items() if amount}
