"""Balances as people and programs see them, with the day on which each will run out."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from fractions import Fraction

from accounting.billing import money
from accounting.billing.allocations.balances import PACE_DAYS, Balance
from accounting.billing.currency import site_currency
from accounting.billing.pricing.pots import Pot
from accounting.common.periods import DAY, Period
from accounting.common.tables import Column, Table
from scheduler.models import Cluster

FIGURES = ("allocated", "used", "left", "lapsed")


def run_out_dates(found: Sequence[Balance], *, on: date) -> dict[Pot, date]:
    """Forecast the day on which each pot runs out, at the pace of the last days.

    A holder's pots for the same usage are used up one after the other.
    """
    queues: dict[tuple[object, ...], list[Balance]] = defaultdict(list)
    for each in sorted(found, key=lambda each: each.pot.draw_order):
        given = each.pot.allocation
        queues[each.pot.group, given.cost_centre_id, given.unit, given.cluster_id, given.queue].append(each)
    dates = {}
    for queue in queues.values():
        first = max(min(each.pot.span.first_date for each in queue), on - (PACE_DAYS - 1) * DAY)
        lately = Period(first, on + DAY)
        pace = sum((each.used_during(lately) for each in queue), Fraction(0)) / ((on - first).days + 1)
        days = Fraction(0)
        for each in queue if pace else ():
            if each.left:
                days, lasts = days + Fraction(each.left) / pace, (each.pot.span.last_date - on).days
                if days <= lasts:
                    dates[each.pot] = on + -(-days // 1) * DAY
                days = min(days, Fraction(lasts))
    return dates


def balances_table(found: Sequence[Balance], *, on: date) -> Table:
    dates, clusters = run_out_dates(found, on=on), dict(Cluster.objects.values_list("pk", "name"))
    rows = [
        {
            "allocation": each.pot.allocation.pk,
            "group": each.pot.group or None,
            "cost_centre": each.cost_centre or None,
            "unit": each.pot.allocation.unit,
            "from": each.pot.span.first_date,
            "to": each.pot.last_date,
            "cluster": clusters.get(each.pot.allocation.cluster_id or 0),
            "queue": each.pot.allocation.queue or None,
            **{name: getattr(each, name) for name in FIGURES},
            "runs_out_date": dates.get(each.pot),
        }
        for each in found
    ]
    texts = {"group": "Group", "cost_centre": "Cost centre", "unit": "Unit", "from": "From", "to": "To"}
    columns = [
        Column(key, heading) for key, heading in (texts | {"cluster": "Cluster", "queue": "Queue"}).items()
    ]
    columns += [Column(name, name.capitalize(), max(2, money.places(site_currency()))) for name in FIGURES]
    return Table(
        "Balances", [*columns, Column("runs_out_date", "Runs out"), Column("allocation", "Allocation")], rows
    )


def as_data(table: Table) -> dict[str, list[dict[str, object]]]:
    """Return the table as JSON values, with figures and days as strings."""
    return {
        "rows": [
            {key: value if value is None or key == "allocation" else str(value) for key, value in row.items()}
            for row in table.rows
        ]
    }
