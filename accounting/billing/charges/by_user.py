"""Each user's usage under each tariff, by which charges are shared out among users."""

from collections.abc import Collection, Iterator
from itertools import repeat
from operator import add, sub
from zoneinfo import ZoneInfo

from accounting.billing.charges.compute import Compute
from accounting.billing.charges.tariffs import Booking, Tariff
from accounting.billing.charges.usage import Stored, Summed, members
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.runs.queries import of_owners, overlapping


def compute_of(groups: Collection[str], days: Period, rules: Rules, *, as_issued: bool) -> Compute:
    """Return some groups' compute on some days: as the closing with these rules saw it, or as it is now."""
    owners = members(rules, groups)
    if not as_issued:
        return Compute(rules, Stored(rules, among=owners))
    during = overlapping(days, ZoneInfo(rules.zone))
    return Compute(rules, Summed(rules, [f"{each} AND {during}" for each in of_owners(owners)], among=owners))


def quantities(compute: Compute, days: Period) -> dict[tuple[str, Tariff], list[int]]:
    """Add up some days' usage by user and tariff. Waived runs are left out."""
    usage, tariffs = compute.usage, compute.tariffs
    sums: dict[tuple[str, Tariff], list[int]] = {}
    for uses, operation in ((usage.uses(tariffs.cuts(days)), add), (usage.waived(days), sub)):
        for day, owner_id, outcome, held, amounts in uses:
            if owner := usage.owners.get(owner_id):
                key = owner.user or NO_NAME, tariffs.of(owner, outcome, held, day)
                sums[key] = list(map(operation, sums.get(key, repeat(0)), amounts))
    return sums


def booked(compute: Compute, month: Period) -> Iterator[tuple[str, Booking]]:
    """Yield a month's bookings, each with its user."""
    for (user, tariff), total in quantities(compute, month).items():
        yield from ((user, each) for each in tariff.price(total) if each.hours)
