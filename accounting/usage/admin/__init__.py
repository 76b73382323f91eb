"""Admin pages for runs, capacity, groups and utilization."""
