"""What every group gets free. An allocation of one group or payer is no part of the list."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

from accounting.billing.models import Allocation
from accounting.billing.models.allocations import AllocationValue, unit_name
from accounting.billing.models.holders import ForGroups, patterns
from accounting.billing.models.storage import SpaceValue
from accounting.billing.publishing.topics import Topic, table
from accounting.common.periods import end_after
from accounting.common.tables import Table, grouped
from accounting.storage import sizes


class Free(Topic):
    """A subject is the groups and the usage that some allocations are for."""

    title = "What groups get free"

    def subjects(self) -> Mapping[Hashable, str]:
        return {(groups, covers): f"{groups}: free {covers}" for groups, covers in self._amounts}

    def terms(self, key: tuple[str, str]) -> str:
        return " and ".join(sorted(self._amounts.get(key, ()))) or "nothing"

    def sentences(self) -> list[str]:
        found = ["Each group has these for itself, and usage is charged only beyond them."] * bool(self._rows)
        if any(each.every or each.last_date for each in self._drawn):
            found.append("What is left when an amount renews or ends is lost.")
        if len({each.priority for each in self._drawn}) > 1:
            found.append("Where several cover the same usage, the higher row is used first.")
        if any(each.unit == Allocation.Unit.STORAGE_HOURS for each in self._drawn):
            found.append("A TB-hour is one TB that is held for one hour.")
        if self._spaces:
            found.append("This space adds to any free space that goes with a price of storage.")
        if any(set("*?[") & set(row["groups"]) for row in self._rows):
            found.append("In a name, * stands for any text and ? for any one character.")
        return found

    def tables(self) -> list[Table]:
        headings = {"groups": "For", "amount": "Amount", "covers": "Covers", "days": "When"}
        rows = [
            row | {"amount": f"{row['amount']} ({row['reason']})"} if row["reason"] else row
            for row in self._rows
        ]
        return table("Free allocations", rows, **headings)

    @cached_property
    def _drawn(self) -> list[AllocationValue]:
        return sorted(
            filter(self._stands, self.rules.allocations),
            key=lambda each: (each.priority, each.unit == Allocation.Unit.MONEY, end_after(each.last_date)),
        )

    @cached_property
    def _spaces(self) -> list[SpaceValue]:
        return list(filter(self._stands, self.rules.storage_allocations))

    @cached_property
    def _rows(self) -> list[dict[str, str]]:
        given: list[tuple[Any, str, str]] = [
            *((each, self._amount(each), self._covered(each)) for each in self._drawn),
            *(
                (each, sizes.spelt(each.size), f"space on {each.filesystem or 'each file system'}")
                for each in self._spaces
            ),
        ]
        return [
            {
                "groups": _whom(each),
                "amount": amount,
                "covers": covered,
                "days": f"from {each.first_date}" + (f" to {each.last_date}" if each.last_date else ""),
                "reason": " ".join(each.reason.split()),
            }
            for each, amount, covered in given
        ]

    @cached_property
    def _amounts(self) -> dict[tuple[str, str], list[str]]:
        found = defaultdict(list)
        for row in self._rows:
            found[row["groups"], row["covers"]].append(row["amount"])
        return found

    def _stands(self, allocation: AllocationValue | SpaceValue) -> bool:
        return allocation.every_group and allocation.first_date <= self.day < end_after(allocation.last_date)

    def _amount(self, allocation: AllocationValue) -> str:
        amount = f"{grouped(allocation.amount)} {unit_name(allocation.unit, self.rules.currency)}"
        if allocation.unit == Allocation.Unit.MONEY:
            amount = self.in_money(allocation.amount)
        return f"{amount} every {allocation.every}" if allocation.every else f"{amount}, once"

    def _covered(self, allocation: AllocationValue) -> str:
        if allocation.unit != Allocation.Unit.STORAGE_HOURS:
            return (allocation.covers or "compute") + self.where(allocation)
        factors = allocation.factors.replace("=", " counts × ")
        return f"storage, where {factors}" if factors else "storage"


def _whom(allocation: ForGroups) -> str:
    """Say which groups get it. The list is for everybody, so it shows patterns and names no group."""

    def shown(text: str) -> str:
        return ", ".join(
            dict.fromkeys(each if set("*?[") & set(each) else "some names" for each in patterns(text))
        )

    parts = {"matching": allocation.matching, "except": allocation.excepting}
    return " ".join(["Every group", *(f"{word} {shown(text)}" for word, text in parts.items() if text)])
