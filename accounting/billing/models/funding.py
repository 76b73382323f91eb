"""The issuer of statements, cost centres and their shares of groups."""

import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, validate_email
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.common.tables import plain
from accounting.usage.groups.known_names import KnownNames, nearest
from accounting.usage.groups.renames import Renames
from accounting.usage.models import GroupAlias
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField

PERCENT = [MinValueValidator(Decimal(0)), MaxValueValidator(Decimal(100))]
LATE_DAYS = 90


def addresses_in(text: str) -> list[str]:
    return [address.strip() for address in re.split("[,;]", text) if address.strip()]


def check_addresses(text: str) -> None:
    for address in addresses_in(text):
        validate_email(address)


class FundedPart:
    """The part of a group's usage that a share is for, for the model and its frozen value alike."""

    # If several fit a run, the first holds.
    PARTS = ("project", "account", "user")

    @property
    def part(self) -> str:
        """Name the part, such as `project p7`. The name is empty for all of the group."""
        return next((f"{name} {getattr(self, name)}" for name in self.PARTS if getattr(self, name)), "")


class Issuer(models.Model):
    """The sender of the statements, of which a site has one."""

    name = NameField()
    address = FreeTextField(blank=True)
    email = models.EmailField("e-mail", blank=True)
    revenue_code = NameField(blank=True, help_text="The ledger account that the journal credits.")
    storage_revenue_code = NameField(blank=True, help_text="For storage. Empty means the revenue code.")
    fees_revenue_code = NameField(
        blank=True, help_text="For fees and services. Empty means the revenue code."
    )
    deferred_code = NameField(
        "deferred revenue code",
        blank=True,
        help_text="The account that holds prepayments until they are used.",
    )
    history = HistoricalRecords()

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not self.pk and Issuer.objects.exists():
            raise ValidationError("The site has its issuer already. Change that one.")


class CostCentre(models.Model):
    code = NameField(max_length=100, unique=True)
    name = NameField(blank=True)
    department = NameField(blank=True)
    address = FreeTextField(blank=True)
    email = models.CharField(
        "e-mail",
        max_length=254,
        blank=True,
        validators=[check_addresses],
        help_text="Where its statements go. Separate several addresses with commas.",
    )
    order_reference = NameField(blank=True)
    ledger_code = NameField(
        blank=True, help_text="The account that the journal debits. Empty means the code."
    )
    rate_class = NameField(max_length=50, default="internal", help_text="Such as internal or external.")
    last_date = models.DateField("ends", null=True, blank=True, help_text="The last day that it pays for.")
    late_days = models.PositiveSmallIntegerField(
        "days for late charges",
        default=LATE_DAYS,
        blank=True,
        validators=[MaxValueValidator(9999)],
        help_text="So long after its end, a net increase is still billed. After that it is held.",
    )
    history = HistoricalRecords()

    class Meta:
        ordering = ["code"]

    def __str__(self) -> str:
        return f"{self.code} {self.name}".strip()

    def clean(self) -> None:
        self.late_days = LATE_DAYS if self.late_days is None else self.late_days


@dataclass(frozen=True)
class CentreValue:
    # The fields that pricing reads. The code orders the shares of a charge as it is rounded.
    DECISIVE = ("code", "rate_class", "last_date")

    pk: int
    code: str
    name: str
    department: str
    address: str
    email: str
    order_reference: str
    ledger_code: str
    rate_class: str
    last_date: date | None
    late_days: int = LATE_DAYS


