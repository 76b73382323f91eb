from typing import Any

from django.core.management.base import CommandError

from accounting.billing.reconciling import disagreements
from accounting.management.base import Job, SiteCommand

_MOST_SHOWN = 100


class Command(SiteCommand):
    job = Job.BILL
    summary = "Check that runs, daily usage and statements all agree."
    help = "It exits with 1 if they don't."

    def handle(self, **options: Any) -> None:
        found = disagreements()
        for place in found[:_MOST_SHOWN]:
            self.say(place)
        if found:
            raise CommandError(f"{len(found):,} places disagree. `hpcreport rebuildusage` mends daily usage.")
        self.stdout.write("Runs, daily usage and statements agree.")
