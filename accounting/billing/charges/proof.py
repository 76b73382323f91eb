"""The proof that all of a month's usage is accounted for, also what has no price or no payer."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from accounting.billing import money
from accounting.billing.charges.tariffs import Tariff
from accounting.billing.lines import LineKey
from accounting.common.tables import some
from accounting.usage.resources import UNSIZED_SHARDS, Resource
from accounting.usage.runs import shards

# A cluster's name, with that of a queue, a group or a type of GPU.
Place = tuple[str, str]
# By the reason, core-seconds by cluster and queue.
_Gaps = dict[str, dict[Place, Fraction]]


def sums() -> dict[Any, Fraction]:
    return defaultdict(Fraction)


class _Unfunded(NamedTuple):
    place: Place
    core_seconds: Fraction
    amount: Fraction | None  # at the prices without a class, if there are such


@dataclass
class StorageProof:
    """Where a month's byte-days went, on the days on which storage has a price. `held` is summed apart."""

    held: int = 0
    billed: Fraction = Fraction(0)
    free: Fraction = Fraction(0)  # within an allowance, or at a price of 0
    unpriced: Fraction = Fraction(0)
    unfunded: dict[LineKey, Fraction] = field(default_factory=sums)

    def add(
        self,
        key: LineKey,
        *,
        charged: Fraction,
        free: Fraction,
        share: Fraction | int,
        unfunded: Fraction | int,
    ) -> None:
        """Account for a share of some byte-days. `unfunded` is the part of that share which has no payer."""
        self.free += free * share
        self.billed += charged * (share - unfunded)
        if unfunded:
            self.unfunded[key] += charged * unfunded

    def parts(self, due: Collection[LineKey]) -> dict[str, Fraction]:
        """Return `held` and its parts. What has no payer is free, unless an amount is due for its key."""
        unassigned = sum((each for key, each in self.unfunded.items() if key in due), Fraction(0))
        free = self.free + sum(self.unfunded.values()) - unassigned
        parts = {"billed": self.billed, "free": free, "unpriced": self.unpriced, "unassigned": unassigned}
        return {"held": Fraction(self.held), **parts} if self.held or any(parts.values()) else {}


@dataclass
class Proof:
    """Where a month's core-seconds went: billed, covered, waived, unpriced or unassigned.

    `usage` is summed apart from the rest, so the equation can fail.
    """

    usage: int = 0
    billed: Fraction = Fraction(0)
    waived: Fraction = Fraction(0)
    unpriced: _Gaps = field(default_factory=lambda: defaultdict(sums))
    # Billed as an earlier release billed it, in spite of a gap in its prices.
    kept: _Gaps = field(default_factory=lambda: defaultdict(sums))
    unfunded: dict[Tariff, _Unfunded] = field(default_factory=dict)
    # The clusters on which some of the unpriced usage holds shards of unknown size.
    unsized_on: set[str] = field(default_factory=set)
    # GPU-seconds by cluster and type, on days on which no GPU has any price.
    free_gpus: dict[Place, Fraction] = field(default_factory=sums)
    # The stage of credits adds these where allocations are valid: the sums of charges and of their credits,
    # and by tariff the money that they or tiers take off usage with no payer.
    credits: dict[str, int] = field(default_factory=dict)
    covered: Mapping[Hashable, Fraction] = field(default_factory=dict)
    overdrawn: bool = False
    # The parts of `StorageProof`, if any storage has a price.
    storage: Mapping[str, Fraction] = field(default_factory=dict)

    def add(self, tariff: Tariff, amounts: Sequence[int], cluster: str) -> None:
        """Account for the resource-seconds of one tariff."""
        if not any(amounts):
            return
        seconds, terms, scope = amounts[Resource.CORE.position], tariff.terms, tariff.scope
        self.billed += seconds * terms.billed
        self.waived += seconds * terms.waived
        for gap, part in terms.unpriced.items():
            self.unpriced[gap][cluster, scope.queue] += seconds * part
            if scope.gpu_type == UNSIZED_SHARDS:
                self.unsized_on.add(cluster)
        for gap in terms.kept:
            self.kept[gap][cluster, scope.queue] += seconds * (1 - terms.waived)
        if terms.unfunded:
            amount = sum((each.money * amounts[each.column] for each in tariff.unfunded), Fraction(0))
            known = amount if tariff.unfunded and terms.unfunded > 0 else None
            self.unfunded[tariff] = _Unfunded((cluster, tariff.group), seconds * terms.unfunded, known)
        if terms.has_free_gpus and terms.waived < 1:
            self.free_gpus[cluster, scope.gpu_type] += amounts[Resource.GPU.position]

    def unassigned(self) -> dict[Place, Fraction]:
        """Return, by cluster and group, the core-seconds with an amount due and nobody to pay it."""
        found = sums()
        for tariff, (place, seconds, amount) in self.unfunded.items():
            if amount is None:
                found[place] += seconds
            elif due := amount - self.covered.get(tariff, 0):
                found[place] += seconds * due / max(amount, due)
        return found

    def parts(self) -> dict[str, Fraction]:
        unassigned = sum(self.unassigned().values(), Fraction(0))
        covered = sum((each.core_seconds for each in self.unfunded.values()), -unassigned)
        return {
            "billed": self.billed,
            **({"covered": covered} if covered else {}),
            "waived": self.waived,
            "unpriced": sum((n for places in self.unpriced.values() for n in places.values()), Fraction(0)),
            "unassigned": unassigned,
        }

    def holds(self) -> bool:
        # Shares of more than 100% leave less than nothing to nobody.
        is_overfunded = any(each.core_seconds < 0 for each in self.unfunded.values())
        held, *parts = self.storage.values() or [0]
        is_sound = held == sum(parts) and min(parts, default=0) >= 0 and not (self.overdrawn or is_overfunded)
        return self.usage == sum(self.parts().values()) and is_sound

    def in_whole_seconds(self) -> dict[str, int]:
        """Return the core-seconds, the sums of money, and the byte-days of storage."""
        found = {"usage": self.usage, **_whole(self.parts()), **self.credits}
        if stored := {f"storage_{name}": each for name, each in self.storage.items()}:
            found |= {"storage_held": int(stored.pop("storage_held")), **_whole(stored)}
        return found

    def gaps(self) -> Iterator[str]:
        for reason, places in sorted(self.unpriced.items()):
            yield f"Usage is unpriced, as {reason}: {listed(places, 'queue')}."
        yield from map(shards.unsized_message, sorted(self.unsized_on))
        if unassigned := self.unassigned():
            yield f"Usage is unassigned, as no cost centre funds it: {listed(unassigned, 'group')}."

    def uncosted(self) -> Iterator[str]:
        """Yield the groups that owe an amount which nobody pays."""
        return (group for _, group in self.unassigned())


def _whole(parts: Mapping[str, Fraction]) -> dict[str, int]:
    return dict(zip(parts, money.apportion(round(sum(parts.values())), list(parts.values())), strict=True))


def listed(seconds: Mapping[Place, Fraction], what: str, *, unit: str = "core-hour") -> str:
    """Name the places with the most usage, for a message."""
    largest = sorted(seconds.items(), key=lambda item: -item[1])
    return some(
        [
            f"{float(used / 3600):,.2f} {unit}s of {what} {name or '(none)'} on {cluster}"
            for (cluster, name), used in largest
        ]
    )
