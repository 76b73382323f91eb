"""Admin classes that keep who changed what, and that ask before a change moves closed months."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict

from accounting.admin.base import PagesAdmin
from accounting.admin.tables import shown
from accounting.billing.changes.checks import warnings_for
from accounting.billing.changes.effects import REASON_LENGTH, effect_on_closed_months
from accounting.common.tables import Table, as_csv
from scheduler.web.admin import HistoryAdmin
from scheduler.web.api import MAX_PAGE_SIZE

_CONFIRMED = "_confirmed_effect"


class Unconfirmed(Exception):
    def __init__(self, effect: Table, later: Sequence[str] = ()) -> None:
        self.effect, self.later = effect, later
        self.warnings: list[str] = []
        self.fingerprint = hashlib.sha256("".join([as_csv(effect), *later]).encode()).hexdigest()


def require_confirmation(
    request: HttpRequest, change: Callable[[], object], *, later: Sequence[str] = ()
) -> None:
    """Raises `Unconfirmed` unless the change moves nothing, or the user has accepted this very effect.

    `later` describes effects that have no figure yet.
    """
    question = Unconfirmed(effect_on_closed_months(change), later)
    if (question.effect.rows or later) and request.POST.get(_CONFIRMED) != question.fingerprint:
        raise question


def given_reason(request: HttpRequest) -> str:
    """What staff typed on the confirming page."""
    return request.POST.get("_reason", "").replace("\0", "").strip()[:REASON_LENGTH]


class AuditedAdmin(PagesAdmin, HistoryAdmin):
    """Keeps who changed what, and when."""

    def warnings(self, request: HttpRequest, obj: Any) -> list[str]:
        return warnings_for(obj)


class ConfirmingAdmin(AuditedAdmin):
    """Each write is tried on a copy first. `Unconfirmed` then undoes the request, log entry and all."""

    def may_move_money(self, obj: Any) -> bool:
        return True

    def later_effects(self, obj: Any) -> list[str]:
        """What saving the row will do to closed months afterwards, which no trial can show."""
        return []

    def confirm(self, request: HttpRequest, change: Callable[[], object], saved: Any = None) -> None:
        """`saved` is the row that the change saves, or None for a deletion."""
        try:
            require_confirmation(request, change, later=self.later_effects(saved) if saved else ())
        except Unconfirmed as question:
            question.warnings += self.warnings(request, saved) if saved else ()
            raise

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if self.may_move_money(obj):
            self.confirm(request, lambda: self._try(copy.copy(obj), form), obj)
        obj._change_reason = given_reason(request) or getattr(obj, "_change_reason", None)
        super().save_model(request, obj, form, change)
        self.also_change(obj, form)

    def also_change(self, obj: Any, form: Any) -> None:
        """Whatever else the form asks for, once its row is saved."""

    def _try(self, obj: Any, form: Any) -> None:
        obj.save()
        self.also_change(obj, form)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.confirm(request, lambda: copy.copy(obj).delete())
        obj._change_reason = given_reason(request) or None
        super().delete_model(request, obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.confirm(request, lambda: queryset.all().delete())
        super().delete_queryset(request, queryset)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._asking(super().changeform_view, request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._asking(super().delete_view, request, *args, **kwargs)

    def history_form_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._asking(super().history_form_view, request, *args, **kwargs)

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return self._asking(super().response_action, request, *args, **kwargs)

    def _asking(self, view: Callable[..., Any], request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        try:
            with transaction.atomic():
                return view(request, *args, **kwargs)
        except Unconfirmed as question:
            return self.ask(request, question, request.POST)

    def ask(self, request: HttpRequest, question: Unconfirmed, data: QueryDict) -> HttpResponse:
        """Its button posts `data` to the same address again."""
        again, effect = data.copy(), question.effect
        again[_CONFIRMED] = question.fingerprint
        again.pop("csrfmiddlewaretoken", None)
        again.pop("_reason", None)
        return self.page(
            request,
            "confirm",
            title=f"This change {'moves' if effect.rows else 'can move'} closed months",
            reason_length=self.opts.model_name in ("rate", "funding", "groupalias", "weight")
            and REASON_LENGTH,
            notes=[*question.later, *question.warnings],
            table=shown(effect, limit=MAX_PAGE_SIZE),
            fields=[(name, value) for name, values in again.lists() for value in values],
        )
