"""What applying a policy file does, as tables for people and as data for programs."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from accounting.billing import money
from accounting.billing.changes import effects
from accounting.billing.planning.whatif import Costs, in_money, less
from accounting.billing.policies import values
from accounting.billing.policies.merging import Merged, Step
from accounting.common.periods import Period
from accounting.common.tables import Column, Table, as_csv

_GROUPS_SHOWN = 20


@dataclass(frozen=True)
class Bills:
    """Each group's cost in one month under the site's list and the file's, in minor units."""

    month: Period
    currency: str
    current: Costs
    draft: Costs
    notes: list[str]

    @property
    def groups(self) -> list[str]:
        """Return the groups, from the largest difference down."""
        names = sorted({*self.current, *self.draft})
        return sorted(names, key=lambda name: -abs(self.draft[name] - self.current[name]))

    def row(self, name: str, groups: Sequence[str]) -> dict[str, object]:
        old, new = self.current.of(groups), self.draft.of(groups)
        minor = {"current": old, "draft": new, "draft_less_current": less(new, old)}
        return {"group": name, **in_money(minor, self.currency)}

    @property
    def table(self) -> Table:
        groups, places = self.groups, money.places(self.currency)
        rows = [self.row(group, [group]) for group in groups[:_GROUPS_SHOWN]]
        if rest := groups[_GROUPS_SHOWN:]:
            rows.append(self.row(f"{len(rest):,} more", rest))
        headings = {
            "current": "The site's list",
            "draft": "The file's list",
            "draft_less_current": "Difference",
        }
        return Table(
            f"The bills of {self.month.first_date:%Y-%m} under both lists, in {self.currency}",
            [Column("group", "Group"), *(Column(key, heading, places) for key, heading in headings.items())],
            [*rows, self.row("Total", groups)] if groups else [],
        )

    def as_data(self) -> dict[str, object]:
        return {
            "period": f"{self.month.first_date:%Y-%m}",
            "currency": self.currency,
            "rows": [self.row(group, [group]) for group in self.groups],
            "totals": self.row("Total", self.groups),
            "notes": self.notes,
        }


@dataclass
class Preview:
    merged: Merged
    effect: Table
    warnings: list[str]
    doubts: list[str]  # why it is refused, unless it is forced
    is_stored: bool = False
    # None for a user who may not see statements.
    bills: Bills | None = None

    @property
    def fingerprint(self) -> str:
        """Return the text with which a user accepts these very changes."""
        # A doubt's text may have the key of a new row, which differs from one trial to the next.
        return effects.fingerprint(self.effect, *map(as_csv, self._rules), str(len(self.doubts)))

    @property
    def summary(self) -> str:
        merged = self.merged
        counts = {
            "added": merged.added,
            "changed": merged.changed,
            "removed": merged.removed,
            "unchanged": merged.unchanged,
            "left out and kept": merged.kept,
        }
        return "Rules: " + ", ".join(f"{len(steps):,} {what}" for what, steps in counts.items()) + "."

    @property
    def tables(self) -> list[Table]:
        """Return the tables that have rows."""
        found = [*self._rules, self.effect, *([self.bills.table] if self.bills else [])]
        return [table for table in found if table.rows]

    @property
    def notes(self) -> list[str]:
        unmoved = ["No closed month changes."] if self.merged.moves and not self.effect.rows else []
        return unmoved + (self.bills.notes if self.bills else [])

    @property
    def _rules(self) -> list[Table]:
        merged, columns = self.merged, [Column("table", "Table"), Column("rule", "Rule")]
        named = [{"table": row._meta.verbose_name_plural, "rule": str(row)} for row in merged.named]
        changes = [
            _shown(step, step.table.identity) | {"key": key, "old": _spelt(old), "new": _spelt(new)}
            for step in merged.changed
            for key, (old, new) in step.changes.items()
        ]
        change_columns = [Column("key", "Key"), Column("old", "Old"), Column("new", "New")]
        return [
            Table("Added", columns, [*named, *map(_shown, merged.added)]),
            Table("Changed", [*columns, *change_columns], changes),
            Table("Removed", columns, list(map(_shown, merged.removed))),
            Table("Left out of the file, and kept", columns, list(map(_shown, merged.kept))),
        ]

    def as_data(self) -> dict[str, Any]:
        """Return the preview as JSON values, with decimals as strings."""
        merged = self.merged
        named = [{"table": row._meta.verbose_name_plural, "rule": {"name": row}} for row in merged.named]
        changed = [
            _data(step) | {"changes": {key: {"old": a, "new": b} for key, (a, b) in step.changes.items()}}
            for step in merged.changed
        ]
        data: dict[str, Any] = _as_json(
            {
                "stored": self.is_stored,
                "added": [*named, *map(_data, merged.added)],
                "changed": changed,
                "removed": list(map(_data, merged.removed)),
                "kept": list(map(_data, merged.kept)),
                "unchanged": len(merged.unchanged),
                "effect": list(self.effect.rows),
                "bills": self.bills and self.bills.as_data(),
                "warnings": self.warnings,
                "doubts": self.doubts,
                "fingerprint": self.fingerprint,
            }
        )
        return data


def _shown(step: Step, keys: Sequence[str] | None = None) -> dict[str, str]:
    entry = step.table.entry(step.row)
    pairs = (f"{key} = {values.spelt(each)}" for key, each in entry.items() if keys is None or key in keys)
    return {"table": step.table.name, "rule": ", ".join(pairs)}


def _spelt(value: object) -> str:
    return "(none)" if value in (None, "") else values.spelt(value)


def _data(step: Step) -> dict[str, object]:
    return {"table": step.table.name, "rule": step.table.entry(step.row)}


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value if value is None or isinstance(value, int | float) else str(value)
