from typing import Any

from django.core.management.base import BaseCommand

from accounting.common.tables import printable
from accounting.imports.reweighing import reweigh


class Command(BaseCommand):
    help = "Brings the stored service units in line with the weights, if a change was cut short."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        reweigh(
            progress=lambda cluster, runs: self.stderr.write(
                printable(f"{cluster}: {runs:,} runs weighed"), str
            )
        )
        self.stdout.write("The stored units follow the weights.")
