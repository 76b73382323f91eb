"""Allocations, and the record of the warnings that they have sent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.billing import money
from accounting.billing.models.budgets import Alert, Watched
from accounting.billing.models.funding import CostCentre
from accounting.billing.models.holders import ForGroups, ListField, excepting_field, matching_field
from accounting.common.tables import plain
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField

# By the word with which an allocation of money names it, a source of charges.
COVERABLE = {"compute": "compute", "storage": "storage", "fees": "fee", "services": "service"}
_FACTOR = re.compile(r"(.*\S)\s*=\s*([0-9]{1,6}(?:\.[0-9]{1,6})?|\.[0-9]{1,6})")


def taken_reference(row: Any) -> str:
    """Say so if another row of its model has a row's reference."""
    # MySQL has no constraint that leaves out empty values. Changes to such rows take turns instead.
    others = type(row).objects.filter(reference=row.reference).exclude(pk=row.pk)
    other = row.reference and others.first()
    return f"{type(row).__name__} {other.pk} has that reference already: {other}." if other else ""


def spelt_covers(text: str, *, prepaid: bool) -> str:
    """Spell what an allocation covers in the one way in which it is stored, or raise ValueError."""
    named = set(text.lower().replace(",", " ").replace(";", " ").split())
    if unknown := named - COVERABLE.keys():
        raise ValueError(f"{min(unknown)!r} is not one of {', '.join(COVERABLE)}.")
    default = set(COVERABLE) if prepaid else {"compute"}
    return "" if named == default else ", ".join(word for word in COVERABLE if word in named)


@lru_cache(1024)
def read_factors(text: str) -> Mapping[str, Decimal]:
    """Return the factor of each file system that a text names, or raise ValueError."""
    found: dict[str, Decimal] = {}
    for item in filter(None, map(str.strip, re.split(r"[,;\r\n]", text))):
        if not (parts := _FACTOR.fullmatch(item)) or "=" in parts[1]:
            raise ValueError(f"{item!r} is not a file system with its factor, as in flash=10, tape=0.25.")
        if parts[1] in found:
            raise ValueError(f"{parts[1]!r} has two factors.")
        found[parts[1]] = Decimal(parts[2])
    return found


def spelt_factors(text: str) -> str:
    return ", ".join(f"{name}={plain(factor)}" for name, factor in sorted(read_factors(text).items()))


