"""Closing months and correcting them: the only two ways in which statements are issued."""

from accounting.billing.closing.months import close_month, parse_month, preview

__all__ = ["close_month", "parse_month", "preview"]
