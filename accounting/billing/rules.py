"""All that decides what usage costs and who pays, read at one moment. A closing keeps a copy."""

import json
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.conf import settings
from django.core import serializers
from django.db.models import Max

from accounting.billing.models import CostCentre, Funding, ManualEntry, MonthLock, Policy, Rate, Waiver
from accounting.imports.models import Import
from accounting.usage.models import GroupAlias, RollupZone
from scheduler.models import Cluster

_MODELS: dict[str, Any] = {
    "clusters": Cluster,
    "aliases": GroupAlias,
    "rates": Rate,
    "policies": Policy,
    "centres": CostCentre,
    "funding": Funding,
    "manual_entries": ManualEntry,
}


@dataclass(frozen=True)
class Rules:
    currency: str
    zone: str
    clusters: list[Cluster]
    aliases: list[GroupAlias]
    rates: list[Rate]
    policies: list[Policy]
    centres: list[CostCentre]
    funding: list[Funding]
    manual_entries: list[ManualEntry]
    waived_runs: list[int]
    locked_months: list[date]
    # By cluster, the `turn` of its last import.
    last_turns: dict[int, int] = field(default_factory=dict)

    @classmethod
    def current(cls) -> "Rules":
        imports = Import.objects.filter(status=Import.Status.FINISHED).order_by()
        # Read last to first, so that whatever a row refers to is read after it.
        rows = {name: list(model.objects.all()) for name, model in reversed(_MODELS.items())}
        return cls(
            currency=settings.CURRENCY,
            zone=RollupZone.objects.values_list("name", flat=True).first() or settings.TIME_ZONE,
            waived_runs=sorted(Waiver.objects.values_list("run_id", flat=True)),
            locked_months=sorted(MonthLock.objects.values_list("closing__month", flat=True)),
            last_turns=dict(imports.values_list("cluster").annotate(Max("turn"))),
            **rows,
        )

    def to_json(self) -> str:
        rows = {name: serializers.serialize("python", getattr(self, name)) for name in _MODELS}
        return json.dumps(vars(self) | rows, default=str)

    @classmethod
    def from_json(cls, text: str) -> "Rules":
        values = json.loads(text)
        for name in _MODELS:
            values[name] = [
                row.object for row in serializers.deserialize("python", values[name], ignorenonexistent=True)
            ]
        values["locked_months"] = list(map(date.fromisoformat, values["locked_months"]))
        values["last_turns"] = {int(cluster): turn for cluster, turn in values["last_turns"].items()}
        return cls(**values)
