"""Fees, which recur, and services, which are a quantity at a price."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.billing.models.allocations import taken_reference
from accounting.billing.models.funding import CostCentre
from accounting.billing.models.prices import check_days, check_money
from accounting.common.tables import plain
from scheduler.models.fields import FreeTextField, NameField

_FIRST_YEAR = 2000


class Every(models.TextChoices):
    MONTH = "month", "month"
    YEAR = "year", "year"


def check_recent(field: str, day: date | None) -> None:
    """Refuse a mistyped year, for which budgets and balances would price every month since."""
    if isinstance(day, date) and day.year < _FIRST_YEAR:
        raise ValidationError({field: f"Nothing is charged before {_FIRST_YEAR}."})


def fee_field(**options: Any) -> Any:
    """Make the field of a fee's amount, which must fit the price of a statement line."""
    least = MinValueValidator(Decimal("0.001"))
    return models.DecimalField(max_digits=10, decimal_places=3, validators=[least], **options)


class Owed(models.Model):
    """Something that a group's payers owe, or else one cost centre."""

    HOLDER = ("group", "cost_centre_id")

    group = NameField(blank=True, db_index=True, help_text="Its funding pays. Or give a cost centre.")
    cost_centre = models.ForeignKey(CostCentre, models.PROTECT, null=True, blank=True, related_name="+")
    description = FreeTextField(max_length=500, help_text="Printed on statements.")

    class Meta:
        abstract = True

    @property
    def holder(self) -> str:
        return self.group or f"cost centre {self.cost_centre}"

    def clean(self) -> None:
        if bool(self.group) == bool(self.cost_centre_id):
            raise ValidationError({"group": "Give one of a group, or a cost centre."})
        self.description = " ".join(self.description.split())


class Fee(Owed):
    """So much a month or a year, in proportion by days: a bought-in node, a subscription, a contract."""

    amount = fee_field()
    per = models.CharField(max_length=5, choices=Every)
    first_date = models.DateField("from")
    last_date = models.DateField("to", null=True, blank=True, help_text="Included.")
    history = HistoricalRecords()

    class Meta:
        ordering = ["group", "description", "first_date", "pk"]

    def __str__(self) -> str:
        days = f"from {self.first_date}" + (f" to {self.last_date}" if self.last_date else "")
        return f"{self.description[:60]}: {self.quote} for {self.holder}, {days}"

    @property
    def quote(self) -> str:
        return f"{plain(self.amount)} a {self.per}"

    @property
    def scope(self) -> dict[str, Any]:
        """Return what it has in common with the fees that it follows."""
        return {name: getattr(self, name) for name in (*self.HOLDER, "description")}

    @property
    def unit_price(self) -> Fraction:
        """Return the amount for a month."""
        return Fraction(self.amount) / (12 if self.per == Every.YEAR else 1)

    def clean(self) -> None:
        super().clean()
        check_money("amount", self.amount)
        check_recent("first_date", self.first_date)
        check_days(self.first_date, self.last_date)


@dataclass(frozen=True)
class FeeValue:
    pk: int
    group: str
    cost_centre_id: int | None
    description: str
    amount: Decimal
    per: str
    first_date: date
    last_date: date | None


class Service(Owed):
    """A quantity at a price on one day, such as three hours of consulting."""

    # A second one that agrees in these, and in the words of its description, is probably a repeat.
    ALIKE = (*Owed.HOLDER, "entry_date", "quantity", "price")

    entry_date = models.DateField("date")
    quantity = models.DecimalField(
        max_digits=12, decimal_places=4, validators=[MinValueValidator(Decimal("0.0001"))]
    )
    price = models.DecimalField(max_digits=15, decimal_places=8, validators=[MinValueValidator(Decimal(0))])
    reference = NameField(
        blank=True, db_index=True, help_text="Your own number for it. A file's row with it corrects it."
    )
    history = HistoricalRecords()

    class Meta:
        ordering = ["-entry_date", "-pk"]

    def __str__(self) -> str:
        amount = f"{plain(self.quantity)} × {plain(self.price)}"
        return f"{self.description[:60]}: {amount} for {self.holder} on {self.entry_date}"

    @property
    def described(self) -> str:
        return str(self)

    def clean(self) -> None:
        super().clean()
        check_recent("entry_date", self.entry_date)
        if problem := taken_reference(self):
            raise ValidationError({"reference": problem})


@dataclass(frozen=True)
class ServiceValue:
    pk: int
    group: str
    cost_centre_id: int | None
    description: str
    entry_date: date
    quantity: Decimal
    price: Decimal
