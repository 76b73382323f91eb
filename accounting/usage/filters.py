"""The parameters that select usage and runs, for the command, the admin and the API alike."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.forms.utils import ErrorDict
from django.http import QueryDict
from django.utils import timezone
from django_filters import rest_framework as filters

from accounting.common.periods import DAY, Interval, Period, midnight, parse_date
from accounting.usage.filter_fields import DimensionBoxes, NamesFilter, ParsedFilter
from accounting.usage.groups.grouping import AccountTree, Grouping
from accounting.usage.groups.organization import LEVELS, Organization
from accounting.usage.groups.owners import stored_names
from accounting.usage.groups.renames import Renames
from accounting.usage.models import Owner, Run
from accounting.usage.models.runs import OUTCOME_CHOICES
from accounting.usage.reports.columns import (
    DIMENSIONS,
    MEASURES,
    OWNER_DIMENSIONS,
    RUN_DIMENSIONS,
    TREE_DIMENSIONS,
    Basis,
    dimension_choices,
)
from accounting.usage.reports.query import UsageQuery
from accounting.usage.reports.render import FORMATS
from accounting.usage.runs.blocks import Span
from accounting.usage.runs.queries import job_condition, on_nodes, with_gpu_types
from accounting.usage.sums.grains import SHAPES
from scheduler.filters import StrictFilterSet
from scheduler.models import Cluster


def choice_options(label: str, values: Collection[str]) -> dict[str, Any]:
    message = f"“%(value)s” is not one of: {', '.join(values)}."
    return {
        "label": label,
        "choices": [(str(value), DIMENSIONS.get(value, str(value))) for value in values],
        "error_messages": {"invalid_choice": message},
    }


class _PeriodForm(forms.Form):
    def clean(self) -> None:
        period, first, last = (self.cleaned_data.get(name) for name in ("period", "from", "to"))
        if period and (first or last):
            self.add_error("period", "Give either a period, or from and to.")
        if first and last and last < first:
            self.add_error("to", f"{last} is before {first}, the first day.")
        since, until = (self.cleaned_data.get(name) for name in ("running_from", "running_to"))
        for name, moment in (("running_from", since), ("running_to", until)):
            if moment and not 1970 <= moment.year < 9000:
                self.add_error(name, "Give a time such as 2026-03-01 14:00.")
                return
        if since and until and until < since:
            self.add_error("running_to", "It is before running_from.")


class _SelectionForm(_PeriodForm):
    def clean_cluster(self) -> list[str]:
        names = self.cleaned_data["cluster"]
        known = list(Cluster.objects.values_list("name", flat=True)) if names else []
        for name in names or ():
            if name not in known:
                raise ValidationError(f"There is no cluster {name!r}. Known: {', '.join(known) or 'none'}.")
        return names


class PeriodFilterSet(StrictFilterSet):
    class Meta:
        form = _PeriodForm

    @classmethod
    def get_filters(cls) -> dict[str, filters.Filter]:
        day = {"parse": parse_date, "widget": forms.TextInput({"type": "date"})}
        return {
            "period": ParsedFilter(
                label="Period",
                help_text="2026, FY2026, 2026-Q1 or 2026-03.",
                parse=Period.parse,
                widget=forms.TextInput({"placeholder": "2026-Q1, 2026-03"}),
            ),
            "from": ParsedFilter(label="From", help_text="The first day, such as 2026-03-01.", **day),
            "to": ParsedFilter(label="To", help_text="The last day, included.", **day),
            **super().get_filters(),
        }

    @property
    def errors(self) -> ErrorDict:
        errors = super().errors
        # A script with an unset variable would otherwise get everybody's usage.
        for name, values in self.data.lists() if self.data else ():
            if not all(value.strip() for value in values):
                errors[name] = self.form.error_class(["Give a value."])
        return errors

    def dates(self) -> tuple[date | None, date | None]:
        """Return the first day, and the day after the last."""
        values = self.form.cleaned_data
        if values["period"]:
            return values["period"].first_date, values["period"].end_date
        return values["from"], values["to"] and values["to"] + DAY


class _SelectionFilterSet(PeriodFilterSet):
    """A filter on time and on each dimension."""

    dimensions = DIMENSIONS

    class Meta:
        form = _SelectionForm

    @classmethod
    def get_filters(cls) -> dict[str, filters.Filter]:
        inherited = super().get_filters()
        found = {name: inherited[name] for name in ("period", "from", "to")}
        for name, label in cls.dimensions.items():
            hint = f"Only this {name.replace('_', ' ')}. May be repeated."
            if name == "outcome":
                choices = choice_options(label, dict(OUTCOME_CHOICES))
                found[name] = filters.MultipleChoiceFilter(help_text=hint, **choices)
            elif name in SHAPES:
                classes = SHAPES[name].labels
                hint = f"Only this class: {', '.join(classes)}. May be repeated."
                found[name] = filters.MultipleChoiceFilter(help_text=hint, **choice_options(label, classes))
            else:
                found[name] = NamesFilter(label=label, help_text=hint)
        return found | inherited

    @classmethod
    def labels(cls) -> dict[str, str]:
        return dimension_choices()

    def labelled_form(self) -> forms.Form:
        """Return the form for a page, with the site's own names for the levels of its organization."""
        labels = self.labels()
        for name in self.dimensions:
            self.form.fields[name].label = labels[name]
        if by := self.form.fields.get("by"):
            by.choices = list(labels.items())
        return self.form

    def chosen_names(self) -> dict[str, frozenset[str]]:
        values = dict(self.form.cleaned_data)
        values["gpu_type"] = [name.lower() for name in values.get("gpu_type") or ()]
        return {name: frozenset(values[name]) for name in self.dimensions if values[name]}


