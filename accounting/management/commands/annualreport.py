from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.management.base import Job, SiteCommand, failure
from accounting.reporting.annual.figures import Question
from accounting.reporting.annual.readers import Reader


class Command(SiteCommand):
    job = Job.REPORT
    summary = "Write a year's or a quarter's report as a PDF."
    help = "It covers the site or one unit."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--period", required=True, help="Such as 2026, FY2026 or 2026-Q1.")
        parser.add_argument("--org", default="", metavar="CODE", help="Only this unit.")
        parser.add_argument("--output", required=True, metavar="FILE.pdf")

    def handle(self, *, output: str, **options: Any) -> None:
        if not (question := Question(options, reader=Reader(Visibility(None)))).is_valid():
            raise failure(*(f"--{name}: {each[0]}" for name, each in question.errors.items()))
        self.write(question.pdf(now=timezone.now()), output=output)
