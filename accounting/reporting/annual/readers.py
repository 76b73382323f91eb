"""The reader of an annual report, who decides whose usage it holds and what it is called."""

from dataclasses import dataclass, field
from functools import cached_property

from django.utils import timezone

from accounting.access.models import UnitHead
from accounting.access.visibility import AnyUser, Visibility
from accounting.reporting import names
from accounting.usage.groups.organization import LEVELS, FullNames, Organization


@dataclass(frozen=True)
class Reader:
    """A user who asks for a report. A head gets their unit as staff do, with each group's days in it."""

    visibility: Visibility
    headed: frozenset[str] = frozenset()
    _names: FullNames = field(default_factory=FullNames)

    @classmethod
    def of(cls, user: AnyUser) -> "Reader":
        headed = UnitHead.objects.filter(user=user.pk).values_list("unit__code", flat=True)
        return cls(Visibility.of(user), frozenset(headed))

    @cached_property
    def _organization(self) -> Organization:
        return Organization()

    @cached_property
    def units(self) -> dict[str, str]:
        """Return the level of each unit that the reader may ask for, by its code."""
        found: dict[str, str] = {}
        paths = self._organization.paths
        for depth, level in enumerate(LEVELS, 1):
            own = {code for code, path in paths.items() if len(path) == depth and self._heads(code)}
            found |= dict.fromkeys(sorted(own | names.of_kind(level, self.visibility)), level)
        return found

    def only_unit(self) -> str:
        """Return the unit that the reader heads, if it has all that they see."""
        if self.visibility.groups is not None:
            for code in (each for each in self.units if each in self.headed):
                groups = self._organization.groups_in({code}, timezone.localdate())
                is_top = all(code in self._organization.paths[each] for each in self.headed)
                if is_top and self.visibility.groups <= groups:
                    return code
        return ""

    def visibility_in(self, unit: str) -> Visibility:
        """Return the visibility for a query that is filtered to this unit, if one is given."""
        return Visibility(None) if unit and self._heads(unit) else self.visibility

    def subject(self, unit: str) -> str:
        is_whole = not self.visibility_in(unit).is_limited
        if not unit:
            return "The whole site" if is_whole else "Your groups"
        name = self._names.beside(self.units[unit], unit)
        return name if is_whole else f"Your groups in {name}"

    def _heads(self, unit: str) -> bool:
        return not self.headed.isdisjoint(self._organization.paths[unit])
