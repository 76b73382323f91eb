from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.billing.closing import correcting, totals
from accounting.billing.closing.choosing import Decision
from accounting.billing.exports import data, sheets
from accounting.common.files import as_json
from accounting.common.tables import as_text
from accounting.management.base import Job, SiteCommand, failure
from accounting.management.rule_changes import login


class Command(SiteCommand):
    job = Job.BILL
    summary = "Issue now the adjustments that the next closing would."
    help = "It sends nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--reason", required=True, help="Printed on the statements, where it is meant for all."
        )
        parser.add_argument("--cost-centre", default="", metavar="CODE", help="Only this cost centre's.")
        parser.add_argument("--group", default="", help="Only this group's.")
        held = parser.add_mutually_exclusive_group()
        for option, decision, help in (
            ("--bill-held", Decision.BILL, "Bill what is held for that cost centre, though it has ended."),
            ("--write-off", Decision.WRITE_OFF, "Write off what is held for it."),
        ):
            held.add_argument(
                option, dest="held", action="store_const", const=decision, default="", help=help
            )
        held.add_argument(
            "--move-to", default="", metavar="CODE", help="Bill what is held for it to another."
        )
        parser.add_argument("--dry-run", action="store_true", help="Show what it would issue; store nothing.")
        parser.add_argument("--force", action="store_true", help="Issue them even if that would be refused.")
        parser.add_argument(
            "--fingerprint", default="", help="From a dry run: issue exactly that, or nothing."
        )
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")

    def handle(self, *, reason: str, dry_run: bool, force: bool, **options: Any) -> None:
        now, asked = timezone.now(), {name: options[name] for name in correcting.Asked.__annotations__}
        try:
            if dry_run:
                plan = correcting.preview(reason=reason, now=now, **asked)
            else:
                plan = correcting.correct(
                    reason=reason,
                    now=now,
                    issued_by=login(),
                    force=force,
                    fingerprint=options["fingerprint"],
                    **asked,
                )
        except correcting.CannotCorrect as refusal:
            plan = correcting.Preview(blockers=refusal.reasons)
        refusals = plan.refusals(force=force) if dry_run and plan.drafts else plan.blockers
        self.warn(plan.warnings)
        if options["json"]:
            self.write(as_json(data.correction_data(plan, refusals=refusals, is_dry_run=dry_run)))
        elif plan.drafts:
            ending = f"Dry run: nothing was issued. Fingerprint: {plan.fingerprint}" if dry_run else "Issued."
            total = totals.of(plan.lines, plan.drafts[0].statement.currency)
            self.stdout.write(f"{sheets.as_terminal_text(plan.drafts)}\n{as_text(total)}\n{ending}")
        elif not refusals:
            self.stdout.write(
                "Nothing else is to be adjusted." if plan.choice.held else "There is nothing to adjust."
            )
        if refusals:
            raise failure("Nothing can be issued:", *(f"- {each}" for each in refusals))
