from typing import Any

from django.utils import timezone

from accounting.management.base import Job, SiteCommand
from accounting.operating.models import LastDone


class Command(SiteCommand):
    job = Job.OPERATE
    summary = "Record that other means, such as a dump, have backed up the database."

    def handle(self, **options: Any) -> None:
        LastDone.note(LastDone.Routine.BACKUP, timezone.now())
