"""The times that each block of run ids covers, by which a list in order of id skips to a period."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl
from django.db.models import QuerySet

from accounting.common import bulk
from accounting.usage.models import Run, RunBlock

# Stored rows rest on this number.
IDS_PER_BLOCK = 4_096
# The first moment and the one after the last. Either side may be open.
Span = tuple[datetime | None, datetime | None]


def covering(runs: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `RunBlock` that these runs need."""
    block = (pl.col("id") // IDS_PER_BLOCK * IDS_PER_BLOCK).alias("id")
    times = runs.select(block, "counted_until").drop_nulls()
    return times.group_by("id").agg(earliest=pl.min("counted_until"), latest=pl.max("counted_until"))


def widen(io: bulk.Bulk, needed: list[pl.DataFrame]) -> None:
    """Make the stored blocks cover these frames of `covering` too."""
    if not needed:
        return
    stored = io.read(RunBlock, bulk.among(RunBlock, "id", pl.concat(needed)["id"].unique()))
    blocks = pl.concat([stored, *needed]).group_by("id").agg(pl.min("earliest"), pl.max("latest"))
    io.write(RunBlock, blocks.sort("id"), replace=True)


def first_ids(span: Span) -> list[int]:
    """Return, in order, where the blocks begin that may have a run in the span."""
    blocks, (start, end) = RunBlock.objects.order_by("pk"), span
    blocks = blocks.filter(latest__gte=start) if start else blocks
    blocks = blocks.filter(earliest__lt=end) if end else blocks
    return list(blocks.values_list("pk", flat=True))


def within(runs: QuerySet[Run], starts: Sequence[int]) -> QuerySet[Run]:
    """Keep the runs from the first of these blocks to the last, so that no search goes beyond them."""
    return runs.filter(pk__gte=starts[0], pk__lt=starts[-1] + IDS_PER_BLOCK) if starts else runs.none()
