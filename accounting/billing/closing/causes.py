"""Why an amount has changed. The month is priced again after each kind of rule that differs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from typing import Any

import polars as pl

from accounting.billing.charges.tariffs import LineKey
from accounting.billing.closing import adjustments
from accounting.billing.models import Cause, Closing, Funding, Rate, StatementLine, Waiver
from accounting.billing.pricing.months import Lines, Pricing
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.snapshots import Rules, last_issue
from accounting.billing.rules.values import AliasValue
from accounting.common import bulk
from accounting.common.periods import Interval
from accounting.common.sheets.storing import LOADED_FROM
from accounting.usage.models import GroupAlias, Run, Weight

# In the order in which they are brought up to date. Old weights are the slowest to price with.
_RULES = {
    Cause.WEIGHTS: ("weights",),
    Cause.WAIVER: ("waived_runs",),
    Cause.POLICY: ("policies",),
    Cause.RATE: ("rates",),
    Cause.GROUPING: ("aliases", "clusters"),
    Cause.FUNDING: ("funding", "centres"),
    Cause.ALLOCATION: ("allocations",),
}


def stages(old: Rules, new: Rules) -> Iterator[tuple[Cause, Pricing]]:
    """Today's usage under the old rules, and then with one more kind of the new ones each time."""
    fields = {each.pk: each for each in old.clusters}
    rules = replace(old, clusters=[fields.get(each.pk, each) for each in new.clusters])
    for rename in new.renames[len(old.renames) :]:
        rules = _renamed(rules, rename.old_name, rename.new_name)
    yield Cause.USAGE, RememberingPricing(rules)
    for cause, names in _RULES.items():
        if (following := replace(rules, **{name: getattr(new, name) for name in names})) != rules:
            rules = following
            yield cause, RememberingPricing(rules)


def explain(lines: Lines, *, rules: Rules, reason: str = "") -> None:
    """Gives each adjustment its causes, and the reasons that staff gave for them."""
    by_month: dict[date, dict[LineKey, StatementLine]] = defaultdict(dict)
    for key, line in lines.items():
        if line.manual_id is None:
            by_month[key.usage_month][key] = line
        elif line.kind == StatementLine.Kind.ADJUSTMENT:
            line.causes, line.reason = [Cause.MANUAL.value], reason
    if not (by_month and (last := last_issue())):
        return
    old = Rules.from_json(last.rules)
    steps = list(stages(old, rules))
    given = _Reasons(old, rules, since=last.closed_at if isinstance(last, Closing) else last.issued_at)
    for month, own in by_month.items():
        before = _amounts(adjustments.billed_in(month, rules.renames))
        due = {key: before[key] + line.amount_minor for key, line in own.items()}
        for number, (cause, pricing) in enumerate(steps, 1):
            after = (
                due
                if number == len(steps)
                else _amounts(pricing.period(Interval.MONTH.around(month))[0].lines)
            )
            found = Cause.UNLOCKED if number == 1 and month in old.locked_months else cause
            for key, line in own.items():
                line.causes += [found.value] * (after[key] != before[key])
            before = after
        for key, line in own.items():
            line.reason = "; ".join(dict.fromkeys(filter(None, [reason, *given.of(key, line)])))


def _amounts(lines: Lines) -> dict[LineKey, int]:
    return defaultdict(int, {key: line.amount_minor for key, line in lines.items()})


def _renamed(rules: Rules, old: str, new: str) -> Rules:
    """A rename is the cause of nothing, so the old rules get it too."""
    rows: dict[str, Any] = {
        name: [replace(row, group=new) if row.group == old else row for row in getattr(rules, name)]
        for name in ("aliases", "funding", "allocations")
    }
    rows["aliases"].append(AliasValue(0, old, new, None, None, None))
    return replace(rules, **rows)


class _Reasons:
    """Those of new waivers, and those in the history of other rules."""

    def __init__(self, old: Rules, new: Rules, *, since: datetime) -> None:
        self._given: dict[tuple[Cause, Any], list[str]] = defaultdict(list)
        kinds: dict[Cause, tuple[Any, str]] = {
            Cause.RATE: (Rate, "resource"),
            Cause.FUNDING: (Funding, "group"),
            Cause.GROUPING: (GroupAlias, "group"),
            Cause.WEIGHTS: (Weight, "cluster_id"),
        }
        for cause, (model, field) in kinds.items():
            changes = model.history.filter(history_date__gt=since, history_change_reason__gt="").reverse()
            for subject, text in changes.values_list(field, "history_change_reason"):
                self._given[cause, subject] += [text] * (not text.startswith(LOADED_FROM))
        if waived := set(new.waived_runs) - set(old.waived_runs):
            self._add_waivers(waived, new)

    def _add_waivers(self, run_ids: set[int], rules: Rules) -> None:
        reasons = dict(Waiver.objects.values_list("run_id", "reason"))
        with bulk.Bulk() as io:
            runs = io.read(Run, bulk.among(Run, "id", pl.Series(sorted(run_ids), dtype=pl.Int64)))
        for run_id, _, _, bookings in Pricing(rules).by_run(runs):
            for booking in bookings:
                self._given[Cause.WAIVER, booking.key].append(reasons.get(run_id, ""))

    def of(self, key: LineKey, line: StatementLine) -> list[str]:
        subjects = (key._replace(allocation_id=None), line.resource, key.group, key.cluster_id, None)
        return [
            text for cause in line.causes for each in subjects for text in self._given[Cause(cause), each]
        ]
