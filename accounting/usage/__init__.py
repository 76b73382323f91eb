"""Runs, daily usage, groups, capacity and the reports on them."""
