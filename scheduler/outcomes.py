from enum import StrEnum, auto


class Outcome(StrEnum):
    """How a run ended, in the same words for every scheduler."""

    PENDING = auto()
    RUNNING = auto()
    COMPLETED = auto()
    FAILED = auto()
    CANCELLED = auto()
    TIMEOUT = auto()
    OUT_OF_MEMORY = auto()
    NODE_FAILURE = auto()
    PREEMPTED = auto()
    REQUEUED = auto()
    UNKNOWN = auto()
