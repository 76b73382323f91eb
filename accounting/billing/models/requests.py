"""What the leaders of groups ask of Finance, and the record of the e-mails about it."""

from decimal import Decimal

from django.core.validators import MaxLengthValidator, MinValueValidator
from django.db import models

from accounting.billing.models.allocations import Allocation
from accounting.billing.models.budgets import Sent
from accounting.storage.fields import SizeField
from accounting.storage.models import SIZE
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField

LONGEST_TEXT = 2_000


class GroupRequest(models.Model):
    """A leader's request to Finance. What was asked never changes, and it is decided once."""

    class Kind(models.TextChoices):
        ALLOCATION = "allocation"
        STORAGE = "storage"
        PAYERS = "payers", "Change of payers"
        REFUND = "refund"
        DISPUTE = "dispute"

    class Status(models.TextChoices):
        OPEN = "open"
        APPROVED = "approved"
        DECLINED = "declined"
        WITHDRAWN = "withdrawn"

    group = NameField(db_index=True)
    kind = models.CharField(max_length=16, choices=Kind)
    reason = FreeTextField(validators=[MaxLengthValidator(LONGEST_TEXT)])
    asked_by = NameField()
    asked_at = models.DateTimeField()

    # Each kind has some of the following fields.
    allocation = models.ForeignKey(
        Allocation, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name="more of"
    )
    amount = models.DecimalField(
        max_digits=15,
        decimal_places=3,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal("0.001"))],
    )
    unit = models.CharField(max_length=13, choices=Allocation.Unit, blank=True)
    cluster = models.ForeignKey(
        Cluster, models.PROTECT, null=True, blank=True, related_name="+", help_text="Empty means any."
    )
    queue = NameField(blank=True, help_text="Empty means any.")
    qos = NameField("QOS", blank=True, help_text="Empty means any.")
    size = SizeField(null=True, blank=True, validators=[MinValueValidator(1), *SIZE])
    filesystem = NameField("file system", max_length=100, blank=True, help_text="Empty means on each.")
    first_date = models.DateField("from", null=True, blank=True)
    last_date = models.DateField("to", null=True, blank=True, help_text="Included.")
    shares = models.JSONField(default=list, blank=True, help_text="Each payer's code and percentage.")
    runs = models.JSONField(default=list, blank=True, help_text="Their ids.")
    line = models.JSONField(default=dict, blank=True, help_text="The draft's line, as its leader saw it.")

    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN, db_index=True)
    decided_by = NameField(blank=True)
    decided_at = models.DateTimeField(null=True, blank=True)
    granted = FreeTextField(blank=True, help_text="What the approval stored.")
    answer = FreeTextField(
        blank=True,
        validators=[MaxLengthValidator(LONGEST_TEXT)],
        help_text="Why it was declined, or a remark on the approval.",
    )
    mail_error = FreeTextField(blank=True, editable=False, help_text="What failed at the last attempt.")

    class Meta:
        verbose_name = "request"
        ordering = ["-pk"]
        default_permissions = ("view", "add")
        permissions = [("decide_grouprequest", "Can approve or decline a request")]

    def __str__(self) -> str:
        return f"Request {self.pk}"


class RequestMail(Sent):
    """One side has been told that a request has reached a status."""

    request = models.ForeignKey(GroupRequest, models.CASCADE, related_name="mails")
    status = models.CharField(max_length=16, choices=GroupRequest.Status)
    to_finance = models.BooleanField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["request", "status", "to_finance"], name="one_mail_a_side")
        ]

    def __str__(self) -> str:
        return f"{self.request}: {self.status}"
