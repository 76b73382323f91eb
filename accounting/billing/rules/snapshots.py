"""The set of rules that decides what usage costs and who pays. Each closing stores a snapshot of it."""

import json
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any

import msgspec
from django.db.models import Max

from accounting.billing.currency import site_currency
from accounting.billing.models import (
    Allocation,
    Closing,
    Correction,
    CostCentre,
    Funding,
    GroupRename,
    ManualEntry,
    MonthLock,
    Policy,
    Rate,
    Waiver,
)
from accounting.billing.rules import values
from accounting.imports.models import Import
from accounting.usage import formulas
from accounting.usage.models import GroupAlias, RollupZone
from scheduler.models import Cluster

# Of a snapshot. Version 1 has no number, and holds its rows as Django serializes them.
VERSION = 3
_TABLES: dict[str, tuple[Any, Any]] = {
    "clusters": (Cluster, values.ClusterValue),
    "aliases": (GroupAlias, values.AliasValue),
    "rates": (Rate, values.RateValue),
    "policies": (Policy, values.PolicyValue),
    "centres": (CostCentre, values.CentreValue),
    "funding": (Funding, values.FundingValue),
    "manual_entries": (ManualEntry, values.EntryValue),
    "allocations": (Allocation, values.AllocationValue),
    "renames": (GroupRename, values.RenameValue),
}


@dataclass(frozen=True)
class Rules:
    """All rules as of one moment: today's from `current`, a closing's from `from_json`."""

    currency: str
    zone: str
    clusters: list[values.ClusterValue]
    aliases: list[values.AliasValue]
    rates: list[values.RateValue]
    policies: list[values.PolicyValue]
    centres: list[values.CentreValue]
    funding: list[values.FundingValue]
    manual_entries: list[values.EntryValue]
    waived_runs: list[int]
    locked_months: list[date]
    # By cluster, the `turn` of its last import.
    last_turns: dict[int, int] = field(default_factory=dict)
    weights: list[formulas.WeightValue] = field(default_factory=list)
    allocations: list[values.AllocationValue] = field(default_factory=list)
    renames: list[values.RenameValue] = field(default_factory=list)

    @property
    def weights_by_cluster(self) -> dict[int, formulas.Weights]:
        return formulas.by_cluster(self.weights, (cluster.pk for cluster in self.clusters))

    @classmethod
    def current(cls) -> "Rules":
        imports = Import.objects.filter(status=Import.Status.FINISHED).order_by()
        # Read last to first, so that whatever a row refers to is read after it.
        rows = {
            name: [value(*row) for row in model.objects.values_list(*(each.name for each in fields(value)))]
            for name, (model, value) in reversed(_TABLES.items())
        }
        return cls(
            currency=site_currency(),
            zone=RollupZone.current().key,
            weights=formulas.current_weights(),
            waived_runs=sorted(Waiver.objects.values_list("run_id", flat=True)),
            locked_months=sorted(MonthLock.objects.values_list("closing__month", flat=True)),
            last_turns=dict(imports.values_list("cluster").annotate(Max("turn"))),
            **rows,
        )

    def to_json(self) -> str:
        return json.dumps({"version": VERSION, **msgspec.to_builtins(self)})

    @classmethod
    def from_json(cls, text: str) -> "Rules":
        stored = json.loads(text)
        version = stored.pop("version", 1)
        if version > VERSION:
            raise ValueError(f"This closing was written by a later release: its format is {version}.")
        if version == 1:
            stored |= {name: list(map(_flat, stored[name])) for name in _TABLES if name in stored}
        return msgspec.convert(stored, cls, str_keys=True)


def last_issue() -> Closing | Correction | None:
    """The latest of either. All that is billed, but for locked months, follows its rules."""
    closing = Closing.objects.first()
    return closing and (closing.corrections.first() or closing)


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    renamed = {"cluster": "cluster_id", "cost_centre": "cost_centre_id"}
    return {"pk": row["pk"]} | {renamed.get(name, name): value for name, value in row["fields"].items()}
