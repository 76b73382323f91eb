"""Checks that runs, daily usage and statements agree, and names each place where they don't."""

from collections.abc import Iterable, Iterator
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from django.db.models import Count, Sum
from django.utils.text import capfirst

from accounting import bulk
from accounting.billing import adjustments, usage
from accounting.billing.models import Closing, Statement, StatementLine
from accounting.billing.pricing import Pricing
from accounting.billing.rules import Rules
from accounting.imports.locks import all_clusters_locked
from accounting.usage import rollup
from accounting.usage.grains import DAILY, GRAINS, Grain
from accounting.usage.models import Run
from accounting.usage.periods import Interval


def disagreements() -> list[str]:
    """Usage that has changed since the last closing is none: it is waiting to be adjusted."""
    with all_clusters_locked(), bulk.Bulk() as io:
        found = [*_sums_against_runs(io, Rules.current()), *_statements_against_seals()]
        last = Closing.objects.first()
        if last and last.digest == last.expected_digest():
            found += _statements_against_runs(io, Rules.from_json(last.rules))
    return found


def _summed(
    pages: Iterable[pl.DataFrame], rules: Rules, grains: Iterable[Grain]
) -> dict[Grain, pl.DataFrame]:
    parts: dict[Grain, list[pl.DataFrame]] = {grain: [] for grain in grains}
    for runs in pages:
        pieces = rollup.pieces(runs, ZoneInfo(rules.zone))
        for grain, rows in parts.items():
            rows.append(grain.rows(pieces))
            rows[:] = [grain.total(rows)] if len(rows) > 10 else rows
    return {grain: grain.total(rows) for grain, rows in parts.items()}


def _sums_against_runs(io: bulk.Bulk, rules: Rules) -> Iterator[str]:
    owners, clusters = usage.owners_of(rules), {cluster.pk: cluster.name for cluster in rules.clusters}
    for grain, expected in _summed(io.pages(Run, "1 = 1", rollup.RUN_COLUMNS), rules, GRAINS).items():
        for row in _excess(io, grain, expected):
            owner = owners.get(row["owner_id"])
            who = (
                f"{owner.user} ({owner.default_group}) on {clusters[owner.cluster_id]}" if owner else "nobody"
            )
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
        yield from excess.sort(grain.key).with_columns(pl.col("date").cast(pl.Int32).cast(pl.Date)).to_dicts()


def _statements_against_seals() -> Iterator[str]:
    for closing in Closing.objects.annotate(found=Count("statements")).iterator(chunk_size=10):
        if closing.digest != closing.expected_digest():
            yield f"The closing of {closing} has been changed."
        if closing.found != closing.statement_count:
            yield (
                f"The closing of {closing} issued {closing.statement_count} statements, but has "
                f"{closing.found}."
            )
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


def _statements_against_runs(io: bulk.Bulk, rules: Rules) -> Iterator[str]:
    """All statements together must equal one pricing of the runs that the last closing saw."""
    pages = (
        runs.filter(~pl.col("id").is_in(rules.waived_runs)) for runs in usage.runs_as_of(io, rules.last_turns)
    )
    daily, pricing = _summed(pages, rules, [DAILY])[DAILY], Pricing(rules)
    for month in adjustments.closed_months():
        if month not in rules.locked_months:
            days = Interval.MONTH.around(month)
            dates = pl.col("date").cast(pl.Int32).cast(pl.Date)
            priced = pricing.price(
                usage.uses_in(daily.filter(dates.is_between(days.first_date, days.last_date)))
            )
            billed = adjustments.billed(StatementLine.objects.filter(usage_month=month, manual_id=None))
            for line in adjustments.between(billed, priced.lines).values():
                yield (
                    f"What was billed to {line.group} on {line.cluster_name} for {month:%Y-%m} per "
                    f"{line.description} "
                    f"differs from its runs by {-line.amount:+} {line.currency}."
                )