class Allocation(ForGroups, Watched):
    """Service units, money or storage-hours for a span of days: an award, a free tier, a prepayment."""

    # The fields that say whom it is for, and those that say which kind of allocation it is.
    HOLDER = ("group", "every_group", "cost_centre_id")
    SCOPE = ("unit", "every", "cluster_id", "queue", "qos", "covers", "matching")
    # A second one that agrees in these is probably a repeat.
    ALIKE = (*HOLDER, *SCOPE, "amount", "first_date")
    IDENTITY = (*HOLDER, *SCOPE, "first_date", "reason")

    class Unit(models.TextChoices):
        SU = "su", "service units"
        MONEY = "money", "money"
        STORAGE_HOURS = "storage-hours", "storage-hours (TB-hours)"

    class Every(models.TextChoices):
        MONTH = "month", "month"
        QUARTER = "quarter", "quarter"
        HALF_YEAR = "half-year", "half-year"
        YEAR = "year", "year"

    group = NameField(blank=True, db_index=True, help_text="Give a group, every group, or a cost centre.")
    every_group = models.BooleanField(default=False, help_text="Each gets its own amount, new ones too.")
    matching = matching_field()
    excepting = excepting_field()
    cost_centre = models.ForeignKey(
        CostCentre, models.PROTECT, null=True, blank=True, related_name="allocations"
    )
    amount = models.DecimalField(
        max_digits=15, decimal_places=3, validators=[MinValueValidator(Decimal("0.001"))]
    )
    unit = models.CharField(max_length=13, choices=Unit, default=Unit.SU)
    first_date = models.DateField("from")
    last_date = models.DateField("to", null=True, blank=True, help_text="Included. What is left then lapses.")
    every = models.CharField(
        "renews every",
        max_length=9,
        choices=Every,
        blank=True,
        help_text="Counted from the first day. Nothing carries over.",
    )
    cluster = models.ForeignKey(
        Cluster, models.PROTECT, null=True, blank=True, related_name="+", help_text="Empty means any."
    )
    queue = NameField(blank=True, help_text="Empty means any.")
    qos = NameField("QOS", blank=True, help_text="Empty means any.")
    covers = models.CharField(
        max_length=40,
        blank=True,
        help_text=f"For money: any of {', '.join(COVERABLE)}. Empty means compute, or all if it is prepaid.",
    )
    factors = ListField(
        spell=spelt_factors,
        help_text="For storage-hours, such as flash=10, home=0. Other file systems count 1.",
    )
    priority = models.SmallIntegerField(
        default=0,
        blank=True,
        validators=[MinValueValidator(-9999), MaxValueValidator(9999)],
        help_text="The lower is drawn first. This goes before the other orders of drawing.",
    )
    prepaid = models.BooleanField(
        default=False, help_text="The cost centre pays for it, on the statement of its first month."
    )
    reason = FreeTextField(blank=True, help_text="Printed on statements.")
    reference = NameField(blank=True, help_text="Your own number for it. A file's row with it corrects it.")
    email = models.EmailField("e-mail", blank=True, help_text="Empty means its leaders and cost centres.")

    history = HistoricalRecords(excluded_fields=["alert_error"])

    class Meta:
        ordering = ["group", "first_date", "pk"]

    def __str__(self) -> str:
        amount = f"{plain(self.amount)} {unit_name(self.unit, 'in money')}"
        amount += f" ({self.factors})" if self.factors else ""
        amount += ", prepaid," if self.prepaid else ""
        amount += f" (for {self.covers})" if self.covers else ""
        renewal = f" every {self.every}" if self.every else ""
        days = f"from {self.first_date}" + (f" to {self.last_date}" if self.last_date else "")
        priority = f", at priority {self.priority}" if self.priority else ""
        return f"{amount}{renewal} for {self.holder}, {days}{priority}"

    @property
    def holder(self) -> str:
        return self.whom or f"cost centre {self.cost_centre}"

    @property
    def described(self) -> str:
        return f"{self}, “{self.reason[:60]}”" if self.reason else str(self)

    def clean(self) -> None:
        self.priority = self.priority or 0
        errors = self.misplaced_patterns() | self._misplaced_for_unit()
        if problem := taken_reference(self):
            errors["reference"] = problem
        if sum(map(bool, (self.group, self.every_group, self.cost_centre_id))) != 1:
            errors["group"] = "Give one of a group, every group, or a cost centre."
        if self.cost_centre_id and self.unit != self.Unit.MONEY:
            errors["unit"] = "A cost centre's allocation is money."
        if self.prepaid and not self.cost_centre_id:
            errors["prepaid"] = "Only a cost centre can prepay."
        if self.prepaid and self.every:
            errors["every"] = "A prepayment does not renew. Enter one for each payment."
        if isinstance(self.amount, Decimal) and self.unit == self.Unit.MONEY:
            try:
                money.check_places(self.amount, settings.CURRENCY)
            except ValueError as error:
                errors["amount"] = str(error)
        if self.first_date and self.last_date and self.last_date < self.first_date:
            errors["last_date"] = "This is before the first day."
        if "covers" not in errors and (problem := self._clean_covers()):
            errors["covers"] = problem
        if errors:
            raise ValidationError(errors)

    def _misplaced_for_unit(self) -> dict[str, str]:
        if self.unit != self.Unit.STORAGE_HOURS:
            return {"factors": "Only storage-hours have factors."} if self.factors else {}
        given = {"cluster": self.cluster_id, "queue": self.queue, "qos": self.qos, "covers": self.covers}
        return {name: "Storage-hours cover only storage." for name, value in given.items() if value}

    def _clean_covers(self) -> str:
        """Spell `covers` as it is stored, or say what is wrong with it."""
        try:
            covers_more = bool(spelt_covers(self.covers, prepaid=False))
        except ValueError as error:
            return str(error)
        if covers_more and self.unit != self.Unit.MONEY:
            return "Service units cover only compute."
        if covers_more and (self.cluster_id or self.queue or self.qos):
            return "With a cluster, queue or QOS, it covers only compute."
        self.covers = spelt_covers(self.covers, prepaid=self.prepaid)
        return ""


def unit_name(unit: str, currency: str) -> str:
    """Return what people read after an amount of an allocation."""
    return {Allocation.Unit.SU.value: "units", Allocation.Unit.MONEY.value: currency}.get(unit, "TB-hours")


@dataclass(frozen=True)
class AllocationValue(ForGroups):
    pk: int
    group: str
    every_group: bool
    cost_centre_id: int | None
    amount: Decimal
    unit: str
    first_date: date
    last_date: date | None
    every: str
    cluster_id: int | None
    queue: str
    reason: str
    qos: str = ""
    prepaid: bool = False
    covers: str = ""
    priority: int = 0
    matching: str = ""
    excepting: str = ""
    factors: str = ""

    def __hash__(self) -> int:
        return self.pk

    @property
    def is_storage_hours(self) -> bool:
        return self.unit == Allocation.Unit.STORAGE_HOURS

    def factor(self, filesystem: str) -> Fraction | int:
        """Return what a TB-hour on a file system draws. All other usage draws 1 for 1."""
        return Fraction(read_factors(self.factors).get(filesystem, 1)) if self.factors else 1

    def pays_for(self, source: str) -> bool:
        """Tell whether the allocation may cover the charges of a source."""
        if self.is_storage_hours:
            return source == COVERABLE["storage"]
        if not self.covers:
            return self.prepaid or source == COVERABLE["compute"]
        return any(COVERABLE[word] == source for word in self.covers.split(", "))

    @property
    def title(self) -> str:
        return f"{'Prepayment' if self.prepaid else 'Allocation'} {self.pk}" + (
            f" ({self.reason})" if self.reason else ""
        )


class AllocationAlert(Alert):
    allocation = models.ForeignKey(Allocation, models.CASCADE, related_name="alerts")
    group = NameField(blank=True)
    first_date = models.DateField("span from")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["allocation", "group", "first_date", "threshold"], name="one_alert_a_span"
            )
        ]

    def __str__(self) -> str:
        return f"{self.group or self.allocation.holder} from {self.first_date}: {self.occasion}"
