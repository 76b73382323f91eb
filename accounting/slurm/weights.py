"""Takes the formulas for service units from Slurm's billing weights and usage factors."""

import io
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from accounting.billing.operations import set_weights
from accounting.billing.rules.kinds import kind_of
from accounting.common.sheets.cells import BadFile
from accounting.common.sheets.storing import Loaded
from accounting.common.tables import plain, some
from accounting.usage.groups.known_names import KnownNames, cluster_named
from accounting.usage.groups.owners import Scope
from accounting.usage.models import Owner, Weight
from accounting.usage.sums import formulas
from accounting.usage.sums.formulas import WEIGHED, WeightValue
from scheduler.filters import error_texts
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.reading.text import Text
from scheduler.slurm import weights

_FORMULA = (*(each.value for each in WEIGHED), "gpu_types", "memory_step", "combine", "minimum_seconds")
_DOUBTFUL = "So the units may differ from Slurm's. If that is meant, force it (--force)."


@transaction.atomic
def load_weights(
    *,
    content: bytes,
    name: str,
    cluster_name: str,
    first_date: date,
    minimum_seconds: int | str | None = None,
    force: bool = False,
) -> Loaded:
    """Set a formula for each partition, and a factor for each QOS that needs one. Raise `BadFile`."""
    try:
        found = weights.read(Text(io.BytesIO(content), size=len(content)))
        site = _Site(cluster_named(cluster_name), first_date)
    except (Refused, ValueError) as error:
        raise BadFile([f"{name}: {error}"]) from error
    doubts = [*found.doubts, *(site.unlisted_qos() if found.factors is None else ())]
    if doubts and not force:
        raise BadFile([f"{name}: {each}" for each in [*doubts, _DOUBTFUL]])
    minimum = {} if minimum_seconds is None else {"minimum_seconds": minimum_seconds}
    wanted = [site.kept_for(queue, formula) | formula | minimum for queue, formula in found.formulas.items()]
    entries = []
    for fields in [*wanted, *site.qos_entries(found.factors or {})]:
        try:
            entries.append(set_weights(cluster_name=cluster_name, first_date=first_date, **fields))
        except ValidationError as error:
            where = f"QOS {fields['qos']}" if "qos" in fields else f"partition {fields['queue']}"
            problems = error_texts(error.message_dict)
            raise BadFile([f"{name}: {where}: {each}" for each in problems]) from error
    known, warnings = KnownNames(), [*doubts, *site.warnings, *site.by_size()]
    warnings += (text for entry in entries for text in kind_of(Weight).warnings(entry, known))
    return Loaded(" ".join(f"{entry}: {entry.formula}." for entry in entries) or "Nothing changes.", warnings)


class _Site:
    """The entries that hold before Slurm's are added. What Slurm has no word for is kept."""

    def __init__(self, cluster: Cluster, day: date) -> None:
        self._cluster, self._day, self._weights = cluster, day, formulas.current_weights()
        self.warnings: list[str] = []

    def kept_for(self, queue: str, slurms: Mapping[str, Any]) -> dict[str, Any]:
        fitting, own = self._fitting(queue, ""), self._exactly(self._cluster.pk, queue, "")
        minimum = next(
            (each.minimum_seconds for each in fitting if each.has_weights or each.minimum_seconds), 0
        )
        step = next((each.memory_step for each in fitting if each.has_weights), "")
        return {
            "queue": queue,
            "minimum_seconds": minimum,
            "memory_step": step if Decimal(slurms.get("memory") or 0) else "",
            "factor": own.factor if own else Decimal(1),
        }

    def by_size(self) -> Iterator[str]:
        own = formulas.on_cluster(self._weights, self._cluster.pk)
        if any(each.memory_step or any(each.least) for each in own):
            yield "Your entries by size and steps of memory stay. Slurm has none, so its billing can differ."

    def unlisted_qos(self) -> Iterator[str]:
        used = Owner.objects.filter(cluster=self._cluster).exclude(qos__in=["", "normal"])
        if names := sorted(used.values_list("qos", flat=True).distinct()):
            yield (
                f"It has no list of QOS, so any UsageFactor of {some(names)} is missing. "
                f"Give the output of: {weights.COMMANDS}"
            )

    def qos_entries(self, factors: dict[str, Decimal]) -> Iterator[dict[str, Any]]:
        for qos, slurms in factors.items():
            own, general = (self._exactly(pk, "", qos) for pk in (self._cluster.pk, None))
            factor = slurms
            # Factors multiply, so one that the site has entered for all clusters must not count twice.
            if general and general.factor and slurms != 1:
                factor = round(slurms / general.factor, 9)
                if factor != 1:
                    self.warnings.append(
                        f"QOS {qos} has a factor of {plain(general.factor)} on all clusters. With "
                        f"{plain(factor)} on this one, it comes to Slurm's {plain(slurms)}."
                    )
            if factor != (own.factor if own else 1):
                kept = {name: getattr(own, name) for name in _FORMULA} if own else {}
                kept["gpu_types"] = {name: plain(each) for name, each in kept.get("gpu_types", {}).items()}
                yield kept | {"qos": qos, "factor": factor}

    def _fitting(self, queue: str, qos: str) -> list[WeightValue]:
        return formulas.entries_for(self._weights, Scope(self._cluster.pk, queue, qos, ""), self._day)

    def _exactly(self, cluster_id: int | None, queue: str, qos: str) -> WeightValue | None:
        fitting = self._fitting(queue, qos)
        return next((e for e in fitting if (e.cluster_id, e.queue, e.qos) == (cluster_id, queue, qos)), None)
