"""What all the tabs of a group's page have in common: whose page it is, its heading and its tabs."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.admin.base import followed, link, may_view, page
from accounting.billing.budgets.payers import Paying, who_pays
from accounting.billing.charges.usage import members
from accounting.billing.models import Allocation, Budget, Funding, StatementLine
from accounting.billing.pricing.present import Present
from accounting.billing.rules.snapshots import Rules
from accounting.reporting import names
from accounting.reporting.storage.loaded import LoadedStorage
from accounting.reporting.summaries import GroupSummary
from accounting.usage.groups.organization import LEVELS, FullNames, Organization
from accounting.usage.models import GroupAlias


@dataclass
class Frame:
    """The group that a request asks for, if its user may see it."""

    request: HttpRequest
    name: str
    now: datetime

    @classmethod
    def by(cls, request: HttpRequest) -> "Frame":
        name = request.GET.get("name", "")
        name = followed(request, name) or name
        if not names.is_group(name, Visibility.of(request.user)):
            raise Http404
        return cls(request, name, timezone.now())

    @property
    def today(self) -> date:
        return timezone.localdate(self.now)

    @cached_property
    def present(self) -> Present:
        return Present()

    @property
    def rules(self) -> Rules:
        return self.present.rules

    @cached_property
    def summary(self) -> GroupSummary:
        return GroupSummary(self.name, Visibility.of(self.request.user), now=self.now)

    @cached_property
    def storage(self) -> LoadedStorage:
        return LoadedStorage()

    @cached_property
    def has_jobs(self) -> bool:
        return bool(members(self.rules, [self.name]))

    @cached_property
    def has_allocations(self) -> bool:
        return may_view(self.request, Allocation) and any(a.is_for(self.name) for a in self.rules.allocations)

    @cached_property
    def has_budgets(self) -> bool:
        return may_view(self.request, Budget) and Budget.objects.filter(group=self.name).exists()

    @property
    def sees_bills(self) -> bool:
        return may_view(self.request, StatementLine)

    @property
    def sees_payers(self) -> bool:
        return self.sees_bills or may_view(self.request, Funding)

    @cached_property
    def paying(self) -> list[Paying]:
        """Return who pays for the group from today on, if the user may see that."""
        return who_pays(self.rules, self.name, today=self.today) if self.sees_payers else []

    @cached_property
    def has_storage(self) -> bool:
        spaces = self.rules.storage_allocations
        return any(each.is_for(self.name) for each in spaces) or bool(self.storage.known_to([self.name]))

    def tab(self, key: str) -> str:
        if key == "change":
            return link("bill-change", name=self.name)
        return link("group", name=self.name, **({} if key == "overview" else {"tab": key}))

    def page(self, tab: str, /, **context: Any) -> HttpResponse:
        return page(
            self.request,
            f"accounting/group/{tab}",
            title=f"Group {FullNames([self.name]).beside('group', self.name)}",
            name=self.name,
            place=self._place(),
            joined=self._joined(),
            tabs=[
                (label, self.tab(key), key == tab) for key, label, has in self._tabs() if has or key == tab
            ],
            **context,
        )

    def _tabs(self) -> list[tuple[str, str, bool]]:
        """Return each tab's key and label, and whether it has anything for this user."""
        is_charged = self.has_jobs or self.has_storage or self.name in self.rules.groups
        return [
            ("overview", "Overview", True),
            ("allocations", "Allocations and budgets", self.has_allocations or self.has_budgets),
            ("bills", "Bills and payers", self.sees_payers),
            ("change", "Why the bill changed", self.sees_bills and is_charged),
            ("usage", "Usage", self.has_jobs),
            ("runs", "Runs", self.has_jobs),
            ("storage", "Storage", self.has_storage),
            ("names", "Names", may_view(self.request, GroupAlias)),
        ]

    def _place(self) -> list[tuple[str, str]]:
        """Return the group's units from the top down, each with its link."""
        path = Organization().path(self.name, self.today)
        full = FullNames()
        return [
            (full.beside(level, code), link("explorer", by="group", **{level: code}))
            for level, code in zip(LEVELS, path, strict=False)
        ]

    def _joined(self) -> list[tuple[GroupAlias, str | None]]:
        """Return the aliases that book this name to other groups, with the links that the user may follow."""
        visibility, others = Visibility.of(self.request.user), GroupAlias.objects.exclude(group=self.name)
        return [
            (alias, link("group", name=alias.group) if visibility.allows(alias.group) else None)
            for alias in others.filter(name=self.name).select_related("cluster")
        ]
