"""Rules and synthetic usage as plain values, for pricing with no database."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import count

from accounting.billing.charges.compute import Compute
from accounting.billing.charges.usage import Use
from accounting.billing.models.allocations import AllocationValue
from accounting.billing.models.funding import CentreValue, FundingValue
from accounting.billing.models.prices import RateValue
from accounting.billing.pricing.months import Pricing
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period
from accounting.usage.groups.owners import OwnerRow
from accounting.usage.models.owners import ClusterValue
from accounting.usage.resources import Resource

MARCH = Period.parse("2026-03")
# The ids of the cost centres. The last is of the class `external`.
CENTRES = {"a": 3, "b": 2, "c": 1, "x": 4}
_CODES = {pk: code for code, pk in CENTRES.items()}
_ids = count(1)


def day(text):
    return text and date.fromisoformat(f"2026-{text}")


def rate(price, resource="core", *, cluster_id=None, queue="", qos="", rate_class=""):
    scope = (cluster_id, queue, qos, "", rate_class)
    return RateValue(next(_ids), resource, Decimal(price), day("01-01"), None, *scope)


def fund(group, first="01-01", **shares):
    return [
        FundingValue(next(_ids), group, None, CENTRES[code], Decimal(share), day(first))
        for code, share in shares.items()
    ]


def allocation(amount, group="", *, unit="su", centre=None, first="01-01", last=None, every="", queue=""):
    """With no group and no cost centre, it is for every group."""
    holder = (group, not (group or centre), CENTRES.get(centre))
    return AllocationValue(
        next(_ids), *holder, Decimal(amount), unit, day(first), day(last), every, None, queue, ""
    )


def rules(currency="USD", **rows):
    centres = [
        CentreValue(pk, code, *[""] * 6, "external" if code == "x" else "internal", None)
        for code, pk in CENTRES.items()
    ]
    clusters = [ClusterValue(1, "orion", "account")]
    return Rules(currency=currency, zone="UTC", clusters=clusters, centres=centres, **rows)


def used(on, core, group="geo", *, outcome="completed", queue="", qos="", **hours):
    """An owner, with its hours of one day by resource. A core-hour is a service unit."""
    hours |= {"core": core, "unit": core}
    amounts = [hours.get(resource.value, 0) * resource.per_hour for resource in Resource]
    owner = OwnerRow(next(_ids), 1, account=group, queue=queue, qos=qos)
    held = sum(resource.bit for resource in Resource if resource.field and hours.get(resource.value))
    return owner, Use(day(on), owner.id, outcome, held, amounts)


@dataclass
class Listed:
    """Usage that is given as lists from `used`."""

    all: list
    of_waived_runs: list
    first_date = date(2026, 1, 1)

    @property
    def owners(self):
        return {owner.id: owner for owner, _ in self.all + self.of_waived_runs}

    def uses(self, cuts):
        return [use for _, use in self.all if cuts[0] <= use.day < cuts[-1]]

    def waived(self, days):
        return [use for _, use in self.of_waived_runs if days.first_date <= use.day < days.end_date]


def pricing(usage, *, waived=(), **rows):
    given = rules(**rows)
    return Pricing(given, Compute(given, Listed(usage, list(waived))))


def minor(lines, *names):
    """Add up amounts by fields of the key or of the line. `code` is the cost centre's."""
    totals = Counter()
    for key, line in lines.items():
        fields = (
            key._asdict() | line._asdict() | {"code": _CODES[key.cost_centre_id], "credit": key.is_credit}
        )
        values = tuple(fields[name] for name in names)
        totals[values if len(names) > 1 else values[0]] += line.amount_minor
    return {name: amount for name, amount in totals.items() if amount}
