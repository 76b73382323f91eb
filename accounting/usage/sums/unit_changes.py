"""The effect of a change of weights on the stored units."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from itertools import pairwise
from zoneinfo import ZoneInfo

import polars as pl

from accounting.common import bulk
from accounting.common.periods import Period
from accounting.usage.groups.owners import Scope
from accounting.usage.models import Owner, Run
from accounting.usage.resources import FRACTIONS, Resource
from accounting.usage.runs.queries import of_owners, overlapping
from accounting.usage.sums import rollup
from accounting.usage.sums.formulas import Weights, sizes_in
from accounting.usage.sums.weighing import Difference, Weighing

_TIMES = ("started_at", "ended_at", "counted_until", "elapsed")
_HELD = (*(each.field for each in Resource if each.field), *FRACTIONS.values())
_NEEDED = ("id", "owner_id", "outcome", *_TIMES, *_HELD)
_EVER = Period(date(1970, 1, 2), date(9000, 1, 1))


def unit_changes(
    io: bulk.Bulk,
    *,
    cluster_id: int,
    old: Mapping[int, Weights],
    new: Mapping[int, Weights],
    zone: ZoneInfo,
    within: Period = _EVER,
    owners: Collection[int] | None = None,
) -> Iterator[tuple[int, list[pl.DataFrame]]]:
    """Read only the runs that the change touches, and yield each page's size and differences.

    The differences are frames like those of `rollup.pieces`.
    """
    before, after = Weighing(io, old), Weighing(io, new)
    rows = io.read(Owner, [f"cluster_id = {cluster_id}"], ("id", *Scope._fields))
    by_scope = defaultdict(list)
    for pk, *names in rows.iter_rows():
        if owners is None or pk in owners:
            by_scope[Scope(*names)].append(pk)
    eras = sorted({*before.eras, *after.eras})
    ends = dict(pairwise([*eras, date.max]))
    sizes = sizes_in([entry for own in (*old.values(), *new.values()) for entry in own])
    touched: dict[Period, list[int]] = defaultdict(list)
    for scope, ids in by_scope.items():
        cases = ((scope, day, size) for day in eras for size in sizes)
        if differing := [case[1] for case in cases if before.formula(*case) != after.formula(*case)]:
            first, end = max(differing[0], within.first_date), min(ends[differing[-1]], within.end_date)
            if first < end:
                touched[Period(first, end)] += ids
    unread = {name: pl.lit(None, kind) for name, kind in bulk.schema(Run).items() if name not in _NEEDED}
    for days, ids in touched.items():
        during = overlapping(days, zone)
        # An index on owners would only get in the way where all of them are wanted.
        whose = [f"cluster_id = {cluster_id}"] if len(ids) == len(rows) else of_owners(ids)
        for condition in whose:
            for runs in io.pages(Run, f"{condition} AND {during}", _NEEDED):
                whole = runs.with_columns(**unread)
                yield len(runs), rollup.unit_pieces(whole, zone, Difference(before, after))
