"""Why an amount has changed. The month is priced again after each kind of rule that differs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import polars as pl

from accounting.billing.charges import SOURCES, is_one_off
from accounting.billing.charges.compute import Compute
from accounting.billing.closing import adjustments, leaving_out
from accounting.billing.closing.adjustments import Rows
from accounting.billing.lines import LineKey
from accounting.billing.models import Closing, Correction, StatementLine, Waiver
from accounting.billing.models.prices import Cause
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules.kinds import BILLED, kind_of
from accounting.billing.rules.reasons import Edit, Reasons, rounds, undone
from accounting.billing.rules.snapshots import Rules
from accounting.common import bulk
from accounting.common.periods import Interval
from accounting.usage.models import Run


def stages(old: Rules, new: Rules) -> Iterator[tuple[Cause, Rules]]:
    """Yield the old rules for today's usage, and then with the new ones of one more cause each time."""
    clusters, filesystems = (
        {each.pk: each for each in old.clusters},
        {each.pk: each for each in old.filesystems},
    )
    # The rules of any stage may name a cost centre that is new, or gone.
    old_centres, new_centres = ({each.pk: each for each in rules.centres} for rules in (old, new))
    rules = replace(
        old,
        clusters=[clusters.get(each.pk, each) for each in new.clusters],
        filesystems=[filesystems.get(each.pk, each) for each in new.filesystems],
        centres=list((new_centres | old_centres).values()),
        old_months_end=new.old_months_end,
        renames=new.renames,
    )
    # A rename is the cause of nothing, so the old rules get it too.
    for rename in new.renames[len(old.renames) :]:
        rules = rules.renamed(rename.old_name, rename.new_name)
    new = replace(new, centres=list((new_centres | old_centres | new_centres).values()))
    yield Cause.USAGE, rules
    for cause in (each for each in Cause if each != Cause.UNLOCKED):
        rows = {each.field: getattr(new, each.field) for _, each in BILLED if each.cause == cause}
        if (following := replace(rules, **rows)) != rules:
            rules = following
            yield cause, rules


class _Step(NamedTuple):
    cause: Cause
    pricing: RememberingPricing
    edits: list[Edit]
    # Some of the edits that have reasons, with the pricing that there would be without them.
    trials: list[tuple[list[Edit], RememberingPricing]]


