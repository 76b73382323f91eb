"""One measure by one dimension, beside the previous period."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from accounting.access.visibility import Visibility
from accounting.pages.reports.selection import Selection, previous
from accounting.usage import tables
from accounting.usage.periods import Interval, Period
from accounting.usage.reports import chart
from accounting.usage.reports.columns import DIMENSIONS, PERIOD
from accounting.usage.reports.query import Row, UsageReport, usage_report
from accounting.usage.shapes import SHAPES
from accounting.usage.tables import Column, Table

_RANKED_IN_A_PICTURE = 25


class Change(Column):
    def show(self, value: Any) -> str:
        return f"{'+' if value and value > 0 else ''}{super().show(value)}"


class Exploration:
    """Each report is read when it is first needed."""

    def __init__(self, *, selection: Selection, visibility: Visibility, now: datetime) -> None:
        self.selection, self._now = selection, now
        self._query = visibility.usage(selection.query)
        self.before = previous(selection.period)
        measure = self.measure = selection.measure
        self._name = Column(selection.by, DIMENSIONS[selection.by])
        self.value = Column(measure.key, chart.heading(measure), measure.places, measure.per)
        self.comparison_columns = [
            self.value,
            replace(self.value, key=f"previous_{measure.key}", heading="Previous period"),
            Change(f"change_{measure.key}", "Change", measure.places, measure.per),
            Change("change_percent", "Relative change %", 1),
        ]

    @cached_property
    def series(self) -> UsageReport:
        return usage_report(query=self._query, now=self._now)

    @cached_property
    def whole(self) -> UsageReport:
        return self._summed(self.selection.period)

    @cached_property
    def _whole_before(self) -> UsageReport:
        return self._summed(self.before)

    def _summed(self, period: Period) -> UsageReport:
        days: dict[str, Any] = {"first_date": period.first_date, "end_date": period.end_date}
        return usage_report(query=replace(self._query, interval=Interval.TOTAL, **days), now=self._now)

    def total(self) -> Row:
        # Without usage a cost is zero; it is unknown only where usage has no price.
        now, before = (
            report.totals[0] if report.totals and (report.rows or not self.measure.is_money) else None
            for report in (self.whole, self._whole_before)
        )
        return self._compared(now, before)

    def comparison(self) -> Table:
        """Every name of either period, the largest value first."""
        by, key = self.selection.by, self.measure.key
        now, before = ({row[by]: row for row in report.rows} for report in (self.whole, self._whole_before))
        rows = [{by: name, **self._compared(now.get(name), before.get(name))} for name in now | before]
        if by in SHAPES and self.selection.view != "ranking":
            rows.sort(key=lambda row: SHAPES[by].labels.index(row[by]))
        else:
            rows.sort(key=lambda row: (row[key] is None, -(row[key] or 0), row[by]))
        return Table("Whole period", [self._name, *self.comparison_columns], rows)

    def _compared(self, *rows: Row | None) -> Row:
        nothing = 0 if self.measure.additive or self.measure.key == "active_users" else None
        now, before = (row[self.measure.key] if row else nothing for row in rows)
        change = None if now is None or before is None else now - before
        relative = round(Decimal(change) * 100 / before, 1) if change is not None and before else None
        keys = (column.key for column in self.comparison_columns)
        return dict(zip(keys, (now, before, change, relative), strict=True))

    def by_period(self) -> Table:
        return Table("By period", [PERIOD, self._name, self.value], self.series.rows)

    def charted(self) -> Table:
        """The time series' figures, with a column for each of its colours."""
        series = dict(enumerate(chart.series_of(self.series, self.measure)))
        columns = [replace(self.value, key=str(number), heading=one.name) for number, one in series.items()]
        rows = [
            total | {str(number): one.values.get(total[PERIOD.key]) for number, one in series.items()}
            for total in self.series.totals
        ]
        return Table(self.value.heading, [PERIOD, replace(self.value, heading="All"), *columns], rows)

    def file(self, format: str) -> str | bytes | None:
        """None if there is no chart to give."""
        ranking = self.selection.view == "ranking"
        if format == "csv":
            return tables.as_csv(self.comparison() if ranking else self.by_period())
        if format == "xlsx":
            return self.xlsx()
        if not ranking:
            picture = chart.series_chart(self.series, self.measure.key, look=chart.FILE)
            return picture.svg if picture else None
        table = self.comparison()
        name, now, before = (column.key for column in table.columns[:3])
        values = [(row[name], row[now], row[before]) for row in table.rows[:_RANKED_IN_A_PICTURE]]
        return chart.ranking_chart(values, self.measure, look=chart.FILE).svg if values else None

    def xlsx(self) -> bytes:
        return tables.as_xlsx(self.comparison(), self.by_period(), self._about())

    def _about(self) -> Table:
        facts = [
            ("measure", self.value.heading),
            *([("stored values per unit", f"{self.value.per:,}")] if self.value.per > 1 else []),
            ("period", days(self.selection.period)),
            ("previous period", days(self.before)),
            ("time zone", self.whole.time_zone),
            ("basis", self._query.basis),
            *((name, ", ".join(sorted(names))) for name, names in self._query.filters.items()),
            *(("hint", hint) for hint in self.whole.hints),
        ]
        rows = [{"about": name, "value": value} for name, value in facts]
        return Table("About", [Column("about", "About"), Column("value", "Value")], rows)


def days(period: Period) -> str:
    return f"{period.first_date} to {period.last_date}"


def file_name(stem: str, period: Period, format: str) -> str:
    return f"{stem}_{period.first_date}_{period.last_date}.{format}"
