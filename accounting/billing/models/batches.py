"""The record of what has been posted to the ledger."""

from decimal import Decimal

from django.db import models

from accounting.billing import money
from accounting.billing.models.layouts import STANDARD
from accounting.billing.models.statements import Final, Statement
from scheduler.models.fields import FreeTextField, NameField


class JournalBatch(Final):
    """The postings of a run of statements, as they were written. Each batch goes on where the last ended."""

    SEALED = ("id", "first_statement", "last_statement", "has_detail", "currency", "total_minor", "journal")
    SEALED_SINCE = Final.SEALED_SINCE | {"layout": 6}

    id = models.PositiveIntegerField("number", primary_key=True, help_text="Counts from 1, without gaps.")
    # Plain ids, so that `reconcile` can name a batch whose statements are gone.
    first_statement = models.PositiveIntegerField(unique=True)
    last_statement = models.PositiveIntegerField()
    posted_at = models.DateTimeField()
    posted_by = NameField(blank=True)
    has_detail = models.BooleanField(help_text="Each usage month and kind of line is posted apart.")
    layout = NameField(
        max_length=50, default=STANDARD, help_text="The name of the one that it is written in."
    )
    currency = models.CharField(max_length=3)
    total_minor = models.BigIntegerField(help_text="Of its statements.")
    journal = FreeTextField(editable=False, help_text="The CSV file.")

    class Meta(Final.Meta):
        verbose_name_plural = "journal batches"
        ordering = ["-id"]
        default_permissions = ("view", "add")

    def __str__(self) -> str:
        return f"Batch {self.pk}"

    @property
    def statements(self) -> str:
        """Return the numbers of its first and last statement."""
        ends = dict.fromkeys((self.first_statement, self.last_statement))
        return " to ".join(map(Statement.number_of, ends))

    @property
    def total(self) -> Decimal:
        return money.from_minor(self.total_minor, self.currency)


class PostedBefore(Final):
    """A site's word on how far it had posted before its first batch. The latest row counts."""

    SEALED = ("last_statement",)

    last_statement = models.PositiveIntegerField(help_text="Its id, or 0 if nothing was posted.")
    said_at = models.DateTimeField()
    said_by = NameField(blank=True)

    class Meta(Final.Meta):
        verbose_name_plural = "posted before"
        ordering = ["-pk"]
        default_permissions = ()

    def __str__(self) -> str:
        if not self.last_statement:
            return "No statement was posted before the first batch"
        return (
            f"Statements up to {Statement.number_of(self.last_statement)} were posted before the first batch"
        )
