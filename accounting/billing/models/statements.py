import hashlib
from decimal import Decimal
from typing import Any, ClassVar, NoReturn

from django.db import models
from simple_history.models import HistoricalRecords

from accounting.billing import money
from accounting.billing.models.funding import CostCentre
from accounting.billing.models.prices import Resource
from scheduler.models import Cluster
from scheduler.models.fields import FreeTextField, NameField


class Issued(Exception):
    """Something tried to change what a closing has issued."""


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
    """Written once, by a closing. `digest` lets `reconcile` see a change that was made in SQL."""

    SEALED: ClassVar[tuple[str, ...]]
    being_issued = False

    digest = models.CharField(max_length=64, editable=False)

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
        self.digest, self.being_issued = self.expected_digest(), True

    def expected_digest(self) -> str:
        values = (getattr(self, name) for name in self.SEALED)
        spelt = [money.plain(value) if isinstance(value, Decimal) else str(value) for value in values]
        return hashlib.sha256(ascii(spelt).encode()).hexdigest()


class Closing(Final):
    SEALED = ("month", "currency", "statement_count", "rules")

    month = models.DateField(unique=True, help_text="Its first day.")
    closed_at = models.DateTimeField()
    closed_by = NameField(blank=True)
    currency = models.CharField(max_length=3)
    statement_count = models.PositiveIntegerField("statements")
    overridden = models.JSONField(default=list, help_text="Why it would have been refused without force.")
    warnings = models.JSONField(default=list)
    proof = models.JSONField(help_text="Core-seconds: usage = billed + waived + unpriced + unassigned.")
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


class MonthLock(models.Model):
    """An audited month. Later differences in it are reported, and not billed."""

    closing = models.OneToOneField(Closing, models.PROTECT, related_name="lock", verbose_name="month")
    reason = FreeTextField(blank=True)
    history = HistoricalRecords()

    class Meta:
        verbose_name = "locked month"

    def __str__(self) -> str:
        return f"Lock on {self.closing}"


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
    ISSUER = ("issuer_name", "issuer_address", "issuer_email", "issuer_revenue_code")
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
        *ISSUER,
    )

    id = models.PositiveIntegerField(primary_key=True, help_text="Counts from 1, without gaps.")
    number = models.CharField(max_length=20, unique=True)
    closing = models.ForeignKey(Closing, models.PROTECT, related_name="statements")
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
    currency = models.CharField(max_length=3)
    total_minor = models.BigIntegerField(
        help_text="In the currency's minor unit, which SQLite too holds exactly."
    )
    line_count = models.PositiveIntegerField()

    class Meta(Final.Meta):
        ordering = ["id"]
        default_permissions = ("view",)
        constraints = [
            models.UniqueConstraint(fields=["closing", "cost_centre"], name="one_statement_a_closing")
        ]

    def __str__(self) -> str:
        return self.number

    @property
    def total(self) -> Decimal:
        return money.from_minor(self.total_minor, self.currency)


class StatementLine(Final):
    class Kind(models.TextChoices):
        USAGE = "usage"
        ADJUSTMENT = "adjustment"
        MANUAL = "manual"

    SEALED = (
        *(
            "statement_id",
            "position",
            "kind",
            "usage_month",
            "group",
            "cluster_id",
            "cluster_name",
            "resource",
            "description",
        ),
        *(
            "rate_id",
            "manual_id",
            "first_date",
            "last_date",
            "share",
            "micro_hours",
            "price",
            "amount_minor",
            "currency",
        ),
    )

    statement = models.ForeignKey(Statement, models.PROTECT, related_name="lines")
    position = models.PositiveIntegerField()
    kind = models.CharField(max_length=16, choices=Kind)
    usage_month = models.DateField(db_index=True, help_text="Its first day.")
    group = NameField(blank=True, db_index=True)
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="+")
    cluster_name = NameField(blank=True)
    resource = models.CharField(max_length=16, choices=Resource, blank=True)
    description = FreeTextField(help_text="The rate's unit and scope, or a manual entry's reason.")
    # Plain numbers, since the rate or entry may be deleted later.
    rate_id = models.IntegerField(null=True)
    manual_id = models.IntegerField(null=True)
    first_date = models.DateField(null=True, help_text="The days of the month that had this funding.")
    last_date = models.DateField(null=True)
    share = models.DecimalField("share (%)", max_digits=7, decimal_places=4, null=True)
    micro_hours = models.BigIntegerField(
        null=True, help_text="This cost centre's share of the charged hours, × 10⁶."
    )
    price = models.DecimalField(max_digits=15, decimal_places=8, null=True)
    amount_minor = models.BigIntegerField()
    currency = models.CharField(max_length=3)

    class Meta(Final.Meta):
        ordering = ["statement_id", "position"]
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Statement {self.statement.number}, line {self.position}"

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

    statement = models.ForeignKey(Statement, models.PROTECT, related_name="deliveries")
    recipient = models.EmailField()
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
