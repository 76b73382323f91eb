"""The source `storage`: what groups held above their allowances, day by day."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Self

from django.utils import timezone

from accounting.billing import funding
from accounting.billing.charges.base import Billed, Charged, Labels, Part, Source
from accounting.billing.charges.proof import StorageProof, sums
from accounting.billing.charges.storage_figures import BILLED_COLUMN, Coverage, Daily, MonthOfFigures, spans
from accounting.billing.charges.storage_hours import hours
from accounting.billing.charges.storage_prices import Allowances, StoragePrices
from accounting.billing.lines import Accrual, Accruals, Charge, LineKey
from accounting.billing.models import Cause
from accounting.billing.models.storage import Basis, Per, StorageRateValue
from accounting.billing.rules.snapshots import Rules
from accounting.common import memo
from accounting.common.periods import DAY, Interval, Period, end_after, months_later
from accounting.common.tables import some
from accounting.storage import sizes
from accounting.storage.holdings import HOLDS_DAYS, Holdings
from accounting.storage.models import FilesystemValue, Rows
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.groups.owners import NO_NAME

_NO_QUOTA = "its rate bills the quota, and some of it has none"
# Hundreds of groups have the same allowance.
_spelt = lru_cache(sizes.spelt)


@dataclass(frozen=True, kw_only=True)
class ChargedStorage(Charged):
    proof: StorageProof
    # By group, the TB-hours on each file system. Only those with an allocation of storage-hours have them.
    hours: Mapping[str, Sequence[Accrual]]

    def accruals(self, funded: Iterable[Charge], days: Period) -> Accruals:
        found = dict(super().accruals(funded, days))
        for group, own in self.hours.items():
            names = {each.filesystem for each in own}
            found[group] = [*own, *(a._replace(in_units=a.filesystem in names) for a in found.get(group, ()))]
        return found


@dataclass
class _Tally:
    """The charges and gaps that have been found so far."""

    charges: list[Charge] = field(default_factory=list)
    proof: StorageProof = field(default_factory=StorageProof)
    # By file system and reason, the groups.
    unpriced: dict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))
    gaps: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    uncosted: set[str] = field(default_factory=set)
    hours: dict[str, list[Accrual]] = field(default_factory=lambda: defaultdict(list))


class Storage(Source):
    """Prices the given pictures, or else today's, for some groups or for all."""

    name, data_cause = "storage", Cause.PICTURES
    labels = Labels(
        "Storage",
        charge_category="Usage",
        charge_frequency="Usage-Based",
        note="Storage is counted by the day, after the group’s free allowance. A TB is 1,000,000,000,000 "
        "bytes, and a TiB about a tenth more.",
        posting="Storage",
        revenue="storage_revenue_code",
        service=("Storage", "File Storage", "Storage"),
        units={per.label: f"{per.label.replace('-m', '-M').replace('-y', '-Y')}s" for per in Per},
    )

    def __init__(
        self, rules: Rules, pictures: Holdings | None = None, groups: Collection[str] | None = None
    ) -> None:
        super().__init__(rules)
        self._pictures, self._groups = pictures or Holdings(), groups
        self._in_hours = [each for each in rules.allocations if each.is_storage_hours]
        # A forecast prices one month twice.
        self._figures = lru_cache(1)(self._read_figures)
        self._filesystems = rules.filesystems if rules.storage_rates or self._in_hours else []

    @classmethod
    def as_issued(cls, rules: Rules, groups: Collection[str] | None = None) -> Self:
        return cls(rules, Holdings(rules.picture_turn), groups)

    @cached_property
    def _payers(self) -> funding.Payers:
        return funding.Payers(self.rules)

    @cached_property
    def _grouping(self) -> Grouping:
        return Grouping(clusters=(), aliases=self.rules.aliases)

    @property
    def first_date(self) -> date:
        pictured = min((self._pictures.life(each).first_date for each in self._filesystems), default=date.max)
        return max(pictured, min([self._first_rated, *(each.first_date for each in self._in_hours)]))

    @property
    def first_priced(self) -> date:
        return max(self.first_date, self._first_rated)

    @property
    def _first_rated(self) -> date:
        return min((rate.first_date for rate in self.rules.storage_rates), default=date.max)

    def stamps(self) -> Mapping[date, str]:
        if self.first_date == date.max:
            return {}
        # A stamp must change with the pictures of this moment, also where it is asked for again.
        pictures, holds = Holdings(), HOLDS_DAYS * DAY
        marks, found = pictures.marks(), {}
        terms = {
            (each.pk, each.name, pictures.counted(each)): pictures.life(each) for each in self._filesystems
        }
        last = max(timezone.localdate(), *marks) + holds if marks else self.first_date
        for month in Period(self.first_date.replace(day=1), months_later(last, 1)).split(Interval.MONTH):
            own = sum(mark for day, mark in marks.items() if month.first_date - holds <= day < month.end_date)
            alive = [(names, days) for names, life in terms.items() if (days := life.within(month))]
            found[month.first_date] = memo.digest(own, alive)
        return found

    def charges(self, days: Period, *, by_day: bool = False) -> ChargedStorage:
        tally, month = _Tally(), Interval.MONTH.around(days.first_date)
        valid = [
            a for a in self._in_hours if by_day and days.within(Period(a.first_date, end_after(a.last_date)))
        ]
        named, general = {each.group for each in valid}, [each for each in valid if each.every_group]
        for filesystem in self._filesystems:
            prices = StoragePrices.over(self.rules, filesystem.name, days)
            billed = [each for each in prices if each.is_billed]
            if (billed or valid) and month.offsets(self._pictures.life(filesystem)):
                figures = self._figures(filesystem, month)
                allowances = Allowances(self.rules, filesystem.name, month, prices)
                self._add(tally, figures, allowances, billed)
                for group, daily in figures.by_group.items():
                    is_given = group in named or any(each.is_for(group) for each in general)
                    if is_given and self._is_group(group, figures.rows):
                        tally.hours[group].append(hours(figures, daily, allowances.of(group), prices))
        gaps = [
            f"Storage on {name} is unpriced, as {reason}. Its groups are {some(sorted(groups))}."
            for (name, reason), groups in sorted(tally.unpriced.items())
        ]
        groups = tally.uncosted.union(*tally.unpriced.values())
        payers = {pk for group in groups for _, own in self._spans(group, month) for pk, _ in own}
        return ChargedStorage(
            tally.charges,
            gaps + tally.gaps,
            {*groups, *payers},
            unknown=tally.unknown,
            proof=tally.proof,
            hours=tally.hours,
        )

    def coverage(self, month: Period) -> dict[str, Coverage]:
        """Return how far the pictures cover each file system that has days in a month."""
        lives = ((each, month.within(self._pictures.life(each))) for each in self._filesystems)
        return {each.name: self._figures(each, month).coverage(alive) for each, alive in lives if alive}

    def trace(self, key: LineKey, billed: Billed) -> dict[tuple[date, int], Part]:
        """Return each figure's part of a line on each day. It shares the allowance by its size."""
        then, month = self.as_issued(self.rules, [key.group]), Interval.MONTH.around(key.usage_month)
        filesystems = {each.pk: each for each in self.rules.filesystems}
        rates = {rate.pk: rate for rate in self.rules.storage_rates}
        charges = [
            each for each in funding.split(then.charges(month).charges, then._payers) if each.key == key
        ]
        parts: dict[tuple[date, int], Part] = {}
        for charge in charges:
            figures = then._figures(filesystems[key.item_id or 0], month, ("used", "quota", "line"))
            rate = rates[key.rate_id or 0]
            assert charge.days and charge.quantity and charge.daily
            column, total = BILLED_COLUMN[rate.basis], sum(charge.daily)
            sources = figures.billed_days(rate, charge.days)
            for day, source, above in zip(charge.days.dates(), sources, charge.daily, strict=True):
                own = figures.figures_on(source) if above else []
                whole, of_day = (
                    sum(each[column] or 0 for each in own),
                    billed(charge, day) * Fraction(above, total),
                )
                for each in own:
                    share = of_day * Fraction(each[column] or 0, whole)
                    facts = each | {"date": day, "bytes": each[column], "free_bytes": whole - above}
                    parts[day, each["owner_id"]] = Part(facts, share * charge.quantity, share * charge.amount)
        return parts

    def _read_figures(
        self, filesystem: FilesystemValue, month: Period, columns: Sequence[str] = ("used", "quota")
    ) -> MonthOfFigures:
        return MonthOfFigures(
            self._pictures, filesystem, month, grouping=self._grouping, groups=self._groups, columns=columns
        )

    def _spans(self, group: str, month: Period) -> list[tuple[Period, funding.Shares]]:
        return self._payers.spans(None, group, "", month.first_date)

    def _add(
        self, tally: _Tally, figures: MonthOfFigures, allowances: Allowances, prices: Sequence[StoragePrices]
    ) -> None:
        name, month = figures.filesystem.name, figures.month
        tally.proof.held += sum(figures.held.byte_days(each.days) for each in prices)
        for group, daily in figures.by_group.items() if prices else ():
            allowance = allowances.of(group) if self._is_group(group, figures.rows) else [0] * month.length
            for stretch in prices:
                for span, shares in self._spans(group, month):
                    if days := span.within(stretch.days):
                        key = LineKey(self.name, month.first_date, group, None, None, span.first_date)
                        held = _Held(tally, figures, key, daily, allowance, days)
                        held.charge(stretch, self._payers.classes(shares))
        priced = [each.days for each in prices if each.is_priced]
        uncovered = [day for days in priced for day in figures.uncovered(days)]
        tally.gaps += (wrong_rows := list(figures.of_other_rows(uncovered)))
        if uncovered and not wrong_rows:
            tally.unknown.append(
                f"No picture of the file system {name} covers {spans(uncovered)}. Load those that are "
                "missing, or give it the day on which it was retired."
            )
        tally.unknown += (ran_out := [text for days in priced for text in figures.ran_out(days)])
        tally.uncosted |= figures.groups() if uncovered or ran_out else set()

    def _is_group(self, group: str, rows: str) -> bool:
        """Tell whether a name has an allowance. A fileset that lacks its alias must not get its own."""
        if group == NO_NAME or rows != Rows.PROJECTS:
            return group != NO_NAME
        return group in self.rules.groups or group in self._job_groups

    @cached_property
    def _job_groups(self) -> set[str]:
        return KnownNames().job_groups()


