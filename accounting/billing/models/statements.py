"""What a closing issues: statements and their lines, which never change."""

import hashlib
import json
from datetime import date
from decimal import Decimal
from typing import Any, ClassVar, NoReturn

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.text import capfirst
from simple_history.models import HistoricalRecords

from accounting.billing import money
from accounting.billing.models.funding import CostCentre
from accounting.billing.models.prices import Cause
from accounting.common.tables import grouped, plain
from accounting.usage.resources import Resource
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField

# With any other cause, what staff typed may be about a cost centre, or the group that a charge has moved to.
_TOLD = {
    *(Cause.USAGE, Cause.PICTURES, Cause.REPRICING, Cause.WEIGHTS, Cause.WAIVER),
    *(Cause.POLICY, Cause.RATE, Cause.FILESYSTEM, Cause.UNLOCKED),
}


class Issued(Exception):
    """The error for an attempt to change an issued closing, statement or line."""


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise Issued("What a closing has issued never changes. The next closing adjusts it.")


class _FinalQuerySet(models.QuerySet[Any]):
    update = delete = bulk_update = _update = _raw_delete = _refuse

    def bulk_create(self, objs: Any, *args: Any, **options: Any) -> list[Any]:
        objs = list(objs)
        if args or options.get("update_conflicts") or not all(obj.being_issued for obj in objs):
            _refuse()
        return super().bulk_create(objs, **options)


class Final(models.Model):
    """A row that a closing writes once. `digest` is its checksum, by which `reconcile` sees edits in SQL."""

    SEALED: ClassVar[tuple[str, ...]]
    # Fields that later formats seal as well, each with the first format that does. `SEALED` keeps its values.
    SEALED_SINCE: ClassVar[dict[str, int]] = {"format": 2}
    being_issued = False

    digest = models.CharField(max_length=64, editable=False)
    format = models.PositiveSmallIntegerField(default=2, editable=False, help_text="Of the digest.")

    objects = models.Manager.from_queryset(_FinalQuerySet)()

    class Meta:
        abstract = True
        base_manager_name = "objects"

    def save_base(self, *args: Any, **kwargs: Any) -> None:
        if not (self.being_issued and self._state.adding):
            _refuse()
        super().save_base(*args, **kwargs)

    delete = _refuse

    def seal(self) -> None:
        """Give the row the latest format and its digest, and allow it to be stored once."""
        self.format = max(self.SEALED_SINCE.values())
        self.digest, self.being_issued = self.expected_digest(), True

    def expected_digest(self) -> str:
        added = (name for name, since in self.SEALED_SINCE.items() if since <= self.format)
        values = (getattr(self, name) for name in (*self.SEALED, *added))
        return hashlib.sha256(ascii(list(map(_spelt, values))).encode()).hexdigest()


def _spelt(value: object) -> str:
    """Spell a value alike before and after storing: databases pad decimals, and MySQL reorders JSON."""
    if isinstance(value, list):
        return json.dumps(value, sort_keys=True)
    return plain(value) if isinstance(value, Decimal) else str(value)


class Issue(Final):
    """A closing or a correction."""

    SEALED_SINCE = Final.SEALED_SINCE | {"left_out": 4}

    left_out = FreeTextField(
        editable=False, default="[]", help_text="The differences that it found and did not bill, as JSON."
    )

    class Meta(Final.Meta):
        abstract = True


class Closing(Issue):
    SEALED = ("month", "currency", "statement_count", "rules")
    SEALED_SINCE = Issue.SEALED_SINCE | {"fiscal_first_month": 4}
    # Selects the months that were closed before the rules of pricing were corrected.
    PRICED_THE_OLD_WAY = models.Q(format__lt=4)

    month = models.DateField(unique=True, help_text="Its first day.")
    closed_at = models.DateTimeField()
    closed_by = NameField(blank=True)
    currency = models.CharField(max_length=3)
    fiscal_first_month = models.PositiveSmallIntegerField(null=True, help_text="Of the fiscal year.")
    statement_count = models.PositiveIntegerField("statements")
    overridden = models.JSONField(default=list, help_text="Why it would have been refused without force.")
    warnings = models.JSONField(default=list)
    proof = models.JSONField(help_text="The core-seconds that were used, and where they went.")
    last_import = models.ForeignKey("accounting.Import", models.PROTECT, null=True, related_name="+")
    rules = FreeTextField(
        editable=False,
        help_text="The rates, policy, funding, waivers, grouping and imports that it used, as JSON.",
    )

    class Meta(Final.Meta):
        verbose_name = "closed month"
        ordering = ["-month"]
        default_permissions = ("view",)
        permissions = [("close_period", "Can close a month")]

    def __str__(self) -> str:
        return f"{self.month:%Y-%m}"


