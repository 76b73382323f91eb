"""The list of runs, a run's page, and what staff can do there."""
