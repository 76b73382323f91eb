from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from simple_history.models import HistoricalRecords

from accounting.billing.models.funding import CostCentre
from scheduler.models.fields import NameField


class Budget(models.Model):
    class Unit(models.TextChoices):
        MONEY = "money", "money"
        CORE_HOURS = "core_hours", "core-hours"

    group = NameField(blank=True, help_text="Give a group or a cost centre.")
    cost_centre = models.ForeignKey(CostCentre, models.PROTECT, null=True, blank=True, related_name="budgets")
    first_date = models.DateField("from")
    last_date = models.DateField("to", help_text="Included.")
    unit = models.CharField(max_length=16, choices=Unit, default=Unit.MONEY)
    limit = models.DecimalField(
        max_digits=15, decimal_places=2, validators=[MinValueValidator(Decimal("0.01"))]
    )
    thresholds = models.CharField(
        max_length=100,
        blank=True,
        default="80, 100",
        validators=[
            RegexValidator(r"^ *[0-9]{1,3}(?: *, *[0-9]{1,3})* *\Z", "Give percentages such as 80, 100.")
        ],
        help_text="The percentages at which one e-mail each is sent.",
    )
    email = models.EmailField("e-mail", blank=True, help_text="Empty means the cost centres' addresses.")
    history = HistoricalRecords()

    class Meta:
        ordering = ["-last_date", "group", "pk"]

    def __str__(self) -> str:
        return f"{self.group or self.cost_centre}, {self.first_date} to {self.last_date}"

    def clean(self) -> None:
        if bool(self.group) == bool(self.cost_centre_id):
            raise ValidationError("Give either a group or a cost centre.")
        if self.first_date and self.last_date and self.last_date < self.first_date:
            raise ValidationError({"last_date": "This is before the first day."})


class BudgetAlert(models.Model):
    """The e-mail for one threshold has been sent."""

    budget = models.ForeignKey(Budget, models.CASCADE, related_name="alerts")
    threshold = models.PositiveIntegerField()
    sent_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["budget", "threshold"], name="one_alert_a_threshold")]

    def __str__(self) -> str:
        return f"{self.budget}: {self.threshold}%"
