"""Puts rows straight into the tables that reports read."""

import io
import json
from datetime import date, datetime
from uuid import uuid4
from zoneinfo import ZoneInfo

from django.core.management import call_command
from django.db.models import F

from accounting.common.periods import Period
from accounting.models import Capacity, DailyUsage, Downtime, GroupAlias, Import, MonthlyUsage, Owner, Run
from accounting.usage.capacity.availability import Availability, Pool
from accounting.usage.models import RunBlock, UsageStamp
from accounting.usage.resources import Resource
from scheduler.models import Cluster

BERLIN = ZoneInfo("Europe/Berlin")
HOUR = 3600


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN)


def cluster(name="alpha"):
    return Cluster.objects.get_or_create(name=name)[0]


def owner(on="alpha", group="physics", user="ada", **names):
    return Owner.objects.get_or_create(cluster=cluster(on), default_group=group, user=user, **names)[0]


def usage(day, core_seconds, *, outcome="completed", runs=1, gpu_seconds=0, submitted=0, **names):
    sums = {"runs": runs, "core_seconds": core_seconds, "gpu_seconds": gpu_seconds}
    sums |= {"submitted_runs": int(bool(submitted)), "submitted_core_seconds": submitted}
    key = {"owner": owner(**names), "outcome": outcome, "held": Resource.CORE.bit}
    DailyUsage.objects.create(date=day, **key, **sums)
    month = MonthlyUsage.objects.filter(date=f"{str(day)[:7]}-01", **key)
    if not month.update(**{name: F(name) + value for name, value in sums.items()}):
        MonthlyUsage.objects.create(date=f"{str(day)[:7]}-01", **key, **sums)
    UsageStamp.objects.update_or_create(date=f"{str(day)[:7]}-01", writer=0, defaults={"mark": uuid4().hex})


def capacity(first, cores, *, on="alpha", **fields):
    return Capacity.objects.create(cluster=cluster(on), first_date=first, cores=cores, **fields)


def downtime(start, end, **fields):
    return Downtime.objects.create(
        cluster=cluster(), started_at=at(start), ended_at=end and at(end), **fields
    )


def alias(name, group, *, first=None, last=None, on=None):
    first, last = (day and date.fromisoformat(day) for day in (first, last))
    return GroupAlias.objects.create(
        name=name, group=group, first_date=first, last_date=last, cluster=on and cluster(on)
    )


def run(job_id, end, *, outcome="completed", **names):
    who = owner(**names)
    RunBlock.objects.get_or_create(id=0, earliest=at("1980-01-01"), latest=at("2100-01-01"))
    return Run.objects.create(
        id=Run.objects.count() + 1,
        cluster=who.cluster,
        owner=who,
        imported_by=Import.objects.get_or_create(file_name="jobs.txt")[0],
        line=7,
        mirror="SlurmJob",
        job_id=job_id,
        job_number=int(job_id.partition("_")[0]),
        outcome=outcome,
        ended_at=at(end),
        counted_until=at(end),
        elapsed=600,
        cores=4,
        gpus=1,
    )


def command(*arguments):
    output = io.StringIO(newline="")
    call_command(*arguments, stdout=output, stderr=io.StringIO())
    return output.getvalue()


def report(arguments=""):
    return json.loads(command("usagereport", "--format=json", *arguments.split()))


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) if keys[1:] else row[keys[0]] for row in rows]


def hours(period, *, queue="", resource="cores", now="2030-01-01"):
    availability = Availability(
        capacities=Capacity.objects.all(), downtimes=Downtime.objects.all(), zone=BERLIN, now=at(now)
    )
    return availability.seconds(Pool(cluster().pk, queue), Period.parse(period), resource) / HOUR
