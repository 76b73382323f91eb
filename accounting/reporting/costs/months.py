"""One side of a comparison: a group's bill for a month, with what it bought and who used it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from accounting.billing import funding, money
from accounting.billing.allocations.balances import balances
from accounting.billing.bills.lines import GroupBill
from accounting.billing.charges import SOURCES, is_one_off, usage
from accounting.billing.charges.by_user import compute_of, quantities
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.storage import Storage
from accounting.billing.charges.tariffs import Tariff
from accounting.billing.closing.adjustments import Rows, as_row, key_of
from accounting.billing.lines import LineKey
from accounting.billing.models import Closing, Statement, StatementLine
from accounting.billing.models.storage import Per
from accounting.billing.pricing.groups import FewGroups
from accounting.billing.pricing.months import Pricing
from accounting.billing.pricing.pots import drawing_with
from accounting.billing.pricing.present import Present
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period
from accounting.reporting.costs.prices import Bought, Item
from accounting.storage.sizes import TB
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.resources import Resource
from accounting.usage.sums import stamps

NO_JOBS = "no jobs of that month are loaded"


class Cost(NamedTuple):
    amount: Decimal
    currency: str
    is_complete: bool = True  # else something has no amount, and this is only what is known

    def __str__(self) -> str:
        if self.is_complete:
            return f"{self.amount:,} {self.currency}"
        return f"at least {self.amount:,} {self.currency}" if self.amount else "unknown"


class Used(NamedTuple):
    user: str
    bought: Bought
    key: LineKey | None  # of its line; None if it is on no line
    is_unknown: bool = False  # it would cost something, but has no rate or no payer


def lacks_jobs(group: str, days: Period, rules: Rules) -> bool:
    """Tell whether a group runs jobs, and nobody's have been loaded for the month."""
    return days.first_date.replace(day=1) not in stamps.current() and bool(usage.members(rules, [group]))


