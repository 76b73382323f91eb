from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounting.access.visibility import Visibility
from accounting.admin.reports.annual import content
from accounting.common.tables import printable
from accounting.management.output import write
from accounting.reporting.annual.figures import Question
from accounting.reporting.annual.readers import Reader


class Command(BaseCommand):
    help = "Writes one PDF on a year, fiscal year or quarter, for the site or one unit."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--period", required=True, help="Such as 2026, FY2026 or 2026-Q1.")
        parser.add_argument("--org", default="", metavar="CODE", help="Only this unit.")
        parser.add_argument("--output", required=True, metavar="FILE.pdf")

    def handle(self, *args: Any, output: str, **options: Any) -> None:
        if not (question := Question(options, reader=Reader(Visibility(None)))).is_valid():
            raise CommandError(
                "\n".join(printable(f"--{name}: {each[0]}") for name, each in question.errors.items())
            )
        write(self, content(question), output=output)
