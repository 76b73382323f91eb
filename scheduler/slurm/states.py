"""Slurm's job states."""

import polars as pl

from scheduler.runs import Outcome

OPEN = {
    **dict.fromkeys(
        ["PENDING", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"], Outcome.PENDING
    ),
    **dict.fromkeys(["RUNNING", "SUSPENDED", "CONFIGURING", "STOPPED", "SIGNALING"], Outcome.RUNNING),
}
OUTCOMES = {
    **OPEN,
    "COMPLETED": Outcome.COMPLETED,
    # A resize closes one record of a job that goes on; nothing went wrong in it.
    "RESIZING": Outcome.COMPLETED,
    "FAILED": Outcome.FAILED,
    "CANCELLED": Outcome.CANCELLED,
    "REVOKED": Outcome.CANCELLED,
    "TIMEOUT": Outcome.TIMEOUT,
    "DEADLINE": Outcome.TIMEOUT,
    "OUT_OF_MEMORY": Outcome.OUT_OF_MEMORY,
    "NODE_FAIL": Outcome.NODE_FAILURE,
    "BOOT_FAIL": Outcome.NODE_FAILURE,
    "PREEMPTED": Outcome.PREEMPTED,
    "REQUEUED": Outcome.REQUEUED,
}
# As squeue's ST column has them.
_CODES = """PD=PENDING R=RUNNING S=SUSPENDED CF=CONFIGURING CG=COMPLETING CD=COMPLETED CA=CANCELLED F=FAILED
    TO=TIMEOUT NF=NODE_FAIL PR=PREEMPTED BF=BOOT_FAIL DL=DEADLINE OOM=OUT_OF_MEMORY RQ=REQUEUED RS=RESIZING
    RH=REQUEUE_HOLD RF=REQUEUE_FED RD=RESV_DEL_HOLD RV=REVOKED SE=SPECIAL_EXIT SI=SIGNALING ST=STOPPED"""
CODES = dict(pair.split("=") for pair in _CODES.split())


def base(state: pl.Expr) -> pl.Expr:
    """Return a state's first word: `CANCELLED` from `CANCELLED by 2001`."""
    return state.str.splitn(" ", 2).struct.field("field_0").str.to_uppercase()


def outcome(state: pl.Expr) -> pl.Expr:
    words = {name: outcome.value for name, outcome in OUTCOMES.items()}
    return base(state).replace_strict(words, default=Outcome.UNKNOWN.value, return_dtype=pl.String)


def is_pending(state: str | None) -> bool:
    return OUTCOMES.get((state or "").partition(" ")[0].upper()) is Outcome.PENDING
