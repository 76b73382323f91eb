"""A month's drafts as they were sent to the groups for review, and the record of the e-mails."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from django.db import models
from django.utils import timezone

from accounting.billing import money
from accounting.billing.models.budgets import Sent
from accounting.billing.models.statements import Statement, StatementLine
from scheduler.models.fields import FreeTextField, NameField

_KEPT = {
    each.attname: each
    for each in StatementLine._meta.fields
    if each.name not in ("id", "digest", "format", "statement", "position")
}


class Review(models.Model):
    """One sending of a month's drafts, or a move of their last day. A month's latest is in force."""

    month = models.DateField(db_index=True, help_text="Its first day.")
    last_date = models.DateField("last day", help_text="Lines can be disputed until its end.")
    sent_at = models.DateTimeField()
    sent_by = NameField(blank=True)
    last_statement = models.PositiveIntegerField(help_text="The last that had been issued, or 0.")
    rules = FreeTextField(blank=True, help_text="As a closing keeps them. Empty if it sent no new draft.")

    class Meta:
        ordering = ["-pk"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"Review of {self.month:%Y-%m}"

    def is_open(self, now: datetime) -> bool:
        return timezone.localdate(now) <= self.last_date


class GroupDraft(models.Model):
    """One group's lines of a month that is yet to be closed. They stay as they were sent."""

    review = models.ForeignKey(Review, models.PROTECT, related_name="+", help_text="That priced it.")
    notice = models.ForeignKey(
        Review, models.PROTECT, related_name="+", help_text="The latest that its leaders are to be told of."
    )
    group = NameField(db_index=True)
    lines = models.JSONField(help_text="Each has the name that the group had then.")
    total_minor = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    is_replaced = models.BooleanField("replaced", default=False, help_text="The group has a later one.")
    mail_error = FreeTextField(blank=True, help_text="What failed at the last attempt.")

    class Meta:
        verbose_name = "draft"
        ordering = ["-pk"]
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Draft of {self.notice.month:%Y-%m} for {self.group}"

    @property
    def total(self) -> Decimal:
        return money.from_minor(self.total_minor, self.currency)

    @cached_property
    def rows(self) -> list[StatementLine]:
        return list(map(restored, self.lines))

    def is_open(self, now: datetime) -> bool:
        return not self.is_replaced and self.notice.is_open(now)


class DraftMail(Sent):
    """A draft's leaders have been told of it, and of the last day that this review has."""

    draft = models.ForeignKey(GroupDraft, models.CASCADE, related_name="mails")
    review = models.ForeignKey(Review, models.CASCADE, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["draft", "review"], name="one_mail_a_notice")]

    def __str__(self) -> str:
        return f"{self.draft}: {self.sent_at}"


def kept(line: StatementLine, *, position: int, cost_centre_id: int, code: str) -> dict[str, Any]:
    """Return a drafted line and its payer as JSON. The keys are those by which `forgetperson` knows them."""
    own: dict[str, Any] = msgspec.to_builtins({name: getattr(line, name) for name in _KEPT})
    return own | {"position": position, "cost_centre_id": cost_centre_id, "code": code}


def restored(row: Mapping[str, Any]) -> StatementLine:
    """Return a kept line as an unsaved one, on a statement that has only its payer."""
    return StatementLine(
        statement=Statement(cost_centre_id=row["cost_centre_id"], code=row["code"]),
        position=row["position"],
        **{name: field.to_python(row[name]) for name, field in _KEPT.items() if name in row},
    )


def title_of(line: StatementLine) -> str:
    """Name a line where it has no columns."""
    return f"{line.item} on {line.cluster_name}" if line.cluster_name else line.item
