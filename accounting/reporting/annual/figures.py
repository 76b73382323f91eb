"""What the annual report says, for the site or one unit."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from django import forms
from django.utils import timezone

from accounting.billing.costing import heading, priced_report
from accounting.billing.models import Issuer
from accounting.common.periods import DAY, Interval, Period
from accounting.common.tables import Column, Table
from accounting.reporting.annual.readers import Reader
from accounting.reporting.annual.storage import storage_section
from accounting.reporting.explorer import Change
from accounting.reporting.loaded import Loaded, only_in_part
from accounting.reporting.summaries import unit_measures
from accounting.usage.groups.organization import LEVELS, FullNames
from accounting.usage.groups.owners import NO_NAME
from accounting.usage.reports.columns import MEASURES, dimension_labels
from accounting.usage.reports.query import Row, UsageQuery, UsageReport

_TOP = 12
_MEDIAN_WAIT, _CPU = "wait_median_seconds", "cpu_efficiency_percent"
_HOURS = ("core_seconds", "gpu_seconds")
_QUALITY = (_MEDIAN_WAIT, "wait_p90_seconds", _CPU, "memory_efficiency_percent")
_CHANGE = Change("change", "Change %", 0)


class Question(forms.Form):
    period = forms.CharField(help_text="A year, fiscal year or quarter: 2026, FY2026 or 2026-Q1.")
    org = forms.CharField(label="Unit", required=False, help_text="Its code. Empty means the whole site.")

    def __init__(self, data: Mapping[str, object] | None, *, reader: Reader) -> None:
        super().__init__(data)
        self.reader = reader

    def clean_period(self) -> str:
        try:
            if Period.parse(text := self.cleaned_data["period"]).first_date > timezone.localdate():
                raise ValueError("That period has not begun.")
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error
        return str(text.upper())

    def clean_org(self) -> str:
        code = self.cleaned_data["org"] or self.reader.only_unit()
        if code and code not in self.reader.units:
            raise forms.ValidationError(f"No unit of the first three levels has the code {code!r}.")
        return str(code)

    def pdf(self, *, now: datetime) -> bytes:
        """Return the report that this valid question asks for."""
        # reportlab is slow to import, and most commands never need it.
        from accounting.reporting.annual.pdf import as_pdf

        return as_pdf(annual_report(**self.cleaned_data, reader=self.reader, now=now))

    def file_stem(self) -> str:
        parts = filter(None, ("computing", *self.cleaned_data.values()))
        return re.sub(r"[^\w-]+", "_", "-".join(parts), flags=re.ASCII)


@dataclass
class AnnualReport:
    label: str
    issuer: str
    subject: str
    span: Period
    before: Period
    summary: str
    # A heading, this period's figure, and a sentence on that of the year before.
    figures: list[tuple[str, str, str]]
    chart_title: str
    months: list[str]
    series: dict[str, list[float | None]]
    tables: list[Table]
    notes: list[str]


def annual_report(*, period: str, org: str, reader: Reader, now: datetime) -> AnnualReport:
    """Answer a valid `Question`. A period that is running, or loaded in part, is cut to the days it has."""
    whole, loaded, visibility = Period.parse(period), Loaded(now=now), reader.visibility_in(org)
    begun = Period(whole.first_date, min(whole.end_date, timezone.localdate(now) + DAY))
    span = loaded.cut(begun)
    before = span.a_year_earlier()
    in_detail = not reader.visibility.is_limited
    gaps = [text for each in (span, before) if (text := loaded.gaps(each, in_detail=in_detail))]
    in_part = [] if gaps else loaded.in_part(span, before)
    level = reader.units.get(org)
    depth, filters = (list(LEVELS).index(level) + 1, {level: [org]}) if level else (0, {})
    usage = unit_measures()

    def reports(by: str, *measures: str, interval: Interval = Interval.TOTAL) -> list[UsageReport]:
        query = visibility.usage(UsageQuery(by=(by,), filters=filters, measures=measures, interval=interval))
        this, earlier = (priced_report(query=query.during(each), now=now) for each in (span, before))
        return [this, replace(earlier, rows=[]) if gaps else earlier]

    clusters = reports("cluster", *usage, "cost", "active_users", *_QUALITY)
    groups = reports("group", *usage, "cost", "active_users")
    totals = [
        each.totals[0] | {"groups": len(own.rows)} if each.rows else {}
        for each, own in zip(clusters, groups, strict=True)
    ]
    is_part = bool(org) or visibility.is_limited
    keys = ("utilization_percent", *_HOURS, *usage, "cost", "runs", "active_users")
    shown = [*_columns(keys, is_part), Column("groups", "Active groups", 0), *_columns(_QUALITY)]
    of_clusters = _columns(("utilization_percent", *_HOURS, "runs", _MEDIAN_WAIT, _CPU), is_part)
    of_groups = _columns((*_HOURS, *usage, "cost", "active_users"))
    of_users = _columns((*_HOURS, *usage, "runs", _CPU))
    comparable = [row for row in clusters[1].rows if row["cluster"] not in in_part]
    tables = [_table("Clusters", [clusters[0], replace(clusters[1], rows=comparable)], of_clusters)]
    for below in list(LEVELS)[depth : depth + 2]:
        units = reports(below, *usage, "cost", "active_users")
        if any(row[below] != NO_NAME for row in units[0].rows):
            tables.append(_table(f"By {dimension_labels()[below].lower()}", units, of_groups))
    tables.append(_table("Groups", groups, of_groups, top=_TOP))
    tables.append(_table("Users", reports("user", *usage, _CPU), of_users, top=_TOP))
    monthly = reports("cluster", interval=Interval.MONTH)
    is_known = totals[0].get("utilization_percent") is not None
    (charted,) = _columns(["utilization_percent" if is_known else "core_seconds"], is_part)
    caveats = [
        f"No jobs are loaded for the other days of {period}." if span != begun else "",
        *gaps,
        "So nothing is compared with the year before." if gaps else only_in_part(in_part),
    ]
    storage = storage_section(
        visibility.usage(UsageQuery(filters=filters)), begun, top=_TOP, today=timezone.localdate(now)
    )
    return AnnualReport(
        label=period,
        issuer=Issuer.objects.values_list("name", flat=True).first() or "Research computing",
        subject=reader.subject(org),
        span=span,
        before=before,
        summary=" ".join(filter(None, [_summary(*totals), *(caveats if totals[0] else ())])),
        figures=[_figure(each, *totals) for each in shown if totals[0].get(each.key)] + storage.figures,
        chart_title=f"{charted.heading}, by month",
        months=[f"{each.first_date:%b}" for each in span.split(Interval.MONTH)],
        series={
            name: [
                None if row[charted.key] is None else float(row[charted.key]) / charted.per
                for row in each.totals
            ]
            for name, each in zip((period, "The year before"), monthly, strict=True)
            if each.rows
        },
        tables=[table for table in tables if table.rows] + storage.tables,
        notes=[
            f"Changes are in core-hours, against {before.first_date} to {before.last_date}."
            if totals[1]
            else "There are no figures of the year before to compare with.",
            "Utilization is the used share of the core-hours that were available, after downtime.",
            "Cost is at today’s rates, before allocations and manual entries. It is not what was invoiced.",
            "Waits run from the moment that a job could start; their median and percentile are approximate.",
            "Efficiency is what jobs used of what they held, where the scheduler measured it.",
            *storage.notes,
        ],
    )


def _columns(keys: Iterable[str], is_part: bool = False) -> list[Column]:
    """Return the measures as columns, rounded as a reader wants them."""
    found = []
    for each in (MEASURES[key] for key in keys):
        text = "Share of capacity %" if is_part and each.key == "utilization_percent" else heading(each)
        places = 1 if each.key.endswith("percent") or each.per == 60 else 0
        found.append(Column(each.key, text, places, each.per))
    return found


def _table(title: str, reports: list[UsageReport], figures: list[Column], *, top: int | None = None) -> Table:
    now, before = reports
    (by,), full = now.query.by, FullNames()
    earlier = {row[by]: row["core_seconds"] for row in before.rows}
    rows = []
    for row in sorted(now.rows, key=lambda row: (-row["core_seconds"], row[by]))[:top]:
        name = "Not assigned" if row[by] == NO_NAME else full.beside(by, row[by])
        rows.append(row | {"name": name, "change": _change(row["core_seconds"], earlier.get(row[by]))})
    columns = [each for each in (*figures, _CHANGE) if any(row[each.key] for row in rows)]
    if len(rows) < len(now.rows):
        title += f": the {len(rows)} heaviest of {len(now.rows):,}"
    return Table(title, [Column("name", dimension_labels()[by]), *columns], rows)


def _change(now: Decimal | int | None, before: Decimal | int | None) -> Decimal | None:
    return (Decimal(now) - before) * 100 / before if before and now is not None else None


def _figure(column: Column, now: Row, before: Row) -> tuple[str, str, str]:
    key, against = column.key, ""
    if (change := _change(now[key], before.get(key))) is not None:
        against = f"{column.show(before[key])} the year before"
        against += "" if key.endswith("percent") else f" ({change:+,.0f}%)"
    return column.heading, column.show(now[key]), against


def _summary(now: Row, before: Row) -> str:
    if not now:
        return "No jobs ran in this period."
    users, groups = (
        f"{n:,} {word}{'' if n == 1 else 's'}"
        for n, word in ((now["active_users"], "user"), (now["groups"], "group"))
    )
    text = f"{users} in {groups} used {now['core_seconds'] / 3600:,.0f} core-hours"
    if now["gpu_seconds"]:
        text += f" and {now['gpu_seconds'] / 3600:,.0f} GPU-hours"
    if (change := _change(now["core_seconds"], before.get("core_seconds"))) is not None:
        direction = "more" if change >= 0 else "less"
        text += f". In core-hours, that is {abs(change):,.0f}% {direction} than the year before"
    return f"{text}."
