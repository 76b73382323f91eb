"""One measure by one dimension, beside another period."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import zip_longest
from typing import Any

from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing.costing import heading, priced_report
from accounting.common import charts, tables
from accounting.common.periods import Interval, Period
from accounting.common.tables import Column, Table
from accounting.reporting.loaded import Loaded, only_in_part
from accounting.reporting.selection import Selection
from accounting.usage.groups.organization import FullNames
from accounting.usage.reports import chart, sums
from accounting.usage.reports.columns import PERIOD, SHARE_OF, UTILIZATION, dimension_labels
from accounting.usage.reports.query import Row, UsageReport
from accounting.usage.sums.grains import SHAPES

_RANKED_IN_A_PICTURE = 25
_HEADINGS = {"": "Previous period", "previous": "Previous period", "year": "A year earlier"}


class Change(Column):
    def show(self, value: Any) -> str:
        return f"{'+' if value and value > 0 else ''}{super().show(value)}"


class Exploration:
    """The explorer's figures for one selection. Each report is read when it is first needed."""

    def __init__(self, *, selection: Selection, visibility: Visibility, now: datetime) -> None:
        self.selection, self._visibility, self._now = selection, visibility, now
        self._query = visibility.usage(selection.query)
        self.before = selection.compared
        measure = self.measure = selection.measure
        self._name = Column(selection.by, dimension_labels()[selection.by])
        self.value = Column(measure.key, heading(measure), measure.places, measure.per)
        other = _HEADINGS.get(selection.compare, "Other period")
        self.comparison_columns = [
            self.value,
            replace(self.value, key=f"previous_{measure.key}", heading=other),
            Change(f"change_{measure.key}", "Change", measure.places, measure.per),
            Change("change_percent", "Relative change %", 1),
        ]
        is_share = measure.key.endswith(UTILIZATION.key) and self._query.is_about_queues
        self._share_of = [SHARE_OF] if is_share else []

    @cached_property
    def series(self) -> UsageReport:
        return priced_report(query=self._query, now=self._now)

    @cached_property
    def whole(self) -> UsageReport:
        return self._report(self.selection.period, Interval.TOTAL)

    @cached_property
    def _whole_before(self) -> UsageReport:
        return self._report(self.before, Interval.TOTAL)

    @cached_property
    def _had_data(self) -> bool:
        """Tell whether the other period has data. Outside a site's data, usage is unknown and not zero."""
        data = sums.months_with_usage(fields=["core_seconds", "runs"], clusters=None)
        return bool(
            data and data.first_date < self.before.end_date and self.before.first_date < data.end_date
        )

    @cached_property
    def _loaded(self) -> Loaded:
        return Loaded(now=self._now, clusters=self._query.filters.get("cluster"))

    @cached_property
    def _gaps(self) -> list[str]:
        in_detail, periods = not self._visibility.is_limited, (self.selection.period, self.before)
        return list(filter(None, (self._loaded.gaps(each, in_detail=in_detail) for each in periods)))

    def caveat(self) -> str:
        """Say why there is no change, or what else than usage explains it."""
        if self._gaps:
            return " ".join([*self._gaps, "So the change is unknown."])
        return only_in_part(self._loaded.in_part(self.selection.period, self.before))

    def _report(self, period: Period, interval: Interval) -> UsageReport:
        return priced_report(query=replace(self._query.during(period), interval=interval), now=self._now)

    def total(self) -> Row:
        # Without usage a cost is zero; it is unknown only where usage has no price.
        now, before = (
            report.totals[0] if report.totals and (report.rows or not self.measure.is_money) else None
            for report in (self.whole, self._whole_before)
        )
        return self._compared(now, before)

    def comparison(self) -> Table:
        """Compare every name of either period, the largest value first."""
        by, key = self.selection.by, self.measure.key
        now, before = ({row[by]: row for row in report.rows} for report in (self.whole, self._whole_before))
        rows = [{by: name, **self._compared(now.get(name), before.get(name))} for name in now | before]
        if by in SHAPES and self.selection.view != "ranking":
            rows.sort(key=lambda row: SHAPES[by].labels.index(row[by]))
        else:
            rows.sort(key=lambda row: (row[key] is None, -(row[key] or 0), row[by]))
        return Table("Whole period", [self._name, *self.comparison_columns, *self._share_of], rows)

    def _compared(self, *rows: Row | None) -> Row:
        nothing = 0 if self.measure.additive or self.measure.key == "active_users" else None
        now, before = (row[self.measure.key] if row else nothing for row in rows)
        before = before if self._had_data else None
        change = None if now is None or before is None or self._gaps else now - before
        relative = round(Decimal(change) * 100 / before, 1) if change is not None and before else None
        keys = (column.key for column in self.comparison_columns)
        share_of = {column.key: next(filter(None, rows), {}).get(column.key) for column in self._share_of}
        return dict(zip(keys, (now, before, change, relative), strict=True)) | share_of

    def by_period(self) -> Table:
        """Return the rows by period, each beside the other period's if a comparison was asked for."""
        columns, by = [PERIOD, self._name, self.value, *self._share_of], self.selection.by
        if not self.selection.compare:
            return Table("By period", columns, self.series.rows)
        interval, (_, earlier, *_) = self._query.interval, self.comparison_columns
        now, then = _by_label(self.series, by), _by_label(self._report(self.before, interval), by)
        today, rows = timezone.localdate(self._now), []
        # Where one period has more parts than the other, those that are left over stand alone.
        for parts in zip_longest(self.selection.period.split(interval), self.before.split(interval)):
            label, other = (interval.label(part.first_date) if part else None for part in parts)
            sides = zip((self.value.key, earlier.key), (now[label], then[other]), parts, strict=True)
            to_come = {key: found for key, found, part in sides if not part or part.first_date > today}
            names = sorted(now[label] | then[other], key=SHAPES[by].labels.index if by in SHAPES else None)
            rows += [
                self._compared(now[label].get(name), then[other].get(name))
                | {key: None for key, found in to_come.items() if name not in found}
                | {PERIOD.key: label, by: name, "previous_period": other}
                for name in names
            ]
        return Table("By period", [*columns, Column("previous_period", "Compared with"), earlier], rows)

    def description(self) -> str:
        return tables.printable(self.selection.description(self._visibility))

    def caption(self) -> str:
        """Return the dates, filters and totals as the caption of a picture."""
        total, (now, before, *_) = self.total(), self.comparison_columns
        figures = f"In all {now.show(total[now.key])}, against {before.show(total[before.key])}"
        return f"{self.description()}\n{figures} in {days(self.before)}\n{self.caveat()}"

    def charted(self) -> Table:
        """Return the time series' figures, with a column for each of its colours."""
        series = dict(enumerate(chart.series_of(self.series, self.measure)))
        columns = [replace(self.value, key=str(number), heading=one.name) for number, one in series.items()]
        rows = [
            total | {str(number): one.values.get(total[PERIOD.key]) for number, one in series.items()}
            for total in self.series.totals
        ]
        return Table(self.value.heading, [PERIOD, replace(self.value, heading="All"), *columns], rows)

    def file(self, format: str) -> str | bytes | None:
        """Return the download in this format, or None for a picture that has nothing to show."""
        ranking = self.selection.view == "ranking"
        if format == "csv":
            return tables.as_csv(self.comparison() if ranking else self.by_period())
        if format == "xlsx":
            return self.xlsx()
        look, names = replace(charts.FILE, caption=self.caption()), FullNames()
        if not ranking:
            picture = chart.series_chart(self.series, self.measure.key, look=look)
            return picture.svg if picture else None
        table = self.comparison()
        if not (rows := table.rows[:_RANKED_IN_A_PICTURE]):
            return None
        name, now, before = (column.key for column in table.columns[:3])
        values = [(names.beside(name, row[name]), row[now], row[before]) for row in rows]
        return chart.ranking_chart(values, self.measure, look=look, currency=self.whole.currency).svg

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
            *(("hint", hint) for hint in (*self.whole.hints, self.caveat()) if hint),
        ]
        rows = [{"about": name, "value": value} for name, value in facts]
        return Table("About", [Column("about", "About"), Column("value", "Value")], rows)


def _by_label(report: UsageReport, by: str) -> dict[str | None, dict[str, Row]]:
    """Return the report's rows by period and name."""
    found: dict[str | None, dict[str, Row]] = defaultdict(dict)
    for row in report.rows:
        found[row[PERIOD.key]][row[by]] = row
    return found


def days(period: Period) -> str:
    return f"{period.first_date} to {period.last_date}"


def file_name(stem: str, period: Period, format: str) -> str:
    return f"{stem}_{period.first_date}_{period.last_date}.{format}"
