from typing import Any

from django.utils import timezone

from accounting.example.operations import HasRealData, load_example
from accounting.management.base import Job, Needs, SiteCommand, failing_on


class Command(SiteCommand):
    job = Job.START
    summary = "Load a synthetic year of three clusters and two file systems."
    needs = Needs.TABLES

    def handle(self, **options: Any) -> None:
        with failing_on(HasRealData):
            imports = load_example(now=timezone.now())
        for entry in imports:
            self.stdout.write(f"{entry.cluster}: loaded {entry.records:,} synthetic records.")
        if not imports:
            self.stdout.write("The synthetic example is loaded already.")
