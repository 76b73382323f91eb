"""The parts of `centre.py`, `gate.py` and `storage.py` that run inside their sites."""

import io
import time
from datetime import date, timedelta

from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from accounting import models
from accounting.billing.closing import close_month, parse_month
from accounting.billing.operations import set_weights
from accounting.common import memo
from accounting.usage.operations import set_capacity


def set_up_centre(first, groups):
    """Give each group two cost centres, a budget, an award and a place in the organization."""
    day = {"first_date": date.fromisoformat(first)}
    last = {"last_date": date(timezone.localdate().year + 1, 12, 31)}
    set_capacity(cluster_name="default", queue="", cores=2_000, gpus=0, availability="1", **day)
    set_weights(core="1", minimum_seconds=60, **day), set_weights(queue="long.q", factor="0.5", **day)
    models.Rate.objects.create(resource="unit", price="0.05", **day)
    schools = [models.OrgUnit.objects.create(code=f"school{n}") for n in range(8)]
    units = [models.OrgUnit.objects.create(code=f"dept{n}", parent=schools[n % 8]) for n in range(80)]
    centres = [models.CostCentre.objects.create(code=n, email="a@example.org") for n in range(2 * groups)]
    for number in range(groups):
        own = {"group": f"group{number}", **day}
        for centre, share in zip(centres[2 * number :], (60, 40), strict=False):
            centre.funding.create(share=share, **own)
        models.Budget.objects.create(limit=400 + 2 * number, **own, **last)
        models.Allocation.objects.create(amount=5_000 + 20 * number, **own, **last)
        models.Placement.objects.create(unit=units[number % 80], **own)


def set_up_gate(accounts, groups):
    """Give each group its accounts, two pools, a payer and a limit. Every tenth payer has prepaid."""
    day = {"first_date": timezone.localdate() - timedelta(days=91)}
    set_weights(core="1", memory="0.25", gpu_types={"a100": "20", "t4": "5"}, gpu="5", combine="max", **day)
    set_weights(qos="high", factor="2", **day), set_weights(qos="low", factor="0.5", **day)
    for queue, price in (("", "0.05"), ("bigmem", "0.08"), ("scavenge", "0")):
        models.Rate.objects.create(resource="unit", queue=queue, price=price, **day)
    models.GroupAlias.objects.bulk_create(
        models.GroupAlias(name=f"account{n}", group=f"group{n % groups}") for n in range(accounts)
    )
    for number in range(groups):
        own, centre = {"group": f"group{number}", **day}, models.CostCentre.objects.create(code=number)
        centre.funding.create(**own)
        for queue, amount in (("batch", 100 + number), ("gpu", 900 - number)):
            models.Allocation.objects.create(amount=amount, queue=queue, **own)
        models.Budget.objects.create(limit=20 + number, is_limit=True, last_date=date(2100, 1, 1), **own)
        if number % 10 == 0:
            centre.allocations.create(amount=50, unit="money", prepaid=True, **day)


def close(months):
    for month in months:
        close_month(month=parse_month(month), now=timezone.now())


def _client(name):
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.get_or_create(username=name, is_staff=True, is_superuser=True)[0])
    return client


def sessions(count):
    return [_client(f"client{number}").cookies["sessionid"].value for number in range(count)]


def time_reports(commands, year):
    """Return each command's time for a year with no kept result, and again: the best of three each."""

    def seconds(command):
        started = time.perf_counter()
        call_command(command, f"--period={year}", "--format=json", stdout=io.StringIO(), stderr=io.StringIO())
        return time.perf_counter() - started

    def pair(command):
        memo.forget_all()
        return seconds(command), seconds(command)

    best = [list(map(min, zip(*(pair(command) for _ in range(3)), strict=True))) for command in commands]
    return dict(zip(("cold", "warm"), zip(*best, strict=True), strict=True))
