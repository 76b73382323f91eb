"""Prices past months under a policy file, beside the site's own rules."""

from dataclasses import dataclass
from datetime import date

from accounting.billing.changes.applying import Change, apply
from accounting.billing.planning import whatif
from accounting.billing.planning.redating import as_on
from accounting.billing.policies.merging import Merged, merge
from accounting.billing.policies.tables import tables
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period


@dataclass(frozen=True)
class Draft:
    """The site's rules once a file is applied."""

    merged: Merged
    rules: Rules

    @classmethod
    def stored(cls, content: bytes, name: str, *, prune: bool) -> "Draft":
        """Store a file's rules, as a step of a change."""
        merged = merge(content, name, prune=prune)
        return cls(merged, Rules.current())

    @property
    def warnings(self) -> list[str]:
        return self.merged.warnings

    def over(self, period: Period) -> tuple[Rules, list[str]]:
        """Return the rules with which to replay a period, and a note on how their days were taken."""
        steps = (each for each in (*self.merged.added, *self.merged.changed) if each.table.kind.billing)
        latest = max((getattr(step.row, "first_date", None) or date.min for step in steps), default=date.min)
        if latest >= period.end_date:
            kinds = [table.kind for table in tables().values()]
            return as_on(self.rules, latest, period, kinds), [
                f"The file has rules from {latest}, after these days. They are priced as if the list had "
                "stood throughout as it will on that day."
            ]
        if latest > period.first_date:
            return self.rules, [f"Each rule holds on its own days: the file's latest only from {latest}."]
        return self.rules, []


def compare(
    content: bytes, name: str, *, period: Period, today: date, prune: bool = False
) -> whatif.Comparison:
    """Compare each group's cost under the site's rules and the file's. Raise `BadFile` or `BadQuestion`."""
    period, current = whatif.past_part(period, today), Rules.current()
    models = [table.kind.model for table in tables().values()]
    change = Change(models, lambda: Draft.stored(content, name, prune=prune))
    outcome = apply(change, dry_run=True, force=True, follow_up=False)
    rules, notes = outcome.result.over(period)
    notes += [*outcome.warnings, *(f"This looks like a mistake: {text}" for text in outcome.doubts)]
    comparison = whatif.compare_rules(period=period, rules=current, draft=rules, today=today, notes=notes)
    if all(row["draft"] == row["current"] for row in comparison.table.rows):
        comparison.notes.insert(0, no_difference(outcome.result.merged))
    return comparison


def no_difference(merged: Merged) -> str:
    if not merged.moves:
        return "Nobody's cost differs, as the file changes no rule."
    return (
        "Nobody's cost differs: the file's changes price no funded usage of these days in another way. "
        "A later or narrower rule may hold in their place."
    )
