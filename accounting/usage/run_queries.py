"""Ways to find runs that stay on an index."""

import re
from collections.abc import Iterable, Iterator

from django.db.models import Q, QuerySet
from django.utils import timezone

from accounting.usage.grouping import Grouping
from accounting.usage.models import Owner, Run

PAGE_ROWS = 5_000
_JOB_ID = re.compile(r"(\d{1,18})([._+][\[\]\d,%:-]+)?", re.ASCII)


def runs_with_ids(ids: Iterable[int]) -> list[Run]:
    """A page's runs. Sorting ids alone stays inside an index; sorting runs would read each that matches."""
    order = list(ids)
    runs = Run.objects.prefetch_related("cluster", "owner").in_bulk(order)
    return [runs[pk] for pk in order if pk in runs]


def in_pages(runs: QuerySet[Run]) -> Iterator[list[Run]]:
    """Any number of runs, by id, with a short query for each page."""
    ids, last = runs.order_by("pk").values_list("pk", flat=True), 0
    while page := list(ids.filter(pk__gt=last)[:PAGE_ROWS]):
        yield runs_with_ids(page)
        last = page[-1]


def job_condition(job_id: str) -> Q:
    match = _JOB_ID.fullmatch(job_id)
    if match is None:
        raise ValueError(f"{job_id!r} is not a job id such as 46, 46_1 or 46.1.")
    number = Q(job_number=int(match[1]))
    return number & Q(job_id=job_id) if match[2] else number


def search_runs(runs: QuerySet[Run], *, text: str) -> QuerySet[Run]:
    """The runs of the job with this id, else of the user, else of the group with exactly this name."""
    if _JOB_ID.fullmatch(text) and Run.objects.filter(job_condition(text)).exists():
        return runs.filter(job_condition(text))
    if (owners := Owner.objects.filter(user=text)).exists():
        return runs.filter(owner__in=owners)
    return runs.filter(Grouping.load().runs_of({text}, zone=timezone.get_default_timezone()))
