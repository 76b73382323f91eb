"""Admin classes that keep who changed what, and that ask before a change moves closed months."""

import copy
import hashlib
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict

from accounting.billing.admin.pages import PagesAdmin, shown
from accounting.billing.effects import effect_on_closed_months
from accounting.usage.tables import Table, as_csv
from scheduler.web.admin import HistoryAdmin
from scheduler.web.api import MAX_PAGE_SIZE

_CONFIRMED = "_confirmed_effect"


class Unconfirmed(Exception):
    def __init__(self, effect: Table) -> None:
        self.effect = effect
        self.fingerprint = hashlib.sha256(as_csv(effect).encode()).hexdigest()


def require_confirmation(request: HttpRequest, change: Callable[[], object]) -> None:
    """Raises `Unconfirmed` unless the change moves nothing, or the user has accepted this very effect."""
    question = Unconfirmed(effect_on_closed_months(change))
    if question.effect.rows and request.POST.get(_CONFIRMED) != question.fingerprint:
        raise question


class AuditedAdmin(PagesAdmin, HistoryAdmin):
    """Keeps who changed what, and when."""


class ConfirmingAdmin(AuditedAdmin):
    """Each write is tried on a copy first. `Unconfirmed` then undoes the request, log entry and all."""

    def may_move_money(self, obj: Any) -> bool:
        return True

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if self.may_move_money(obj):
            require_confirmation(request, lambda: copy.copy(obj).save())
        super().save_model(request, obj, form, change)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        require_confirmation(request, lambda: copy.copy(obj).delete())
        super().delete_model(request, obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        require_confirmation(request, lambda: queryset.all().delete())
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
        return self.page(
            request,
            "confirm",
            title="This change moves closed months",
            table=shown(Table(effect.title, effect.columns, effect.rows[:MAX_PAGE_SIZE])),
            left_out=max(len(effect.rows) - MAX_PAGE_SIZE, 0),
            fields=[(name, value) for name, values in again.lists() for value in values],
        )
