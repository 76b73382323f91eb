"""What usage costs: rates, the charging policy, waivers and manual entries.

Beside each model that pricing reads stands its frozen value, with the fields that a closing stores as JSON.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.billing import money
from accounting.billing.models.funding import PERCENT, CostCentre
from accounting.common.tables import plain
from accounting.usage.models.runs import OUTCOME_CHOICES, RunAttachment
from accounting.usage.resources import Resource
from accounting.usage.sums.formulas import specificity
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, GpuTypeField, NameField
from scheduler.runs import Outcome


class Cause(models.TextChoices):
    """A cause of an adjustment. Issued lines store these, so none is ever removed.

    A month is priced again after the rules of each cause in turn. Old weights are the slowest to price with.
    """

    USAGE = "late_jobs", "late jobs or corrected records"
    PICTURES = "storage_figures", "late or corrected figures of storage"
    REPRICING = "corrected_rule", "a corrected rule of pricing"
    WEIGHTS = "weights", "changed weights"
    WAIVER = "waiver", "a waiver"
    POLICY = "policy", "a changed charging policy"
    RATE = "rate", "a changed rate"
    FILESYSTEM = "filesystem", "a changed file system"
    FEE = "fee", "a changed fee"
    SERVICE = "service", "a late or changed service"
    GROUPING = "grouping", "regrouped usage"
    FUNDING = "funding", "moved funding"
    ALLOCATION = "allocation", "a changed allocation"
    MANUAL = "manual", "a changed manual entry"
    UNLOCKED = "unlocked", "an unlocked month"


def check_days(first_date: date | None, last_date: date | None) -> None:
    if first_date and last_date and last_date < first_date:
        raise ValidationError({"last_date": "This is before the first day."})


def check_money(field: str, amount: object) -> None:
    """Refuse an amount with more places than the currency has. What is no number has an error already."""
    try:
        if isinstance(amount, Decimal):
            money.check_places(amount, settings.CURRENCY)
    except ValueError as error:
        raise ValidationError({field: str(error)}) from error


def described(unit: str, scope: Mapping[str, Any]) -> str:
    """Name what a price is per, and all of its scope but the cluster."""
    labels = {"gpu_type": "", "filesystem": "", "queue": "queue ", "qos": "QOS ", "rate_class": "class "}
    details = ", ".join(label + scope[name] for name, label in labels.items() if scope.get(name))
    return unit + (f" ({details})" if details else "")


class RateScope:
    """The usage that a rate applies to, for the model and for its frozen value alike."""

    SCOPE = ("resource", "cluster_id", "queue", "qos", "gpu_type", "rate_class")

    @property
    def scope(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.SCOPE}

    @property
    def named(self) -> dict[str, Any]:
        """Return the parts of the scope that are not empty, without the resource."""
        return {name: value for name, value in self.scope.items() if value and name != "resource"}

    @property
    def narrowness(self) -> tuple[int, ...]:
        return specificity(map(self.scope.get, ("gpu_type", "qos", "queue", "cluster_id")))

    @property
    def unit_price(self) -> Fraction:
        return Fraction(vars(self)["price"])

    @property
    def description(self) -> str:
        return described(Resource(self.scope["resource"]).label, self.scope)


class Rate(RateScope, models.Model):
    """A price from a day on. An empty field means any.

    Of the rates of one scope that cover a day, the one that began last holds. So when a rate with a last day
    ends, the earlier rate of its scope holds again.
    """

    resource = models.CharField("per", max_length=16, choices=Resource, default=Resource.CORE)
    price = models.DecimalField(max_digits=15, decimal_places=8, validators=[MinValueValidator(Decimal(0))])
    first_date = models.DateField("from")
    last_date = models.DateField(
        null=True,
        blank=True,
        help_text="Included. After it, the earlier rate of the same scope holds again, "
        "or else a more general one.",
    )
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, blank=True, related_name="+")
    queue = NameField(blank=True)
    qos = NameField("QOS", blank=True)
    gpu_type = GpuTypeField("GPU type", blank=True)
    rate_class = NameField(max_length=50, blank=True, help_text="Only for cost centres of this class.")
    history = HistoricalRecords()

    class Meta:
        ordering = ["resource", "cluster_id", "queue", "qos", "gpu_type", "rate_class", "first_date"]

    def __str__(self) -> str:
        where = f" on {self.cluster}" if self.cluster_id else ""
        return f"{plain(self.price)} per {self.description}{where} from {self.first_date}"

    def clean(self) -> None:
        if self.gpu_type and self.resource != Resource.GPU:
            raise ValidationError({"gpu_type": "Only a rate per GPU-hour has a GPU type."})
        check_days(self.first_date, self.last_date)
        if (
            self.first_date
            and Rate.objects.filter(**self.scope, first_date=self.first_date).exclude(pk=self.pk).exists()
        ):
            raise ValidationError("A rate with this scope starts on that day already.")


@dataclass(frozen=True)
class RateValue(RateScope):
    pk: int
    resource: str
    price: Decimal
    first_date: date
    last_date: date | None
    cluster_id: int | None
    queue: str
    qos: str
    gpu_type: str
    rate_class: str


# A rate of compute or of storage, stored or frozen.
AnyRate = TypeVar("AnyRate", bound=Any)


def in_force(rates: Iterable[AnyRate], day: date) -> list[AnyRate]:
    """Return the rate that holds in each scope that day, the most specific first.

    A class ranks highest, so that an external customer never gets an internal price for one queue.
    """
    latest = {
        tuple(rate.scope.items()): rate
        for rate in sorted(rates, key=lambda rate: rate.first_date)
        if rate.first_date <= day <= (rate.last_date or date.max)
    }
    return sorted(latest.values(), key=lambda rate: (bool(rate.rate_class), rate.narrowness), reverse=True)


class Policy(models.Model):
    """The charged share of a run with this outcome. By default it is all, or 0 for a node failure."""

    outcome = models.CharField(max_length=16, choices=OUTCOME_CHOICES)
    share = models.DecimalField("charged (%)", max_digits=7, decimal_places=4, validators=PERCENT)
    first_date = models.DateField("from")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "charging policy"
        verbose_name_plural = "charging policies"
        ordering = ["outcome", "first_date"]
        constraints = [models.UniqueConstraint(fields=["outcome", "first_date"], name="one_policy_a_day")]

    def __str__(self) -> str:
        return f"{self.get_outcome_display()}: {plain(self.share)}% from {self.first_date}"


@dataclass(frozen=True)
class PolicyValue:
    pk: int
    outcome: str
    share: Decimal
    first_date: date


def charged_percent(policies: Iterable[PolicyValue], outcome: str, day: date) -> Decimal:
    own = (each for each in policies if each.outcome == outcome and each.first_date <= day)
    latest = max(own, key=lambda each: each.first_date, default=None)
    return latest.share if latest else Decimal(0 if outcome == Outcome.NODE_FAILURE else 100)


class Waiver(RunAttachment):
    """A decision that one run is free."""

    reason = FreeTextField()
    history = HistoricalRecords()

    def __str__(self) -> str:
        return f"Waiver of run {self.run_id}"


class ManualEntry(models.Model):
    """A charge or credit that no run gives rise to."""

    cost_centre = models.ForeignKey(CostCentre, models.PROTECT, related_name="+")
    group = NameField(blank=True)
    entry_date = models.DateField(
        "date", help_text="It is billed when this month, or else the next to close, closes."
    )
    amount = models.DecimalField(max_digits=15, decimal_places=3, help_text="Negative for a credit.")
    reason = FreeTextField(help_text="Printed on the statement.")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "manual charge or credit"
        verbose_name_plural = "manual charges and credits"
        ordering = ["-entry_date"]

    def __str__(self) -> str:
        return f"{plain(self.amount)} for {self.cost_centre.code}: {self.reason[:60]}"

    def clean(self) -> None:
        check_money("amount", self.amount)


@dataclass(frozen=True)
class EntryValue:
    pk: int
    cost_centre_id: int
    group: str
    entry_date: date
    amount: Decimal
    reason: str

    @property
    def month(self) -> date:
        return self.entry_date.replace(day=1)
