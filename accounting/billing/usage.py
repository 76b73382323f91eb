"""The usage that gets priced: as it is now, or as it stood at a closing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import polars as pl
from django.db.models import Q

from accounting import bulk
from accounting.billing.rules import Rules
from accounting.billing.tariffs import COLUMNS
from accounting.imports.models import Import
from accounting.usage import rollup
from accounting.usage.models import Owner, Run, RunVersion
from accounting.usage.reports.sums import sums_between


class Use(NamedTuple):
    day: date
    owner_id: int
    outcome: str
    amounts: Sequence[int]  # of `COLUMNS`


def owners_of(rules: Rules) -> dict[int, Any]:
    rows = Owner.objects.filter(cluster__in=[cluster.pk for cluster in rules.clusters])
    return {row.id: row for row in rows.values_list(*bulk.column_types(Owner), named=True)}


def current_uses(cuts: Sequence[date], rules: Rules) -> Iterator[Use]:
    """The stored usage, summed between the cuts."""
    found = sums_between(cuts=cuts, fields=COLUMNS, splits=["outcome"], zone=ZoneInfo(rules.zone))
    for index, owner_id, outcome, *amounts in found:
        yield Use(cuts[index], owner_id, outcome, list(map(int, amounts)))


def current_waived(rules: Rules) -> list[Use]:
    with bulk.Bulk() as io:
        runs = io.read(
            Run, bulk.among(Run, "id", pl.Series(rules.waived_runs, dtype=pl.Int64)), rollup.RUN_COLUMNS
        )
    return list(uses_in(rollup.daily_rows(runs, ZoneInfo(rules.zone))))


def uses_in(daily: pl.DataFrame) -> Iterator[Use]:
    dated = daily.select(pl.col("date").cast(pl.Int32).cast(pl.Date), "owner_id", "outcome", *COLUMNS)
    return (Use(day, owner_id, outcome, amounts) for day, owner_id, outcome, *amounts in dated.iter_rows())


def runs_as_of(
    io: bulk.Bulk, last_turns: Mapping[int, int], conditions: Iterable[str] = ("1 = 1",)
) -> Iterator[pl.DataFrame]:
    """The runs that meet the conditions, each in the version that stood after those imports."""
    by_then = Q(
        *(Q(cluster=cluster, turn__lte=turn) for cluster, turn in last_turns.items()),
        Q(pk__in=[]),
        _connector=Q.OR,
    )
    since = Import.objects.filter(turn__isnull=False).exclude(by_then).values_list("pk", flat=True)
    later = pl.Series(list(since), dtype=pl.Int64)
    changes = io.read(RunVersion, bulk.among(RunVersion, "superseded_by_id", later), ("id", "run_id"))
    # A run's first change since then kept the version that stood.
    stood = changes.group_by("run_id").agg(pl.col("id").min())
    existed = ~pl.col("import_id").is_in(later.implode())
    for condition in conditions:
        for runs in io.pages(Run, condition):
            yield runs.filter(existed).join(stood, left_on="id", right_on="run_id", how="anti")
        for versions in io.pages(RunVersion, condition) if len(stood) else ():
            kept = versions.filter(existed).join(stood, on="id", how="semi")
            yield kept.with_columns(id="run_id").select(bulk.schema(Run).keys())
