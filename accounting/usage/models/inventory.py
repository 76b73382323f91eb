"""The nodes, shared GPUs and accounts that schedulers have listed."""

from django.db import models

from scheduler.models import Cluster
from scheduler.models.fields import NameField


class Node(models.Model):
    """A node for as long as the lists of nodes gave it one size. Events name a node, but not its size."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="nodes")
    name = NameField()
    cores = models.PositiveIntegerField()
    gpus = models.PositiveIntegerField("GPUs", null=True, help_text="Empty if the list does not tell.")
    gpu_type = NameField("GPU type", blank=True, default="")
    queues = models.TextField(blank=True)
    observed_at = models.DateTimeField("from")
    replaced_at = models.DateTimeField(
        "until", null=True, blank=True, help_text="When a list gave it another size, or lacked it."
    )

    class Meta:
        ordering = ["cluster", "name", "observed_at"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "name", "observed_at"], name="one_node_size_a_moment")
        ]

    def __str__(self) -> str:
        return self.name


class NodeList(models.Model):
    """A moment at which a cluster's nodes were listed. An older list, loaded later, holds until then."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="node_lists")
    observed_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["cluster", "observed_at"], name="one_node_list_a_moment")
        ]

    def __str__(self) -> str:
        return f"{self.cluster} at {self.observed_at:%Y-%m-%d %H:%M %Z}"


class Account(models.Model):
    """A place in a cluster's tree of accounts."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="accounts")
    name = NameField()
    parent = NameField(blank=True, help_text="Empty at the root, or where no source has given it.")

    class Meta:
        ordering = ["cluster", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_account_a_name")]

    def __str__(self) -> str:
        return self.name


class SharedGpus(models.Model):
    """The division of a node's GPUs, from a list of nodes on. The first entry also holds for earlier runs."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    node = NameField()
    observed_at = models.DateTimeField()
    parts = models.JSONField(help_text="By shards or mps, and then by GPU type: so many, on so many GPUs.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Shared GPUs of {self.node}"
