"""What changes a rate's price: tiers by a group's usage, and surcharges by the payer's class."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.billing.models.prices import AnyRate, check_days, check_money, described, in_force
from accounting.billing.models.storage import Per
from accounting.common.periods import Interval, Period, end_after, fiscal_year
from accounting.common.tables import grouped, plain
from accounting.usage.resources import Resource
from scheduler.models import Cluster
from scheduler.models.fields import GpuTypeField, NameField


class Within(models.TextChoices):
    """The span in which usage counts towards a tier. Quarters are the calendar's."""

    MONTH = "month", "month"
    QUARTER = "quarter", "quarter"
    YEAR = "year", "calendar year"
    FISCAL_YEAR = "fiscal-year", "fiscal year"

    def around(self, day: date, fiscal_first_month: int) -> Period:
        if self is Within.FISCAL_YEAR:
            return fiscal_year(day, fiscal_first_month)
        return Interval(self.value).around(day)


class Counting(models.TextChoices):
    QUANTITY = "quantity", "quantity"
    MONEY = "money", "money"


class RateKey(NamedTuple):
    """What a rate prices. Its tiers are those with the very same."""

    resource: str  # for storage, what the price is per
    cluster_id: int | None = None
    queue: str = ""
    qos: str = ""
    gpu_type: str = ""
    filesystem: str = ""
    rate_class: str = ""

    @classmethod
    def by(cls, row: Any) -> "RateKey":
        """Return what a tier or a rate prices, of compute or storage, stored or frozen."""
        return cls(**{"resource": getattr(row, "per", ""), **row.scope})

    @property
    def is_storage(self) -> bool:
        return self.resource in Per.values

    @property
    def unit(self) -> str:
        return str((Per if self.is_storage else Resource)(self.resource).label)

    @property
    def description(self) -> str:
        """Name the unit, and all the rest but the cluster."""
        return described(self.unit, self._asdict())

    def is_within(self, other: "RateKey") -> bool:
        """Tell whether all the usage that this is for would otherwise have the other's rate."""
        is_alike = self.resource == other.resource or (self.is_storage and other.is_storage)
        return is_alike and all(
            theirs in (None, "", own) for own, theirs in zip(self[1:], other[1:], strict=True)
        )


class TierTerms:
    """What a tier says, for the model and for its frozen value alike."""

    price: Any
    above: Any
    above_unit: Any
    within: Any
    first_date: Any
    last_date: Any

    @property
    def scope(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RateKey._fields}

    @property
    def unit_price(self) -> Fraction:
        return Fraction(self.price)

    @property
    def counting(self) -> tuple[str, str]:
        """Return what the tier counts, and in which span. All the tiers of a rate agree in that."""
        return self.above_unit, self.within

    def counted_days(self, fiscal_first_month: int) -> Period:
        """Return the days whose usage counts towards the tier. Its first span counts from the start."""
        first = Within(self.within).around(self.first_date, fiscal_first_month).first_date
        return Period(first, end_after(self.last_date))

    @property
    def threshold(self) -> str:
        """Say where the tier begins, such as `6,500 spent in a fiscal year`."""
        unit = "spent" if self.above_unit == Counting.MONEY else f"{RateKey.by(self).unit}s"
        return f"{grouped(Decimal(self.above))} {unit} in a {Within(self.within).label}"


