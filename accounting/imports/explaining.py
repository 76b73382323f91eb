"""The messages that explain a load's result, such as why it adds no usage."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import polars as pl

from accounting.imports.models import Import
from accounting.imports.storage import contents
from scheduler.registry import FORMATS
from scheduler.schedulers import Scheduler


@dataclass
class Tally:
    """The runs that a load's records concern, the new or changed ones, and how far those got."""

    concerned: int = 0
    runs: int = 0
    started: int = 0
    used: int = 0

    def add(self, counts: Sequence[int]) -> None:
        """Add a row of what `sums` gives."""
        for field, count in zip(fields(self), counts, strict=True):
            setattr(self, field.name, getattr(self, field.name) + count)

    @staticmethod
    def sums(is_news: pl.Expr) -> list[pl.Expr]:
        """Return the sums of runs that fill a tally, given the test for the new or changed ones."""
        has_usage = (pl.col("elapsed") > 0) & (pl.col("cores") > 0)
        tests = (is_news, is_news & pl.col("started_at").is_not_null(), is_news & has_usage)
        return [pl.len(), *(test.sum().alias(str(place)) for place, test in enumerate(tests))]


def why_no_usage(entry: Import, tally: Tally, scheduler: Scheduler, *, has_rows: bool) -> list[str]:
    """Warn of a file with no records, or one of accounting whose new or changed records have no usage."""
    if not (entry.records or has_rows) and entry.format in FORMATS:
        return ["The file adds no usage: it has no records."]
    if tally.used or not entry.has_runs or not entry.new + entry.updated:
        return []
    if tally.started:
        cause = "its new or changed jobs ran for no time or on no cores."
    elif tally.runs:
        cause = "none of its new or changed jobs has started. They are waiting, or ended while they waited."
    elif tally.concerned:
        cause = "it only adds details to jobs that were loaded before."
    else:
        cause = scheduler.without_jobs
    return [f"The file adds no usage: {cause}"]


def note(entry: Import) -> str:
    """Say why a finished load adds no usage, where that is no fault and so no warning."""
    if entry.status != Import.Status.FINISHED or not entry.records:
        return ""
    if entry.rejected == entry.records:
        return "It adds no usage: all of its records are rejected."
    if entry.is_storage:
        return f"It adds nothing: it was loaded as import {entry.continues_id}." if entry.continues_id else ""
    if not entry.has_runs:
        return "It holds no usage: it describes the queue, the nodes or the accounts."
    if not entry.new + entry.updated:
        return "It adds no usage: all that it holds was loaded before."
    return ""


def remarks(entry: Import) -> list[str]:
    """Say what a load did besides its counts. A new cluster is announced, since a misspelt name makes one."""
    creation = f"The cluster {entry.cluster} is new." if entry.created_cluster and entry.cluster else ""
    return list(filter(None, (creation, *contents.sentences(entry), note(entry))))