def without_blanks(data: QueryDict) -> QueryDict:
    """Drop the empty parameters, which a browser sends for boxes left blank."""
    filled = QueryDict(mutable=True)
    for name, values in data.lists():
        if kept := [value for value in values if value.strip()]:
            filled.setlist(name, kept)
    return filled


class UsageFilterSet(_SelectionFilterSet):
    # Whether the twelve months that a page shows by default include the present one.
    shows_this_month = False

    by = filters.MultipleChoiceFilter(
        help_text=f"What a row stands for; by default group. Any of {', '.join(DIMENSIONS)}, with commas.",
        widget=DimensionBoxes,
        **choice_options("By", DIMENSIONS),
    )
    measure = filters.MultipleChoiceFilter(
        help_text=f"Further measures, with commas: all, or any of {', '.join(MEASURES)}.",
        widget=DimensionBoxes,
        **choice_options("Measures", ["all", *MEASURES]),
    )
    interval = filters.ChoiceFilter(
        help_text="The length of a row's period; by default month.",
        empty_label=None,
        **choice_options("Interval", list(Interval)),
    )
    basis = filters.ChoiceFilter(
        help_text="run (the default) spreads a job over its days; submission books it to the day it came in.",
        empty_label=None,
        **choice_options("Basis", list(Basis)),
    )
    format = filters.ChoiceFilter(help_text="The form of the answer.", **choice_options("Format", FORMATS))
    names = filters.ChoiceFilter(
        help_text="Add user_name, group_name and org1_name…", **choice_options("Names", ["true", "false"])
    )

    @property
    def errors(self) -> ErrorDict:
        errors = super().errors
        if not errors and self.is_bound and self.form.cleaned_data.get("basis") == Basis.SUBMISSION:
            for key in self.form.cleaned_data["measure"]:
                if key != "all" and not MEASURES[key].by_submission:
                    errors["measure"] = self.form.error_class([f"{key} has no meaning by day of submission."])
                    break
        return errors

    def query(self) -> UsageQuery:
        """Build the query, from parameters that are known to be valid."""
        values, default = self.form.cleaned_data, UsageQuery()
        first_date, end_date = self.dates()
        basis, measures = Basis(values.get("basis") or default.basis), values.get("measure", ())
        if "all" in measures:
            measures = [
                key
                for key, measure in MEASURES.items()
                if (basis is Basis.RUN or measure.by_submission)
                and ("node" in values["by"] or not measure.of_nodes)
            ]
        return UsageQuery(
            measures=tuple(measures),
            by=tuple(dict.fromkeys(values["by"])) or default.by,
            first_date=first_date,
            end_date=end_date,
            interval=Interval(values["interval"] or default.interval),
            basis=basis,
            filters=self.chosen_names(),
            with_names=values["names"] == "true",
        )


