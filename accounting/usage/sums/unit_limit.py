"""The checks that keep out weights and runs that would give more service units than can be counted."""

from collections.abc import Collection
from math import prod
from typing import Any

import polars as pl
from django.core.exceptions import ValidationError
from django.db.models import Max, Q

from accounting.common import bulk
from accounting.common.periods import Period
from accounting.usage import memory
from accounting.usage.models import DailyUsage, MonthlyUsage, Owner, RollupZone, Run, Weight
from accounting.usage.resources import Resource
from accounting.usage.runs.queries import of_owners
from accounting.usage.sums import formulas, rollup, stamps
from accounting.usage.sums.formulas import WEIGHED, Weights, WeightValue
from accounting.usage.sums.weighing import MOST_UNITS, Weighing
from scheduler.limits import Refused
from scheduler.models import Cluster

_UNITS = Resource.UNIT.column
_LIMIT = f"the limit of {MOST_UNITS // Resource.UNIT.per_hour:,} service units for a run and day"
_FIELDS = (*(each.field for each in WEIGHED), "gpu_share")
_LONGEST_DAY = 25 * 3600


def check_entry(entry: Weight) -> None:
    """Raise ValidationError if a stored run would reach the limit once the entry is saved."""
    weights = [WeightValue.of(each) for each in (*Weight.objects.exclude(pk=entry.pk), entry)]
    at_most = _most_per_amount(weights)
    largest = stamps.remembered("largest runs", lambda: Run.objects.aggregate(*(Max(f) for f in _FIELDS)))
    if sum(at_most[name] * (largest[f"{name}__max"] or 0) for name in _FIELDS) < MOST_UNITS:
        return
    own, zone = formulas.by_cluster(weights, Cluster.objects.in_bulk()), RollupZone.current()
    bound = " + ".join(f"COALESCE({name}, 0) * {most:e}" for name, most in at_most.items())
    # An entry can't help what other scopes and earlier days have, and may be the first step to mend that.
    owners = Owner.objects.filter(**entry.owner_filter)
    conditions = of_owners(list(owners.values_list("pk", flat=True)))
    with bulk.Bulk() as io:
        weighing = Weighing(io, own)
        for condition in conditions:
            for runs in io.pages(Run, f"{condition} AND {bound} >= {MOST_UNITS}"):
                days = rollup.daily_rows(runs, zone, weighing, by="id")
                for run in _reaching(runs, days.filter(bulk.as_date() >= entry.first_date)):
                    reason = f"With these weights and factors, job {run['job_id']} would pass {_LIMIT}."
                    raise ValidationError({"factor": reason})


class LoadCheck:
    """A check of an import's runs, which raises `Refused` if one would reach the limit."""

    def __init__(self, io: bulk.Bulk, cluster_id: int) -> None:
        io.wait()
        weights = formulas.applied_weights().get(cluster_id, [])
        self._weighing, self._zone = Weighing(io, {cluster_id: weights}), RollupZone.current()
        self._at_most = _most_per_amount(weights) if weights else {}

    def __call__(self, runs: pl.DataFrame) -> None:
        if not self._at_most:
            return
        bound = pl.sum_horizontal(pl.col(name) * most for name, most in self._at_most.items())
        if len(large := runs.filter(bound >= MOST_UNITS)):
            for run in _reaching(large, rollup.daily_rows(large, self._zone, self._weighing, by="id")):
                raise Refused(
                    f"Line {run['line']}: job {run['job_id']} would pass {_LIMIT}. Correct its record, "
                    "or lower the weights and factors that hold for it."
                )


def reached(cluster_ids: Collection[int], days: Period) -> list[str]:
    """Return a warning if stored units were cut off at the limit.

    That can happen in an earlier release's data, or once a small factor is deleted.
    """
    large = Q(unit_milliseconds__gte=MOST_UNITS)
    suspects = MonthlyUsage.objects.filter(large).values_list("owner_id", flat=True).distinct()
    if not (owners := stamps.remembered("owners with most units", lambda: list(suspects))):
        return []
    found = DailyUsage.objects.filter(large, owner__in=owners, owner__cluster__in=cluster_ids)
    found = found.filter(date__range=(days.first_date, days.last_date)).order_by("date")
    return [
        f"The units of queue {queue or '(none)'} on {cluster} reach {_LIMIT} on {day}, so they may be "
        "cut off. Lower its weights and factors."
        for day, queue, cluster in found.values_list("date", "owner__queue", "owner__cluster__name")[:1]
    ]


def _reaching(runs: pl.DataFrame, days: pl.DataFrame) -> list[dict[str, Any]]:
    ids = days.filter(pl.col(_UNITS) >= MOST_UNITS).select(id="owner_id")
    return runs.join(ids, on="id", how="semi").to_dicts()


def _most_per_amount(weights: Weights) -> dict[str, float]:
    """Return, by field of a run, a bound on the stored units that 1 of it gives on one day."""
    factors: dict[tuple[bool, ...], float] = {}
    for entry in weights:
        kind = tuple(map(bool, entry.scope))
        factors[kind] = max(factors.get(kind, 1.0), float(entry.factor))
    seconds = _LONGEST_DAY + max(entry.minimum_seconds for entry in weights)
    found = {}
    for each in WEIGHED:
        given = [getattr(entry, each.value) or 0 for entry in weights]
        if each == Resource.GPU:
            given += [weight for entry in weights for weight in entry.gpu_types.values()]
        per_second = float(max(1, *given)) * Resource.UNIT.per_hour / each.per_hour
        found[each.field] = per_second * prod(factors.values()) * seconds
    # Rounding up turns 1 MiB into a whole step.
    found[Resource.MEMORY.field] *= max(memory.mebibytes(entry.memory_step or "1M") for entry in weights)
    return found | {"gpu_share": found[Resource.GPU.field]}
