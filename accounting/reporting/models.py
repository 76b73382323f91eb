"""Reports that are e-mailed on a schedule."""

from django.conf import settings
from django.db import models

from scheduler.models.fields import FreeTextField, NameField


class ScheduledReport(models.Model):
    """An explorer view that is e-mailed after each month or week, as its owner would see it."""

    class Frequency(models.TextChoices):
        MONTHLY = "month", "monthly"
        WEEKLY = "week", "weekly"

    name = NameField(max_length=100)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    view = FreeTextField(
        help_text="The explorer's query string. Its period is replaced by the one just ended."
    )
    frequency = models.CharField(max_length=8, choices=Frequency, default=Frequency.MONTHLY)
    recipients = FreeTextField(help_text="E-mail addresses, separated by commas.")
    enabled = models.BooleanField(default=True)
    sent_until = models.DateField(null=True, editable=False, help_text="The day after the last period sent.")
    sent_frequency = models.CharField(
        max_length=8, blank=True, editable=False, help_text="The frequency of the last period sent."
    )
    partly_sent_to = FreeTextField(
        blank=True, editable=False, help_text="Who has the last period, while others are still refused."
    )
    attempted_at = models.DateTimeField(null=True, editable=False)
    checked_at = models.DateTimeField(null=True, editable=False, help_text="When beat or cron last looked.")
    error = FreeTextField("last error", blank=True, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
