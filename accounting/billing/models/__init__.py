"""Billing's models: its rules, and what closings issue."""

from accounting.billing.models.allocations import Allocation, AllocationAlert
from accounting.billing.models.batches import JournalBatch, PostedBefore
from accounting.billing.models.budgets import Budget, BudgetAlert, PayerAlert
from accounting.billing.models.fees import Fee, Service
from accounting.billing.models.forcing import ForcedChange
from accounting.billing.models.funding import CostCentre, FallbackPayer, Funding, GroupRename, Issuer
from accounting.billing.models.layouts import JournalLayout
from accounting.billing.models.prices import Cause, ManualEntry, Policy, Rate, Resource, Waiver
from accounting.billing.models.requests import GroupRequest, RequestMail
from accounting.billing.models.reviews import DraftMail, GroupDraft, Review
from accounting.billing.models.statements import (
    Closing,
    Correction,
    Delivery,
    Issued,
    MonthLock,
    Repricing,
    SettledMonth,
    Statement,
    StatementLine,
)
from accounting.billing.models.storage import StorageAllocation, StorageRate
from accounting.billing.models.tiers import Surcharge, Tier
