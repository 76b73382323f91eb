"""Budgets, and the record of the warnings that were sent of them and of payers that end."""

from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.billing.models.funding import CostCentre
from scheduler.models.fields import FreeTextField, NameField


class Watched(models.Model):
    """A limit whose thresholds send e-mails. `alerts` is the related name of its kind of `Alert`."""

    alerts: Any
    # After a change to one of these, its e-mails were about other spending.
    REARMING: tuple[str, ...] = ("group", "cost_centre_id", "first_date", "unit")

    thresholds = models.CharField(
        max_length=100,
        blank=True,
        default="80, 100",
        validators=[
            RegexValidator(r"^ *[0-9]{1,3}(?: *, *[0-9]{1,3})* *\Z", "Give percentages such as 80, 100.")
        ],
        help_text="The percentages at which one e-mail each is sent.",
    )
    alert_error = FreeTextField(blank=True, editable=False, help_text="What failed at the last check.")

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        stored = (
            type(self)._default_manager.filter(pk=self.pk).values_list(*self.REARMING).first()
            if self.pk
            else None
        )
        super().save(*args, **kwargs)
        if stored and stored != tuple(getattr(self, name) for name in self.REARMING):
            self.alerts.all().delete()


class Sent(models.Model):
    """An e-mail that is sent once has gone out. A subclass is unique by the occasion."""

    sent_at = models.DateTimeField()
    confirmed = models.BooleanField(default=True, help_text="If not, the mail server gave no answer to it.")
    partly_sent_to = models.JSONField(default=list, help_text="Who has it, while others are still refused.")

    class Meta:
        abstract = True


class Alert(Sent):
    """The e-mail for one threshold has gone out. A subclass is unique by its `Watched` and the threshold."""

    # In place of a percentage, which has at most three digits: the warning that an allocation will lapse.
    LAPSE = 1000

    threshold = models.PositiveIntegerField()
    spent = models.DecimalField(max_digits=24, decimal_places=4, null=True, help_text="What it reported.")

    class Meta:
        abstract = True

    @classmethod
    def occasion_of(cls, threshold: int) -> str:
        return "lapsing" if threshold == cls.LAPSE else f"{threshold}%"

    @property
    def occasion(self) -> str:
        return self.occasion_of(self.threshold)


class Budget(Watched):
    class Unit(models.TextChoices):
        MONEY = "money", "money"
        CORE_HOURS = "core_hours", "core-hours"
        UNITS = "su", "service units"

    group = NameField(blank=True, help_text="Give a group or a cost centre.")
    cost_centre = models.ForeignKey(CostCentre, models.PROTECT, null=True, blank=True, related_name="budgets")
    first_date = models.DateField("from")
    last_date = models.DateField("to", help_text="Included.")
    unit = models.CharField(max_length=16, choices=Unit, default=Unit.MONEY)
    limit = models.DecimalField(
        max_digits=15, decimal_places=2, validators=[MinValueValidator(Decimal("0.01"))]
    )
    is_limit = models.BooleanField(
        "marked as a limit",
        default=False,
        help_text="Only Finance changes it. Where Slurm is limited, jobs stop once it is used up.",
    )
    email = models.EmailField("e-mail", blank=True, help_text="Empty means the cost centres' addresses.")
    history = HistoricalRecords(excluded_fields=["alert_error"])

    class Meta:
        ordering = ["-last_date", "group", "pk"]

    def __str__(self) -> str:
        return f"{self.group or self.cost_centre}, {self.first_date} to {self.last_date}"

    def clean(self) -> None:
        if bool(self.group) == bool(self.cost_centre_id):
            raise ValidationError("Give either a group or a cost centre.")
        if self.first_date and self.last_date and self.last_date < self.first_date:
            raise ValidationError({"last_date": "This is before the first day."})


class BudgetAlert(Alert):
    budget = models.ForeignKey(Budget, models.CASCADE, related_name="alerts")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["budget", "threshold"], name="one_alert_a_threshold")]

    def __str__(self) -> str:
        return f"{self.budget}: {self.threshold}%"


class PayerAlert(Sent):
    """A group has been told that one of its payers ends."""

    group = NameField()
    cost_centre = models.ForeignKey(CostCentre, models.CASCADE, related_name="+")
    last_date = models.DateField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["group", "cost_centre", "last_date"], name="one_alert_an_end")
        ]

    def __str__(self) -> str:
        return f"{self.group}: {self.cost_centre} until {self.last_date}"
