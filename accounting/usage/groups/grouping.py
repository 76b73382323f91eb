"""The group that an owner's usage is booked to on a given day, and its place in the tree of accounts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import date, tzinfo
from functools import cache
from itertools import pairwise

from django.db.models import Q

from accounting.common.periods import DAY, midnight
from accounting.common.trees import beginnings
from accounting.storage.models import Rows
from accounting.usage.groups.owners import NO_NAME, AnyOwner, stored_names
from accounting.usage.models import Account, GroupAlias, Owner
from accounting.usage.models.owners import AliasValue, ClusterValue
from accounting.usage.models.runs import RunFields
from scheduler.models import Cluster


def counted_between(first_date: date, end_date: date, zone: tzinfo) -> Q:
    """Select the runs that count until one of these days. `date.min` and `date.max` set no limit."""
    found = Q()
    if first_date > date.min:
        found &= Q(counted_until__gte=midnight(first_date, zone))
    if end_date < date.max:
        found &= Q(counted_until__lt=midnight(end_date, zone))
    return found


class Grouping:
    """The clusters' group fields and the aliases, read once. Its answers need no further query."""

    def __init__(
        self, *, clusters: Iterable[Cluster | ClusterValue], aliases: Iterable[GroupAlias | AliasValue]
    ) -> None:
        self._fields = {cluster.pk: cluster.group_field or "default_group" for cluster in clusters}
        self._aliases: dict[str, list[GroupAlias | AliasValue]] = defaultdict(list)
        # The first alias that applies wins, so a cluster's or a file system's own come first.
        for alias in sorted(aliases, key=lambda alias: not (alias.cluster_id or alias.filesystem)):
            self._aliases[alias.name].append(alias)
        self._targets = {alias.group for own in self._aliases.values() for alias in own}

    @classmethod
    def load(cls) -> "Grouping":
        return cls(clusters=Cluster.objects.all(), aliases=GroupAlias.objects.all())

    def group(self, owner: AnyOwner, day: date) -> str:
        return self._resolve(owner.cluster_id, self.native(owner), day)

    def native(self, owner: AnyOwner) -> str:
        """Return the name of an owner's group before any alias."""
        return getattr(owner, self._fields[owner.cluster_id]) or NO_NAME

    def holder(self, filesystem: str, rows: str, name: str, day: date) -> str:
        """Return the group of a name in a quota report. A user or a number has none without an alias."""
        if group := self._alias(filesystem, name, day):
            return group
        return NO_NAME if rows == Rows.USERS or not name or name.isdecimal() else name

    def holders(self, filesystem: str, rows: str, name: str) -> set[str]:
        """Return every group that a name in a quota report is booked to, on any day."""
        return {self.holder(filesystem, rows, name, day) for day in {date.min, *self._change_dates(name)}}

    def field(self, cluster_id: int) -> str:
        """Return the field of an owner that names its group on this cluster."""
        return self._fields[cluster_id]

    def groups_of(self, cluster_id: int, name: str) -> set[str]:
        """Return every group that a scheduler's name is booked to, on any day."""
        return {self._resolve(cluster_id, name, day) for day in {date.min, *self._change_dates(name)}}

    def groups_on(self, name: str, day: date) -> set[str]:
        """Return the groups that a scheduler's name is booked to on this day, on any cluster."""
        # No cluster has the id 0, which stands for those that are yet to be loaded.
        return {self._resolve(cluster_id, name, day) for cluster_id in (0, *self._fields)}

    def is_group(self, name: str) -> bool:
        """Tell whether usage can be booked to this name: by an alias, or where no alias takes it away."""
        days = {date.min, *self._change_dates(name)}
        return name in self._targets or any(name in self.groups_on(name, day) for day in days)

    def group_of_run(self, run: RunFields, *, zone: tzinfo) -> str:
        """Return a run's group on the day that it counts until."""
        day = run.counted_until.astimezone(zone).date() if run.counted_until else date.min
        return self.group(run.owner, day)

    def change_dates(self) -> set[date]:
        """Return the days on which an owner may be in another group than the day before."""
        return {day for name in self._aliases for day in self._change_dates(name)}

    def runs_of(self, groups: Collection[str], *, zone: tzinfo) -> Q:
        """Select the runs that were in one of these groups on the day that they count until."""
        names = {*groups} | {
            name for name, aliases in self._aliases.items() if any(a.group in groups for a in aliases)
        }
        owners: dict[tuple[date, date], Q] = defaultdict(Q)
        for cluster_id, field in self._fields.items():
            names_by_span = defaultdict(list)
            for name in names:
                for span in pairwise(sorted({date.min, *self._change_dates(name), date.max})):
                    if self._resolve(cluster_id, name, span[0]) in groups:
                        names_by_span[span].append(name)
            for span, members in names_by_span.items():
                owners[span] |= Q(cluster=cluster_id, **{f"{field}__in": stored_names(members)})
        condition = Q(pk__in=[])
        for (first, end), selection in owners.items():
            condition |= Q(owner__in=Owner.objects.filter(selection)) & counted_between(first, end, zone)
        if len(owners) > 1:
            # MySQL uses no index for subqueries that are joined by OR.
            condition &= Q(owner__in=Owner.objects.filter(Q(*owners.values(), _connector=Q.OR)))
        return condition

    def _change_dates(self, name: str) -> set[date]:
        aliases = self._aliases.get(name, ())
        return {alias.first_date for alias in aliases if alias.first_date} | {
            alias.last_date + DAY for alias in aliases if alias.last_date and alias.last_date < date.max
        }

    def _resolve(self, cluster_id: int, name: str, day: date) -> str:
        return self._alias(cluster_id, name, day) or name

    def _alias(self, place: int | str, name: str, day: date) -> str:
        """Return the group that an alias gives a name on a cluster, by its id, or on a file system."""
        for alias in self._aliases.get(name, ()):
            first, last = alias.first_date or date.min, alias.last_date or date.max
            if (alias.cluster_id or alias.filesystem) in ("", place) and first <= day <= last:
                return alias.group
        return ""


class AccountTree:
    """The clusters' trees of accounts, read once."""

    def __init__(self) -> None:
        rows = Account.objects.exclude(parent="").values_list("cluster_id", "name", "parent")
        self._parents: dict[int, dict[str, str]] = defaultdict(dict)
        for cluster_id, name, parent in rows:
            self._parents[cluster_id][name] = parent
        self._tops = {cluster_id: beginnings(parents, 2) for cluster_id, parents in self._parents.items()}
        self.names = cache(self._names)

    def owners(self, wanted: Mapping[str, Collection[str]]) -> list[int]:
        """Return the ids of the owners whose `top_account` and `parent_account` are among the wanted."""
        return [
            pk
            for pk, cluster_id, account in Owner.objects.values_list("pk", "cluster_id", "account")
            if all(self.names(cluster_id, account)[dimension] in names for dimension, names in wanted.items())
        ]

    def _names(self, cluster_id: int, account: str) -> dict[str, str]:
        """Return an account's parent, and its ancestor below the root.

        An account with no way up to a top is its own top.
        """
        line = self._tops.get(cluster_id, {}).get(account, [account])
        parent = self._parents[cluster_id].get(account, "")
        return {
            "parent_account": "" if parent == account else parent,
            "top_account": line[-1] if line[0] == "root" else line[0],
        }
