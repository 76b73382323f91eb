from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.http import QueryDict
from django.utils import timezone

from accounting.usage.filters import UsageFilterSet
from accounting.usage.models import DailyUsage
from accounting.usage.reports.query import TooManyPeriods, usage_report
from accounting.usage.reports.render import FORMATS, render
from accounting.usage.tables import TooManyRows, printable


class Command(BaseCommand):
    help = "Reports usage and utilization: by default of all data, by group and month."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name, parameter in UsageFilterSet.base_filters.items():
            choices = [value for value, _ in parameter.extra.get("choices", ())]
            parser.add_argument(
                _option(name),
                action="append",
                metavar="|".join(choices) if name in ("interval", "basis", "format") else None,
                help=parameter.extra["help_text"],
            )
        parser.add_argument(
            "--output", metavar="FILE", help="Write to this file. Its suffix can name the format."
        )

    def handle(self, *args: Any, output: str | None, **options: Any) -> None:
        data = QueryDict(mutable=True)
        for name in UsageFilterSet.base_filters:
            if (value := options[name]) is not None:
                data.setlist(name, [value] if isinstance(value, str) else value)
        filterset = UsageFilterSet(data, DailyUsage.objects.none())
        if not filterset.is_valid():
            errors = (f"{_option(name)}: {' '.join(texts)}" for name, texts in filterset.errors.items())
            raise CommandError("\n".join(map(printable, errors)))
        suffix = Path(output or "").suffix.lower().removeprefix(".")
        format = filterset.form.cleaned_data["format"] or (suffix if suffix in FORMATS else "table")
        if format == "xlsx" and not output:
            raise CommandError("--format xlsx needs --output FILE.")
        try:
            report = usage_report(query=filterset.query(), now=timezone.now())
            content = render(report, format=format)
            if output:
                Path(output).write_bytes(content.encode() if isinstance(content, str) else content)
        except (TooManyPeriods, TooManyRows, OSError) as error:
            raise CommandError(error) from error
        if not output and (report.rows or report.totals or format != "table"):
            self.stdout.write(str(content), ending="")
            self.stdout.flush()
        for hint in report.hints:
            self.stderr.write(printable(hint), self.style.WARNING)


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
