"""Where each group stands in the organization on a given day."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date, tzinfo
from functools import cached_property

from django.db.models import Q

from accounting.common.periods import Period, midnight
from accounting.common.trees import beginnings, downwards
from accounting.usage.grouping import NO_NAME, Grouping
from accounting.usage.known_names import KnownNames
from accounting.usage.models import FullName, OrgLevel, OrgUnit, Placement


# MERGED: Matches the logins and groups in staff's files in any letter case, as Open XDMoD does.
class Spellings:
    def __init__(self, known: Iterable[str]) -> None:
        self._by_lower: dict[str, set[str]] = defaultdict(set)
        for name in known:
            self._by_lower[name.lower()].add(name)

    def of(self, name: str) -> list[str]:
        """The known names that it can mean. Unix tells `geo` from `Geo`, so an exact one stands alone."""
        found = self._by_lower.get(name.lower(), set())
        return [name] if name in found else sorted(found)


LEVELS = {"org1": "School", "org2": "Department", "org3": "Institute"}


def level_names() -> dict[str, str]:
    """As staff have named them."""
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
    def _places(self) -> dict[str, list[tuple[date, str]]]:
        places: dict[str, dict[date, str]] = defaultdict(dict)
        for group, first, unit in self._placements:
            places[group][first or date.min] = self._codes[unit]
        # A group may have been placed, in another letter case, before its first job showed the spelling.
        known = Spellings(KnownNames().groups() if places else ())
        for group in sorted(places):
            if len(meant := known.of(group)) == 1:
                places[meant[0]] = places[group] | places[meant[0]]
        return {group: sorted(own.items()) for group, own in places.items()}

    def change_dates(self) -> set[date]:
        return {first for places in self._places.values() for first, _ in places} - {date.min}

    def path(self, group: str, day: date) -> list[str]:
        """The start of the way down to the group's unit, as in `paths`."""
        return self.paths.get(self._unit(group, day), [])

    def _unit(self, group: str, day: date) -> str:
        return next((code for first, code in reversed(self._places.get(group, ())) if first <= day), "")

    def names(self, group: str, day: date) -> dict[str, str]:
        """The value of each dimension in `LEVELS`."""
        return dict(zip(LEVELS, [*self.path(group, day), *[NO_NAME] * len(LEVELS)], strict=False))

    def groups_in(self, codes: Collection[str], day: date) -> set[str]:
        """Those of these units, and of the units below them."""
        units = set(downwards(filter(None, codes), self._parents))
        return {group for group in self._places if self._unit(group, day) in units}

    def runs_in(self, wanted: Mapping[str, Collection[str]], *, groups: Collection[str], zone: tzinfo) -> Q:
        """Of these groups' runs, those that were in the wanted units on the day that they count until."""
        members, grouping = defaultdict(list), Grouping.load()
        for group in groups:
            for span in self._spans(group):
                names = self.names(group, span.first_date)
                if all(names[level] in codes for level, codes in wanted.items()):
                    members[span].append(group)
        found = Q(pk__in=[])
        for span, own in members.items():
            runs = grouping.runs_of(set(own), zone=zone)
            if span.first_date > date.min:
                runs &= Q(counted_until__gte=midnight(span.first_date, zone))
            if span.end_date < date.max:
                runs &= Q(counted_until__lt=midnight(span.end_date, zone))
            found |= runs
        return found

    def _spans(self, group: str) -> Iterator[Period]:
        edges = sorted({date.min, *(first for first, _ in self._places.get(group, ())), date.max})
        return map(Period, edges, edges[1:])


# MERGED: The names that stand beside logins and codes.
NAMED = ("user", "group", *LEVELS)


class FullNames:
    """Each kind is read when it is first needed: all of it, or only the names `among`."""

    def __init__(self, among: Collection[str] | None = None) -> None:
        self._among = among

    @cached_property
    def _people(self) -> dict[str, str]:
        rows = (
            FullName.objects.all() if self._among is None else FullName.objects.filter(login__in=self._among)
        )
        return dict(rows.order_by().values_list("login", "name"))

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
