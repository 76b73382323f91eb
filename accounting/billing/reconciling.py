"""Checks that runs, daily usage, statements and batches agree, and names each place where they don't."""

from collections.abc import Iterator, Mapping
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from django.db.models import Count, Q, Sum
from django.utils.text import capfirst

from accounting.billing import currency
from accounting.billing.charges import usage
from accounting.billing.closing import adjustments, leaving_out
from accounting.billing.lines import LineKey
from accounting.billing.models import (
    Closing,
    Correction,
    JournalBatch,
    PostedBefore,
    Statement,
    StatementLine,
)
from accounting.billing.pricing.months import Pricing
from accounting.billing.rules.snapshots import Rules, last_issue
from accounting.common import bulk
from accounting.common.locks import all_clusters_locked
from accounting.common.periods import Interval
from accounting.usage.models import Run
from accounting.usage.sums import rollup
from accounting.usage.sums.grains import GRAINS, Grain
from accounting.usage.sums.weighing import Weighing


def disagreements() -> list[str]:
    """Return a message for each mismatch. Usage that has changed since the last closing is no mismatch."""
    with all_clusters_locked(), bulk.Bulk() as io:
        found = [
            *currency.conflicts(),
            *_sums_against_runs(io, Rules.current()),
            *_statements_against_seals(),
            *_batches_against_statements(),
        ]
        last = last_issue()
        if last and last.digest == last.expected_digest():
            found += _statements_against_runs(Rules.from_json(last.rules), leaving_out.of(last))
    return found


def _summed(io: bulk.Bulk, zone: ZoneInfo) -> dict[Grain, pl.DataFrame]:
    parts: dict[Grain, list[pl.DataFrame]] = {grain: [] for grain in GRAINS}
    weighing = Weighing.applied(io)
    for runs in io.pages(Run, "1 = 1", rollup.RUN_COLUMNS):
        pieces = rollup.stored_pieces(runs, zone, weighing)
        for grain, rows in parts.items():
            rows.append(grain.rows(pieces))
            rows[:] = [grain.total(rows)] if len(rows) > 10 else rows
    return {grain: grain.total(rows) for grain, rows in parts.items()}


def _sums_against_runs(io: bulk.Bulk, rules: Rules) -> Iterator[str]:
    owners, clusters = usage.owners_of(rules), {cluster.pk: cluster.name for cluster in rules.clusters}
    for grain, expected in _summed(io, ZoneInfo(rules.zone)).items():
        for row in _excess(io, grain, expected):
            owner = owners.get(row.get("owner_id", 0))
            who = clusters.get(row.get("cluster_id", 0), "nobody")
            if owner:
                who = f"{owner.user} ({owner.default_group}) on {clusters[owner.cluster_id]}"
            key = ", ".join(f"{name} {row[name]}" for name in grain.key[1:])
            figures = ", ".join(f"{name} {row[name]:+,}" for name in grain.sums if row[name])
            table = capfirst(grain.model._meta.verbose_name)
            yield f"{table} of {row['date']} for {who} ({key}) differs from its runs: {figures}."


def _excess(io: bulk.Bulk, grain: Grain, expected: pl.DataFrame) -> Iterator[dict[str, Any]]:
    dates = io.read(grain.model, ["1 = 1 GROUP BY date"], ["date"])["date"]
    for days in (
        pl.concat([dates, expected["date"]])
        .unique()
        .sort()
        .to_frame()
        .iter_slices(1 if grain.monthly else 31)
    ):
        stored = io.read(grain.model, bulk.among(grain.model, "date", days["date"]), grain.nothing.columns)
        excess = grain.total([stored, grain.negated(expected.join(days, on="date"))]).filter(
            ~grain.is_empty()
        )
        yield from excess.sort(grain.key).with_columns(bulk.as_date()).to_dicts()


def _statements_against_seals() -> Iterator[str]:
    closings = Closing.objects.annotate(found=Count("statements", filter=Q(statements__correction=None)))
    for rows, title in (
        (closings, "The closing of "),
        (Correction.objects.annotate(found=Count("statements")), ""),
    ):
        for each in rows.iterator(chunk_size=10):
            if each.digest != each.expected_digest():
                yield f"{title}{each} has been changed."
            if each.found != each.statement_count:
                yield f"{title}{each} issued {each.statement_count} statements, but has {each.found}."
    statements = Statement.objects.annotate(
        found=Count("lines"), summed=Sum("lines__amount_minor", default=0)
    )
    previous = 0
    for statement in statements.order_by("pk").iterator():
        if statement.pk != previous + 1:
            yield f"There is a gap in the numbers before statement {statement}."
        previous = statement.pk
        if statement.digest != statement.expected_digest():
            yield f"Statement {statement} of {statement.month:%Y-%m} has been changed."
        if (statement.found, statement.summed) != (statement.line_count, statement.total_minor):
            yield f"The lines of statement {statement} of {statement.month:%Y-%m} don't add up to its total."
    for line in StatementLine.objects.iterator():
        if line.digest != line.expected_digest():
            yield f"{line} ({line.usage_month:%Y-%m}, {line.group}) has been changed."


def _batches_against_statements() -> Iterator[str]:
    """Check that the batches are unchanged, and hold each statement once."""
    before = PostedBefore.objects.first()
    if before and before.digest != before.expected_digest():
        yield "The record of what was posted before the first batch has been changed."
    number, end = 0, before.last_statement if before else 0
    for batch in JournalBatch.objects.order_by("pk").iterator(chunk_size=10):
        if batch.digest != batch.expected_digest():
            yield f"{batch} has been changed."
        if batch.pk != number + 1:
            yield f"There is a gap in the numbers before batch {batch.pk}."
        if batch.first_statement != end + 1:
            fault = "posts statements again" if batch.first_statement <= end else "leaves statements out"
            yield f"{batch} {fault}: it should begin with {Statement.number_of(end + 1)}."
        own = Statement.objects.filter(pk__range=(batch.first_statement, batch.last_statement))
        if own.aggregate(total=Sum("total_minor"))["total"] != batch.total_minor:
            yield f"The statements of batch {batch.pk} don't add up to its total."
        number, end = batch.pk, batch.last_statement


def _statements_against_runs(rules: Rules, left_out: Mapping[LineKey, leaving_out.LeftOut]) -> Iterator[str]:
    """Check that the statements, and what the last closing left out, equal one pricing of what it saw."""
    pricing = Pricing.as_issued(rules)
    for month in adjustments.closed_months():
        if month not in rules.locked_months:
            billed = adjustments.billed_in(month, rules.renames)
            due = pricing.month(Interval.MONTH.around(month)).regular
            for key, line in adjustments.between(billed, due, rules.currency).items():
                if key in left_out and left_out[key].amount_minor == line.amount_minor:
                    continue
                whom = " on ".join(filter(None, (line.group, line.cluster_name)))
                yield (
                    f"What was billed to {whom} for {month:%Y-%m} per {line.description} "
                    f"differs from its runs by {-line.amount:+} {line.currency}."
                )
