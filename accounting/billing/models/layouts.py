"""The layouts in which finance offices take the journal."""

from datetime import date

from django.db import models
from simple_history.models import HistoricalRecords

from scheduler.models.fields import NameField


class JournalLayout(models.Model):
    """The columns and the form of a journal's file, from a day on."""

    name = NameField(max_length=50)
    first_date: "models.DateField[date, date]" = models.DateField("from")
    history = HistoricalRecords()

    class Meta:
        ordering = ["name", "first_date"]

    def __str__(self) -> str:
        return f"{self.name} from {self.first_date}"
