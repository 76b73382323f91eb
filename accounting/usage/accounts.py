"""Where each account stands in its cluster's tree."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache

from accounting.usage.models import Account, Owner
from accounting.usage.trees import beginnings


class AccountTree:
    def __init__(self) -> None:
        rows = Account.objects.exclude(parent="").values_list("cluster_id", "name", "parent")
        self._parents: dict[int, dict[str, str]] = defaultdict(dict)
        for cluster_id, name, parent in rows:
            self._parents[cluster_id][name] = parent
        self._tops = {cluster_id: beginnings(parents, 2) for cluster_id, parents in self._parents.items()}
        self.names = cache(self._names)

    def owners(self, wanted: Mapping[str, Collection[str]]) -> list[int]:
        """The ids of those whose `top_account` and `parent_account` are among the wanted."""
        return [
            pk
            for pk, cluster_id, account in Owner.objects.values_list("pk", "cluster_id", "account")
            if all(self.names(cluster_id, account)[dimension] in names for dimension, names in wanted.items())
        ]

    def _names(self, cluster_id: int, account: str) -> dict[str, str]:
        """Its parent, and the ancestor below the root. One with no way up to a top is its own."""
        line = self._tops.get(cluster_id, {}).get(account, [account])
        parent = self._parents[cluster_id].get(account, "")
        return {
            "parent_account": "" if parent == account else parent,
            "top_account": line[-1] if line[0] == "root" else line[0],
        }
