from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from accounting.imports.rebuilding import rebuild_daily_usage


class Command(BaseCommand):
    help = "Redo the daily usage from the runs, in the site's present time zone."

    def handle(self, *args: Any, **options: Any) -> None:
        count = rebuild_daily_usage()
        self.stdout.write(f"Rebuilt the daily usage of {count:,} runs in {settings.TIME_ZONE}.")
