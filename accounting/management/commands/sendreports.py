from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from accounting.pages.reports.scheduled import send_due_reports


class Command(BaseCommand):
    help = "E-mails each scheduled report whose month or week has ended and has not been sent."

    def handle(self, *args: Any, **options: Any) -> None:
        outcome = send_due_reports(now=timezone.now())
        self.stdout.write(f"Reports sent: {outcome.sent}.")
        if outcome.failures:
            raise CommandError("\n".join(["Not sent; the next call tries again:", *outcome.failures]))
