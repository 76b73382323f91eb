from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounting.billing.reconciling import disagreements
from accounting.common.tables import printable

_MOST_SHOWN = 100


class Command(BaseCommand):
    help = "Exits 0 only if runs, daily usage and statements all agree."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        found = disagreements()
        for place in found[:_MOST_SHOWN]:
            self.stdout.write(printable(place))
        if found:
            raise CommandError(f"{len(found):,} places disagree. `hpcreport rebuildusage` mends daily usage.")
        self.stdout.write("Runs, daily usage and statements agree.")
