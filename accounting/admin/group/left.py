"""What a group has left today, as the gauges of its page."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from django.utils.text import capfirst

from accounting.admin.base import address, link
from accounting.admin.group.frame import Frame
from accounting.billing import budgets
from accounting.billing.allocations.balances import balances
from accounting.billing.allocations.outlook import as_texts
from accounting.billing.charges.storage_prices import Allowances, StoragePrices
from accounting.billing.models import Budget
from accounting.common.periods import Interval
from accounting.common.tables import grouped
from accounting.reporting.storage.render import rounded
from accounting.reporting.storage.standing import standing
from accounting.usage.reports.query import UsageQuery


class Gauge(NamedTuple):
    name: str
    address: str | None
    figure: str
    of: str
    note: str = ""
    percent: int | None = None  # that is left
    is_urgent: bool = False


def gauges(group: Frame) -> list[Gauge]:
    name = "gauges", group.name, group.today
    pots = group.present.remembered(name, lambda: list(_allocations(group))) if group.has_allocations else []
    return [*pots, *_budgets(group), *_storage(group)]


def _percent(left: Decimal | int, whole: Decimal | int) -> int:
    return max(int(100 * left / whole), 0) if whole else 0


def _allocations(group: Frame) -> Iterator[Gauge]:
    found = balances(on=group.today, since=group.today, groups=[group.name], present=group.present)
    for each, told in zip(found, as_texts(found), strict=True):
        given, last = each.pot.allocation, each.pot.last_date
        notes = (
            [f"Runs out on {each.runs_out_date}."] if each.runs_out_date else ["Used up."] * (not each.left)
        )
        if last:
            notes.append(
                f"Ends on {last}." if last == given.last_date else f"Renews on {each.pot.span.end_date}."
            )
        yield Gauge(
            told["allocation"],
            address("allocation", given.pk) if given.group else None,
            told["left"].removesuffix(".00") if each.left else "Nothing",
            f"left of {grouped(each.allocated)} {each.unit}",
            " ".join(filter(None, (*notes, *each.missing))),
            _percent(each.left, each.allocated),
            # One that renews is meant to be used up.
            bool(each.missing) or (not given.every and (not each.left or bool(each.runs_out_date))),
        )


def _budgets(group: Frame) -> Iterator[Gauge]:
    running = Budget.objects.filter(group=group.name, first_date__lte=group.today, last_date__gte=group.today)
    for each in budgets.statuses(running if group.has_budgets else (), now=group.now):
        limit = f"{grouped(each.limit)} {each.unit}"
        yield Gauge(
            "Limit" if each.budget.is_limit else "Budget",
            address("budget", each.budget.pk),
            each.shown("left" if each.left > 0 else "spent").removesuffix(".00"),
            f"left of {limit}" if each.left > 0 else f"spent of {limit}",
            f"{capfirst(each.outlook)}. Ends on {each.budget.last_date}.",
            _percent(each.left, each.limit),
            each.at_risk or not each.is_complete,
        )


def _storage(group: Frame) -> Iterator[Gauge]:
    if not group.has_storage:
        return
    query, today = UsageQuery(filters={"group": [group.name]}), Interval.DAY.around(group.today)
    found = standing(storage=group.storage, query=query, today=group.today)
    known = {each.name for each in group.storage.known_to([group.name])}
    for row in (row for row in found.filesystems if row["filesystem"] in known):
        name, used = row["filesystem"], row["used_bytes"]
        prices = StoragePrices.over(group.rules, name, today)
        (free,) = Allowances(group.rules, name, today, prices).of(group.name)
        near = [each["percent"] for each in found.near_quota if each["filesystem"] == name]
        quota = f"A quota is {max(near)}% full." if near else ""
        where = f"Storage on {name}", link("storage", filesystem=name, group=group.name, by="user")
        if used is None:
            yield Gauge(*where, "Unknown", "", "No picture covers today.", is_urgent=True)
        elif free > used:
            of = f"left of {rounded(free)} free"
            note = f"Holds {rounded(used)}. {quota}"
            yield Gauge(*where, rounded(free - used), of, note, _percent(free - used, free), bool(near))
        elif used:
            above = f"{rounded(used - free)} above the allowance of {rounded(free)}. " * bool(free)
            yield Gauge(*where, rounded(used), "held", above + quota, 0 if free else None, bool(near))
    for space in () if known else group.rules.storage_allocations:
        if space.group == group.name and space.first_date <= group.today <= (space.last_date or group.today):
            name = f"Storage on {space.filesystem or 'each file system'}"
            yield Gauge(
                name, None, rounded(space.size), "allocated", "No picture shows what the group holds."
            )
