from django.conf import settings
from django.db import models
from simple_history.models import HistoricalRecords

from scheduler.models.fields import NameField


class GroupLeader(models.Model):
    """Lets a user see one group, and confines them to the groups that they lead."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="led_groups")
    group = NameField(help_text="Its name as reports show it.")
    history = HistoricalRecords()

    class Meta:
        ordering = ["group"]
        constraints = [models.UniqueConstraint(fields=["user", "group"], name="one_leadership_a_group")]
        permissions = [("see_all_groups", "Can see every group, even as a group leader")]

    def __str__(self) -> str:
        return f"{self.user} leads {self.group}"
