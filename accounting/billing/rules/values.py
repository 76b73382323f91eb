"""Billing's rules as plain frozen values: one class for each model, with the fields that pricing reads.

Closings store these as JSON, so no later change of a model can alter an old bill. A new field needs a
default that prices as before, and a new `rules.VERSION`.
"""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from accounting.billing.models.funding import FundedPart
from accounting.billing.models.prices import InMonth, RateScope
from accounting.usage.models.owners import AliasDays


@dataclass(frozen=True)
class ClusterValue:
    pk: int
    name: str
    group_field: str


@dataclass(frozen=True)
class AliasValue(AliasDays):
    pk: int
    name: str
    group: str
    cluster_id: int | None
    first_date: date | None
    last_date: date | None


@dataclass(frozen=True)
class RateValue(RateScope):
    pk: int
    resource: str
    price: Decimal
    first_date: date
    last_date: date | None
    cluster_id: int | None
    queue: str
    qos: str
    gpu_type: str
    rate_class: str


@dataclass(frozen=True)
class PolicyValue:
    pk: int
    outcome: str
    share: Decimal
    first_date: date


@dataclass(frozen=True)
class CentreValue:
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


@dataclass(frozen=True)
class RenameValue:
    old_name: str
    new_name: str
    last_statement: int


@dataclass(frozen=True)
class EntryValue(InMonth):
    pk: int
    cost_centre_id: int
    group: str
    entry_date: date
    amount: Decimal
    reason: str


@dataclass(frozen=True)
class AllocationValue:
    pk: int
    group: str
    every_group: bool
    cost_centre_id: int | None
    amount: Decimal
    unit: str
    first_date: date
    last_date: date | None
    every: str
    cluster_id: int | None
    queue: str
    reason: str

    def __hash__(self) -> int:
        return self.pk

    @property
    def title(self) -> str:
        return f"Allocation {self.pk}" + (f" ({self.reason})" if self.reason else "")
