"""The admin of clusters and aliases. They decide whose usage is whose, and so can change a bill."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest

from accounting.admin.rules import stranded
from accounting.admin.rules.base import ConfirmingAdmin, Unconfirmed
from accounting.billing.changes.effects import effect_of_next_load
from accounting.billing.models import Funding, GroupRename
from accounting.common.locks import all_clusters_locked
from accounting.operating.cluster_deletion import ClusterDeletionAdmin
from accounting.people import renaming
from accounting.usage.known_names import KnownNames, nearest
from accounting.usage.models import GroupAlias
from scheduler.admin import ClusterAdmin
from scheduler.models import Cluster


@admin.register(GroupAlias)
class GroupAliasAdmin(admin.ModelAdmin[GroupAlias]):
    list_display = ["name", "group", "cluster", "first_date", "last_date"]
    list_filter = ["cluster"]
    list_select_related = ["cluster"]
    search_fields = ["name", "group"]


# Their own layers register them plainly, as those know nothing of billing.
admin.site.unregister([Cluster, GroupAlias])


class RegroupingAdmin(ConfirmingAdmin):
    """Also lists the records that a change leaves behind."""

    def regrouping_warnings(
        self, request: HttpRequest, obj: Any, *, before: set[str], after: set[str]
    ) -> list[str]:
        """`before` and `after` are the groups that have jobs. `obj` is None for a deletion."""
        return stranded.warnings(request, before - after)

    def confirm(self, request: HttpRequest, change: Callable[[], object], saved: Any = None) -> None:
        with transaction.atomic():
            change()
            after = KnownNames().groups()
            transaction.set_rollback(True)
        warnings = self.regrouping_warnings(request, saved, before=KnownNames().groups(), after=after)
        try:
            super().confirm(request, change, saved)
        except Unconfirmed as question:
            question.warnings += warnings
            raise
        for warning in warnings:
            self.message_user(request, warning, messages.WARNING)


@admin.register(GroupAlias)
class ConfirmingAliasAdmin(RegroupingAdmin, GroupAliasAdmin):
    def regrouping_warnings(
        self, request: HttpRequest, obj: GroupAlias | None, *, before: set[str], after: set[str]
    ) -> list[str]:
        if obj is None or obj.name == obj.group:
            return super().regrouping_warnings(request, obj, before=before, after=after)
        # An alias for some days or one cluster takes only part of the name's usage away.
        warnings = stranded.warnings(request, (before - after) | {obj.name})
        known = before | set(Funding.objects.values_list("group", flat=True))
        if obj.group not in known and (offer := nearest(obj.group, known - {obj.name})):
            warnings.append(f"{obj.group!r} is a new group.{offer}")
        return warnings


@admin.register(Cluster)
class ConfirmingClusterAdmin(ClusterDeletionAdmin, RegroupingAdmin, ClusterAdmin):
    def may_move_money(self, obj: Cluster) -> bool:
        stored = Cluster.objects.filter(pk=obj.pk).first()
        return stored is not None and (stored.group_field != obj.group_field or bool(self.later_effects(obj)))

    def later_effects(self, obj: Cluster) -> list[str]:
        return effect_of_next_load(before=Cluster.objects.get(pk=obj.pk), after=obj)


@admin.register(GroupRename)
class GroupRenameAdmin(ConfirmingAdmin):
    list_display = ["old_name", "new_name", "renamed_at"]
    search_fields = ["old_name", "new_name"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        with (
            all_clusters_locked()
            if request.method == "POST" and self.has_add_permission(request)
            else nullcontext()
        ):
            return super().add_view(request, *args, **kwargs)

    def also_change(self, obj: GroupRename, form: Any) -> None:
        renaming.carry(obj)
