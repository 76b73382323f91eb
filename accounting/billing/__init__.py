"""Rates, funding, statements and budgets. It builds on usage, and reads no mirror."""