class Causes:
    """What has changed since the last closing or correction."""

    def __init__(self, last: Closing | Correction, today: RememberingPricing) -> None:
        self._old, self._today = Rules.from_json(last.rules), today
        renames = today.rules.renames[len(self._old.renames) :]
        self._reasons = Reasons(
            since=last.closed_at if isinstance(last, Closing) else last.issued_at, renames=renames
        )
        self._left_out = leaving_out.of(last, renames)

    def explain(self, lines: Rows) -> None:
        """Give each adjustment its causes, and the reasons that staff gave for the changes that moved it."""
        by_month: dict[date, Rows] = defaultdict(dict)
        for key, line in lines.items():
            if line.kind != StatementLine.Kind.ADJUSTMENT:
                continue
            if earlier := self._left_out.get(key):
                _note(line, earlier.causes, [earlier.reason])
            if not is_one_off(key):
                by_month[key.usage_month][key] = line
            elif billing := (kind := kind_of(SOURCES[key.source].rule)).billing:
                given = self._reasons.by(kind.label, "pk", "cost_centre_id")
                _note(line, [str(billing.cause)], given.get((key.item_id, key.cost_centre_id), []))
        for month, own in by_month.items():
            self._explain_month(month, own)

    def is_one_change(self, lines: Rows) -> bool:
        """Tell whether the lines have one cause, and that is one rule or has moved only one group."""
        causes = {tuple(line.causes) for line in lines.values()}
        if len(causes) != 1 or len(only := causes.pop()) != 1:
            return False
        edits = [edit for step in self._steps if step.cause == only[0] for edit in step.edits]
        if edits:
            # A group's shares are several rows, of which each says little by itself.
            is_one = len(edits) == 1 or (only[0] == Cause.FUNDING and _of_one_group(lines))
            return is_one and self._left_out.keys().isdisjoint(lines)
        return _of_one_group(lines)

    @cached_property
    def _steps(self) -> list[_Step]:
        steps: list[_Step] = []
        for cause, rules in stages(self._old, self._today.rules):
            kinds = [(kind, billing) for kind, billing in BILLED if billing.cause == cause]
            edits = [
                edit for each in kinds for edit in self._reasons.edits(*each, steps[-1].pricing.rules, rules)
            ]
            trials = [(own, RememberingPricing(undone(rules, own))) for own in rounds(edits)]
            steps.append(_Step(cause, RememberingPricing(rules), edits, trials))
        return steps

    def _explain_month(self, month: date, lines: Rows) -> None:
        days, rules = Interval.MONTH.around(month), self._today.rules
        billed = adjustments.billed_in(month, rules.renames)
        known = {self._today.key(days): {key: line.amount_minor for key, line in lines.items()}}

        def unbilled(pricing: RememberingPricing) -> Mapping[LineKey, int]:
            if (name := pricing.key(days)) not in known:
                found = adjustments.between(billed, pricing.month(days).regular, rules.currency)
                known[name] = {key: found[key].amount_minor if key in found else 0 for key in lines}
            return known[name]

        before: Mapping[LineKey, int] = {key: each.amount_minor for key, each in self._left_out.items()}
        for step in self._steps:
            after = unbilled(self._today if step is self._steps[-1] else step.pricing)
            moved = {key: line for key, line in lines.items() if after[key] != before.get(key, 0)}
            before = after
            is_unlocked = step.cause == Cause.USAGE and month in self._old.locked_months
            cause = Cause.UNLOCKED if is_unlocked else step.cause
            for key, line in moved.items():
                named = SOURCES[key.source].data_cause if cause == Cause.USAGE else cause
                _note(line, [named.value], self._reasons_without_edits(cause, key))
            for edits, pricing in step.trials if moved else ():
                without = unbilled(pricing)
                for key in (key for key in moved if without[key] != after[key]):
                    _note(
                        moved[key], [], next((list(each.reasons) for each in edits if each.concerns(key)), [])
                    )

    def _reasons_without_edits(self, cause: Cause, key: LineKey) -> list[str]:
        """Return a line's reasons for a cause whose rules are no rows in a snapshot."""
        if cause == Cause.UNLOCKED:
            return self._reasons.by("accounting.MonthLock", "closing__month").get((key.usage_month,), [])
        if cause == Cause.REPRICING:
            return self._reasons.by("accounting.Repricing").get((), [])
        return self._waivers[key.credited] if cause == Cause.WAIVER else []

    @cached_property
    def _waivers(self) -> dict[LineKey, list[str]]:
        """Collect, for the lines of each run that was waived or is no longer, the reasons for that."""
        found: dict[LineKey, list[str]] = defaultdict(list)
        changed = set(self._old.waived_runs) ^ set(self._today.rules.waived_runs)
        by_run = defaultdict(list)
        for text, run_id in (
            *Waiver.objects.values_list("reason", "run_id"),
            *self._reasons.changes(kind_of(Waiver), "run_id"),
        ):
            by_run[run_id].append(text)
        with bulk.Bulk() as io:
            runs = io.read(Run, bulk.among(Run, "id", pl.Series(sorted(changed), dtype=pl.Int64)))
        for run_id, _, _, bookings in Compute(self._today.rules).by_run(runs):
            for booking in bookings:
                found[booking.key] += by_run[run_id]
        return found


def _of_one_group(lines: Rows) -> bool:
    return len(groups := {key.group for key in lines}) == 1 and "" not in groups


def _note(line: StatementLine, causes: list[str], reasons: list[str]) -> None:
    line.causes = list(dict.fromkeys([*line.causes, *causes]))
    line.reason = "; ".join(dict.fromkeys(filter(None, [*line.reason.split("; "), *reasons])))
