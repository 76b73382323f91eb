"""Each group's place in the organization over time, and the full names of units, groups and people."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import date, tzinfo
from functools import cached_property
from itertools import pairwise

from django.db.models import Q

from accounting.common.trees import beginnings, downwards
from accounting.usage.groups.grouping import Grouping, counted_between
from accounting.usage.groups.known_names import KnownNames, Spellings
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.models import FullName, OrgLevel, OrgUnit, Placement

LEVELS = {"org1": "School", "org2": "Department", "org3": "Institute"}
# The dimensions whose values have full names.
NAMED = ("user", "group", *LEVELS)


def level_names() -> dict[str, str]:
    """Return the names of the levels, as staff have set them."""
    return LEVELS | {f"org{depth}": name for depth, name in OrgLevel.objects.values_list("depth", "name")}


class Organization:
    """The units and the groups' places, read once."""

    def __init__(self) -> None:
        self._placements = list(Placement.objects.values_list("group", "first_date", "unit_id"))
        listed = list(OrgUnit.objects.values_list("pk", "code", "parent_id"))
        self._codes = {pk: code for pk, code, _ in listed}
        self._parents = {code: self._codes[parent] if parent else "" for _, code, parent in listed}
        # By code, from the top down to that unit. It stops one below the last level, as any deeper is alike.
        self.paths = {code: [code] for code in self._parents} | beginnings(self._parents, len(LEVELS) + 1)

    @cached_property
    def _places(self) -> dict[str, dict[date, str]]:
        places: dict[str, dict[date, str]] = defaultdict(dict)
        for group, first, unit in self._placements:
            places[group][first or date.min] = self._codes[unit]
        # A group may have been placed, in another letter case, before its first job showed the spelling.
        known = Spellings(KnownNames().groups() if places else ())
        for group in sorted(places):
            if len(meant := known.of(group)) == 1:
                places[meant[0]] = places[group] | places[meant[0]]
        return {group: dict(sorted(own.items())) for group, own in places.items()}

    def change_dates(self) -> set[date]:
        return {first for places in self._places.values() for first in places} - {date.min}

    def path(self, group: str, day: date) -> list[str]:
        """Return the start of the way down to the group's unit, as in `paths`."""
        return self.paths.get(self._unit(group, day), [])

    def _unit(self, group: str, day: date) -> str:
        return next((code for at, code in reversed(self._places.get(group, {}).items()) if at <= day), "")

    def names(self, group: str, day: date) -> dict[str, str]:
        """Return the group's value for each dimension in `LEVELS`."""
        return dict(zip(LEVELS, [*self.path(group, day), *[NO_NAME] * len(LEVELS)], strict=False))

    def groups_in(self, codes: Collection[str], day: date) -> set[str]:
        """Return the groups of these units, and of the units below them."""
        units = set(downwards(filter(None, codes), self._parents))
        return {group for group in self._places if self._unit(group, day) in units}

    def runs_in(self, wanted: Mapping[str, Collection[str]], *, zone: tzinfo) -> Q:
        """Select the runs that were in the wanted units on the day that they count until."""
        members, grouping = defaultdict(set), Grouping.load()
        for group in KnownNames().groups():
            for first, end in pairwise(sorted({date.min, *self._places.get(group, ()), date.max})):
                names = self.names(group, first)
                if all(names[level] in codes for level, codes in wanted.items()):
                    members[first, end].add(group)
        found = Q(pk__in=[])
        for (first, end), groups in members.items():
            found |= grouping.runs_of(groups, zone=zone) & counted_between(first, end, zone)
        return found


class FullNames:
    """The names that stand beside logins and codes.

    Each kind is read when it is first needed: all of it, or only the names `among`.
    """

    def __init__(self, among: Collection[str] | None = None) -> None:
        self._among = among

    @cached_property
    def _people(self) -> dict[str, str]:
        wanted = Q() if self._among is None else Q(login__in=self._among)
        return dict(FullName.objects.filter(wanted).order_by().values_list("login", "name"))

    @cached_property
    def _units(self) -> dict[str, str]:
        return dict(OrgUnit.objects.order_by().values_list("code", "name"))

    def of(self, dimension: str, key: str) -> str | None:
        if dimension not in NAMED:
            return None
        return (self._units if dimension in LEVELS else self._people).get(key) or None

    def beside(self, dimension: str, key: str) -> str:
        name = self.of(dimension, key)
        return f"{name} ({key})" if name and name != key else key
