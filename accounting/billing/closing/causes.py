"""Why an amount has changed. The month is priced again after each kind of rule that differs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import polars as pl

from accounting.billing.charges import is_one_off
from accounting.billing.charges.compute import Compute
from accounting.billing.closing import adjustments
from accounting.billing.closing.adjustments import Rows
from accounting.billing.lines import LineKey, Lines
from accounting.billing.models import Closing, StatementLine, Waiver
from accounting.billing.models.prices import Cause
from accounting.billing.pricing.months import Pricing
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.kinds import BILLED, kind_of
from accounting.billing.rules.reasons import Reasons
from accounting.billing.rules.snapshots import Rules, last_issue
from accounting.common import bulk
from accounting.common.periods import Interval
from accounting.usage.models import Run

# A line shows these causes by itself, with no pricing.
_EVIDENT = (Cause.MANUAL, Cause.UNLOCKED)


def stages(old: Rules, new: Rules) -> Iterator[tuple[Cause, Pricing]]:
    """Price today's usage under the old rules, and then with the new ones of one more cause each time."""
    clusters, centres = {each.pk: each for each in old.clusters}, {each.pk for each in new.centres}
    rules = replace(old, clusters=[clusters.get(each.pk, each) for each in new.clusters])
    # Old rules of a later stage may still name a cost centre that is gone.
    new = replace(new, centres=[*new.centres, *(each for each in old.centres if each.pk not in centres)])
    # A rename is the cause of nothing, so the old rules get it too.
    for rename in new.renames[len(old.renames) :]:
        rules = rules.renamed(rename.old_name, rename.new_name)
    yield Cause.USAGE, RememberingPricing(rules)
    for cause in (each for each in Cause if each not in _EVIDENT):
        rows = {each.field: getattr(new, each.field) for _, each in BILLED if each.cause == cause}
        if (following := replace(rules, **rows)) != rules:
            rules = following
            yield cause, RememberingPricing(rules)


def explain(lines: Rows, *, rules: Rules, reason: str = "") -> None:
    """Give each adjustment its causes, and the reasons that staff gave for them."""
    adjusted = {key: line for key, line in lines.items() if line.kind == StatementLine.Kind.ADJUSTMENT}
    if not (adjusted and (last := last_issue())):
        return
    old = Rules.from_json(last.rules)
    _find_causes(adjusted, old, rules)
    since = last.closed_at if isinstance(last, Closing) else last.issued_at
    reasons = Reasons(since=since, renames=rules.renames[len(old.renames) :])
    for_waivers = _reasons_for_waivers(old, rules, reasons)
    for key, line in adjusted.items():
        texts = [reason]
        for cause in line.causes:
            if cause == Cause.WAIVER:
                texts += for_waivers[key.credited]
            else:
                texts += reasons.of(line, cause, cost_centre_id=key.cost_centre_id)
        line.reason = "; ".join(dict.fromkeys(filter(None, texts)))


def _find_causes(lines: Rows, old: Rules, new: Rules) -> None:
    by_month: dict[date, Rows] = defaultdict(dict)
    for key, line in lines.items():
        if is_one_off(key):
            line.causes = [Cause.MANUAL.value]
        else:
            by_month[key.usage_month][key] = line
    steps = list(stages(old, new)) if by_month else []
    for month, own in by_month.items():
        before = _amounts(adjustments.billed_in(month, new.renames))
        due = {key: before[key] + line.amount_minor for key, line in own.items()}
        for number, (cause, pricing) in enumerate(steps, 1):
            is_last = number == len(steps)
            after = due if is_last else _amounts(pricing.month(Interval.MONTH.around(month)).lines)
            found = Cause.UNLOCKED if number == 1 and month in old.locked_months else cause
            for key, line in own.items():
                if after[key] != before[key]:
                    line.causes.append(found.value)
            before = after


def _amounts(lines: Lines | Rows) -> dict[LineKey, int]:
    return defaultdict(int, {key: line.amount_minor for key, line in lines.items()})


def _reasons_for_waivers(old: Rules, new: Rules, reasons: Reasons) -> dict[LineKey, list[str]]:
    """Collect, for the lines of each run that was waived or is no longer, the reasons for that."""
    found: dict[LineKey, list[str]] = defaultdict(list)
    if not (changed := set(old.waived_runs) ^ set(new.waived_runs)):
        return found
    by_run = defaultdict(list)
    for text, run_id in (
        *Waiver.objects.values_list("reason", "run_id"),
        *reasons.changes(kind_of(Waiver), "run_id"),
    ):
        by_run[run_id].append(text)
    with bulk.Bulk() as io:
        runs = io.read(Run, bulk.among(Run, "id", pl.Series(sorted(changed), dtype=pl.Int64)))
    for run_id, _, _, bookings in Compute(new).by_run(runs):
        for booking in bookings:
            found[booking.key] += by_run[run_id]
    return found
