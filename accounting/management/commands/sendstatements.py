from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounting.billing.mail import send_statements
from accounting.common.tables import printable
from accounting.management import statement_options


class Command(BaseCommand):
    help = "E-mails the statements that haven't been sent. Exits 1 if one fails; run it again to retry."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        statement_options.add_options(parser)
        parser.add_argument("--again", action="store_true", help="Also send those that were sent before.")

    def handle(self, *args: Any, period: str, cost_centre: str | None, again: bool, **options: Any) -> None:
        statements = statement_options.chosen(period=period, cost_centre=cost_centre)
        deliveries = send_statements(statements=statements, again=again)
        failed = [delivery for delivery in deliveries if delivery.error]
        for delivery in deliveries:
            stream = self.stderr if delivery.error else self.stdout
            stream.write(printable(f"{delivery}: {delivery.status}. {delivery.error}".strip()))
        if skipped := statements.count() - len(deliveries):
            self.stdout.write(f"Left out {skipped:,} that were or may have been sent. --again repeats them.")
        if failed:
            raise CommandError(
                f"{len(failed):,} of {len(deliveries):,} deliveries failed or are unconfirmed."
            )
