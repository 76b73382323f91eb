"""Requests for an allocation, for more of one, and for storage."""

from django.core.exceptions import ValidationError
from django.utils import timezone

from accounting.billing.currency import site_currency
from accounting.billing.models import Allocation, GroupRequest, StorageAllocation
from accounting.billing.models.allocations import unit_name
from accounting.billing.pricing.pots import spans
from accounting.billing.requests.base import Asking, Granted, Terms, stored
from accounting.common.periods import DAY, Period, end_after
from accounting.common.tables import grouped
from accounting.storage import sizes

NOT_THEIRS = "The group has no such allocation, or it has ended."
_SCOPE = ("unit", "cluster", "queue", "qos")


def open_to(group: str) -> list[Allocation]:
    """Return the group's allocations that have not ended, and so can be added to."""
    running = Allocation.objects.exclude(last_date__lt=timezone.localdate()).select_related("cluster")
    return [each for each in running.filter(group__in=[group, ""]) if each.is_for(group)]


def amount_and_scope(row: Allocation) -> str:
    """Describe an allocation without its holder, whose patterns may name other groups."""
    named = (("on", row.cluster), ("in queue", row.queue), ("with QOS", row.qos))
    scope = "".join(f" {word} {name}" for word, name in named if name)
    renewal = f" every {row.every}" if row.every else ""
    return f"{grouped(row.amount)} {unit_name(row.unit, site_currency())}{renewal}{scope}, {_days(row)}"


def _days(row: Allocation | StorageAllocation) -> str:
    return f"from {row.first_date}" + (f" to {row.last_date}" if row.last_date else " with no end")


class ForAllocation(Asking):
    """More of an allocation is a new one beside it, so it changes no earlier day, renewal or other group."""

    kind, title = GroupRequest.Kind.ALLOCATION, "Ask for an allocation"
    fields, required = ("allocation", "amount", *_SCOPE, "first_date", "last_date"), ("amount",)
    terms = ("amount", "first_date", "last_date")
    models = (Allocation,)

    def complete(self, request: GroupRequest) -> None:
        request.first_date = day = request.first_date or timezone.localdate()
        if more := request.allocation:
            if more not in open_to(request.group):
                raise ValidationError({"allocation": NOT_THEIRS})
            for name in _SCOPE:
                if getattr(request, name) and getattr(request, name) != getattr(more, name):
                    raise ValidationError({name: "Leave this empty: it is that of the allocation."})
                setattr(request, name, getattr(more, name))
            day = max(day, more.first_date)
            span = next(spans(more, Period(day, day + DAY)), None)  # type: ignore[arg-type]
            if not span:
                raise ValidationError({"first_date": f"That allocation ends on {more.last_date}."})
            request.first_date = day
            if not request.last_date and span.end_date != end_after(None):
                request.last_date = span.last_date
        elif not request.unit:
            raise ValidationError({"unit": "Give the unit, or the allocation that you want more of."})
        self._row(request, vars(request)).clean()

    def describe(self, request: GroupRequest) -> str:
        more = f", on top of allocation {request.allocation_id}" if request.allocation_id else ""
        return amount_and_scope(self._row(request, vars(request))) + more

    def grant(self, request: GroupRequest, terms: Terms) -> Granted:
        row = self._row(request, terms)
        if more := request.allocation:
            row.covers, row.factors, row.priority = more.covers, more.factors, more.priority
        warnings = stored(row)
        if row.last_date and row.last_date < timezone.localdate():
            warnings.append(f"It ended on {row.last_date}, so it pays for no new jobs.")
        return Granted(amount_and_scope(row), warnings)

    def _row(self, request: GroupRequest, terms: Terms) -> Allocation:
        given = {name: getattr(request, name) for name in _SCOPE} | {name: terms[name] for name in self.terms}
        # A leader's own words are not for the statements of the group's payers.
        return Allocation(group=request.group, reason=str(request), **given)


class ForStorage(Asking):
    kind, title = GroupRequest.Kind.STORAGE, "Ask for storage"
    fields, required = ("size", "filesystem", "first_date", "last_date"), ("size",)
    terms = ("size", "first_date", "last_date", "fee", "per")
    models = (StorageAllocation,)

    def complete(self, request: GroupRequest) -> None:
        request.first_date = request.first_date or timezone.localdate()
        self._row(request, vars(request)).clean()

    def describe(self, request: GroupRequest) -> str:
        return self._text(self._row(request, vars(request)))

    def grant(self, request: GroupRequest, terms: Terms) -> Granted:
        warnings = stored(row := self._row(request, terms))
        fee = f"at {grouped(row.fee)} {site_currency()} a {row.per}" if row.fee else "free of charge"
        quota = "This changes what is billed. Raise the file system's own quota too, if it is in the way."
        return Granted(f"{self._text(row)}, {fee}", [*warnings, quota])

    def _row(self, request: GroupRequest, terms: Terms) -> StorageAllocation:
        given = {name: terms[name] for name in self.terms if terms.get(name) is not None}
        return StorageAllocation(
            group=request.group, filesystem=request.filesystem, reason=str(request), **given
        )

    def _text(self, row: StorageAllocation) -> str:
        return f"{sizes.spelt(row.size)} on {row.filesystem or 'each file system'}, {_days(row)}"
