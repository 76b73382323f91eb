from django.db import models

from scheduler.models import Cluster
from scheduler.models.fields import NameField


class SharedGpus(models.Model):
    """How a node's GPUs are divided, from a list of nodes on. Its first entry also holds for earlier runs."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    node = NameField()
    observed_at = models.DateTimeField()
    parts = models.JSONField(help_text="By shards or mps, and then by GPU type: so many, on so many GPUs.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Shared GPUs of {self.node}"
