"""The Slurm clusters, and the groups that their accounts and users belong to."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date

from django.db.models import Exists, OuterRef, Q, QuerySet

from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import OwnerRow
from accounting.usage.models import Account, Owner
from scheduler.models import Cluster, SlurmJob
from scheduler.slurm.limits import Association

_NAMES = ("user", "unix_group", "account", "project", "department", "default_group")


def slurm_clusters() -> QuerySet[Cluster]:
    has_jobs = Exists(SlurmJob.objects.filter(cluster=OuterRef("pk")))
    return Cluster.objects.filter(
        has_jobs | Q(sources__kind__in=["sacct", "slurmrestd-accounting"])
    ).distinct()


class Accounts:
    """Who has run jobs on a cluster, with the accounts that are `listed` and have yet to."""

    def __init__(self, cluster: Cluster, listed: Mapping[str, Association] | None = None) -> None:
        self._grouping = Grouping.load()
        rows = Owner.objects.filter(cluster=cluster).values(*_NAMES).distinct()
        self.owners = [OwnerRow(0, cluster.pk, **row) for row in rows]
        # What Slurm tells of a new job that gives its group away. It tells no name of a Unix group.
        self.field = {"": "account", "account": "account", "project": "project"}.get(
            cluster.group_field, "user"
        )
        if self.field == "account":
            parents = dict(Account.objects.filter(cluster=cluster).values_list("name", "parent"))
            parents |= {name: each.parent for name, each in (listed or {}).items()}
            # An account that only holds others is no group.
            names = parents.keys() - parents.values()
            names.update(name for name, each in (listed or {}).items() if each.users)
            self.owners += [OwnerRow(0, cluster.pk, account=name, default_group=name) for name in names]

    def groups_by(self, field: str, day: date) -> dict[str, set[str]]:
        found = defaultdict(set)
        for owner in self.owners:
            if name := getattr(owner, field):
                found[name].add(self._grouping.group(owner, day))
        return found

    def groups(self, *days: date) -> set[str]:
        return {self._grouping.group(owner, day) for owner in self.owners for day in days}
