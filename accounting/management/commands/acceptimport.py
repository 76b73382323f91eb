from argparse import ArgumentParser
from typing import Any

from accounting.imports import explaining, queueing
from accounting.imports.models import Import
from accounting.management.base import Job, SiteCommand, failing_on, failure


class Command(SiteCommand):
    job = Job.LOAD
    summary = "Load a report of storage that a source had to refuse."
    help = "To discard it instead, withdraw it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", type=int, help="The import's number, which the source's error gives.")

    def handle(self, *, id: int, **options: Any) -> None:
        entry = Import.objects.filter(pk=id).first()
        if entry is None:
            raise failure(f"There is no import {id}.")
        with failing_on(queueing.CannotAccept):
            queueing.accept(entry=entry, at_once=True)
        if entry.error:
            raise failure(entry.error)
        self.warn(entry.warnings)
        for sentence in (*explaining.remarks(entry), f"Accepted import {id} of {entry.file_name}."):
            self.say(sentence)
