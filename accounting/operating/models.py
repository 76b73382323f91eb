"""When the site last did what it must do regularly."""

from datetime import datetime

from django.db import models

from accounting.common.locks import unless_busy


class LastDone(models.Model):
    """The last time of a routine. It is in the database, since any of a site's machines may do the work."""

    class Routine(models.TextChoices):
        BACKUP = "backup"
        TICK = "tick", "Work of beat or cron"

    routine = models.CharField(max_length=16, choices=Routine, primary_key=True)
    at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.routine} at {self.at}"

    @classmethod
    def note(cls, routine: Routine, at: datetime) -> None:
        if not cls.objects.filter(routine=routine).update(at=at):
            LastDone.objects.bulk_create([LastDone(routine=routine, at=at)], ignore_conflicts=True)

    @classmethod
    def note_tick(cls, at: datetime) -> None:
        """Record that beat or cron is at work, unless that means waiting. The next tick will."""
        with unless_busy():
            cls.note(cls.Routine.TICK, at)
