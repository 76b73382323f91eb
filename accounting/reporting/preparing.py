"""Works out what the pages show at first, as soon as anything changes, so that no reader waits for it."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from django.db import connection
from django.http import QueryDict
from django.utils import timezone

from accounting.access.visibility import Visibility
from accounting.billing import budgets, state
from accounting.billing.models import Budget
from accounting.common import contents
from accounting.reporting import demand, nodes, waste
from accounting.reporting.explorer import Exploration
from accounting.reporting.selection import parse
from accounting.reporting.storage.filters import StorageFilterSet
from accounting.reporting.storage.loaded import LoadedStorage
from accounting.reporting.storage.query import storage_report
from accounting.reporting.storage.standing import standing
from accounting.reporting.summaries import SiteSummary
from accounting.usage.models import Capacity, Downtime, Pseudonym, Run
from accounting.usage.reports.query import UsageQuery, usage_report
from accounting.usage.sums import stamps

PAUSE_SECONDS = 2
_EVERYONE = Visibility(None)
logger = logging.getLogger(__name__)


def keep_prepared(*, goes_on: Callable[[], bool]) -> None:
    """Look for changes until told to stop. That finds those of any machine and command, and midnight."""
    prepared, failed = None, ""
    while goes_on():
        started = time.monotonic()
        try:
            if (mark := (state.mark(), contents.mark([Budget, Capacity, Downtime, Pseudonym]))) != prepared:
                # Work that fails is not tried again until something changes.
                prepared = mark
                prepare(now=timezone.now())
        except Exception as error:
            if repr(error) != failed:
                logger.warning("The pages could not be prepared: %r", error)
            failed = repr(error)
        finally:
            connection.close()
        # Under a stream of imports, this takes at most half of a core.
        time.sleep(max(PAUSE_SECONDS, time.monotonic() - started))


def prepare(*, now: datetime) -> None:
    """Ask what the first page and the menu's reports ask, for those who see all groups."""
    stamps.drop_forgotten_names()
    today, storage = timezone.localdate(now), LoadedStorage()
    has_runs = Run.objects.exists()
    if has_runs and (summary := SiteSummary(_EVERYONE, now=now)).monthly.rows:
        summary.clusters()
        summary.top_groups()
    if storage.is_loaded:
        standing(storage=storage, query=UsageQuery(), today=today)
    budgets.statuses(budgets.current(now), now=now)
    if storage.is_loaded:
        query = parse(QueryDict(), today=today, kind=StorageFilterSet).query
        for by in (("filesystem",), query.by):
            storage_report(storage=storage, query=replace(query, by=by), today=today)
    if has_runs:
        _reports(now)


def _reports(now: datetime) -> None:
    selection = parse(QueryDict(), today=timezone.localdate(now))
    explored = Exploration(selection=selection, visibility=_EVERYONE, now=now)
    explored.total()
    explored.caveat()
    explored.charted()
    usage_report(query=UsageQuery(), now=now)
    demand.demands(selection.query, now=now)
    demand.waits_table(selection.query, now=now)
    if listed := nodes.nodes_table(nodes.node_report(selection.query, now=now), sort="node").rows:
        nodes.heat_map(selection.query, listed, sort="node", now=now)
    waste.runs_table(waste.waste_report(query=selection.query, now=now), period=selection.period)
