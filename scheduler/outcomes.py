from scheduler.runs import Outcome  # noqa: F401  # MOVED
