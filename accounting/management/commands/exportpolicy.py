from argparse import ArgumentParser
from typing import Any

from accounting.billing.policies.schema import schema
from accounting.billing.policies.writing import SCHEMA_NAME, export
from accounting.common.files import as_json
from accounting.management.base import Job, SiteCommand


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Write the whole price list as a policy file."
    help = "It leaves out what belongs to one group or payer."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--output", metavar="FILE", help="By default, it is printed.")
        parser.add_argument(
            "--schema",
            action="store_true",
            help=f"Write the JSON Schema, which editors seek in {SCHEMA_NAME}.",
        )

    def handle(self, *, output: str | None, **options: Any) -> None:
        self.write(as_json(schema()) if options["schema"] else export(), output=output)
