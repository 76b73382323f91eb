"""The prices of compute and storage as one class pays them, with their tiers and its surcharge."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from accounting.billing.charges.prices import PriceList, undercut
from accounting.billing.charges.storage_prices import StoragePrices
from accounting.billing.models.prices import in_force
from accounting.billing.models.storage import Basis, Per
from accounting.billing.models.tiers import (
    Counting,
    RateKey,
    TierValue,
    Within,
    tiers_in_force,
)
from accounting.billing.publishing.topics import Topic, precedence, table
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Period, fiscal_year
from accounting.common.tables import Column, Table, grouped, plain
from accounting.storage import sizes
from accounting.usage.groups.owners import Scope
from accounting.usage.resources import Resource

NO_PRICE = "no price"


class _Priced(Topic):
    """Prices that come from rates. A subject is the scope of a rate, without its class."""

    def __init__(self, rules: Rules, day: date, rate_class: str, rates: Sequence[Any]) -> None:
        super().__init__(rules, day, rate_class)
        self._everybodys = in_force(rates, day)
        self.rates = [each for each in self._everybodys if each.rate_class in ("", rate_class)]
        self._tiers = tiers_in_force(rules.tiers, self.rates, day)

    @abstractmethod
    def rate_for(self, key: Any) -> Any:
        """Return the rate that the class pays for a subject, or None if that is unpriced."""

    @abstractmethod
    def unit(self, rate: Any) -> str: ...

    def tiers(self, rate: Any) -> list[TierValue]:
        return self._tiers.get(RateKey.by(rate), [])

    def steps(self, rate: Any) -> list[tuple[str, Decimal]]:
        """Return what the class pays at a rate and at each of its tiers, with the usage that this is for."""
        tiers, factor = self.tiers(rate), 1 if rate.rate_class else self.factor
        first = f"up to {self._threshold(tiers[0])}" if tiers else ""
        return [
            (first, rate.price * factor),
            *((f"above {self._threshold(tier)}", tier.price * factor) for tier in tiers),
        ]

    def terms(self, key: Any) -> str:
        if (rate := self.rate_for(key)) is None:
            return NO_PRICE
        (_, price), *tiers = self.steps(rate)
        later = (f"{self.in_money(price)} {usage}" for usage, price in tiers)
        return "; ".join([f"{self.in_money(price)} per {self.unit(rate)}", *later])

    def price_table(self, rows: Sequence[Mapping[str, Any]], **headings: str) -> list[Table]:
        places = max((self.places(row["price"]) for row in rows), default=0)
        price = Column("price", f"Price ({self.rules.currency})", places)
        return table(f"{self.title} prices", rows, price, **headings, tier="A group’s usage", per="Per")

    def about_gaps_and_tiers(self) -> list[str]:
        rates = {name: self.rate_for(key) for key, name in self.subjects().items()}
        found = [f"{name}: there is no price yet." for name, rate in rates.items() if rate is None]
        tiered = [rate for rate in rates.values() if rate and self.tiers(rate)]
        counting = {self.tiers(rate)[0].counting for rate in tiered}
        if tiered:
            found.append(
                "Where a price has tiers, the whole group’s usage at that price counts. Only the usage "
                "beyond a threshold has the next price."
            )
        if any(unit == Counting.MONEY for unit, _ in counting):
            found.append("What a group has spent is counted before any surcharge or credit.")
        if any(within == Within.FISCAL_YEAR for _, within in counting):
            first = fiscal_year(self.day, self.rules.fiscal_first_month).first_date
            found.append(f"The fiscal year begins on 1 {first:%B}.")
        return found

    def _threshold(self, tier: TierValue) -> str:
        return tier.threshold.replace(" spent", f" {self.rules.currency} spent")


class Compute(_Priced):
    title = "Compute"

    def __init__(self, rules: Rules, day: date, rate_class: str) -> None:
        super().__init__(rules, day, rate_class, rules.rates)
        self._prices = PriceList(rules, day)
        self._chosen: dict[RateKey, Any] = {}

    def subjects(self) -> Mapping[Hashable, str]:
        return {key: f"{self._jobs(key)}: {self._hour(key)}s" for key in self._keys}

    def rate_for(self, key: RateKey) -> Any:
        if key not in self._chosen:
            scope = Scope(key.cluster_id or 0, key.queue, key.qos, key.gpu_type)
            fitting = [
                rate
                for rate in self._prices.fitting(scope)
                if rate.resource == key.resource and rate.gpu_type in ("", key.gpu_type)
            ]
            alike = [each for each in self._everybodys if each.resource == key.resource]
            rate = next((each for each in fitting if each.rate_class in ("", self.rate_class)), None)
            self._chosen[key] = None if rate is None or any(undercut(rate, fitting, alike)) else rate
        return self._chosen[key]

    def unit(self, rate: Any) -> str:
        return str(Resource(rate.resource).label)

    def sentences(self) -> list[str]:
        if not (resources := [key.resource for key in self._keys]):
            return []
        found = ["A job pays for what it holds while it runs, whether or not it keeps that busy."]
        if len(set(resources)) > 1:
            found.append("It pays for each thing that has a price for it, and these amounts add up.")
        if len(resources) > len(set(resources)):
            ranks = (rate.narrowness for rate in map(self.rate_for, self._keys) if rate)
            found += precedence("prices for the same thing", ranks, order="GPU type, QOS, queue, cluster")
        if len({bool(rate.rate_class) for rate in map(self.rate_for, self._keys) if rate}) > 1:
            own = [name for key, name in self.subjects().items() if self._is_own(key)]
            found.append(f"The class’s own prices go before all others. They are for: {'; '.join(own)}.")
        if Resource.BILLING in resources:
            found.append("A billing-hour is an hour of the figure that the scheduler itself bills a job by.")
        return found + self.about_gaps_and_tiers()

    def tables(self) -> list[Table]:
        rows = [
            {"jobs": self._jobs(key), "tier": usage, "per": self._hour(key), "price": price}
            for key in self._keys
            if (rate := self.rate_for(key))
            for usage, price in self.steps(rate)
        ]
        return self.price_table(rows, jobs="For")

    @cached_property
    def _keys(self) -> list[RateKey]:
        """Return the scopes that a reader needs: not those in which a wider rate of the class holds."""
        keys = {RateKey.by(rate)._replace(rate_class="") for rate in self.rates}
        needed = (
            key
            for key in keys
            if (rate := self.rate_for(key)) is None or RateKey.by(rate)._replace(rate_class="") == key
        )
        return sorted(
            needed, key=lambda key: (self.where(key), Resource(key.resource).position, key.gpu_type)
        )

    def _is_own(self, key: Any) -> bool:
        return bool((rate := self.rate_for(key)) and rate.rate_class)

    def _jobs(self, key: RateKey) -> str:
        return f"Jobs{where}" if (where := self.where(key)) else "Any job"

    def _hour(self, key: RateKey) -> str:
        return f"{key.gpu_type} {key.unit}".strip()


class Storage(_Priced):
    """A subject is a file system. The empty name stands for those that have no row of their own."""

    title = "Storage"

    def __init__(self, rules: Rules, day: date, rate_class: str) -> None:
        super().__init__(rules, day, rate_class, rules.storage_rates)

    def subjects(self) -> Mapping[Hashable, str]:
        names = sorted({rate.filesystem for rate in self.rates}, key=lambda name: (not name, name))
        others = "Storage on any other file system" if len(names) > 1 else "Storage on any file system"
        return {name: f"Storage on {name}" if name else others for name in names}

    def rate_for(self, key: Any) -> Any:
        rate = self._on(key).chosen(self.rate_class)
        return None if isinstance(rate, str) else rate

    def unit(self, rate: Any) -> str:
        return str(rate.measure)

    def terms(self, key: str) -> str:
        free = self._on(key).free
        return super().terms(key) + (f"; the first {sizes.spelt(free)} free" if free else "")

    def sentences(self) -> list[str]:
        rates = list(filter(None, map(self.rate_for, self.subjects())))
        found = []
        if any(not rate.on_day for rate in rates):
            found.append("Storage is measured day by day, so a month is billed by its average.")
        if any(rate.on_day for rate in rates):
            found.append("Where a price names a day, the whole month is billed by the figure of that day.")
        if any(rate.basis == Basis.QUOTA for rate in rates):
            found.append("A price of quota is for the space that a group may fill, used or not.")
        if any(self._on(name).free for name in self.subjects()):
            found.append("The free space is for each group, on each file system. Only the rest is charged.")
        if any(Per(rate.per).months > 1 for rate in rates):
            found.append("A month costs a twelfth of a year’s price.")
        found += sorted({f"A {self._size(Per(rate.per))} bytes." for rate in rates})
        return found + self.about_gaps_and_tiers()

    def tables(self) -> list[Table]:
        others = "Any other" if len(self.subjects()) > 1 else "Any"
        rows = [
            {
                "filesystem": name or others,
                "free": sizes.spelt(free) if (free := self._on(name).free) else "",
                "tier": usage,
                "per": rate.measure,
                "price": price,
            }
            for name in self.subjects()
            if (rate := self.rate_for(name))
            for usage, price in self.steps(rate)
        ]
        return self.price_table(rows, filesystem="File system", free="Free space")

    def _on(self, filesystem: Any) -> StoragePrices:
        return StoragePrices(self.rules, filesystem, Period(self.day, self.day + DAY))

    def _size(self, per: Per) -> str:
        return f"{per.label.partition('-')[0]} is {per.size:,}"


class Surcharge(Topic):
    title = "Surcharge"

    def subjects(self) -> Mapping[Hashable, str]:
        return {"": "The factor on the general prices"} if self.factor != 1 else {}

    def terms(self, key: str) -> str:
        return f"× {plain(self.factor)}" if self.factor != 1 else "none"

    def sentences(self) -> list[str]:
        if self.factor == 1:
            return []
        return [
            f"The class {self.rate_class} pays {grouped(self.factor)} times the general prices of compute, "
            "storage and services. The prices in this list include that, so add nothing to them."
        ]
