from typing import Any

from django.core.management.base import CommandError
from django.utils import timezone

from accounting.management.base import Job, SiteCommand
from accounting.operating.models import LastDone
from accounting.operating.upkeep import keep_up


class Command(SiteCommand):
    job = Job.SCHEDULE
    summary = "Confirm directories' roles, and warn of tokens that expire."
    help = "It also forgets old idempotency keys, and retries a review's e-mails. Run it hourly."

    def handle(self, **options: Any) -> None:
        LastDone.note_tick(timezone.now())
        sent, failures = keep_up(now=timezone.now())
        self.stdout.write(f"Reminders sent: {sent}.")
        if failures:
            raise CommandError("\n".join(failures))
