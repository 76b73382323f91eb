"""Short ways to set billing up and read what it issued."""

import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from django.db.models import QuerySet

from accounting.billing.closing.months import close_month, parse_month
from accounting.models import (
    Allocation,
    Closing,
    CostCentre,
    Funding,
    Rate,
    SettledMonth,
    StatementLine,
    Weight,
)

LATER = datetime(2027, 6, 1, tzinfo=UTC)


def rate(price, first="2026-01-01", **scope):
    return Rate.objects.create(price=Decimal(price), first_date=date.fromisoformat(first), **scope)


def fund(group, shares, first="2026-01-01", cluster=None, project=""):
    """`shares` maps cost centres' codes to percentages."""
    identity = {
        "group": group,
        "cluster": cluster,
        "project": project,
        "first_date": date.fromisoformat(first),
    }
    Funding.objects.filter(**identity).delete()
    for code, share in shares.items():
        centre, _ = CostCentre.objects.get_or_create(code=code)
        Funding.objects.create(cost_centre=centre, share=Decimal(share), **identity)


def weigh(first="2026-01-01", **fields):
    return Weight.objects.create(first_date=date.fromisoformat(first), **fields)


def allocate(amount, first="2026-01-01", last=None, **fields):
    days = {"first_date": date.fromisoformat(first), "last_date": last and date.fromisoformat(last)}
    return Allocation.objects.create(amount=Decimal(amount), **days, **fields)


def close(month, **options):
    return close_month(month=parse_month(month), now=LATER, **options)


def as_an_earlier_release_closed_them():
    """Give the closings the format that they had before the rules of pricing were corrected."""
    for closing in Closing.objects.all():
        closing.format, closing.rules = 2, json.dumps(json.loads(closing.rules) | {"version": 3})
        changed = {"format": 2, "rules": closing.rules, "digest": closing.expected_digest()}
        QuerySet(Closing).filter(pk=closing.pk).update(**changed, fiscal_first_month=None)
    SettledMonth.objects.all().delete()


def job(number, start, hours, cores=1, **more):
    """A row for `sacct()`: it starts at a local time, and avoids changes of the clocks."""
    began = datetime.fromisoformat(start)
    ended = began + timedelta(hours=hours)
    times = {"Submit": began.isoformat(), "Start": began.isoformat(), "End": ended.isoformat()}
    return {"JobID": number, **times, "Elapsed": f"{hours}:00:00", "NCPUS": cores, **more}


def billed(*names, month=None):
    """Amounts by the named fields of a line; `code` is its cost centre's."""
    totals = Counter()
    lines = StatementLine.objects.select_related("statement")
    for line in lines.filter(statement__month=f"{month}-01") if month else lines:
        key = tuple(line.statement.code if name == "code" else getattr(line, name) for name in names)
        totals[key if len(key) > 1 else key[0]] += line.amount
    return {key: str(amount) for key, amount in totals.items() if amount}
