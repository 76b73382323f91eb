from argparse import ArgumentParser
from dataclasses import replace
from typing import Any

from django.utils import timezone

from accounting.billing.planning import recovering, whatif
from accounting.billing.policies import replaying
from accounting.common.files import as_json
from accounting.common.sheets.cells import BadFile
from accounting.common.tables import as_csv, as_text
from accounting.management import rule_changes
from accounting.management.base import Job, SiteCommand, failing_on, failure


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Price past months under draft rates or a draft list, or recover a cost."
    help = "It stores nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--period", required=True, help="Such as 2026, FY2026, 2026-Q1 or 2026-03.")
        parser.add_argument("--until", default="", metavar="PERIOD", help="Go on to the end of this period.")
        parser.add_argument(
            "--rate",
            action="append",
            default=[],
            metavar="RESOURCE=PRICE[,NAME=VALUE…]",
            help=f"Such as core=0.04,queue=long. Names: {', '.join(whatif.SCOPE)}. "
            f"For storage: {', '.join(whatif.STORAGE_TERMS)}. Repeat it for more rates.",
        )
        parser.add_argument("--policy", metavar="FILE", help="A draft list, as applypolicy takes it.")
        parser.add_argument("--prune", action="store_true", help="Without the rules that it leaves out.")
        parser.add_argument("--recover", metavar="AMOUNT", help="Scale the rates to bring in this much.")
        parser.add_argument("--growth", metavar="PERCENT", help="With so much more usage.")
        parser.add_argument("--format", choices=["table", "csv", "json"], default="table")

    def handle(self, *, period: str, until: str, rate: list[str], format: str, **options: Any) -> None:
        if not (goal := recovering.GoalForm(options)).is_valid():
            raise failure(*(f"--{name}: {errors[0]}" for name, errors in goal.errors.items()))
        with failing_on(whatif.BadQuestion):
            days, today = whatif.parse_span(period=period, until=until), timezone.localdate()
            if (name := options["policy"]) is not None:
                others = options | {"rate": rate or None}
                rule_changes.refuse(others, ("rate", "recover"), beside="--policy")
                result = _replayed(name, period=days, today=today, prune=options["prune"])
            elif options["prune"]:
                raise failure("--prune: It needs --policy.")
            else:
                drafts = list(map(whatif.parse_draft, rate))
                result = recovering.answer(period=days, drafts=drafts, today=today, **goal.cleaned_data)
        if format == "json":
            self.write(as_json(result.as_data()))
        elif format == "csv":
            self.write(as_csv(result.table))
        elif isinstance(result, recovering.Recovery):
            self.write(f"{as_text(result.rates, *result.revenue)}\nIn all: {result.total:,}\n")
        else:
            self.write(as_text(replace(result.table, rows=[*result.table.rows, result.totals])))
        self.warn(result.notes)


def _replayed(name: str, **question: Any) -> recovering.Recovery | whatif.Comparison:
    try:
        return replaying.compare(rule_changes.content_of(name), name, **question)
    except BadFile as error:
        raise failure(*error.errors) from error
