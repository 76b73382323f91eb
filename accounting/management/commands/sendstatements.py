from argparse import ArgumentParser
from typing import Any

from accounting.billing.mail import send_statements
from accounting.common.tables import printable
from accounting.management.base import Job, SiteCommand, failure
from accounting.management.options import add_statement_options, chosen_statements


class Command(SiteCommand):
    job = Job.BILL
    summary = "E-mail the statements that haven't been sent."
    help = "It exits with 1 if one fails. Run it again to retry."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_statement_options(parser)
        parser.add_argument("--again", action="store_true", help="Also send those that were sent before.")

    def handle(self, *, period: str, cost_centre: str | None, again: bool, **options: Any) -> None:
        statements = chosen_statements(period=period, cost_centre=cost_centre)
        deliveries = send_statements(statements=statements, again=again)
        failed = [delivery for delivery in deliveries if delivery.error]
        for delivery in deliveries:
            stream = self.stderr if delivery.error else self.stdout
            stream.write(printable(f"{delivery}: {delivery.status}. {delivery.error}".strip()))
        if skipped := len({each.pk for each in statements} - {each.statement_id for each in deliveries}):
            self.stdout.write(f"Left out {skipped:,} that were or may have been sent. --again repeats them.")
        if failed:
            raise failure(f"{len(failed):,} of {len(deliveries):,} deliveries failed or are unconfirmed.")
