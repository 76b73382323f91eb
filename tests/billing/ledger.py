"""A lab whose bills are easy to work out, and ways to read what was posted for it."""

import csv
import io
from collections import Counter
from decimal import Decimal

from django.contrib.auth.models import Group, User

from accounting.models import CostCentre, Issuer, Rate
from tests.billing.issued import must
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once


@built_once
def prepare(file):
    """At 1.00, geo has used 100 core-hours in March and 40 in April. A pays, with the ledger code OLD."""
    load(file(sacct(job(1, "2026-03-02T00:00", 10, cores=10), job(2, "2026-04-02T00:00", 10, cores=4))))
    rate(1), fund("geo", {"A": 100})
    CostCentre.objects.update(ledger_code="OLD", email="a@example.org")
    Issuer.objects.create(name="Example", email="hpc@example.org", revenue_code="REV", deferred_code="DEF")


@built_once
def close_march(file):
    prepare(file)
    close("2026-03")


def reprice(price, *options, reason="Mistyped"):
    Rate.objects.update(price=Decimal(price))
    return must("correct", "--reason", reason, *options)


def rows(text, *keys):
    return [tuple(row[key] for key in keys) for row in csv.DictReader(io.StringIO(text))]


def balances(text):
    """Debits less credits, by account."""
    found = Counter()
    for account, debit, credit in rows(text, "account", "debit", "credit"):
        found[account] += Decimal(debit) - Decimal(credit)
    return {account: amount for account, amount in found.items() if amount}


def sign_in(client, role):
    user = User.objects.create_user(role.split()[0].lower(), is_staff=True)
    user.groups.add(Group.objects.get(name=role))
    client.force_login(user)
    return client
