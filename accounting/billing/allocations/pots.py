from accounting.billing.pricing.pots import carry_into  # noqa: F401  # MOVED
