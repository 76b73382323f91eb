from typing import Any

from django.core.management.base import CommandError
from django.utils import timezone

from accounting.example.operations import HasRealData, load_example
from accounting.management.base import Job, Needs, SiteCommand


class Command(SiteCommand):
    job = Job.START
    summary = "Load a synthetic year of three clusters."
    needs = Needs.TABLES

    def handle(self, **options: Any) -> None:
        try:
            imports = load_example(now=timezone.now())
        except HasRealData as error:
            raise CommandError(str(error)) from error
        for entry in imports:
            self.stdout.write(f"{entry.cluster}: loaded {entry.records:,} synthetic records.")
        if not imports:
            self.stdout.write("The synthetic example is loaded already.")
