"""The admin of any kind of rule. It applies each change, and asks first if that moves closed months."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeVar

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import models, transaction
from django.db.models import Model, QuerySet
from django.forms import DecimalField, ModelForm
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from simple_history.admin import SimpleHistoryAdmin

from accounting.access.visibility import Visibility
from accounting.admin.base import PagesAdmin, address, followed
from accounting.admin.tables import shown
from accounting.billing.changes import applying
from accounting.billing.changes.applying import (
    Change,
    Doubtful,
    Outcome,
    Unconfirmed,
    deleting,
    lock_for,
    saving,
)
from accounting.billing.rules.kinds import KINDS, Action, Kind, kind_of
from accounting.billing.rules.reasons import REASON_LENGTH
from accounting.common.tables import plain
from accounting.usage.groups.renames import Renames
from scheduler.filters import MAX_PAGE_SIZE

T = TypeVar("T")
_CONFIRMED, _REASON, _FORCE = "_confirmed_effect", "_reason", "_force"
_WARNINGS_SHOWN = 10


class Number(DecimalField):
    """A number without the zeros that fill its column, since 150.000 can be read as thousands."""

    def prepare_value(self, value: Any) -> Any:
        return plain(value) if isinstance(value, Decimal) else value


class _FollowingForm(ModelForm[Any]):
    """The form of a rule that names a group. The row is checked under today's name of that group."""

    typed: Mapping[str, str] = {}

    def clean(self) -> Any:
        if (group := kind_of(type(self.instance)).group) and group.name in self.cleaned_data:
            self.typed = {group.name: self.cleaned_data[group.name]}
            self.cleaned_data[group.name] = group.today(self.cleaned_data, Renames())
        return super().clean()


class RuleAdmin(PagesAdmin, SimpleHistoryAdmin):
    """The pages of one kind of rule. A question undoes the whole request, log entry and all."""

    formfield_overrides = {models.DecimalField: {"form_class": Number}}

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.model)

    def get_list_select_related(self, request: HttpRequest) -> list[str]:
        return [each.name for each in self.opts.fields if each.is_relation]

    def has_module_permission(self, request: HttpRequest) -> bool:
        """Leave the menu to the kind's own permissions, which may be those of another app."""
        return True

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.kind.permits(request.user, "view") or self.kind.permits(request.user, "change")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self._allows(request, "add")

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self._allows(request, "change", obj)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self._allows(request, "delete", obj)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        return type(form.__name__, (_FollowingForm, form), {}) if self.kind.group else form

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        found, repeats = super().get_search_results(request, queryset, search_term)
        if self.kind.group and (today := followed(request, search_term.strip())):
            found |= queryset.filter(**{self.kind.group.name: today})
        return found, repeats

    def save_model(self, request: HttpRequest, obj: Any, form: ModelForm[Any], change: bool) -> None:
        if isinstance(form, _FollowingForm):
            # The change follows the name itself, and says so.
            vars(obj).update(form.typed)
        self.apply(request, saving(obj, is_checked=True, first=lambda row: self.also_change(row, form)))

    def also_change(self, obj: Any, form: ModelForm[Any]) -> None:
        """Do whatever else the form asks for, before its row is saved."""

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, self.model._default_manager.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.apply(request, deleting(queryset))

    def apply(self, request: HttpRequest, change: Change[T]) -> T:
        """Apply a change with what the user gave on the confirming page, and show its warnings."""
        if Visibility.of(request.user).is_limited:
            # Doubts and warnings can name other groups. Finance finds the doubts among the forced changes.
            return applying.apply(change, user=request.user, force=True).result
        reason = request.POST.get(_REASON, "").replace("\0", "").strip()[:REASON_LENGTH]
        accepted = request.POST.get(_CONFIRMED, "")
        outcome = applying.apply(
            change, user=request.user, reason=reason, accepted=accepted, force=_FORCE in request.POST
        )
        for warning in _warnings(outcome):
            self.message_user(request, warning, messages.WARNING)
        return outcome.result

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self.asking(super().changeform_view, request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self.asking(super().delete_view, request, *args, **kwargs)

    def history_form_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        if request.method == "POST":
            # The library lets anyone revert who may view. Reverting a deleted row adds it again.
            stored = self.get_object(request, object_id)
            may_change = self.has_change_permission(request, stored)
            if not (may_change and (stored or self.has_add_permission(request))):
                raise PermissionDenied
        return self.asking(super().history_form_view, request, object_id, *args, **kwargs)

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self.asking(super().response_action, request, *args, **kwargs)

    def ask(self, request: HttpRequest, outcome: Outcome[Any], data: QueryDict) -> HttpResponse:
        """Render the confirming page, whose button posts `data` to the same address again."""
        again, billing = data.copy(), self.kind.billing
        again[_CONFIRMED] = outcome.fingerprint
        again.pop("csrfmiddlewaretoken", None)
        again.pop(_REASON, None)
        again.pop(_FORCE, None)
        # A new row with a reason of its own has that printed.
        has_reason = "reason" in data and request.path.endswith("/add/")
        moves = bool(outcome.effect.rows or outcome.later)
        title = f"This change {'moves' if outcome.effect.rows else 'can move'} closed months"
        return self.page(
            request,
            "confirm",
            title="This change looks like a mistake" if outcome.doubts else title,
            moves=moves,
            doubts=_first(outcome.doubts, "reasons"),
            reason=data.get(_REASON, ""),
            reason_length=REASON_LENGTH if moves and billing and billing.cause and not has_reason else None,
            notes=[*outcome.later, *_warnings(outcome)],
            table=shown(outcome.effect, limit=MAX_PAGE_SIZE),
            fields=[(name, value) for name, values in again.lists() for value in values],
        )

    def _allows(self, request: HttpRequest, action: Action, row: Model | None = None) -> bool:
        return action in self.kind.actions and self.kind.permits(request.user, action, row)

    def asking(self, view: Callable[..., Any], request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """Call a view that may change rules, and show the confirming page if it needs that."""
        if request.method != "POST":
            return view(request, *args, **kwargs)
        may_write = any(self.kind.permits(request.user, action) for action in self.kind.actions)
        try:
            with lock_for([self.model]) if may_write else nullcontext(), transaction.atomic():
                return view(request, *args, **kwargs)
        except (Doubtful, Unconfirmed) as question:
            return self.ask(request, question.outcome, request.POST)


def register_remaining_kinds() -> None:
    """Give each kind that has no admin class of its own a list of its fields, and a form of them."""
    for kind in KINDS:
        if not admin.site.is_registered(kind.model):
            fields = [each.name for each in kind.model._meta.fields if not each.primary_key]
            searched = [kind.group.name] if kind.group else []
            admin.site.register(kind.model, RuleAdmin, list_display=fields, search_fields=searched)


def _warnings(outcome: Outcome[Any]) -> list[str]:
    stranded = (mark_safe(each.describe(_link)) for each in outcome.stranded)
    return [*stranded, *_first(outcome.warnings, "warnings")]


def _first(texts: list[str], what: str) -> list[str]:
    """Cut short what is said of a file, which can be thousands of texts."""
    more = len(texts[_WARNINGS_SHOWN:])
    return texts[:_WARNINGS_SHOWN] + ([f"There are {more:,} more {what}."] if more else [])


def _link(row: Model) -> str:
    return format_html('<a href="{}">{}</a>', address(str(row._meta.model_name), row.pk), row)
