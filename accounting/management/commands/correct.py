from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.billing.closing import correcting
from accounting.billing.exports import data, sheets
from accounting.common.files import as_json
from accounting.management.base import Job, SiteCommand, failure
from accounting.management.rule_changes import login


class Command(SiteCommand):
    job = Job.BILL
    summary = "Issue now the adjustments that the next closing would."
    help = "It sends nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--reason", required=True, help="Printed on the statements.")
        parser.add_argument("--dry-run", action="store_true", help="Show what it would issue; store nothing.")
        parser.add_argument("--force", action="store_true", help="Issue them even if that would be refused.")
        parser.add_argument(
            "--fingerprint", default="", help="From a dry run: issue exactly that, or nothing."
        )
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")

    def handle(self, *, reason: str, dry_run: bool, force: bool, **options: Any) -> None:
        now = timezone.now()
        try:
            if dry_run:
                plan = correcting.preview(reason=reason, now=now)
            else:
                plan = correcting.correct(
                    reason=reason, now=now, issued_by=login(), force=force, fingerprint=options["fingerprint"]
                )
        except correcting.CannotCorrect as refusal:
            plan = correcting.Preview(blockers=refusal.reasons)
        refusals = plan.refusals(force=force) if dry_run else plan.blockers
        self.warn(plan.warnings)
        if options["json"]:
            self.write(as_json(data.correction_data(plan, refusals=refusals, is_dry_run=dry_run)))
        elif plan.drafts:
            ending = f"Dry run: nothing was issued. Fingerprint: {plan.fingerprint}" if dry_run else "Issued."
            self.stdout.write(f"{sheets.as_terminal_text(plan.drafts)}\n{ending}")
        elif not refusals:
            self.stdout.write("There is nothing to adjust.")
        if refusals:
            raise failure("Nothing can be issued:", *(f"- {each}" for each in refusals))
