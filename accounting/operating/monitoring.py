"""What a load balancer and Prometheus ask."""

from collections.abc import Iterator
from datetime import datetime

from celery import current_app
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error
from django.db.models import Count
from kombu.exceptions import OperationalError
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from accounting.imports.log import notice_interruptions
from accounting.imports.models import Import, RejectedLine
from accounting.imports.sources.models import Source
from accounting.operating.readiness import require_ready
from scheduler.models import Cluster


def failing_parts() -> list[str]:
    failing = []
    try:
        require_ready()
    except (Error, ImproperlyConfigured):
        failing.append("database")
    if not settings.CELERY_TASK_ALWAYS_EAGER:
        try:
            with current_app.connection_for_write(connect_timeout=2) as broker:
                broker.ensure_connection(max_retries=0)
        except OperationalError:
            failing.append("broker")
    return failing


def metrics(*, now: datetime) -> bytes:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_Metrics(now))
    return generate_latest(registry)


class _Metrics(Collector):
    def __init__(self, now: datetime) -> None:
        self._now = now

    def collect(self) -> Iterator[GaugeMetricFamily]:
        notice_interruptions()
        lag = GaugeMetricFamily(
            "hpcreport_import_lag_seconds", "Since the last finished import of runs.", labels=["cluster"]
        )
        rejected = GaugeMetricFamily(
            "hpcreport_rejected_lines", "Lines that nobody has reviewed.", labels=["cluster"]
        )
        lines = RejectedLine.unreviewed()
        counts = dict(lines.order_by().values_list("found_by__cluster").annotate(Count("pk")))
        for cluster in Cluster.objects.all():
            rejected.add_metric([cluster.name], counts.get(cluster.pk, 0))
            latest = cluster.imports.filter(status=Import.Status.FINISHED, has_runs=True).first()
            if latest and latest.finished_at:
                lag.add_metric([cluster.name], (self._now - latest.finished_at).total_seconds())
        sources = GaugeMetricFamily(
            "hpcreport_source_lag_seconds",
            "Since the time up to which a source has reported.",
            labels=["source"],
        )
        for source in Source.objects.filter(enabled=True).defer("marks"):
            sources.add_metric(
                [source.name], (self._now - (source.reported_until or source.created_at)).total_seconds()
            )
        unfinished = GaugeMetricFamily(
            "hpcreport_unfinished_imports", "Imports by status.", labels=["status"]
        )
        for status in Import.UNFINISHED:
            unfinished.add_metric([status], Import.objects.filter(status=status).count())
        yield from (lag, rejected, sources, unfinished)
