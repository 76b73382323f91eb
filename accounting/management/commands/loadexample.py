from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from accounting.example.operations import HasRealData, load_example


class Command(BaseCommand):
    help = "Loads a synthetic year of three clusters, with their capacities, unless it is there already."

    def handle(self, **options: Any) -> None:
        try:
            imports = load_example(now=timezone.now())
        except HasRealData as error:
            raise CommandError(str(error)) from error
        for entry in imports:
            self.stdout.write(f"{entry.cluster}: loaded {entry.records:,} synthetic records.")
        if not imports:
            self.stdout.write("The synthetic example is loaded already.")
