"""Waives many runs with one reason."""

from dataclasses import dataclass

from django.db.models import QuerySet

from accounting.access.visibility import AnyUser
from accounting.billing.changes import effects
from accounting.billing.changes.applying import Change, apply
from accounting.billing.models import Waiver
from accounting.common.tables import Table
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
        """Pick the runs that are due, or raise `TooManyRuns`."""
        due = runs.filter(started_at__isnull=False).exclude(pk__in=Waiver.objects.values("run_id")).order_by()
        rows = sorted(due.values_list("pk", "elapsed", "cores", "gpus", "gpu_share")[: MOST_RUNS + 1])
        if len(rows) > MOST_RUNS:
            raise TooManyRuns(
                f"That is more than {MOST_RUNS:,} runs. Narrow it, or change a rate or the policy."
            )
        cores, gpus, shared = (sum(round(row[1] * (row[n] or 0)) for row in rows) for n in (2, 3, 4))
        return cls([row[0] for row in rows], cores, gpus + shared)

    def __str__(self) -> str:
        return f"Runs to waive: {len(self.run_ids):,}, with {self.hours}."

    @property
    def hours(self) -> str:
        return f"{self.core_seconds / 3600:,.2f} core-hours and {self.gpu_seconds / 3600:,.2f} GPU-hours"

    def effect(self) -> Table:
        return effects.effect_on_closed_months(self.change(reason="A trial").make)

    def fingerprint(self, effect: Table) -> str:
        return effects.fingerprint(effect, str(self.run_ids))

    def change(self, *, reason: str, user: AnyUser | None = None) -> Change[None]:
        return Change([Waiver], lambda: self._store(reason, user))

    def carry_out(self, *, reason: str, user: AnyUser | None = None) -> None:
        apply(self.change(reason=reason, user=user), user=user)

    def _store(self, reason: str, user: AnyUser | None) -> None:
        waived = set(Waiver.objects.select_for_update().values_list("run_id", flat=True))
        rows = [Waiver(run_id=pk, reason=reason) for pk in self.run_ids if pk not in waived]
        Waiver.objects.bulk_create(rows, batch_size=500)
        # MySQL doesn't tell the ids of new rows.
        new = [each for each in Waiver.objects.all() if each.run_id not in waived]
        Waiver.history.bulk_history_create(new, batch_size=500, default_user=user)
