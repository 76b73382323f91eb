from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from accounting.billing.changes.effects import effect_on_closed_months
from accounting.imports.rebuilding import rebuild_daily_usage
from accounting.management import rule_changes
from accounting.management.base import Job, SiteCommand
from accounting.usage.models import RollupZone


class Command(SiteCommand):
    job = Job.OPERATE
    summary = "Sum all usage again from the runs, in the site's time zone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        rule_changes.add_dry_run(parser)

    def handle(self, *, dry_run: bool, **options: Any) -> None:
        # The trial is a whole rebuild, so it is spent only where the months' edges move.
        if dry_run or RollupZone.objects.exclude(name=settings.TIME_ZONE).exists():
            rule_changes.show_effect(self, effect_on_closed_months(rebuild_daily_usage))
        if dry_run:
            self.stdout.write("Dry run: nothing was stored.")
            return
        count = rebuild_daily_usage()
        self.stdout.write(f"Rebuilt the daily usage of {count:,} runs in {settings.TIME_ZONE}.")
