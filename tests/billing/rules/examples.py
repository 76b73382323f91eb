"""An example of each kind of rule, and the synthetic site to which it is applied."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from django.contrib.auth.models import User
from django.utils import timezone

from accounting.billing.closing.correcting import correct
from accounting.billing.closing.months import close_month, parse_month
from accounting.models import (
    Closing,
    CostCentre,
    FallbackPayer,
    Filesystem,
    ManualEntry,
    MonthLock,
    OrgUnit,
    Rate,
    Repricing,
    StorageRate,
)
from scheduler.models import Cluster
from tests.billing.support import allocate, as_an_earlier_release_closed_them, fund, job, rate
from tests.imports.support import load, sacct
from tests.storage.support import picture
from tests.support.databases import built_once


@built_once
def set_up_site(file):
    """Close January. A unit is a core-hour and costs 1.00, or 3.00 for the class `external`.

    A pays for `geo`, which used 10 units on the 2nd and 6 on the 20th, and has a manual charge of 5.00.
    B pays for `bio`, which used 4 in a failed job on the 20th. C pays for `staff`, everybody's Unix group.
    """
    jobs = (
        job(1, "2026-01-02T00:00", 10, Group="staff"),
        job(2, "2026-01-20T00:00", 6, Group="staff"),
        job(3, "2026-01-20T00:00", 4, Group="staff", Account="bio", State="FAILED"),
        job(4, "2026-02-10T00:00", 8, Group="staff"),
    )
    load(file(sacct(*jobs)))
    rate(1, resource="unit"), rate(3, resource="unit", rate_class="external")
    fund("geo", {"A": 100}), fund("bio", {"B": 100}), fund("staff", {"C": 100})
    ManualEntry.objects.create(
        cost_centre=centre_a(), group="geo", entry_date=date(2026, 1, 9), amount=5, reason="Disk"
    )
    OrgUnit.objects.create(code="science"), User.objects.create_user("pi")
    close("2026-01")


def close(month):
    """Close it now, since only the reasons of later changes are printed."""
    close_month(month=parse_month(month), now=timezone.now())


def centre_a():
    return CostCentre.objects.get(code="A")


def lock_with_a_difference():
    lock = MonthLock.objects.create(closing=Closing.objects.get())
    Rate.objects.update(price=2)
    close("2026-02")
    return lock


def a_fallback():
    """From the 15th on, `geo` has no shares."""
    fund("geo", {"A": 0}, first="2026-01-15")
    payer = CostCentre.objects.get(code="B")
    row = FallbackPayer.objects.create(group="geo", cost_centre=payer, first_date=date(2026, 1, 1))
    correct(reason="Set up", now=timezone.now())
    return row


def some_storage():
    """`geo` holds 3 TB all January, and each costs 1.00 a day. The examples change the last 17 days."""
    picture("2026-01-01", geo=3), picture("2026-02-01", geo=0)
    StorageRate.objects.create(price=31, first_date=date(2026, 1, 1))
    correct(reason="Set up", now=timezone.now())


def a_filesystem():
    some_storage()
    return Filesystem.objects.get()


def a_declined_repricing():
    """An earlier release has closed January with a rate per core, which an award of 4 units did not pay."""
    as_an_earlier_release_closed_them()
    row = Repricing.objects.create(is_declined=True)
    Rate.objects.update(resource="core"), allocate(4, group="geo"), ManualEntry.objects.update(amount=6)
    correct(reason="Set up", now=timezone.now())
    return row


class Example(NamedTuple):
    # A new row, as the API takes it. If it names a group, that is `geo`.
    fields: dict
    # By cost centre, what it adds to January's bill, worked out by hand.
    amounts: dict = {}
    # If this gives a row, `fields` change that one. With no fields, it is deleted.
    stored: Callable | None = None


MID = {"first_date": "2026-01-15"}
EXAMPLES = {
    "Rate": Example({"resource": "unit", "price": "2", **MID}, {"A": 6, "B": 4}),
    "Tier": Example({"resource": "unit", "price": "0.5", "above": "12", "within": "year", **MID}, {"A": -2}),
    "Surcharge": Example({"rate_class": "internal", "factor": "1.5", **MID}, {"A": 3, "B": 2}),
    "JournalLayout": Example(
        {
            "name": "ledger",
            "columns": [{"name": "Account", "field": "account"}, {"name": "Sum", "field": "amount"}],
            **MID,
        }
    ),
    "Weight": Example({"core": "3", **MID}, {"A": 12, "B": 8}),
    "Policy": Example({"outcome": "failed", "share": "25", **MID}, {"B": -3}),
    "CostCentre": Example({"rate_class": "external"}, {"A": 32}, centre_a),
    "Funding": Example({"group": "geo", "cost_centre": "B", **MID}, {"A": -6, "B": 6}),
    "FallbackPayer": Example({"cost_centre": "C"}, {"B": -6, "C": 6}, a_fallback),
    "Repricing": Example({"is_declined": False}, {"A": -4}, a_declined_repricing),
    "Issuer": Example({"name": "Example Computing"}),
    "Allocation": Example({"group": "geo", "amount": "100", **MID}, {"A": -6}),
    "StorageRate": Example({"price": "62", "free": "1 TB", **MID}, {"A": 17}, some_storage),
    "StorageAllocation": Example({"group": "geo", "size": "1 TB", **MID}, {"A": -17}, some_storage),
    "Fee": Example(
        {"group": "geo", "description": "A node", "amount": "31", "per": "month", **MID}, {"A": 17}
    ),
    "Service": Example(
        {"group": "geo", "description": "Advice", "entry_date": "2026-01-15", "quantity": "3", "price": "45"},
        {"A": 135},
    ),
    "Filesystem": Example({"retired_on": "2026-01-15"}, {"A": -51}, a_filesystem),
    "Budget": Example({"group": "geo", "limit": "9.00", "last_date": "2026-12-31", **MID}),
    "Waiver": Example({"job_id": "1", "reason": "As agreed"}, {"A": -10}),
    "ManualEntry": Example({"amount": "7.00"}, {"A": 2}, ManualEntry.objects.get),
    "MonthLock": Example({}, {"A": 16, "B": 4}, lock_with_a_difference),
    "Cluster": Example({"group_field": "unix_group"}, {"A": -16, "B": -4, "C": 20}, Cluster.objects.get),
    "GroupRename": Example({"old_name": "bio", "new_name": "life"}),
    "Capacity": Example({"cluster": "default", "cores": 64, **MID}),
    "GpuCapacity": Example({"cluster": "default", "gpu_type": "a100", "gpus": 4, **MID}),
    "Downtime": Example({"cluster": "default", "started_at": "2026-01-15T08:00"}),
    "LimitedGroup": Example({"group": "geo"}),
    "BilledGroup": Example({"group": "geo"}),
    "SlurmGate": Example({"all_groups": True}),
    "OrgUnit": Example({"code": "earth", "parent": "science"}),
    "OrgLevel": Example({"depth": 1, "name": "School"}),
    "Placement": Example({"group": "geo", "unit": "science", **MID}),
    "FullName": Example({"login": "geo", "name": "Geology"}),
    "GroupAlias": Example({"name": "bio", "group": "geo", **MID}, {"A": 4, "B": -4}),
    "GroupLeader": Example({"user": "pi", "group": "geo"}),
    "UnitHead": Example({"user": "pi", "unit": "science"}),
}