class Funding(FundedPart, models.Model):
    """A cost centre's share of a group. The shares of one first day hold until the next such day."""

    group = NameField()
    cluster = models.ForeignKey(
        Cluster,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Empty means every cluster on which the group has no shares of its own.",
    )
    project = NameField(blank=True, help_text="Only for this project, before the group's general shares.")
    account = NameField(blank=True, help_text="Or only for this account.")
    user = NameField(blank=True, help_text="Or only for this user.")
    cost_centre = models.ForeignKey(CostCentre, models.PROTECT, related_name="funding")
    share = models.DecimalField(
        "share (%)", max_digits=7, decimal_places=4, validators=PERCENT, default=Decimal(100)
    )
    first_date = models.DateField("from")
    history = HistoricalRecords()

    class Meta:
        verbose_name = "funding share"
        ordering = ["group", "first_date", "pk"]

    def __str__(self) -> str:
        whose = ", ".join(filter(None, (self.group, self.part)))
        return f"{whose}: {plain(self.share)}% by {self.cost_centre.code} from {self.first_date}"

    def clean(self) -> None:
        parts = {name: getattr(self, name) for name in self.PARTS}
        if len(named := [name for name in parts if parts[name]]) > 1:
            raise ValidationError({named[-1]: "Give at most one of project, account and user."})
        if not (self.first_date and self.cost_centre_id and self.share is not None):
            return
        others = Funding.objects.filter(
            group=self.group, cluster=self.cluster, first_date=self.first_date, **parts
        )
        shares = dict(others.exclude(pk=self.pk).values_list("cost_centre", "share"))
        if self.cost_centre_id in shares:
            raise ValidationError("This cost centre already has a share of the group from that day.")
        if (total := sum(shares.values()) + self.share) > 100:
            raise ValidationError(
                {"share": f"The group's shares from that day would add up to {plain(total)}%."}
            )


@dataclass(frozen=True)
class FundingValue(FundedPart):
    pk: int
    group: str
    cluster_id: int | None
    cost_centre_id: int
    share: Decimal
    first_date: date
    project: str = ""
    account: str = ""
    user: str = ""


class FallbackPayer(models.Model):
    """The cost centre that pays whatever a group's shares leave, until the group's next one begins."""

    group = NameField()
    cost_centre = models.ForeignKey(CostCentre, models.PROTECT, related_name="+")
    first_date = models.DateField("from")
    last_date = models.DateField("to", null=True, blank=True, help_text="Included.")
    history = HistoricalRecords()

    class Meta:
        ordering = ["group", "first_date"]
        constraints = [models.UniqueConstraint(fields=["group", "first_date"], name="one_fallback_a_day")]

    def __str__(self) -> str:
        return f"{self.group}: the rest by {self.cost_centre.code} from {self.first_date}"

    def clean(self) -> None:
        if self.first_date and self.last_date and self.last_date < self.first_date:
            raise ValidationError({"last_date": "This is before the first day."})


@dataclass(frozen=True)
class FallbackValue:
    pk: int
    group: str
    cost_centre_id: int
    first_date: date
    last_date: date | None


class GroupRename(models.Model):
    """A group's change of name. What was billed to the old name counts as billed to the new."""

    old_name = NameField(help_text="As reports show it.")
    new_name = NameField(help_text="It gets the usage, funding, budgets, allocations and leaders.")
    last_statement = models.PositiveIntegerField(
        default=0, editable=False, help_text="The id of the last one that may have the old name."
    )
    renamed_at = models.DateTimeField(auto_now_add=True)
    history = HistoricalRecords()

    class Meta:
        verbose_name = "renamed group"
        ordering = ["pk"]
        default_permissions = ("view", "add")

    def __str__(self) -> str:
        return f"{self.old_name} → {self.new_name}"

    def clean(self) -> None:
        old, new = self.old_name, self.new_name
        if not (old and new):
            return
        funded = set(Funding.objects.values_list("group", flat=True).distinct())
        if old not in (known := KnownNames().groups() | funded):
            today = Renames().today(old)
            offer = nearest(old, known) if today == old else f" It has been renamed to {today!r}."
            raise ValidationError({"old_name": f"There is no group {old!r}.{offer}"})
        if old == new:
            raise ValidationError({"new_name": "That is its name already."})
        if {old, new} <= funded:
            reason = f"{new!r} has funding of its own, so this would move money. An alias joins two groups."
            raise ValidationError({"new_name": reason})
        if alias := GroupAlias.objects.filter(name=new).exclude(group__in=[old, new]).first():
            raise ValidationError({"new_name": f"The alias {alias} books that name to another group."})


@dataclass(frozen=True)
class RenameValue:
    old_name: str
    new_name: str
    last_statement: int
