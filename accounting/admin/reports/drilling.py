"""Where a click on a name leads: from a cluster or down the organization to group to user to runs."""

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from accounting.access.visibility import AnyUser
from accounting.admin.runs.listing import SelectionFilter
from accounting.common.periods import Period
from accounting.reporting.selection import Selection, period_parameters
from accounting.usage.groups.organization import LEVELS
from accounting.usage.models import OrgUnit
from accounting.usage.reports.columns import DIMENSIONS, PERIOD
from accounting.usage.reports.query import Row
from scheduler.models import Cluster


class Drill:
    def __init__(self, *, selection: Selection, user: AnyUser) -> None:
        self._selection = selection
        self._list = (
            reverse("admin:accounting_run_changelist") if user.has_perm("accounting.view_run") else None
        )
        self.clusters = dict(Cluster.objects.values_list("name", "pk"))
        self._periods: dict[str, Period] = {}

    def into(self, row: Row) -> str | None:
        """Return the address that a row's name leads to. A row with a period also narrows the time."""
        selection = self._selection
        if PERIOD.key in row:
            if row[PERIOD.key] is None:
                return None
            interval = selection.query.interval
            if not self._periods:
                self._periods = {interval.label(p.first_date): p for p in selection.period.split(interval)}
            selection = selection.during(self._periods[row[PERIOD.key]])
        name = {selection.by: [row[selection.by]]}
        filters = {**selection.query.filters, **name}
        if len(filters.get("user", ())) == 1:
            return self.runs(filters, selection.period)
        below = "user" if len(filters.get("group", ())) == 1 else self._below(selection.by, row[selection.by])
        changes: dict[str, Any] = {**name, "by": below}
        if PERIOD.key in row and selection.view == "series":
            changes["view"] = "ranking"
        return selection.address(**changes)

    def _below(self, dimension: str, code: str) -> str:
        """Return the next level for a unit that has others below it, and else the groups."""
        following = dict(pairwise(LEVELS)).get(dimension)
        return following if following and code in self._parents else "group"

    @cached_property
    def _parents(self) -> set[str]:
        return set(OrgUnit.objects.values_list("parent__code", flat=True))

    def runs(self, filters: Mapping[str, Collection[str]], period: Period) -> str | None:
        parameters: dict[str, object] = {**period_parameters(period)}
        for name, names in filters.items():
            if name == "cluster":
                parameters["cluster__id__exact"] = sorted(self.clusters[cluster] for cluster in names)
            elif name == "outcome":
                parameters["outcome__exact"] = sorted(names)
            elif name in SelectionFilter.boxes:
                parameters[name] = sorted(names)
        return self._list and f"{self._list}?{urlencode(parameters, doseq=True)}"

    def lost_filters(self) -> list[str]:
        """Return the labels of the chosen filters that the list of runs doesn't have."""
        kept = {"cluster", "outcome", *SelectionFilter.boxes}
        return [DIMENSIONS[name] for name in self._selection.query.filters if name not in kept]
