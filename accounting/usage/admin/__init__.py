"""Admin pages for runs, capacity, groups and utilization."""

from accounting.usage.admin import aliases, capacity, inventory, runs, utilization

__all__ = ["aliases", "capacity", "inventory", "runs", "utilization"]