@dataclass
class _Held:
    """What one group held on one file system, over days with the same rates and payers."""

    tally: _Tally
    figures: MonthOfFigures
    key: LineKey
    daily: Daily
    allowance: Sequence[int]
    days: Period

    def charge(self, prices: StoragePrices, classes: Mapping[str | None, Fraction]) -> None:
        """Add a charge for each rate that a payer's class has. The class None is what nobody funds."""
        used = sum(self.daily.used[day] for day in self.figures.month.offsets(self.days))
        by_rate: dict[StorageRateValue | str, dict[str | None, Fraction]] = defaultdict(sums)
        for rate_class, share in classes.items():
            by_rate[prices.chosen(rate_class or "")][rate_class] = share
        for rate, own in by_rate.items():
            byte_days = used * sum(own.values())
            if isinstance(rate, str):
                self._unpriced(rate, byte_days)
            elif rate.price:
                self._charge(rate, used, own)
            else:
                self.tally.proof.free += byte_days

    def _unpriced(self, reason: str, byte_days: Fraction | int) -> None:
        days = self.figures.month.offsets(self.days)
        if byte_days or any(self.daily.quota[day] for day in days):
            self.tally.unpriced[self.figures.filesystem.name, reason].add(self.key.group)
            self.tally.proof.unpriced += byte_days

    def _charge(self, rate: StorageRateValue, used: int, classes: Mapping[str | None, Fraction]) -> None:
        figures, proof, share = self.figures, self.tally.proof, sum(classes.values())
        days, sources = figures.month.offsets(self.days), figures.billed_days(rate, self.days)
        billed = [getattr(self.daily, BILLED_COLUMN[rate.basis])[day] for day in sources]
        above = tuple(max(size - self.allowance[day], 0) for size, day in zip(billed, days, strict=True))
        if rate.basis == Basis.QUOTA and any(self.daily.unlimited[day] for day in sources):
            unlimited = sum(self.daily.unlimited[day] for day in days)
            self.tally.unpriced[figures.filesystem.name, _NO_QUOTA].add(self.key.group)
            proof.unpriced += unlimited * share
            used -= unlimited
        if not any(above):
            proof.free += used * share
            return
        # What was held counts as charged in the proportion in which its figures lie above the allowance.
        key = self.key._replace(rate_id=rate.pk, item_id=figures.filesystem.pk)
        charged = Fraction(used * sum(above), sum(billed))
        proof.add(key, charged=charged, free=used - charged, share=share, unfunded=classes.get(None, 0))
        per = Per(rate.per)
        quantity = Fraction(sum(above), per.size * per.months * figures.month.length)
        self.tally.charges.append(
            Charge(
                key,
                self._description(rate),
                quantity * Fraction(rate.price),
                self.days,
                quantity,
                rate.price,
                resource=Storage.name,
                filesystem=figures.filesystem.name,
                unit=per.label,
                daily=above,
                rate_classes=frozenset(each or "" for each in classes),
                takes_surcharge=not rate.rate_class,
            )
        )

    def _description(self, rate: StorageRateValue) -> str:
        free = {self.allowance[day] for day in self.figures.month.offsets(self.days)}
        above = f", above {_spelt(max(free))} free" if len(free) == 1 else ", above the allowance"
        rate_class = f" (class {rate.rate_class})" if rate.rate_class else ""
        return f"{rate.measure} on {self.figures.filesystem.name}{rate_class}{above if any(free) else ''}"
