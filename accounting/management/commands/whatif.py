from argparse import ArgumentParser
from dataclasses import replace
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from accounting.billing import whatif
from accounting.billing.models import Rate
from accounting.usage.tables import as_csv, as_text, printable

_SCOPE = ("cluster", "queue", "qos", "gpu_type", "rate_class")


class Command(BaseCommand):
    help = "Prices past months under draft rates, beside what was billed. Stores nothing."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--period", required=True, help="Such as 2026, 2026-Q1 or 2026-03.")
        parser.add_argument("--until", default="", metavar="PERIOD", help="Go on to the end of this period.")
        parser.add_argument(
            "--rate",
            action="append",
            default=[],
            metavar="RESOURCE=PRICE[,NAME=VALUE…]",
            help=f"Such as core=0.04,queue=long. Names: {', '.join(_SCOPE)}. Repeat it for more rates.",
        )
        parser.add_argument("--format", choices=["table", "csv"], default="table")

    def handle(
        self, *args: Any, period: str, until: str, rate: list[str], format: str, **options: Any
    ) -> None:
        try:
            result = whatif.compare(
                period=whatif.parse_span(period=period, until=until),
                drafts=list(map(_draft, rate)),
                today=timezone.localdate(),
            )
        except whatif.BadQuestion as error:
            raise CommandError(printable(str(error))) from error
        with_totals = replace(result.table, rows=[*result.table.rows, result.totals])
        self.stdout.write(as_csv(result.table) if format == "csv" else as_text(with_totals), ending="")
        for note in result.notes:
            self.stderr.write(printable(note), self.style.WARNING)


def _draft(text: str) -> Rate:
    (resource, price), *scope = (map(str.strip, part.partition("=")[::2]) for part in text.split(","))
    values = {name.lower().replace("-", "_"): value for name, value in scope}
    if unknown := [name for name, value in values.items() if name not in _SCOPE or not value]:
        raise whatif.BadQuestion(
            f"--rate {text}: {unknown[0]!r} is not NAME=VALUE with one of {', '.join(_SCOPE)}."
        )
    form = whatif.DraftRateForm(values | {"resource": resource.lower(), "price": price})
    if not form.is_valid():
        reasons = (f"{name}: {' '.join(map(str, errors))}" for name, errors in form.errors.items())
        raise whatif.BadQuestion(f"--rate {text}: {' '.join(reasons)}")
    return form.instance
