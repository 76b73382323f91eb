from typing import Any

from accounting.imports.reweighing import reweigh
from accounting.management.base import Job, SiteCommand


class Command(SiteCommand):
    job = Job.OPERATE
    summary = "Finish a change of weights that was cut short."

    def handle(self, **options: Any) -> None:
        reweigh(progress=lambda cluster, runs: self.tell(f"{cluster}: {runs:,} runs weighed"))
        self.stdout.write("The stored units follow the weights.")
