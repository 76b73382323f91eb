"""The names that jobs and storage have, their other spellings, and the warning for a name that none has."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, cached_property

from django.db.models import Exists, OuterRef

from accounting.storage.holdings import Holdings
from accounting.storage.models import Filesystem, Picture, StorageOwner
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.models import Owner
from scheduler.models import Cluster
from scheduler.runs import gpu_counts

_LABELS = {"qos": "QOS", "gpu_type": "GPU type"}
# Each search compares with every name, and a file may hold thousands of unknown ones.
_MOST_SEARCHES = 50


def nearest(name: str, known: Collection[str]) -> str:
    """Return a sentence, after a space, that offers the most similar name, or "" if none is near."""
    folded = {each.casefold(): each for each in sorted(known)}
    found = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f" The nearest is {folded[found[0]]!r}." if found else ""


def misspelt(name: str, known: Collection[str]) -> str | None:
    """Return the known name of which an unknown one is probably a slip: in case, in order, or by a letter."""
    if name and name not in known:
        for each in sorted(known):
            typed, meant = name.casefold(), each.casefold()
            if sorted(typed) == sorted(meant) or difflib.SequenceMatcher(None, typed, meant).ratio() >= 0.8:
                return each
    return None


def cluster_named(name: str) -> Cluster:
    """Return the cluster with this name, or raise ValueError with the names that there are."""
    clusters = {cluster.name: cluster for cluster in Cluster.objects.all()}
    if name not in clusters:
        raise ValueError(f"There is no cluster named {name!r}. Known: {', '.join(clusters) or 'none'}.")
    return clusters[name]


class KnownNames:
    """The groups, queues and other names that jobs have. Each kind is read once, from the owners.

    Each check gives a list of warnings. It is empty for an empty name, which means any, and while nothing is
    loaded, since there is then nothing to compare with. A `cluster_id` of None means every cluster.
    """

    def __init__(self) -> None:
        self._values, self._groups = cache(self._read), cache(self._read_groups)
        self._native_groups = cache(self._read_native_groups)
        self._searches = 0

    def groups(self) -> set[str]:
        """Return every group that jobs or storage are booked to, on any day."""
        return self._all_groups

    def job_groups(self) -> set[str]:
        """Return every group that jobs are booked to, on any day."""
        return self._groups(None)

    def check_group(self, name: str, *, cluster_id: int | None = None) -> list[str]:
        """Warn if no job has this group, as reports show it."""
        groups = self._groups(cluster_id) if cluster_id else self._all_groups
        if name in groups:
            return []
        joined = {
            group
            for cluster in self._among(cluster_id)
            if name in self._native_groups(cluster)
            for group in self._grouping.groups_of(cluster, name)
        }
        if cluster_id is None:
            stored = (self._grouping.holders(*each) for each in self._holders if each[2] == name)
            joined |= set().union(*stored) - {NO_NAME}
        if joined:
            others = ", ".join(map(repr, sorted(joined)))
            return [f"No job so far has the group {name!r}: an alias books that name to {others}."]
        return self._check("group", name, groups, cluster_id)

    def check_native_group(
        self, name: str, *, cluster_id: int | None = None, filesystem: str = ""
    ) -> list[str]:
        """Warn if nothing has this name as the scheduler or a quota report gives it, before any alias."""
        stored = {each for place, _, each in self._holders if filesystem in ("", place)}
        if filesystem:
            text = f"No row that counts on {filesystem} has the name {name!r}."
            return [text + self._offer(name, stored)] if stored and name not in stored else []
        names = {each for cluster in self._among(cluster_id) for each in self._native_groups(cluster)}
        return self._check("group", name, names if cluster_id else names | stored, cluster_id)

    def check(self, *, cluster_id: int | None = None, **names: str) -> list[str]:
        """Warn of each name that no job has in the given field of its owner, such as `queue`."""
        warnings = []
        for field, name in names.items():
            if field == "filesystem":
                if name and self._filesystems and name not in self._filesystems:
                    warnings += [
                        f"The file system {name!r} has no pictures.{self._offer(name, self._filesystems)}"
                    ]
            elif name:
                name, known = name.lower() if field == "gpu_type" else name, self.of(field, cluster_id)
                warnings += self._check(_LABELS.get(field, field), name, known, cluster_id)
        return warnings

    def of(self, field: str, cluster_id: int | None = None) -> set[str]:
        """Return the names that jobs have in one field of their owner, or those of the file systems."""
        if field == "filesystem":
            return self._filesystems
        known = {each for cluster in self._among(cluster_id) for each in self._values(cluster, field)}
        return {part for each in known for part in gpu_counts(each)} if field == "gpu_type" else known

    @cached_property
    def _grouping(self) -> Grouping:
        return Grouping.load()

    @cached_property
    def _all_groups(self) -> set[str]:
        stored = {group for each in self._holders for group in self._grouping.holders(*each)}
        return self.job_groups() | (stored - {NO_NAME})

    @cached_property
    def _filesystems(self) -> set[str]:
        """Return the names of the file systems that have pictures."""
        pictures = Picture.standing().filter(filesystem=OuterRef("pk"))
        return set(Filesystem.objects.filter(Exists(pictures)).values_list("name", flat=True))

    @cached_property
    def _holders(self) -> list[tuple[str, str, str]]:
        """Return the file system, the kind of rows and the name of each owner whose figures count."""
        holdings, found = Holdings(), []
        for filesystem in Filesystem.objects.all():
            if (rows := holdings.counted(filesystem)) in holdings.kinds(filesystem):
                own = StorageOwner.objects.filter(filesystem=filesystem, rows=rows)
                found += [(filesystem.name, rows, n) for n in own.values_list("name", flat=True).distinct()]
        return found

    @cached_property
    def _clusters(self) -> dict[int, str]:
        return dict(Owner.objects.values_list("cluster_id", "cluster__name").distinct())

    def _among(self, cluster_id: int | None) -> list[int]:
        return [cluster for cluster in self._clusters if cluster_id in (None, cluster)]

    def _read(self, cluster_id: int, field: str) -> set[str]:
        return set(Owner.objects.filter(cluster=cluster_id).values_list(field, flat=True).distinct())

    def _read_native_groups(self, cluster_id: int) -> set[str]:
        return {name or NO_NAME for name in self._values(cluster_id, self._grouping.field(cluster_id))}

    def _read_groups(self, cluster_id: int | None) -> set[str]:
        return {
            group
            for cluster in self._among(cluster_id)
            for name in self._native_groups(cluster)
            for group in self._grouping.groups_of(cluster, name)
        }

    def _check(self, label: str, name: str, known: set[str], cluster_id: int | None) -> list[str]:
        if not name or name in known or not (known or self._among(cluster_id)):
            return []
        where = "" if cluster_id is None else f" on {self._clusters[cluster_id]}"
        return [f"No job so far has the {label} {name!r}{where}.{self._offer(name, known)}"]

    def _offer(self, name: str, known: set[str]) -> str:
        self._searches += 1
        offer = nearest(name, known - {""}) if self._searches <= _MOST_SEARCHES else ""
        return offer or " Names are exact."


class Spellings:
    """A way to match the logins and groups in staff's files in any letter case, as Open XDMoD does."""

    def __init__(self, known: Iterable[str]) -> None:
        self._by_lower: dict[str, set[str]] = defaultdict(set)
        for name in known:
            self._by_lower[name.lower()].add(name)

    def of(self, name: str) -> list[str]:
        """Return the known names that a name can mean.

        Unix tells `geo` from `Geo`, so an exact match stands alone.
        """
        found = self._by_lower.get(name.lower(), set())
        return [name] if name in found else sorted(found)
