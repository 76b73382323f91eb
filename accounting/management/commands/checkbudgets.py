from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.billing import budgets
from accounting.billing.rules.snapshots import Rules
from accounting.common.tables import Column, Table, as_text
from accounting.management.base import Job, SiteCommand, failure


class Command(SiteCommand):
    job = Job.SCHEDULE
    summary = "Show the budgets, and warn of them, of allocations and of ending payers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="Send nothing.")

    def handle(self, **options: Any) -> None:
        now = timezone.now()
        if options["dry_run"]:
            result = budgets.Alerts(budgets.statuses(budgets.current(now), now=now))
        else:
            result = budgets.send_alerts(now=now)
        places = {"limit": 2, "spent": 2, "left": 2, "percent": 1}
        keys = ["budget", "unit", *places, "outlook"]
        rows = [{key: getattr(status, key) for key in keys} for status in result.statuses]
        columns = [Column(key, key.capitalize(), places.get(key)) for key in keys]
        self.stdout.write(as_text(Table("Budgets", columns, rows)) if rows else "No budget is running.")
        for ending in budgets.endings(Rules.current(), today=timezone.localdate(now)):
            self.stdout.write("\n".join(ending.sentences))
        self.stdout.write(f"E-mails sent: {result.sent}.")
        if result.failed:
            raise failure(f"E-mails not sent: {result.failed}. The next check retries what has not gone out.")
