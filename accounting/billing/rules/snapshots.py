"""The set of rules that decides what usage costs and who pays. Each closing stores a snapshot of it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date
from functools import cache, cached_property
from graphlib import TopologicalSorter
from typing import Any

import msgspec
from django.db.models import Max

from accounting.billing.currency import site_currency
from accounting.billing.models import Closing, Correction
from accounting.billing.rules.kinds import BILLED, VALUES, Billing, Kind, RuleRows, old_months_end
from accounting.common.periods import DAY, first_fiscal_month
from accounting.imports.models import Import
from accounting.storage.models import Picture
from accounting.usage.models import RollupZone
from accounting.usage.models.owners import AliasValue
from accounting.usage.sums import formulas

# The format of a snapshot. Version 1 has no number, and holds its rows as Django serializes them.
VERSION = 6


@dataclass(frozen=True, kw_only=True)
class Rules(RuleRows):
    """All rules as of one moment: today's from `current`, a closing's from `from_json`."""

    currency: str
    zone: str
    fiscal_first_month: int = 1
    # By cluster, the `turn` of its last import.
    last_turns: dict[int, int] = field(default_factory=dict)
    # The turn of the last load or withdrawal of storage.
    picture_turn: int = 0
    # Usage before this day was billed while a gap in the prices was free, and it keeps that amount.
    old_months_end: date = date.min

    @classmethod
    def current(cls) -> "Rules":
        # This comes first, so that the file system of each of those pictures is among the rows.
        picture_turn = Picture.last_turn()
        rows = {billing.field: _read(kind, billing) for kind, billing in _reading_order()}
        imports = Import.objects.filter(status=Import.Status.FINISHED, cluster__isnull=False).order_by()
        return cls(
            currency=site_currency(),
            zone=RollupZone.current().key,
            fiscal_first_month=first_fiscal_month(),
            last_turns=dict(imports.values_list("cluster").annotate(Max("turn"))),
            picture_turn=picture_turn,
            old_months_end=old_months_end(),
            **rows,
        )

    @classmethod
    def from_json(cls, text: str) -> "Rules":
        stored = json.loads(text)
        version = stored.pop("version", 1)
        if version > VERSION:
            raise ValueError(f"This closing was written by a later release: its format is {version}.")
        if version == VERSION and (unknown := stored.keys() - {each.name for each in fields(cls)}):
            raise ValueError(f"This closing was written by a later release: it has {min(unknown)}.")
        if version == 1:
            stored |= {name: list(map(_flat, stored[name])) for name in VALUES if name in stored}
        if version < 4:
            stored |= {"old_months_end": str(date.max), "declined_before": [str(date.max)]}
        return msgspec.convert(stored, cls, str_keys=True)

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **msgspec.to_builtins(self)})

    @property
    def weights_by_cluster(self) -> dict[int, formulas.Weights]:
        return formulas.by_cluster(self.weights, (cluster.pk for cluster in self.clusters))

    @property
    def prepaying(self) -> set[int | None]:
        """Return the ids of the cost centres with a prepayment, which their manual charges draw on too."""
        return {each.cost_centre_id for each in self.allocations if each.prepaid}

    @cached_property
    def groups(self) -> set[str]:
        """Return the groups that any rule names."""
        rows = ((kind.group, getattr(self, billing.field)) for kind, billing in BILLED)
        return {getattr(row, group.name) for group, own in rows if group for row in own}

    def draws_the_old_way(self, day: date) -> bool:
        """Tell whether units pay only for the rate per unit that day, and free usage draws them too."""
        return any(day < end for end in self.declined_before)

    def change_days(self) -> list[date]:
        """Return, in order, the days on which a tariff may differ from that of the day before."""
        days = set()
        for _, billing in BILLED:
            for row in getattr(self, billing.field) if billing.cuts_tariffs and _is_dated(billing) else ():
                first, last = _days(row)
                days.update([first, last + DAY] if last < date.max else [first])
        return sorted({*days, self.old_months_end} - {date.min, date.max})

    def dated_texts(self) -> Iterator[tuple[date, date, bytes]]:
        """Yield, for the keys of months, the first day, the last day and the text of each dated rule."""
        payers = {each.pk: [getattr(each, name) for name in each.DECISIVE] for each in self.centres}
        for _, billing in BILLED:
            for row in getattr(self, billing.field) if billing.in_key and _is_dated(billing) else ():
                # An allocation's holder matters only through its funding, and settled months have such keys.
                payer = billing.field != "allocations" and payers.get(getattr(row, "cost_centre_id", 0))
                yield *_days(row), msgspec.json.encode((row, payer) if payer else (type(row).__name__, row))
        for tier in self.tiers:
            counted = tier.counted_days(self.fiscal_first_month)
            yield counted.first_date, counted.last_date, msgspec.json.encode((counted, tier))
        prepaying = self.prepaying
        for entry in (each for each in self.manual_entries if each.cost_centre_id in prepaying):
            yield entry.entry_date, entry.entry_date, msgspec.json.encode(entry)

    def undated(self) -> list[list[object]]:
        """Return, kind by kind, the rules that belong in the key of every month."""
        return [getattr(self, each.field) for _, each in BILLED if each.in_key and not _is_dated(each)]

    def continued(self, eve: date) -> "Rules":
        """Return the rules of that day, as if none had begun or ended since."""
        held: dict[str, Any] = {
            billing.field: [
                replace(row, last_date=None) if eve <= (getattr(row, "last_date", None) or date.min) else row
                for row in getattr(self, billing.field)
                if _days(row)[0] <= eve
            ]
            for _, billing in BILLED
            if _is_dated(billing)
        }
        return replace(self, **held)

    def renamed(self, old: str, new: str) -> "Rules":
        """Return these rules as they would be after a group's rename."""
        rows: dict[str, Any] = {
            billing.field: [
                replace(row, **{kind.group.name: new}) if getattr(row, kind.group.name) == old else row
                for row in getattr(self, billing.field)
            ]
            for kind, billing in BILLED
            if kind.group
        }
        rows["aliases"].append(AliasValue(0, old, new, None, None, None))
        return replace(self, **rows)


