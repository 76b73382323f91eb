from typing import Any

from django.utils import timezone

from accounting.backfill.operations import prune_history
from accounting.management.base import Job, SiteCommand


class Command(SiteCommand):
    job = Job.SCHEDULE
    summary = "Forget old backfill plans."
    help = "HPCREPORT_PLAN_HISTORY_DAYS says how long they are kept."

    def handle(self, **options: Any) -> None:
        self.stdout.write(f"Forgot {prune_history(now=timezone.now()):,} plans.")
