from typing import Any

from django.core.management.base import BaseCommand
from django.utils import timezone

from accounting.backfill.operations import prune_history


class Command(BaseCommand):
    help = "Forgets backfill plans older than HPCREPORT_PLAN_HISTORY_DAYS. Celery beat does this daily."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(f"Forgot {prune_history(now=timezone.now()):,} plans.")