class RunFilterSet(_SelectionFilterSet):
    """The filters of a list of runs. A run belongs to the day of its `counted_until`.

    A running time asks for the runs that ran, whenever they ended. It replaces that side of the period.
    """

    dimensions = RUN_DIMENSIONS

    job_id = ParsedFilter(
        label="Job", help_text="A job with all its tasks (46), or one task (46_1).", parse=job_condition
    )
    running_from = filters.DateTimeFilter(
        label="Running from",
        help_text="Only runs that were running at some moment after this time, whenever they ended.",
        widget=forms.TextInput({"type": "datetime-local"}),
    )
    running_to = filters.DateTimeFilter(
        label="Running to",
        help_text="Only runs that were running at some moment before this time.",
        widget=forms.TextInput({"type": "datetime-local"}),
    )

    def filter_queryset(self, queryset: QuerySet[Run]) -> QuerySet[Run]:
        zone, names = timezone.get_default_timezone(), self.chosen_names()
        queryset = queryset.filter(self._in_time())
        if job := self.form.cleaned_data["job_id"]:
            queryset = queryset.filter(job)
        if "cluster" in names:
            ids = Cluster.objects.filter(name__in=names["cluster"]).values_list("pk", flat=True)
            queryset = queryset.filter(cluster__in=list(ids))
        if "group" in names:
            groups = set(map(Renames().today, names["group"]))
            queryset = queryset.filter(Grouping.load().runs_of(groups, zone=zone))
        if "outcome" in names:
            queryset = queryset.filter(outcome__in=names["outcome"])
        for name in SHAPES.keys() & names.keys():
            field, bounds = SHAPES[name].field, map(SHAPES[name].bounds, names[name])
            classes = (Q(**{f"{field}__gte": low, f"{field}__lt": high}) for low, high in bounds)
            queryset = queryset.filter(Q(*classes, _connector=Q.OR))
        if units := {name: names[name] for name in LEVELS if name in names}:
            queryset = queryset.filter(Organization().runs_in(units, zone=zone))
        if branches := {name: stored_names(names[name]) for name in TREE_DIMENSIONS if name in names}:
            queryset = queryset.filter(owner__in=AccountTree().owners(branches))
        if owner := {f"{name}__in": stored_names(names[name]) for name in OWNER_DIMENSIONS if name in names}:
            queryset = queryset.filter(owner__in=Owner.objects.filter(**owner))
        if "gpu_type" in names:
            queryset = queryset.filter(owner__in=with_gpu_types(Owner.objects.all(), names["gpu_type"]))
        return on_nodes(queryset, stored_names(names["node"])) if "node" in names else queryset

    def span(self) -> Span:
        """Return the bounds that the filters put on a run's `counted_until`."""
        first, end, since, until = self._times()
        return (since or first, None) if since or until else (first, end)

    def _times(self) -> list[datetime | None]:
        days = (midnight(day, timezone.get_default_timezone()) if day else None for day in self.dates())
        return [*days, *(self.form.cleaned_data[name] for name in ("running_from", "running_to"))]

    def _in_time(self) -> Q:
        first, end, since, until = self._times()
        if since or until:
            return _running_between(since or first, until or end)
        return (Q(counted_until__gte=first) if first else Q()) & (Q(counted_until__lt=end) if end else Q())


def _running_between(since: datetime | None, until: datetime | None) -> Q:
    """Select the runs that ran in this time, without those that ended as it began or started as it ended."""
    found = Q(started_at__isnull=False)
    if since:
        # A run of no length lies at its start, and an open one goes on after it was last seen.
        goes_on = Q(counted_until__gt=since) | Q(started_at=since) | Q(ended_at=None)
        found &= Q(counted_until__gte=since) & goes_on
    if until:
        found &= Q(started_at__lte=until) if until == since else Q(started_at__lt=until)
    return found