@dataclass
class Month:
    """A bill, or the part of it that its first days have caused."""

    bill: GroupBill
    days: Period
    is_whole_bill: bool = True

    @cached_property
    def closing(self) -> Closing | None:
        return Closing.objects.defer("rules").filter(month=self.days.first_date).first()

    @cached_property
    def rules(self) -> Rules:
        return (
            Rules.from_json(self.closing.rules) if self.closing else self.bill.draft_rules or Rules.current()
        )

    @property
    def currency(self) -> str:
        return self.closing.currency if self.closing else self.rules.currency

    @property
    def billed(self) -> int:
        return sum(line.amount_minor for _, line in self.bill.lines)

    @property
    def cost(self) -> Cost:
        """Return the total of the whole bill."""
        return Cost(money.from_minor(self.billed, self.currency), self.currency, not self.unknown)

    @cached_property
    def apart(self) -> list[StatementLine]:
        """Return the adjustments and one-off charges, which belong to no day."""
        return [line for _, line in self.bill.lines if _stands_apart(line)]

    @cached_property
    def own(self) -> Rows:
        """Return the lines for the days themselves."""
        if self.is_whole_bill:
            return self._billed_own
        present = Present()
        if self.closing and (
            self.closing.corrections.exists() or not present.pricing.is_settled(self.closing.month)
        ):
            groups, _ = drawing_with(self._names, self.rules, for_lines=True)
            pricing = Pricing.as_issued(self.rules, groups)
        else:
            pricing = FewGroups(present, drawing_with([self.bill.group], present.rules, for_lines=True)[0])
        lines = pricing.month(self.days).regular.items()
        return {key: as_row(key, line, self.currency) for key, line in lines if key.group in self._names}

    @cached_property
    def unknown(self) -> dict[str, str]:
        """Return, by source, why some of its charges have no amount."""
        found = {}
        if self._may_have_gaps:
            if any(each.is_unknown for each in self.used):
                found[Compute.name] = "some of its jobs have no rate or no payer"
            found |= self._other_gaps()
        has_jobs = any(key.source == Compute.name for key in self._billed_own)
        if not has_jobs and lacks_jobs(self.bill.group, self.days, self.rules):
            found[Compute.name] = NO_JOBS
        return found

    @cached_property
    def used(self) -> list[Used]:
        """Return what each user's jobs have bought, with what they held of the resources without a rate."""
        rules, found = self.rules, []
        clusters, rates = {each.pk: each.name for each in rules.clusters}, {r.pk: r for r in rules.rates}
        resources = list(Resource)
        for (user, tariff), amounts in self._quantities().items():
            scope, terms = tariff.scope, tariff.terms
            place = clusters[scope.cluster_id], scope.queue or NO_NAME, (scope.qos, scope.gpu_type)
            items = [Item(Compute.name, each.label, *place) for each in resources]
            unbilled = terms.unfunded + sum(terms.unpriced.values())
            is_unknown = bool(terms.unpriced) or any(each.price for each in tariff.unfunded)
            is_unknown = self._may_have_gaps and (is_unknown or bool(terms.unfunded and not tariff.unfunded))
            priced = set()
            for key, column, hours, price, factor in tariff.price(amounts):
                bought = Bought(
                    items[column], hours, price / factor, factor, rates[key.rate_id or 0].rate_class
                )
                found.append(Used(user, bought, key))
                priced.add(column)
            for column, (item, resource) in enumerate(zip(items, resources, strict=True)):
                hours = Fraction(amounts[column], resource.per_hour)
                if hours * unbilled:
                    found.append(
                        Used(user, Bought(item, hours * unbilled, rate_class=None), None, is_unknown)
                    )
                # So a resource that gets its first rate counts as a new price, and not as new usage.
                if column not in priced:
                    found.append(Used(user, Bought(item, hours * terms.billed), None))
        return found

    def stored(self) -> Iterator[Bought]:
        """Yield the storage that was charged, in TB-months whatever its rate is per."""
        rates = {rate.pk: rate for rate in self.rules.storage_rates}
        for key, line in self.own.items():
            if key.source == Storage.name and not (key.is_credit or key.discount):
                rate = rates[key.rate_id or 0]
                size = Fraction(Per(rate.per).size * Per(rate.per).months, TB)
                factor = Fraction(line.price or rate.price) / Fraction(rate.price)
                item = Item(Storage.name, Per.TB_MONTH.label, line.filesystem)
                quantity, price = Fraction(line.quantity or 0) * size, Fraction(rate.price) / size
                yield Bought(item, quantity, price, factor, rate.rate_class)

    def split(self, by: str) -> dict[str, int]:
        """Share out the jobs' charges at the list price, each line by its hours, by `user` or by `queue`."""
        hours: dict[LineKey | None, dict[str, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
        for each in (each for each in self.used if each.bought.quantity):
            hours[each.key and each.key._replace(group="")][name_in(each, by)] += each.bought.quantity
        lines: dict[LineKey, int] = defaultdict(int)
        for key, line in self.own.items():
            if key.source == Compute.name and not (key.is_credit or key.discount):
                lines[key._replace(group="")] += line.amount_minor
        found: dict[str, int] = defaultdict(int)
        for key, amount in lines.items():
            names, weights = zip(*sorted(hours[key].items()) or [(NO_NAME, Fraction(1))], strict=True)
            whole = sum(weights)
            for name, part in zip(
                names, money.apportion(amount, [amount * w / whole for w in weights]), strict=True
            ):
                found[name] += part
        return found

    @cached_property
    def used_up(self) -> set[int]:
        """Return the ids of the group's allocations that had nothing left at the end of the days."""
        if not self.closing:
            own = balances(on=self.days.last_date, since=self.days.last_date, groups=[self.bill.group])
            return {each.pot.allocation.pk for each in own if not each.left}
        payers = {heading.cost_centre_id for heading, _ in self.bill.lines}
        issued = Statement.objects.filter(closing=self.closing, cost_centre__in=payers)
        return {
            each["allocation"]
            for own in issued.values_list("balances", flat=True)
            for each in own
            if each["group"] in self._names and not Fraction(each["closing"])
        }

    @cached_property
    def _billed_own(self) -> Rows:
        own = (each for each in self.bill.lines if not _stands_apart(each.line))
        return {key_of(line, heading.cost_centre_id): line for heading, line in own}

    @cached_property
    def _names(self) -> set[str]:
        """Return the group's name, with those that it had when the month was closed."""
        return {self.bill.group, *(key.group for key in self._billed_own)}

    @property
    def _may_have_gaps(self) -> bool:
        return bool(self.closing.overridden) if self.closing else self.bill.is_incomplete

    def _other_gaps(self) -> Iterator[tuple[str, str]]:
        rules, payers = self.rules, funding.Payers(self.rules)
        for name, source in SOURCES.items():
            if name != Compute.name and not source.is_one_off:
                charged = source.as_issued(rules, self._names).charges(self.days)
                unfunded = funding.unassigned(funding.split(charged.charges, payers), rules.currency)
                if self._names.intersection(charged.uncosted):
                    yield name, "some of its storage has no picture or no rate"
                elif any(each.key.group in self._names for each in unfunded):
                    yield name, f"nobody pays for some of its {source.labels.heading.lower()}"

    def _quantities(self) -> dict[tuple[str, Tariff], list[int]]:
        compute = compute_of(self._names, self.days, self.rules, as_issued=bool(self.closing))
        found = quantities(compute, self.days).items()
        return {(user, tariff): own for (user, tariff), own in found if tariff.group in self._names}


def name_in(used: Used, by: str) -> str:
    return used.user if by == "user" else used.bought.item.queue


def _stands_apart(line: StatementLine) -> bool:
    return line.kind == StatementLine.Kind.ADJUSTMENT or is_one_off(line)
