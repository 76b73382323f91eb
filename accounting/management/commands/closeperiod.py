import json
from argparse import ArgumentParser
from decimal import Decimal
from typing import Any

from django.utils import timezone

from accounting.billing import exports
from accounting.billing.closing import months, totals
from accounting.billing.closing.reviewed import Standing
from accounting.billing.exports import data, sheets
from accounting.billing.models import Closing, StatementLine
from accounting.billing.models.reviews import restored, title_of
from accounting.billing.reviews import sending
from accounting.billing.reviews.data import standing_data
from accounting.common.periods import Period, parse_date
from accounting.common.tables import as_text
from accounting.management.base import Job, SiteCommand, failing_on, failure
from accounting.management.rule_changes import login
from accounting.storage.sizes import TB


class Command(SiteCommand):
    job = Job.BILL
    summary = "Close a month and issue its statements."
    help = "It sends nothing, unless --review-until has it send the drafts for review instead."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("month", help="such as 2026-03")
        parser.add_argument("--dry-run", action="store_true", help="Show what it would issue; store nothing.")
        parser.add_argument(
            "--force", action="store_true", help="Close a finished month that would be refused."
        )
        parser.add_argument(
            "--fingerprint", default="", help="From a dry run: issue exactly what that showed, or nothing."
        )
        parser.add_argument(
            "--review-until",
            metavar="DAY",
            help="Don't close: send each group its draft, if that is new or has changed, with this last day.",
        )
        parser.add_argument("--keep-drafts", action="store_true", help="With that: only move the last day.")
        parser.add_argument("--json", action="store_true", help="Print the result as JSON.")

    def handle(self, *, month: str, dry_run: bool, force: bool, **options: Any) -> None:
        self.as_json = options["json"]
        with failing_on(ValueError):
            period = months.parse_month(month)
        self.month, now = f"{period.first_date:%Y-%m}", timezone.now()
        if options["review_until"] is not None or options["keep_drafts"]:
            if dry_run or force or options["fingerprint"]:
                raise failure("A review goes with none of --dry-run, --force and --fingerprint.")
            return self._send_for_review(period, options)
        try:
            if dry_run:
                self._show_preview(months.preview(month=period, now=now), force)
            else:
                closed = months.close_month(
                    month=period, now=now, closed_by=login(), force=force, fingerprint=options["fingerprint"]
                )
                self._show_closing(closed, "closed", f"Closed {closed}.")
        except months.AlreadyClosed as already:
            self._show_closing(already.closing, "already_closed", str(already))
        except months.CannotClose as refusal:
            if self.as_json and not dry_run:
                self._json("refused", refusals=refusal.reasons)
            causes = (f"- {reason}" for reason in refusal.reasons)
            raise failure(f"{self.month} cannot be closed:", *causes) from refusal

    def _send_for_review(self, month: Period, options: dict[str, Any]) -> None:
        if options["review_until"] is None:
            raise failure("--keep-drafts needs --review-until.")
        with failing_on(ValueError):
            last_date = parse_date(options["review_until"])
        try:
            sent = sending.send(
                month=month,
                last_date=last_date,
                now=timezone.now(),
                by=login(),
                keep_drafts=options["keep_drafts"],
            )
        except sending.CannotSend as refusal:
            if self.as_json:
                self._json("refused", refusals=refusal.reasons)
            causes = (f"- {reason}" for reason in refusal.reasons)
            raise failure(f"{self.month} cannot be sent for review:", *causes) from refusal
        self._warn(sent.warnings, [])
        if self.as_json:
            done = {"new_drafts": sent.new_drafts, "is_moved": sent.is_moved, "warnings": sent.warnings}
            self._json("in_review", **done, review=standing_data(sent.standing), refusals=[])
        else:
            self.stdout.write(str(sent))
            self._list(sent.standing)

    def _list(self, review: Standing) -> None:
        for each in review.disputes:
            line = restored(each.line)
            what = f"{title_of(line)}, {line.amount:,}"
            self.say(f"Disputed by {each.group} in request {each.pk}: {what}: {each.reason}")
        for group, sent, now in review.changed:
            self.say(f"Changed: {group}, from {'no draft' if sent is None else f'{sent:,}'} to {now:,}")
        for group, cause in review.untold.items():
            self.say(f"Not told: {group}: {cause}")

    def _show_preview(self, plan: months.Preview, force: bool) -> None:
        overridden, proof = plan.obstacles if force else [], plan.proof.in_whole_seconds()
        refusals, total = plan.refusals(force=force), totals.of(plan.lines, plan.rules.currency)
        locked = sorted(
            plan.locked_differences.values(), key=lambda line: (line.usage_month, line.group, line.resource)
        )
        self._warn(plan.warnings, overridden)
        if self.as_json:
            self._json(
                "would_be_refused" if refusals else "would_close",
                statements=[data.statement_data(draft) for draft in plan.drafts],
                sum=totals.as_data(total),
                held=data.held_data(plan),
                proof=proof,
                warnings=plan.warnings,
                overridden=overridden,
                refusals=refusals,
                fingerprint=plan.fingerprint,
                comparison=data.comparison_data(plan),
                locked_differences=[data.line_data(line) for line in locked],
                **({"review": standing_data(plan.review)} if plan.review else {}),
            )
        else:
            self.stdout.write(sheets.as_terminal_text(plan.drafts) + "\n")
            if locked:
                table = sheets.terminal_table("Differences in locked months, not billed", locked)
                self.stdout.write(as_text(table) + "\n")
            if plan.differs_greatly:
                self.stdout.write(as_text(plan.comparison) + "\n")
            self.stdout.write(f"{as_text(total)}\n{_equation(proof)}")
            if plan.review:
                self.stdout.write(f"The review's last day: {plan.review.review.last_date}.")
                self._list(plan.review)
            self.stdout.write(f"Fingerprint: {plan.fingerprint}")
            self.stdout.write(f"Dry run: {self.month} would {'be refused' if refusals else 'close'}.")
        if refusals:
            raise months.CannotClose(refusals)

    def _show_closing(self, closed: Closing, status: str, sentence: str) -> None:
        statements = closed.statements.filter(correction=None)
        if status == "closed":
            self._warn(closed.warnings, closed.overridden)
        if self.as_json:
            self._json(
                status,
                statements=[data.statement_data(each) for each in exports.drafts_of(statements)],
                sum=totals.as_data(
                    totals.of(StatementLine.objects.filter(statement__in=statements), closed.currency)
                ),
                proof=closed.proof,
                warnings=closed.warnings,
                overridden=closed.overridden,
                refusals=[],
            )
        else:
            total = sum(statement.total for statement in statements)
            self.stdout.write(
                f"{sentence} Statements: {closed.statement_count:,}, for {total:,} {closed.currency} in all."
            )
            self.stdout.write(_equation(closed.proof))

    def _warn(self, warnings: list[str], overridden: list[str]) -> None:
        self.warn(f"Warning: {note}" for note in warnings)
        self.warn(f"Overridden: {note}" for note in overridden)

    def _json(self, status: str, **fields: object) -> None:
        self.stdout.write(json.dumps({"period": self.month, "status": status, **fields}, indent=2))


def _equation(proof: dict[str, int]) -> str:
    kinds = (
        ("Core-hours", "", 3600, "usage billed covered waived unpriced unassigned"),
        ("TB-days", "storage_", TB, "held billed free unpriced unassigned"),
    )
    lines = []
    for unit, prefix, per, names in kinds:
        own = (name for name in names.split() if prefix + name in proof)
        if terms := [f"{name} {Decimal(proof[prefix + name]) / per:,.2f}" for name in own]:
            lines.append(f"{unit}: {terms[0]} = {' + '.join(terms[1:])}")
    return "\n".join(lines)
