from accounting.billing.models.budgets import Budget, BudgetAlert
from accounting.billing.models.funding import CostCentre, Funding, Issuer
from accounting.billing.models.prices import ManualEntry, Policy, Rate, Resource, Waiver
from accounting.billing.models.statements import (
    Closing,
    Delivery,
    Issued,
    MonthLock,
    Statement,
    StatementLine,
)

__all__ = [
    "Budget",
    "BudgetAlert",
    "Closing",
    "CostCentre",
    "Delivery",
    "Funding",
    "Issued",
    "Issuer",
    "ManualEntry",
    "MonthLock",
    "Policy",
    "Rate",
    "Resource",
    "Statement",
    "StatementLine",
    "Waiver",
]
