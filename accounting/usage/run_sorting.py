"""Sorts runs. An index for each order would slow every load, so a sort reads all that it covers."""

from typing import Any

from django.db.models import DurationField, ExpressionWrapper, F, FloatField, QuerySet
from django.db.models.functions import Coalesce, NullIf

from accounting.usage.models import Run

MOST_SORTED = 1_000_000
USAGE = F("elapsed") * F("cores")
WAIT = ExpressionWrapper(F("started_at") - Coalesce("eligible_at", "submitted_at"), DurationField())
EFFICIENCY = ExpressionWrapper(F("cpu_seconds") / NullIf(USAGE, 0), FloatField())
# By name, a label and the order.
SORTS: dict[str, tuple[str, Any]] = {
    "size": ("largest", F("cores").desc()),
    "usage": ("heaviest", USAGE.desc()),
    "wait": ("longest waiting", WAIT.desc(nulls_last=True)),
    "efficiency": ("least efficient", EFFICIENCY.asc(nulls_last=True)),
}


class TooManyToSort(ValueError):
    pass


def check_sortable(runs: QuerySet[Run]) -> None:
    """For lists that have filters. Raises `TooManyToSort`."""
    if list(runs.order_by().values_list("pk")[MOST_SORTED : MOST_SORTED + 1]):
        raise TooManyToSort(
            f"These are over {MOST_SORTED:,} runs, which is too many to sort. "
            "Narrow them to a shorter period, or to a cluster, group, user or queue."
        )


def sorted_runs(runs: QuerySet[Run], name: str) -> QuerySet[Run]:
    return runs.order_by(SORTS[name][1], "-pk")