def last_issue(*, unread: Sequence[str] = ()) -> Closing | Correction | None:
    """Return the latest closing or correction, without reading the named fields.

    All that is billed follows its rules, bar locked months and what it left out.
    """
    closing = Closing.objects.defer(*unread).first()
    return closing and (closing.corrections.defer(*unread).first() or closing)


@cache
def _reading_order() -> list[tuple[Kind, Billing]]:
    """Order the kinds so that whatever a row refers to is read after it, and so is never missing."""
    kinds = {kind.model: (kind, billing) for kind, billing in BILLED}
    refers_to: dict[Any, list[Any]] = {
        model: [each.related_model for each in model._meta.fields] for model in kinds
    }
    return [kinds[model] for model in TopologicalSorter(refers_to).static_order() if model in kinds][::-1]


def _read(kind: Kind, billing: Billing) -> list[Any]:
    if billing.read:
        return billing.read()
    value = VALUES[billing.field]
    rows = kind.model._default_manager.values_list(*(each.name for each in fields(value)))
    return [value(*row) for row in rows]


def _is_dated(billing: Billing) -> bool:
    names = getattr(VALUES[billing.field], "__dataclass_fields__", ())
    return any(name in names for name in ("first_date", "last_date", "entry_date"))


def _days(row: object) -> tuple[date, date]:
    if day := getattr(row, "entry_date", None):
        return day, day
    return getattr(row, "first_date", None) or date.min, getattr(row, "last_date", None) or date.max


def _flat(row: Any) -> Any:
    """Turn a row of version 1 into the fields of its value. Waived runs and locked months are no rows."""
    if not isinstance(row, dict):
        return row
    renamed = {"cluster": "cluster_id", "cost_centre": "cost_centre_id"}
    return {"pk": row["pk"]} | {renamed.get(name, name): value for name, value in row["fields"].items()}
