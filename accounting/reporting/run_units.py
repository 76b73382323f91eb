"""A run's service units, spelt out with its own numbers."""

from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import groupby

import polars as pl

from accounting.billing import money
from accounting.common import bulk
from accounting.common.tables import Column, Table, plain
from accounting.usage.models import RollupZone, Run
from accounting.usage.models.weights import spelt
from accounting.usage.reports.columns import service_units
from accounting.usage.resources import Resource
from accounting.usage.sums import formulas, rollup
from accounting.usage.sums.formulas import WEIGHED, Formula, Size
from accounting.usage.sums.weighing import Weighing

_NAMES = ("cores", "GiB", "GPUs", "nodes")


def units_table(run: Run) -> Table:
    """Return a row for each stretch of days with one formula, and one for a top-up to the minimum."""
    weights, rows = formulas.on_cluster(formulas.current_weights(), run.cluster_id), []
    with bulk.Bulk() as io:
        weighing = Weighing(io, {run.cluster_id: weights})
        ends, _, *spread = rollup.pieces(io.read(Run, [f"id = {run.pk}"]), RollupZone.current(), weighing)

    size = Size(run.nodes or 0, run.cores)

    def formula_on(day: date) -> Formula:
        return formulas.formula_for(weights, run.owner, day, size)

    def row(days: list[date], formula: Formula, stored: int) -> dict[str, object]:
        text, per_hour = _spelt(run, formula)
        units = service_units(stored)
        hours = units / per_hour if per_hour else None
        span = " to ".join(dict.fromkeys(map(str, (days[0], days[-1]))))
        return {"days": span, "formula": text, "per_hour": per_hour, "hours": hours, "units": units}

    def dated(pieces: list[pl.DataFrame]) -> list[tuple[date, int]]:
        columns = bulk.as_date(), Resource.UNIT.column
        with_units = (piece for piece in pieces if Resource.UNIT.column in piece)
        return sorted(pair for piece in with_units for pair in piece.select(columns).iter_rows())

    for formula, pairs in groupby(dated(spread), lambda pair: formula_on(pair[0])):
        days, amounts = zip(*pairs, strict=True)
        rows.append(row(list(days), formula, sum(amounts)))
    for day, stored in dated([ends]):
        if stored:
            formula = formula_on(day)
            rows.append(
                row([day], formula, stored) | {"days": f"up to the minimum of {formula.minimum_seconds:,} s"}
            )
    columns = [Column("days", "Days"), Column("formula", "Formula"), Column("per_hour", "= an hour", 4)]
    return Table(
        "Service units", [*columns, Column("hours", "× hours", 4), Column("units", "= units", 4)], rows
    )


def _spelt(run: Run, formula: Formula) -> tuple[str, Decimal]:
    """Return the formula as text, and the units that it gives for an hour."""
    amounts = [Fraction((getattr(run, each.field) or 0) * 3600, each.per_hour) for each in WEIGHED]
    amounts[WEIGHED.index(Resource.GPU)] = Fraction(run.gpus_held or 0)
    memory = WEIGHED.index(Resource.MEMORY)
    allocated, amounts[memory] = amounts[memory], formula.stepped(amounts[memory])
    terms = []
    for each, weight, amount, name in zip(WEIGHED, formula.weights, amounts, _NAMES, strict=True):
        if each == Resource.GPU:
            held = [term for term in formula.gpu_terms if term.share]
            terms += [(term.weight, amount * term.share, term.name if held[1:] else name) for term in held]
        else:
            terms.append((weight, amount, name))
    text = spelt(
        [(f"{_short(weight)} × {_short(amount)}", name) for weight, amount, name in terms if weight],
        largest=formula.largest,
        adds_gpus=formula.adds_gpus,
        factor=money.as_decimal(formula.factor),
    )
    if allocated != amounts[memory]:
        text += f", with {_short(allocated)} GiB rounded up"
    return text, money.as_decimal(formula.per_hour(amounts))


def _short(value: Fraction) -> str:
    return plain(round(money.as_decimal(value), 9))
