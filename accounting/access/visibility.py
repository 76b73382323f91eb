"""The one rule for whose usage a user sees. Permissions say what kind of thing; this says whose."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import QuerySet
from django.utils import timezone

from accounting.access.models import GroupLeader, UnitHead
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.organization import Organization
from accounting.usage.groups.renames import Renames
from accounting.usage.reports.query import UsageQuery

LEADER_ROLE = "Group leader"
SEE_ALL_GROUPS = "accounting.see_all_groups"
# Of the ready roles, only that of a leader has this.
ACT_FOR_GROUP = "accounting.add_grouprequest"
VIEW_REPORTS = "accounting.view_dailyusage"
AnyUser = User | AnonymousUser
Rows = TypeVar("Rows", bound=QuerySet[Any])


@dataclass(frozen=True)
class Visibility:
    groups: frozenset[str] | None  # None means all

    @classmethod
    def of(cls, user: AnyUser) -> "Visibility":
        if not user.is_active:
            return cls(frozenset())
        # Kept on the user as Django keeps permissions, so that a page asks once.
        keeper: Any = user
        if not hasattr(user, "_visibility"):
            keeper._visibility = cls(None if user.has_perm(SEE_ALL_GROUPS) else _led_by(user))
        return keeper._visibility

    @property
    def is_limited(self) -> bool:
        return self.groups is not None

    def allows(self, group: str) -> bool:
        return self.groups is None or group in self.groups

    def usage(self, query: UsageQuery) -> UsageQuery:
        query = replace(query.following(Renames(self.groups)), is_bounded=True)
        if self.groups is None:
            return query
        wanted = self.groups.intersection(query.filters.get("group", self.groups))
        # Hints name the queues and days that anybody used.
        return replace(query, filters={**query.filters, "group": wanted}, with_hints=False)

    def runs(self, runs: Rows) -> Rows:
        if self.groups is None:
            return runs
        return runs.filter(Grouping.load().runs_of(self.groups, zone=timezone.get_default_timezone()))

    def by_group(self, rows: Rows) -> Rows:
        """Keep the visible ones among budgets, statement lines or other rows with a `group`."""
        return rows if self.groups is None else rows.filter(group__in=self.groups)


def acts_for(user: AnyUser) -> frozenset[str]:
    """Return the groups of which a user is a leader or a deputy. The head of a unit only looks."""
    return frozenset(GroupLeader.in_effect().filter(user=user.pk).values_list("group", flat=True))


def manages(user: AnyUser) -> frozenset[str]:
    """Return the groups that a user acts for, or none while they lack the role of a leader."""
    return acts_for(user) if user.has_perm(ACT_FOR_GROUP) else frozenset()


def _led_by(user: AnyUser) -> frozenset[str]:
    led = acts_for(user)
    if units := set(UnitHead.objects.filter(user=user.pk).values_list("unit__code", flat=True)):
        led |= Organization().groups_in(units, timezone.localdate())
    return led