class Correction(Issue):
    """An issue of adjustments between two closings. Its statements belong to the closing before it."""

    SEALED = ("closing_id", "reason", "statement_count", "rules")

    closing = models.ForeignKey(Closing, models.PROTECT, related_name="corrections")
    reason = FreeTextField()
    limited_to = FreeTextField(blank=True, help_text="The cost centre or group, if it was only for that.")
    issued_at = models.DateTimeField()
    issued_by = NameField(blank=True)
    statement_count = models.PositiveIntegerField("statements")
    overridden = models.JSONField(default=list, help_text="Why it would have been refused without force.")
    rules = FreeTextField(editable=False, help_text="As a closing keeps them.")

    class Meta(Final.Meta):
        ordering = ["-pk"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"Correction {self.pk}"


class MonthLock(models.Model):
    """An audited month. Later differences in it are reported, and not billed."""

    closing = models.OneToOneField(Closing, models.PROTECT, related_name="lock", verbose_name="month")
    reason = FreeTextField(blank=True)
    history = HistoricalRecords()

    class Meta:
        verbose_name = "locked month"

    def __str__(self) -> str:
        return f"Lock on {self.closing}"


class Repricing(models.Model):
    """The decision whether months that an earlier release closed are adjusted to today's rules of pricing."""

    is_declined = models.BooleanField(
        "decline", default=False, help_text="Those months go on being priced as that release priced them."
    )
    history = HistoricalRecords()

    def __str__(self) -> str:
        return f"The repricing is {'declined' if self.is_declined else 'accepted'}"

    def clean(self) -> None:
        if not Closing.objects.filter(Closing.PRICED_THE_OLD_WAY).exists():
            raise ValidationError("No month was closed by an earlier release, so there is nothing to decide.")
        if decided := Repricing.objects.exclude(pk=self.pk).first():
            raise ValidationError(f"{decided} already. Change that decision.")


class Statement(Final):
    """What one cost centre owes for one closing. Names and addresses are copies from that moment."""

    RECIPIENT = (
        "code",
        "name",
        "department",
        "address",
        "email",
        "order_reference",
        "ledger_code",
        "rate_class",
    )
    ISSUER = (
        *("issuer_name", "issuer_address", "issuer_email", "issuer_revenue_code", "issuer_deferred_code"),
        *("issuer_storage_revenue_code", "issuer_fees_revenue_code"),
    )
    SEALED = (
        "id",
        "number",
        "closing_id",
        "month",
        "cost_centre_id",
        "currency",
        "total_minor",
        "line_count",
        *RECIPIENT,
        *("issuer_name", "issuer_address", "issuer_email", "issuer_revenue_code"),
    )

    SEALED_SINCE = Final.SEALED_SINCE | {
        "balances": 2,
        "correction_id": 2,
        "issuer_deferred_code": 4,
        "refunded_to": 4,
        "issuer_storage_revenue_code": 5,
        "issuer_fees_revenue_code": 5,
    }

    id = models.PositiveIntegerField(primary_key=True, help_text="Counts from 1, without gaps.")
    number = models.CharField(max_length=20, unique=True)
    closing = models.ForeignKey(Closing, models.PROTECT, related_name="statements")
    correction = models.ForeignKey(Correction, models.PROTECT, null=True, related_name="statements")
    month = models.DateField(help_text="The first day of the month that was closed.")
    issued_at = models.DateTimeField()
    cost_centre = models.ForeignKey(CostCentre, models.PROTECT, related_name="statements")
    code = NameField("cost centre's code")
    name = NameField(blank=True)
    department = NameField(blank=True)
    address = FreeTextField(blank=True)
    email = NameField("e-mail", blank=True)
    order_reference = NameField(blank=True)
    ledger_code = NameField(blank=True)
    rate_class = NameField(blank=True)
    issuer_name = NameField(blank=True)
    issuer_address = FreeTextField(blank=True)
    issuer_email = NameField(blank=True)
    issuer_revenue_code = NameField(blank=True)
    issuer_storage_revenue_code = NameField(blank=True)
    issuer_fees_revenue_code = NameField(blank=True)
    issuer_deferred_code = NameField(blank=True)
    currency = models.CharField(max_length=3)
    total_minor = models.BigIntegerField(
        help_text="In the currency's minor unit, which SQLite too holds exactly."
    )
    line_count = models.PositiveIntegerField()
    balances = models.JSONField(
        default=list, help_text="The month's opening and closing one of each allocation."
    )
    refunded_to = models.JSONField(
        default=list, help_text="The parts of its refunds that go back to earlier ledger codes."
    )

    class Meta(Final.Meta):
        ordering = ["id"]
        default_permissions = ("view",)

    def __str__(self) -> str:
        return self.number

    @staticmethod
    def number_of(pk: int) -> str:
        return f"S-{pk:06}"

    @property
    def issued_by(self) -> Closing | Correction:
        """Return the correction or closing whose `rules` priced this statement."""
        return self.correction or self.closing

    @property
    def account(self) -> str:
        """Return the ledger account that its charges are debited to."""
        return self.ledger_code or self.code

    @property
    def total(self) -> Decimal:
        return money.from_minor(self.total_minor, self.currency)


class StatementLine(Final):
    class Kind(models.TextChoices):
        USAGE = "usage"
        ADJUSTMENT = "adjustment"
        MANUAL = "manual"
        CREDIT = "credit"
        PREPAYMENT = "prepayment"
        LAPSE = "lapse"
        TRANSFER = "transfer"
        FEE = "fee"
        SERVICE = "service"
        DISCOUNT = "discount"

    SEALED = (
        *("statement_id", "position", "kind", "usage_month", "group", "cluster_id", "cluster_name"),
        *("resource", "description", "rate_id", "item_id", "first_date", "last_date"),
        *("share", "micro_hours", "price", "amount_minor", "currency"),
    )
    SEALED_SINCE = {
        **Final.SEALED_SINCE,
        **dict.fromkeys(("allocation_id", "part", "rate_first_date", "rate_last_date"), 2),
        **dict.fromkeys(("causes", "reason", "corrects", "old_price", "old_micro_hours"), 2),
        "source": 3,
        "prepaid": 4,
        "filesystem": 5,
        "unit": 5,
        "discount": 6,
    }
    # Selects the lines for which `is_credit` holds.
    CREDITS = models.Q(allocation_id__isnull=False)

    statement = models.ForeignKey(Statement, models.PROTECT, related_name="lines")
    position = models.PositiveIntegerField()
    kind = models.CharField(max_length=16, choices=Kind)
    source = models.CharField(max_length=16, help_text="The source of charges, such as compute or manual.")
    usage_month = models.DateField(db_index=True, help_text="Its first day.")
    group = NameField(blank=True, db_index=True)
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="+")
    cluster_name = NameField(blank=True)
    filesystem = NameField("file system", max_length=100, blank=True)
    resource = models.CharField(
        max_length=16, choices=[*Resource.choices, ("storage", "storage")], blank=True
    )
    unit = models.CharField(max_length=16, blank=True, help_text="Of a quantity that is not of compute.")
    description = FreeTextField(help_text="The rate's unit and scope, or a manual entry's reason.")
    # Plain numbers, since the rate or entry may be deleted later.
    rate_id = models.IntegerField(null=True)
    item_id = models.IntegerField(null=True, help_text="What its source charges for, such as a manual entry.")
    allocation_id = models.IntegerField(null=True, help_text="For a credit, and for an adjustment of one.")
    prepaid = models.BooleanField(
        default=False, help_text="It pays money into a prepayment or out of one, and so is no cost."
    )
    discount = models.BooleanField(default=False, help_text="For a discount, and for an adjustment of one.")
    first_date = models.DateField(null=True, help_text="The days of the month that had this funding.")
    last_date = models.DateField(null=True)
    rate_first_date = models.DateField(null=True, help_text="Of those, the days that had this rate.")
    rate_last_date = models.DateField(null=True)
    part = FreeTextField(blank=True, help_text="The project, account or user, if it has its own funding.")
    share = models.DecimalField("share (%)", max_digits=7, decimal_places=4, null=True)
    micro_hours = models.BigIntegerField(
        null=True, help_text="This cost centre's share of the charged hours, × 10⁶."
    )
    price = models.DecimalField(max_digits=15, decimal_places=8, null=True)
    amount_minor = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    # Only an adjustment has the following fields.
    causes = models.JSONField(default=list)
    reason = FreeTextField(blank=True, help_text="As staff gave it.")
    corrects = models.CharField(max_length=20, blank=True, help_text="That statement's number.")
    old_price = models.DecimalField(max_digits=15, decimal_places=8, null=True, help_text="If it differs.")
    old_micro_hours = models.BigIntegerField(null=True, help_text="The quantity billed at the old price.")

    class Meta(Final.Meta):
        ordering = ["statement_id", "position"]
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Statement {self.statement.number}, line {self.position}"

    @property
    def is_credit(self) -> bool:
        """Tell whether the line is an allocation's credit, or an adjustment of one."""
        return self.allocation_id is not None

    @property
    def days(self) -> tuple[date | None, date | None]:
        """Return the first and the last day that the line is for."""
        return self.rate_first_date or self.first_date, self.rate_last_date or self.last_date

    @property
    def item(self) -> str:
        return ", ".join(filter(None, (self.description, self.part)))

    @property
    def units(self) -> str:
        """Name what the quantity counts."""
        if self.unit:
            return f"{self.unit}s"
        return "units" if self.resource in ("", Resource.UNIT) else "hours"

    def reason_for_its_group(self, of_correction: str) -> str:
        """Return the reasons without those that may be about somebody else.

        A correction's own is meant for a whole cost centre, and other groups can move a shared pot's credit.
        """
        reasons = self.reason.split("; ") if _TOLD.issuperset(self.causes) and not self.is_credit else []
        return "; ".join(each for each in reasons if each not in of_correction)

    @property
    def shown_reason(self) -> str:
        """Return the reason for whoever the line was fetched for. `visible_lines` marks a leader's."""
        of_correction = vars(self).get("withheld")
        return self.reason if of_correction is None else self.reason_for_its_group(of_correction)

    @property
    def explanation(self) -> str:
        """Say what an adjustment corrects, why, and at which prices."""
        causes = ", ".join(Cause(each).label for each in self.causes)
        sentences = [
            capfirst(": ".join(filter(None, (self.corrects and f"corrects {self.corrects}", causes))))
        ]
        if self.old_price is not None and self.price is not None and not self.resource:
            sentences.append(f"The price was {plain(self.old_price)}, and is now {plain(self.price)}")
        elif self.old_price is not None and self.price is not None:
            billed = grouped(Decimal(self.old_micro_hours or 0).scaleb(-6))
            sentences.append(
                f"{billed} {self.units} were billed at {plain(self.old_price)}, "
                f"and now cost {plain(self.price)} each"
            )
        sentences.append(self.shown_reason and f"Reason: {self.shown_reason.rstrip('.')}")
        return " ".join(f"{each}." for each in sentences if each)

    @property
    def quantity(self) -> Decimal | None:
        return None if self.micro_hours is None else Decimal(self.micro_hours).scaleb(-6)

    @property
    def amount(self) -> Decimal:
        return money.from_minor(self.amount_minor, self.currency)


class Delivery(models.Model):
    """One e-mail with one statement."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed"
        UNCONFIRMED = "unconfirmed"
        PARTLY_SENT = "partly sent"

    statement = models.ForeignKey(Statement, models.PROTECT, related_name="deliveries")
    recipient = models.CharField(max_length=254, help_text="One address, or several.")
    status = models.CharField(max_length=16, choices=Status, default=Status.WAITING, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True)
    attempts = models.PositiveIntegerField(default=0)
    attempted_at = models.DateTimeField("last attempt", null=True, blank=True)
    error = FreeTextField("last error", blank=True)

    class Meta:
        verbose_name_plural = "deliveries"
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.statement} to {self.recipient}"


class SettledMonth(models.Model):
    """A closed month whose bills equal its pricing for as long as its key stays the same."""

    month = models.DateField(primary_key=True)
    key = models.CharField(max_length=64)
    summary = FreeTextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.month:%Y-%m}"
