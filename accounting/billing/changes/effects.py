"""What a change to the rules would do to the months that are closed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from datetime import date

from django.db import transaction
from django.db.models import Sum

from accounting.billing import money
from accounting.billing.closing import adjustments
from accounting.billing.closing import months as closing
from accounting.billing.currency import site_currency
from accounting.billing.models import CostCentre, GroupRename, MonthLock, Resource, StatementLine
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.former_names import name_now
from accounting.billing.rules.snapshots import Rules
from accounting.common.tables import Column, Table
from accounting.usage.models import MonthlyUsage
from scheduler.models import Cluster

# Of the reason for a change, which its history keeps.
REASON_LENGTH = 100
# Month, cost centre, group, and whether it is a manual entry, which no lock holds back.
_Place = tuple[date, int, str, bool]


def effect_on_closed_months(change: Callable[[], object]) -> Table:
    """A table of the adjustments that a change would cause. It is tried and rolled back."""
    amounts: Counter[_Place] = Counter()
    locked: set[date] = set()
    codes: dict[int, str] = {}
    if month := closing.next_month():
        with transaction.atomic():
            change()
            amounts, locked = _unbilled(until=month.first_date), _locked_months()
            codes = dict(CostCentre.objects.values_list("pk", "code"))
            renames = list(GroupRename.objects.all())
            transaction.set_rollback(True)
        renames = renames[GroupRename.objects.count() :]
        codes = dict(CostCentre.objects.values_list("pk", "code")) | codes
        # Locking or unlocking a month decides the fate of all that is outstanding in it.
        turned = locked ^ _locked_months()
        for (day, centre, group, manual), amount in _unbilled(until=month.first_date).items():
            if manual or day not in turned:
                amounts[day, centre, name_now(group, 0, renames), manual] -= amount
    changes = [(day, codes[centre], group, manual, n) for (day, centre, group, manual), n in amounts.items()]
    currency = site_currency()
    return Table(
        "Effect on closed months",
        [
            Column("month", "Month"),
            Column("cost_centre", "Cost centre"),
            Column("group", "Group"),
            Column("amount", f"Change ({currency})", places=money.places(currency)),
            Column("billed", "Billed"),
        ],
        [
            {
                "month": f"{day:%Y-%m}",
                "cost_centre": code,
                "group": group,
                "amount": money.from_minor(amount, currency),
                "billed": "no: the month is locked"
                if day in locked and not manual
                else "at the next closing",
            }
            for day, code, group, manual, amount in sorted(changes)
            if amount
        ],
    )


def effect_of_next_load(*, before: Cluster, after: Cluster) -> list[str]:
    """What a change to a cluster's settings will do to closed months. Stored runs change only at a load."""
    changes = []
    if before.zone.key != after.zone.key:
        changes.append(
            f"times without an offset are read in {after.zone.key}, so usage can move between months"
        )
    old, new = asdict(before.settings), asdict(after.settings)
    if any(old[name] != new[name] for name in old.keys() - {"keep_environment"}):
        changes.append("GPUs are counted by the new settings")
    used = MonthlyUsage.objects.filter(owner__cluster=before, date__in=list(adjustments.closed_months()))
    if not changes or not (months := sorted(used.values_list("date", flat=True).distinct())):
        return []
    lines, currency = StatementLine.objects.filter(cluster=before).order_by(), site_currency()
    billed = dict(lines.values_list("resource").annotate(total=Sum("amount_minor")))
    total, gpus = (money.from_minor(n, currency) for n in (sum(billed.values()), billed.get(Resource.GPU, 0)))
    span = " to ".join(dict.fromkeys(f"{month:%Y-%m}" for month in (months[0], months[-1])))
    return [
        f"Stored runs stay as they are until their file is loaded again. Then {', and '.join(changes)}. "
        f"The cluster {before} has usage in closed months, {span}, for which {total:,} {currency} was "
        f"billed, {gpus:,} of it for GPUs. The closing after such a load bills or refunds any difference."
    ]


def _locked_months() -> set[date]:
    return set(MonthLock.objects.values_list("closing__month", flat=True))


def _unbilled(*, until: date) -> Counter[_Place]:
    found = adjustments.differences(RememberingPricing(Rules.current()), manual_until=until)
    amounts: Counter[_Place] = Counter()
    for key, line in (found.billable | found.locked).items():
        amounts[key.usage_month, key.cost_centre_id, key.group, key.manual_id is not None] += (
            line.amount_minor
        )
    return amounts
