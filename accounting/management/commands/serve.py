from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from accounting.management import server


class Command(BaseCommand):
    help = "Serves the admin and the API with gunicorn."

    def add_arguments(self, parser: CommandParser) -> None:
        server.add_bind_argument(parser)

    def handle(self, *, bind: server.Address, **options: Any) -> None:
        server.require_free(bind)
        self.stdout.write(f"Serving at {bind.url}")
        server.serve(bind)
