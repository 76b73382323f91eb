"""What a report page's address asks for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date

from django.core.exceptions import ValidationError
from django.http import QueryDict

from accounting.access.visibility import Visibility
from accounting.common.periods import DAY, Interval, Period, fiscal_year, months_later, parse_date
from accounting.reporting import names
from accounting.usage.filters import UsageFilterSet, without_blanks
from accounting.usage.groups.organization import NAMED, FullNames
from accounting.usage.models import Utilization
from accounting.usage.reports.columns import CORE_SECONDS, MEASURES, Measure, dimension_labels
from accounting.usage.reports.query import UsageQuery
from scheduler.filters import error_texts

TIME = ("period", "from", "to")
VIEWS = {"series": "Time series", "ranking": "Ranking", "table": "Table"}
COMPARISONS = {"previous": "The period before", "year": "A year earlier"}
_EARLIEST = date(1000, 1, 1)  # MySQL has no earlier date


@dataclass(frozen=True)
class Selection:
    parameters: QueryDict  # as given, without blanks and the format
    query: UsageQuery
    period: Period
    measure: Measure
    view: str
    format: str
    compare: str = ""  # one of `COMPARISONS`, a period, or FIRST..LAST

    @property
    def compared(self) -> Period:
        return _compared(self.compare, self.period)

    def description(self, visibility: Visibility) -> str:
        """Describe the dates and filters.

        Anyone can type a login, so only those that the user may know of get their full name.
        """
        labels, full, filters = dimension_labels(), FullNames(), []
        for name, values in self.query.filters.items():
            known = names.of_kind(name, visibility) if name in NAMED else ()
            texts = (full.beside(name, each) if each in known else each for each in sorted(values))
            filters.append(f"{labels[name]}: {', '.join(texts)}")
        return "; ".join([f"{self.period.first_date} to {self.period.last_date}", *filters])

    @property
    def by(self) -> str:
        return self.query.by[0]

    def address(self, *, without: Collection[str] = (), **changes: str | list[str]) -> str:
        """Return the query string with other values; a list gives several."""
        parameters = self.parameters.copy()
        for name in without:
            parameters.pop(name, None)
        for name, value in changes.items():
            parameters.setlist(name, value if isinstance(value, list) else [value])
        return f"?{parameters.urlencode()}"

    def during(self, period: Period) -> "Selection":
        parameters = QueryDict(self.address(without=TIME, **period_parameters(period))[1:])
        return replace(self, parameters=parameters, query=self.query.during(period), period=period)


def parse(
    data: QueryDict,
    *,
    today: date,
    known: Collection[str] | None = None,
    formats: Collection[str] = (),
    kind: type[UsageFilterSet] = UsageFilterSet,
) -> Selection:
    """Read a page's parameters, or raise `ValidationError`. `known` narrows them for a simpler page."""
    parameters = without_blanks(data)
    formats_asked = parameters.pop("format", None) or []
    rest = parameters.copy()
    views = rest.pop("view", None) or ["series"]
    compare = (rest.pop("compare", None) or [""])[-1].strip()
    if known and "sort" in known:
        rest.pop("sort", None)
    filterset = kind(rest, Utilization.objects.none())
    errors = error_texts(filterset.errors)
    if known:
        errors += (f"{name}: This page has no such parameter." for name in parameters if name not in known)
    for name, values, choices in (("view", views, VIEWS), ("format", formats_asked, formats)):
        if values[1:] or not set(values) <= set(choices):
            errors.append(f"{name}: Give one of: {', '.join(choices)}.")
    if errors:
        raise ValidationError(errors)
    query = filterset.query()
    for name, chosen in (("by", query.by), ("measure", query.measures)):
        if len(chosen) > 1:
            raise ValidationError(f"{name}: Give only one.")
    usual = months_later(today, 1 if kind.shows_this_month else 0)
    end = query.end_date or (max(today, query.first_date) + DAY if query.first_date else usual)
    period = Period(query.first_date or months_later(end, -12), end)
    try:
        _compared(compare, period)
    except ValueError as error:
        reason = "compare: Give previous, year, a period such as 2025-Q1, or two days as FIRST..LAST."
        raise ValidationError(reason) from error
    measure = MEASURES[query.measures[0]] if query.measures else CORE_SECONDS
    format = "".join(formats_asked)
    return Selection(parameters, query.during(period), period, measure, views[0], format, compare)


def _compared(text: str, period: Period) -> Period:
    if text in ("", "previous"):
        return previous(period)
    if text == "year":
        return period.a_year_earlier()
    if ".." not in text:
        return Period.parse(text)
    first, last = map(parse_date, text.split(".."))
    if last < first:
        raise ValueError(text)
    return Period(first, last + DAY)


def previous(period: Period) -> Period:
    """Return as many whole months before the period, or else as many days."""
    first, end = period.first_date, period.end_date
    if end - first > first - _EARLIEST:
        return Period(_EARLIEST, first)
    if first.day == end.day == 1:
        return Period(months_later(first, (first.year - end.year) * 12 + first.month - end.month), first)
    return Period(first - (end - first), first)


def period_parameters(period: Period) -> dict[str, str]:
    for interval in (Interval.MONTH, Interval.QUARTER, Interval.YEAR):
        if interval.around(period.first_date) == period:
            return {"period": interval.label(period.first_date)}
    return {"from": period.first_date.isoformat(), "to": period.last_date.isoformat()}


def quick_periods(today: date) -> dict[str, Period]:
    return {
        "This month": Interval.MONTH.around(today),
        "Last month": just_ended(Interval.MONTH, today),
        "Last quarter": just_ended(Interval.QUARTER, today),
        "Last 12 months": Period(months_later(today, -12), today.replace(day=1)),
        "Fiscal year": fiscal_year(today),
    }


def just_ended(interval: Interval, today: date) -> Period:
    return interval.around(interval.around(today).first_date - DAY)
