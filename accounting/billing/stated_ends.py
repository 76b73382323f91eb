"""The attempts that stand in a closing's way until their end is loaded or stated."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import QuerySet

from accounting.billing.models import Waiver
from accounting.usage.models import MonthlyUsage, Run
from accounting.usage.tables import some
from scheduler.outcomes import Outcome


def unended_runs() -> QuerySet[Run]:
    """Attempts that the job's next start followed, too late for a failed launch, and that are not waived."""
    # Runs have no index on their outcome, but the sums know whose to look at.
    owners = (
        MonthlyUsage.objects.filter(outcome=Outcome.UNKNOWN).values_list("owner_id", flat=True).distinct()
    )
    runs = Run.objects.filter(owner__in=list(owners), mirror="PBSJob", outcome=Outcome.UNKNOWN, ended_at=None)
    return runs.exclude(pk__in=Waiver.objects.values("run_id")).order_by("started_at", "pk")


def unended_attempts(*, before: datetime) -> Iterator[str]:
    """The obstacle to closing a month that ends then."""
    if runs := [str(run) for run in unended_runs().filter(started_at__lt=before).prefetch_related("cluster")]:
        yield (
            f"Attempts have no end, though their jobs started again. Usage is unknown: {some(runs)}. "
            "Load any missing days of the log. Else state each end, on the run's page or with "
            "`hpcreport endrun`, or waive the runs."
        )
