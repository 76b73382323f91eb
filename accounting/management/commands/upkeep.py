from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from accounting.operating.upkeep import keep_up


class Command(BaseCommand):
    help = (
        "Has directories confirm their roles, e-mails reminders of tokens that expire, and forgets old "
        "idempotency keys. Celery beat does this hourly."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        sent, failures = keep_up(now=timezone.now())
        self.stdout.write(f"Reminders sent: {sent}.")
        if failures:
            raise CommandError("\n".join(failures))
