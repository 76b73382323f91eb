"""Turns usage into lines of money, with a proof that all of it is accounted for."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from accounting.billing import money, usage
from accounting.billing.models import ManualEntry, Rate, StatementLine
from accounting.billing.rules import Rules
from accounting.billing.tariffs import COLUMNS, LineKey, Tariff, Tariffs
from accounting.billing.usage import Use
from accounting.usage.periods import Interval, Period

Lines = dict[LineKey, StatementLine]
Place = tuple[str, str]


def _sums() -> dict[Any, Fraction]:
    return defaultdict(Fraction)


@dataclass
class Proof:
    """In core-seconds. `usage` is summed apart from the rest, so the equation can fail."""

    usage: int = 0
    billed: Fraction = Fraction(0)
    waived: Fraction = Fraction(0)
    unpriced_by_queue: dict[Place, Fraction] = field(default_factory=_sums)  # cluster and queue
    unassigned_by_group: dict[Place, Fraction] = field(default_factory=_sums)  # cluster and group
    # Billed, but with none of the resources that its rates are for.
    free_by_queue: dict[Place, Fraction] = field(default_factory=_sums)

    def parts(self) -> dict[str, Fraction]:
        unpriced, unassigned = (
            sum(part.values(), Fraction(0)) for part in (self.unpriced_by_queue, self.unassigned_by_group)
        )
        return {"billed": self.billed, "waived": self.waived, "unpriced": unpriced, "unassigned": unassigned}

    def holds(self) -> bool:
        return self.usage == sum(self.parts().values())

    def in_whole_seconds(self) -> dict[str, int]:
        parts = self.parts()
        rounded = money.apportion(round(sum(parts.values())), list(parts.values()))
        return {"usage": self.usage, **dict(zip(parts, rounded, strict=True))}


@dataclass
class Priced:
    """Unsaved lines of the kind `usage`, for some days of one month."""

    lines: Lines
    proof: Proof
    # All usage, charged or not: by group, and by the cost centre that funds it.
    group_core_seconds: dict[str, Fraction]
    centre_core_seconds: dict[int, Fraction]


class Pricing:
    """Prices any number of months under one set of rules."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.tariffs, self.owners = rules, Tariffs(rules), usage.owners_of(rules)
        self._rates: dict[int | None, Rate] = {rate.pk: rate for rate in rules.rates}
        self._clusters: dict[int | None, str] = {cluster.pk: cluster.name for cluster in rules.clusters}
        self._waived: list[Use] | None = None

    def period(self, period: Period) -> list[Priced]:
        """The usage that is stored now, a month at a time."""
        if self._waived is None:
            self._waived = usage.current_waived(self.rules)
        return [
            self.price(
                usage.current_uses(self.tariffs.cuts(days), self.rules),
                waived=[use for use in self._waived if days.first_date <= use.day < days.end_date],
            )
            for days in period.split(Interval.MONTH)
        ]

    def price(self, uses: Iterable[Use], *, waived: Iterable[Use] = ()) -> Priced:
        """`waived` is the part of `uses` that belongs to waived runs."""
        priced = Priced({}, Proof(), _sums(), _sums())
        totals: dict[Tariff, list[int]] = defaultdict(lambda: [0] * len(COLUMNS))
        self._add(totals, uses, sign=1)
        for tariff, amounts in totals.items():
            priced.proof.usage += amounts[0]
            priced.group_core_seconds[tariff.group] += amounts[0]
            for centre_id, percent in tariff.shares:
                priced.centre_core_seconds[centre_id] += amounts[0] * Fraction(percent) / 100
        priced.proof.waived += self._add(totals, waived, sign=-1)
        hours: dict[LineKey, Fraction] = _sums()
        for tariff, amounts in totals.items():
            self._prove(priced.proof, tariff, amounts)
            for key, column, factor in tariff.bookings:
                if amounts[column] and factor:
                    hours[key] += amounts[column] * factor
        charges = defaultdict(list)
        for key in sorted(hours, key=lambda key: self.tariffs.centres[key.cost_centre_id].code):
            charges[key[:-1]].append(key)
        for keys in charges.values():
            priced.lines |= self._split(keys, [hours[key] for key in keys])
        return priced

    def manual_lines(self, entries: Iterable[ManualEntry]) -> Lines:
        currency = self.rules.currency
        return {
            LineKey(
                entry.month, entry.group, None, None, None, entry.pk, entry.cost_centre_id
            ): StatementLine(
                kind=StatementLine.Kind.MANUAL,
                usage_month=entry.month,
                group=entry.group,
                manual_id=entry.pk,
                description=entry.reason,
                amount_minor=money.to_minor(entry.amount, currency),
                currency=currency,
            )
            for entry in entries
        }

    def minor_per_hour(self, rate_id: int | None) -> Fraction:
        return Fraction(self._rates[rate_id].price) * 10 ** money.places(self.rules.currency)

    def _add(self, totals: dict[Tariff, list[int]], uses: Iterable[Use], *, sign: int) -> int:
        core_seconds = 0
        for day, owner_id, outcome, amounts in uses:
            # An owner that is missing belongs to a cluster that is newer than the rules.
            if owner := self.owners.get(owner_id):
                sums = totals[self.tariffs.of(owner, outcome, day)]
                for column, amount in enumerate(amounts):
                    sums[column] += sign * amount
                core_seconds += amounts[0]
        return core_seconds

    def _prove(self, proof: Proof, tariff: Tariff, amounts: list[int]) -> None:
        seconds, cluster = amounts[0], self._clusters[tariff.cluster_id]
        proof.billed += seconds * tariff.billed
        proof.waived += seconds * tariff.waived
        if seconds and tariff.unpriced:
            proof.unpriced_by_queue[cluster, tariff.queue] += seconds * tariff.unpriced
        if seconds and tariff.unassigned:
            proof.unassigned_by_group[cluster, tariff.group] += seconds * tariff.unassigned
        if seconds and tariff.billed and not any(amounts[booking.column] for booking in tariff.bookings):
            proof.free_by_queue[cluster, tariff.queue] += seconds * tariff.billed

    def _split(self, keys: list[LineKey], hours: list[Fraction]) -> Lines:
        """Rounds one charge once, and shares it out among its cost centres."""
        month, group, cluster_id, rate_id, first_date, _, _ = keys[0]
        rate, total_hours = self._rates[rate_id], sum(hours)
        total = money.round_half_up(total_hours * self.minor_per_hour(rate_id))
        amounts = money.apportion(total, [total * part / total_hours for part in hours])
        span, shares = next(
            each
            for each in self.tariffs.funding_spans(cluster_id, group, month)
            if each[0].first_date == first_date
        )
        return {
            key: StatementLine(
                kind=StatementLine.Kind.USAGE,
                usage_month=month,
                group=group,
                cluster_id=cluster_id,
                cluster_name=self._clusters[cluster_id],
                resource=rate.resource,
                description=rate.description,
                rate_id=rate_id,
                first_date=span.first_date,
                last_date=span.last_date,
                share=dict(shares)[key.cost_centre_id],
                micro_hours=money.round_half_up(part * 10**6),
                price=rate.price,
                amount_minor=amount,
                currency=self.rules.currency,
            )
            for key, part, amount in zip(keys, hours, amounts, strict=True)
        }
