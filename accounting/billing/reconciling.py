"""Checks that runs, daily usage and statements agree, and names each place where they don't."""

from collections.abc import Iterable, Iterator
from zoneinfo import ZoneInfo

import polars as pl
from django.db.models import Count, Sum

from accounting import bulk
from accounting.billing import adjustments, usage
from accounting.billing.models import Closing, Statement, StatementLine
from accounting.billing.pricing import Pricing
from accounting.billing.rules import Rules
from accounting.imports.locks import all_clusters_locked
from accounting.usage import rollup
from accounting.usage.models import DailyUsage, Run
from accounting.usage.periods import Interval


def disagreements() -> list[str]:
    """Usage that has changed since the last closing is none: it is waiting to be adjusted."""
    with all_clusters_locked(), bulk.Bulk() as io:
        found = [*_daily_against_runs(io, Rules.current()), *_statements_against_seals()]
        last = Closing.objects.first()
        if last and last.digest == last.expected_digest():
            found += _statements_against_runs(io, Rules.from_json(last.rules))
    return found


def _daily(pages: Iterable[pl.DataFrame], rules: Rules) -> pl.DataFrame:
    parts: list[pl.DataFrame] = []
    for runs in pages:
        parts.append(rollup.daily_rows(runs, ZoneInfo(rules.zone)))
        parts = [rollup.total(parts)] if len(parts) > 20 else parts
    return rollup.total(parts)


def _daily_against_runs(io: bulk.Bulk, rules: Rules) -> Iterator[str]:
    expected = _daily(io.pages(Run, "1 = 1", ("id", *rollup.RUN_COLUMNS)), rules)
    owners, clusters = usage.owners_of(rules), {cluster.pk: cluster.name for cluster in rules.clusters}
    dates = io.read(DailyUsage, ["1 = 1 GROUP BY date"], ["date"])["date"]
    for days in pl.concat([dates, expected["date"]]).unique().sort().to_frame().iter_slices(31):
        stored = io.read(DailyUsage, bulk.among(DailyUsage, "date", days["date"]), rollup.NO_DAYS.columns)
        excess = rollup.total([stored, rollup.negated(expected.join(days, on="date"))]).filter(
            ~rollup.is_empty()
        )
        for row in (
            excess.sort(rollup.KEY).with_columns(pl.col("date").cast(pl.Int32).cast(pl.Date)).to_dicts()
        ):
            owner = owners.get(row["owner_id"])
            who = (
                f"{owner.user} ({owner.default_group}) on {clusters[owner.cluster_id]}"
                if owner
                else "nobody known"
            )
            figures = ", ".join(f"{name} {row[name]:+,}" for name in rollup.MEASURES if row[name])
            yield (
                f"Daily usage of {row['date']} for {who}, owner {row['owner_id']}, {row['outcome']}, "
                f"differs from its runs: {figures}."
            )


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
    daily, pricing = _daily(pages, rules), Pricing(rules)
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
