"""What all admin classes share: bounds on dates and numbers, a time's zone, and plain titles."""

from typing import Any

from django import forms
from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import HttpRequest
from django.utils.text import capfirst
from rangefilter.filters import DateRangeFilter

from scheduler.filters import LARGEST, check_year


def _bound(field: forms.Field | None) -> None:
    if isinstance(field, forms.DateField | forms.DateTimeField | forms.SplitDateTimeField):
        field.validators.append(check_year)
    elif type(field) is forms.IntegerField:
        field.validators += [MinValueValidator(-LARGEST), MaxValueValidator(LARGEST)]


class _DateRangeFilter(DateRangeFilter):
    def get_form(self, request: HttpRequest) -> forms.BaseForm:
        form = super().get_form(request)
        for field in form.fields.values():
            _bound(field)
            field.widget.attrs["aria-label"] = field.widget.attrs.get("placeholder", "")
        return form


class _Bounded:
    def formfield_for_dbfield(self, *args: Any, **kwargs: Any) -> forms.Field | None:
        _bound(field := super().formfield_for_dbfield(*args, **kwargs))  # type: ignore[misc]
        if isinstance(field, forms.DateTimeField | forms.SplitDateTimeField):
            field.help_text = f"In {settings.TIME_ZONE}. {field.help_text}".strip()
        return field

    def changelist_view(self: Any, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().changelist_view(request, extra_context)  # type: ignore[misc]
        context = getattr(response, "context_data", None) or {}
        if "cl" in context and not context["cl"].is_popup:
            context["title"] = capfirst(self.opts.verbose_name_plural)
        return response

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        return [
            (one[0], _DateRangeFilter) if isinstance(one, tuple) and one[1] is DateRangeFilter else one
            for one in super().get_list_filter(request)  # type: ignore[misc]
        ]


def bounded(admin_class: Any) -> Any:
    """Return a subclass of the admin class, and of its inlines, that has these bounds."""
    inlines = [bounded(inline) for inline in getattr(admin_class, "inlines", ())]
    members = {"__module__": admin_class.__module__, "inlines": inlines}
    return type(admin_class.__name__, (_Bounded, admin_class), members)
