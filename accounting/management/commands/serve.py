from argparse import ArgumentParser
from typing import Any

from accounting.management import server
from accounting.management.base import Job, Needs, SiteCommand


class Command(SiteCommand):
    job = Job.START
    summary = "Serve the admin and the API."
    needs = Needs.TABLES
    requires_system_checks = "__all__"

    def add_arguments(self, parser: ArgumentParser) -> None:
        server.add_bind_argument(parser)

    def handle(self, *, bind: server.Address, **options: Any) -> None:
        server.require_free(bind)
        self.stdout.write(f"Serving at {bind.url}")
        server.serve(bind)
