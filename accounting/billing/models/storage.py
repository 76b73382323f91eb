"""What storage costs: its rates, and the space that groups are given or have bought."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.billing.models.fees import Every, check_recent, fee_field
from accounting.billing.models.holders import ForGroups, excepting_field, matching_field
from accounting.billing.models.prices import check_days, check_money, described, in_force
from accounting.common.periods import change_days, end_after
from accounting.common.tables import plain
from accounting.storage import sizes
from accounting.storage.fields import SizeField
from accounting.storage.models import SIZE
from scheduler.models.fields import FreeTextField, NameField

# What commands and drafts call it, in the place of a resource or a unit.
STORAGE = "storage"


class Per(models.TextChoices):
    """What a price of storage is for. A month is a twelfth of a year."""

    size: int  # in bytes
    months: int

    TB_MONTH = "tb-month", sizes.TB, 1, "TB-month"
    TB_YEAR = "tb-year", sizes.TB, 12, "TB-year"
    TIB_MONTH = "tib-month", sizes.TIB, 1, "TiB-month"
    TIB_YEAR = "tib-year", sizes.TIB, 12, "TiB-year"

    def __new__(cls, value: str, size: int = 0, months: int = 0) -> Self:
        member = str.__new__(cls, value)
        member._value_, member.size, member.months = value, size, months
        return member


class Basis(models.TextChoices):
    USE = "use", "use"
    QUOTA = "quota", "quota"


class StorageTerms:
    """What a rate of storage says, for the model and for its frozen value alike."""

    SCOPE = ("filesystem", "rate_class")
    price: Any
    per: Any
    filesystem: Any
    rate_class: Any
    basis: Any
    on_day: Any

    @property
    def scope(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.SCOPE}

    @property
    def named(self) -> dict[str, Any]:
        return {name: value for name, value in self.scope.items() if value}

    @property
    def narrowness(self) -> tuple[int, ...]:
        return (bool(self.filesystem),)

    @property
    def unit_price(self) -> Fraction:
        """Return the price of a byte for a month."""
        per = Per(self.per)
        return Fraction(self.price) / (per.size * per.months)

    @property
    def figure(self) -> str:
        return f"{self.basis} on day {self.on_day}" if self.on_day else str(self.basis)

    @property
    def measure(self) -> str:
        """Name the unit, and the figure that is billed."""
        return f"{Per(self.per).label} of {self.figure}"

    @property
    def description(self) -> str:
        return described(self.measure, self.scope)


class StorageRate(StorageTerms, models.Model):
    """A price of storage from a day on. Of the rates of one scope, the one that began last holds."""

    price = models.DecimalField(max_digits=15, decimal_places=8, validators=[MinValueValidator(Decimal(0))])
    per = models.CharField(max_length=9, choices=Per, default=Per.TB_MONTH)
    first_date = models.DateField("from")
    last_date = models.DateField(
        "to", null=True, blank=True, help_text="Included. After it, the earlier rate holds again."
    )
    filesystem = NameField("file system", max_length=100, blank=True, help_text="Empty means any.")
    rate_class = NameField(max_length=50, blank=True, help_text="Only for cost centres of this class.")
    basis = models.CharField(
        max_length=5,
        choices=Basis,
        default=Basis.USE,
        help_text="A quota is the soft one, else the hard one.",
    )
    on_day = models.PositiveSmallIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(31)],
        help_text="Bill the whole month by this day's figure. Empty means day by day.",
    )
    free = SizeField(
        null=True, blank=True, validators=SIZE, help_text="For each group, on each file system and day."
    )
    history = HistoricalRecords()
    # The fields that its author has given, so that their values are no mere defaults.
    stated: Collection[str] = ()

    class Meta:
        ordering = ["filesystem", "rate_class", "first_date"]

    def __str__(self) -> str:
        free = f", above {sizes.spelt(self.free)} free," if self.free else ""
        return f"{plain(self.price)} per {self.description}{free} from {self.first_date}"

    def clean(self) -> None:
        if self.rate_class and self.free is not None:
            raise ValidationError(
                {"free": "An allowance names no class. Give it with the rate that has none, for all payers."}
            )
        check_days(self.first_date, self.last_date)
        others = StorageRate.objects.filter(**self.scope).exclude(pk=self.pk)
        if self.first_date and others.filter(first_date=self.first_date).exists():
            raise ValidationError("A rate with this scope starts on that day already.")


@dataclass(frozen=True)
class StorageRateValue(StorageTerms):
    pk: int
    price: Decimal
    per: str
    first_date: date
    last_date: date | None
    filesystem: str
    rate_class: str
    basis: str
    on_day: int | None
    free: int | None


class StorageAllocation(ForGroups, models.Model):
    """Space that adds to a group's free allowance for some days. With a fee, it is bought."""

    # A second one that agrees in these is probably a repeat.
    ALIKE = ("group", "every_group", "matching", "size", "filesystem", "first_date")
    IDENTITY = ("group", "every_group", "matching", "filesystem", "first_date", "reason")

    group = NameField(blank=True, db_index=True, help_text="Give a group, or every group.")
    every_group = models.BooleanField(default=False, help_text="Each gets its own, new ones too.")
    matching = matching_field()
    excepting = excepting_field()
    size = SizeField(validators=[MinValueValidator(1), *SIZE])
    filesystem = NameField("file system", max_length=100, blank=True, help_text="Empty means on each.")
    first_date = models.DateField("from")
    last_date = models.DateField("to", null=True, blank=True, help_text="Included.")
    fee = fee_field(null=True, blank=True, help_text="For all of the space. Empty means that it is given.")
    per = models.CharField("fee per", max_length=5, choices=Every, blank=True)
    reason = FreeTextField(blank=True, help_text="Printed on statements, with the fee.")
    history = HistoricalRecords()

    class Meta:
        ordering = ["group", "first_date", "pk"]

    def __str__(self) -> str:
        where = f" on {self.filesystem}" if self.filesystem else ""
        days = f"from {self.first_date}" + (f" to {self.last_date}" if self.last_date else "")
        fee = f", at {plain(self.fee)} a {self.per}" if self.fee else ""
        return f"{sizes.spelt(self.size)}{where} for {self.whom}, {days}{fee}"

    @property
    def described(self) -> str:
        return str(self)

    def clean(self) -> None:
        if bool(self.group) == self.every_group:
            raise ValidationError({"group": "Give one of a group, or every group."})
        if errors := self.misplaced_patterns():
            raise ValidationError(errors)
        if self.fee and self.every_group:
            raise ValidationError({"fee": "Only one group can buy space."})
        if bool(self.per) != (self.fee is not None):
            raise ValidationError({"fee" if self.per else "per": "Give both the fee and what it is per."})
        check_money("fee", self.fee)
        check_recent("first_date", self.first_date if self.fee else None)
        check_days(self.first_date, self.last_date)

    def rates(self) -> list[StorageRate]:
        """Return the rates that could price, on one of its days, the space that it frees."""
        rates, first, end = list(StorageRate.objects.all()), self.first_date, end_after(self.last_date)
        edges = {first, *change_days(rates)}
        found = []
        for day in sorted(day for day in edges if first <= day < end):
            holding = in_force(rates, day)
            if self.filesystem:
                own = {each.rate_class for each in holding if each.filesystem == self.filesystem}
                holding = [
                    r for r in holding if r.filesystem == (self.filesystem if r.rate_class in own else "")
                ]
            found += holding
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class SpaceValue(ForGroups):
    pk: int
    group: str
    every_group: bool
    size: int
    filesystem: str
    first_date: date
    last_date: date | None
    fee: Decimal | None
    per: str
    reason: str
    matching: str = ""
    excepting: str = ""
