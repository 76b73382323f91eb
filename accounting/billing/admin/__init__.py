"""Admin pages for prices, funding, closings and statements."""

from accounting.billing.admin import budgets, closings, funding, prices, statements

__all__ = ["budgets", "closings", "funding", "prices", "statements"]
