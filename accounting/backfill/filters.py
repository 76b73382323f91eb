"""The parameters of the backfill report, for the command, the admin and the API alike."""

from django_filters import rest_framework as filters

from accounting.backfill.render import FORMATS
from accounting.backfill.report import BackfillQuery
from accounting.common.periods import Interval
from accounting.usage.filters import PeriodFilterSet
from accounting.usage.groups.renames import Renames
from scheduler.filters import ClusterFilter


class BackfillFilterSet(PeriodFilterSet):
    cluster = ClusterFilter(label="Cluster")
    partition = filters.CharFilter(label="Partition", help_text="Only this partition.")
    group = filters.CharFilter(label="Group", help_text="Only this group.")
    planned_node = filters.CharFilter(
        label="Planned node", help_text="Only jobs that were ever planned on this node."
    )
    interval = filters.ChoiceFilter(
        label="Interval",
        choices=[(str(value), str(value)) for value in Interval],
        help_text="Of the summaries; month by default.",
    )
    format = filters.ChoiceFilter(
        choices=[(name, name) for name in FORMATS], help_text="CSV has the jobs alone."
    )

    def query(self) -> BackfillQuery:
        values = self.form.cleaned_data
        return BackfillQuery(
            values["cluster"],
            *self.dates(),
            partition=values["partition"],
            group=Renames().today(values["group"]),
            planned_node=values["planned_node"],
            interval=Interval(values["interval"] or Interval.MONTH),
        )
