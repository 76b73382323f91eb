"""Waives many runs with one reason."""

import hashlib
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from accounting.billing.changes.effects import effect_on_closed_months
from accounting.billing.models import Waiver
from accounting.common.tables import Table, as_csv
from accounting.usage.models import Run

MOST_RUNS = 20_000


class TooManyRuns(ValueError):
    pass


@dataclass
class Waiving:
    """The runs of a selection that have started and are not yet waived."""

    run_ids: list[int]
    core_seconds: int
    gpu_seconds: int

    @classmethod
    def of(cls, runs: QuerySet[Run]) -> "Waiving":
        """Raises `TooManyRuns`."""
        due = runs.filter(started_at__isnull=False).exclude(pk__in=Waiver.objects.values("run_id")).order_by()
        rows = sorted(due.values_list("pk", "elapsed", "cores", "gpus", "gpu_share")[: MOST_RUNS + 1])
        if len(rows) > MOST_RUNS:
            raise TooManyRuns(
                f"That is more than {MOST_RUNS:,} runs. Narrow it, or change a rate or the policy."
            )
        cores, gpus, shared = (sum(round(row[1] * (row[n] or 0)) for row in rows) for n in (2, 3, 4))
        return cls([row[0] for row in rows], cores, gpus + shared)

    def __str__(self) -> str:
        hours = f"{self.core_seconds / 3600:,.2f} core-hours and {self.gpu_seconds / 3600:,.2f} GPU-hours"
        return f"Runs to waive: {len(self.run_ids):,}, with {hours}."

    def effect(self) -> Table:
        return effect_on_closed_months(lambda: self.carry_out(reason="A trial"))

    def fingerprint(self, effect: Table) -> str:
        return hashlib.sha256(f"{self.run_ids}{as_csv(effect)}".encode()).hexdigest()

    @transaction.atomic
    def carry_out(self, *, reason: str, user: Any = None) -> None:
        waived = set(Waiver.objects.select_for_update().values_list("run_id", flat=True))
        rows = [Waiver(run_id=pk, reason=reason) for pk in self.run_ids if pk not in waived]
        Waiver.objects.bulk_create(rows, batch_size=500)
        # MySQL doesn't tell the ids of new rows.
        new = [each for each in Waiver.objects.all() if each.run_id not in waived]
        Waiver.history.bulk_history_create(new, batch_size=500, default_user=user)
