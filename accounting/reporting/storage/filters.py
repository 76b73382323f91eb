"""The parameters of a storage report, for the command, the admin and the API alike."""

from django_filters import rest_framework as filters

from accounting.usage.filter_fields import DimensionBoxes
from accounting.usage.filters import UsageFilterSet, choice_options
from accounting.usage.groups.organization import LEVELS, level_names

DIMENSIONS = {
    "filesystem": "File system",
    "mountpoint": "Mount point",
    "group": "Group",
    "user": "User",
    "owner": "Owner",
    **LEVELS,
}


class StorageFilterSet(UsageFilterSet):
    dimensions = DIMENSIONS
    # What is held today matters more than in a report on usage.
    shows_this_month = True

    by = filters.MultipleChoiceFilter(
        help_text=f"What a row stands for; by default group. Any of {', '.join(DIMENSIONS)}, with commas. "
        "An owner is a quota report's own name or number.",
        widget=DimensionBoxes,
        **choice_options("By", DIMENSIONS),
    )
    measure = basis = None

    @classmethod
    def labels(cls) -> dict[str, str]:
        return DIMENSIONS | level_names()