class Tier(TierTerms, models.Model):
    """The price of a group's usage beyond a threshold, at the rate with the very same scope.

    Of the tiers with one threshold, the one that began last holds. A rate that begins on the same day as some
    tiers ends the earlier ones.
    """

    resource = models.CharField(
        "per", max_length=16, choices=[*Resource.choices, *Per.choices], default=Resource.CORE
    )
    price = models.DecimalField(max_digits=15, decimal_places=8, validators=[MinValueValidator(Decimal(0))])
    above = models.DecimalField(
        max_digits=15, decimal_places=3, validators=[MinValueValidator(Decimal("0.001"))]
    )
    above_unit = models.CharField(
        "which counts",
        max_length=8,
        choices=Counting,
        default=Counting.QUANTITY,
        help_text="Money is what the whole group has come to at this rate, before surcharges and credits.",
    )
    within = models.CharField("within each", max_length=11, choices=Within)
    first_date = models.DateField("from")
    last_date = models.DateField("to", null=True, blank=True, help_text="Included.")
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, blank=True, related_name="+")
    queue = NameField(blank=True)
    qos = NameField("QOS", blank=True)
    gpu_type = GpuTypeField("GPU type", blank=True)
    filesystem = NameField("file system", max_length=100, blank=True)
    rate_class = NameField(max_length=50, blank=True)
    history = HistoricalRecords()

    class Meta:
        ordering = [*RateKey._fields, "first_date", "above"]

    def __str__(self) -> str:
        where = f" on {self.cluster}" if self.cluster_id else ""
        price = f"{plain(Decimal(self.price))} per {RateKey.by(self).description}{where}"
        return f"{price}, above {self.threshold}, from {self.first_date}"

    def clean(self) -> None:
        priced = RateKey.by(self)
        if self.gpu_type and self.resource != Resource.GPU:
            raise ValidationError({"gpu_type": "Only a tier per GPU-hour has a GPU type."})
        for name in ("cluster", "queue", "qos") if priced.is_storage else ("filesystem",):
            if getattr(self, name):
                raise ValidationError({name: f"This is for {'compute' if priced.is_storage else 'storage'}."})
        if self.above_unit == Counting.MONEY:
            check_money("above", self.above)
        check_days(self.first_date, self.last_date)
        if not (isinstance(self.first_date, date) and isinstance(self.above, Decimal) and self.within):
            return
        for other in Tier.objects.filter(**self.scope, first_date=self.first_date).exclude(pk=self.pk):
            if other.above == self.above:
                raise ValidationError("A tier with this scope and threshold starts on that day already.")


@dataclass(frozen=True)
class TierValue(TierTerms):
    pk: int
    resource: str
    price: Decimal
    above: Decimal
    above_unit: str
    within: str
    first_date: date
    last_date: date | None
    cluster_id: int | None
    queue: str
    qos: str
    gpu_type: str
    filesystem: str
    rate_class: str


def tiers_in_force(tiers: Iterable[AnyRate], rates: Iterable[Any], day: date) -> dict[RateKey, list[AnyRate]]:
    """Return, for those of some rates that have tiers, the tiers of that day from the lowest up."""
    begun = defaultdict(list)
    for tier in sorted(tiers, key=lambda each: (each.first_date, each.pk)):
        if tier.first_date <= day <= (tier.last_date or date.max):
            begun[RateKey.by(tier)].append(tier)
    found = {}
    for priced, rate in ((RateKey.by(rate), rate) for rate in rates):
        if own := begun.get(priced):
            if any(each.first_date == rate.first_date for each in own):
                own = [each for each in own if each.first_date >= rate.first_date]
            latest = {each.above: each for each in own if each.counting == own[-1].counting}
            found[priced] = [latest[above] for above in sorted(latest)]
    return found


class SurchargeTerms:
    rate_class: Any

    # A surcharge has no more of a scope.
    narrowness = ()

    @property
    def scope(self) -> dict[str, Any]:
        return {"rate_class": self.rate_class}


class Surcharge(SurchargeTerms, models.Model):
    """A factor for what one class pays at the prices of compute, storage and services that name no class.

    Of those for one class that cover a day, the one that began last holds.
    """

    rate_class = NameField(max_length=50, help_text="For the cost centres of this class.")
    factor = models.DecimalField(
        max_digits=7,
        decimal_places=4,
        validators=[MinValueValidator(Decimal("0.0001")), MaxValueValidator(Decimal(100))],
        help_text="1.5 adds 50%.",
    )
    first_date = models.DateField("from")
    last_date = models.DateField("to", null=True, blank=True, help_text="Included.")
    history = HistoricalRecords()

    class Meta:
        ordering = ["rate_class", "first_date"]
        constraints = [
            models.UniqueConstraint(fields=["rate_class", "first_date"], name="one_surcharge_a_day")
        ]

    def __str__(self) -> str:
        return (
            f"Prices × {plain(Decimal(self.factor))} for the class {self.rate_class} from {self.first_date}"
        )

    def clean(self) -> None:
        check_days(self.first_date, self.last_date)


@dataclass(frozen=True)
class SurchargeValue(SurchargeTerms):
    pk: int
    rate_class: str
    factor: Decimal
    first_date: date
    last_date: date | None


def factors_in_force(surcharges: Iterable[Any], day: date) -> dict[str, Decimal]:
    """Return that day's factor for each class that has one."""
    return {each.rate_class: each.factor for each in in_force(surcharges, day) if each.factor != 1}
