"""The way from a group's old names to the one that it has today."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date
from functools import cached_property

from django.apps import apps

from accounting.usage.groups.grouping import Grouping


class Renames:
    """The renames, read once. An old name leads to today's, unless it has become a group of its own again.

    With `among`, only names that lead to one of those groups are followed, so a leader learns of no other.
    """

    def __init__(self, among: Collection[str] | None = None) -> None:
        self._among = among

    @cached_property
    def followed(self) -> dict[str, str]:
        """Return, by old name, the name that it leads to."""
        return {
            old: names[-1]
            for old, names in self._bearers.items()
            if (self._among is None or names[-1] in self._among) and not self._grouping.is_group(old)
        }

    def today(self, name: str) -> str:
        return self.followed.get(name, name)

    def notes(self, *names: str) -> list[str]:
        """Return a sentence for each of these names that is followed."""
        return [
            f"The group {name!r} has been renamed, so it is read as {self.today(name)!r}."
            for name in names
            if self.today(name) != name
        ]

    def earlier_bearer(self, name: str, day: date) -> str | None:
        """Return the group that had this name on that day, if the name means another by now."""
        others = set(self._bearers.get(name, ())) - {self.today(name)}
        return min(others & self._grouping.groups_on(name, day), default=None) if others else None

    @cached_property
    def _bearers(self) -> dict[str, list[str]]:
        """Return, by old name, today's names of the groups that gave it up, in that order."""
        # Billing declares the model, since a rename is a rule that closings keep.
        renames = apps.get_model("accounting.GroupRename").objects.values_list("old_name", "new_name")
        ends: dict[str, str] = {}
        found: dict[str, list[str]] = defaultdict(list)
        for old, new in reversed(list(renames)):
            ends[old] = ends.get(new, new)
            found[old].insert(0, ends[old])
        return dict(found)

    @cached_property
    def _grouping(self) -> Grouping:
        return Grouping.load()
