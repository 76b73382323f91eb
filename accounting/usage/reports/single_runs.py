"""The efficiency of single runs, by the same definitions as in reports."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import polars as pl

from accounting.common import bulk
from accounting.usage.models import Owner, RollupZone, Run
from accounting.usage.reports.columns import MEASURES, Cell, Figure
from accounting.usage.reports.idling import Idling
from accounting.usage.sums import rollup


def sums_of(run_ids: Iterable[int], idling: Idling | None) -> dict[int, dict[str, Any]]:
    """Return, by run, the sums that it adds at its end, with its `owner`, `outcome`, `held` and `day`."""
    with bulk.Bulk() as io:
        runs = io.read(Run, bulk.among(Run, "id", pl.Series(list(run_ids))), rollup.RUN_COLUMNS)
    owners, zone = Owner.objects.in_bulk(runs["owner_id"].unique().to_list()), RollupZone.current()
    found = {}
    columns = {
        "gpu_seconds": pl.col("elapsed") * pl.col("gpus"),
        "held": rollup.held(),
        **rollup.sums_at_the_end(),
    }
    for sums in runs.select("id", "owner_id", "outcome", "counted_until", **columns).to_dicts():
        owner, day = owners[sums["owner_id"]], datetime.fromtimestamp(sums["counted_until"] or 0, zone).date()
        known = idling.completed(sums, owner, day) if idling else sums
        found[sums["id"]] = known | {"owner": owner, "day": day}
    return found


def measures_in(sums: dict[str, Any], keys: Iterable[str]) -> dict[str, Figure]:
    """Work out measures from one run's sums. A measure is None if the scheduler didn't record it."""
    cell = Cell(sums=Counter(sums))
    measures = (MEASURES[key] for key in keys)
    return {each.key: None if None in map(sums.get, each.sums) else each.value(cell) for each in measures}


def measures_of(run_ids: Iterable[int], keys: Collection[str]) -> dict[int, dict[str, Figure]]:
    """Return, by run, measures that reports take at a run's end."""
    idling = Idling() if any(MEASURES[key].needs_idling for key in keys) else None
    return {pk: measures_in(sums, keys) for pk, sums in sums_of(run_ids, idling).items()}
