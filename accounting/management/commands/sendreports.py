from typing import Any

from django.core.management.base import CommandError
from django.utils import timezone

from accounting.management.base import Job, SiteCommand
from accounting.operating.models import LastDone
from accounting.reporting.scheduled import send_due_reports


class Command(SiteCommand):
    job = Job.SCHEDULE
    summary = "E-mail the scheduled reports that are due."
    help = "A report is due once its month or week has ended and is loaded."

    def handle(self, **options: Any) -> None:
        LastDone.note_tick(timezone.now())
        outcome = send_due_reports(now=timezone.now())
        self.stdout.write(f"Reports sent: {outcome.sent}.")
        for reason in outcome.waiting:
            self.stdout.write(reason)
        if outcome.failures:
            raise CommandError("\n".join(["The next call retries what has not gone out:", *outcome.failures]))
