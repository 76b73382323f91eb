from typing import Any

from django.conf import settings
from django.core.management.commands import check
from django.utils import timezone

from accounting.common.schema import lacks_migrations
from accounting.management.base import Job, Needs, SiteCommand
from accounting.operating import todo


class Command(SiteCommand, check.Command):
    job, needs = Job.OPERATE, Needs.DATABASE
    summary = "Look for mistakes in the settings, and list what is still to do."
    help = "That list does not change the exit status."

    def handle(self, *app_labels: Any, **options: Any) -> None:
        super().handle(*app_labels, **options)
        if not (app_labels or options["tags"] or options["list_tags"]) and (lines := _still_to_do()):
            self.tell("Still to do:")
            for line in lines:
                self.tell(f"- {line}")


def _still_to_do() -> list[str]:
    if lacks_migrations():
        return ["Create the tables, or bring them up to date: run `hpcreport migrate`"]
    return [
        f"{step.text}: {settings.PUBLIC_URL}{step.link}"
        + (step.command and f", or run `hpcreport {step.command}`")
        for step in todo.steps(now=timezone.now())
        if not step.is_done
    ]
