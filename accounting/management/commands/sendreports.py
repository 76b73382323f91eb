from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from accounting.reporting.scheduled import send_due_reports


class Command(BaseCommand):
    help = "E-mails each scheduled report whose month or week has ended, is loaded and has not been sent."

    def handle(self, *args: Any, **options: Any) -> None:
        outcome = send_due_reports(now=timezone.now())
        self.stdout.write(f"Reports sent: {outcome.sent}.")
        for reason in outcome.waiting:
            self.stdout.write(reason)
        if outcome.failures:
            raise CommandError("\n".join(["The next call retries what has not gone out:", *outcome.failures]))
