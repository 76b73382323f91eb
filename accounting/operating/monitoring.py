"""What a load balancer and Prometheus ask."""

from datetime import datetime
from functools import partial

from celery import current_app
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error
from django.db.models import Count, Max
from kombu.exceptions import OperationalError
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from accounting.imports.log import notice_interruptions
from accounting.imports.models import Import, RejectedLine
from accounting.imports.sources.models import Source
from accounting.operating.models import LastDone
from accounting.operating.readiness import require_ready
from accounting.storage.models import Picture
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
    notice_interruptions()
    registry = CollectorRegistry()
    gauge = partial(Gauge, namespace="hpcreport", registry=registry)
    lag = gauge("import_lag_seconds", "Since the last finished import of runs.", ["cluster"])
    rejected = gauge("rejected_lines", "Lines that nobody has reviewed.", ["cluster"])
    counts = dict(RejectedLine.unreviewed().order_by().values_list("found_by__cluster").annotate(Count("pk")))
    for cluster in Cluster.objects.all():
        rejected.labels(cluster.name).set(counts.get(cluster.pk, 0))
        latest = Import.standing(cluster.pk).filter(has_runs=True).first()
        if latest and latest.finished_at:
            lag.labels(cluster.name).set((now - latest.finished_at).total_seconds())
    pictures = Picture.standing().filter(filesystem__retired_on=None).order_by()
    ages = gauge("picture_age_seconds", "Since the latest picture of a file system in use.", ["filesystem"])
    for name, at in pictures.values_list("filesystem__name").annotate(Max("observed_at")):
        ages.labels(name).set((now - at).total_seconds())
    lines = gauge("rejected_storage_lines", "Lines of storage reports that nobody has reviewed.")
    lines.set(counts.get(None, 0))
    sources = gauge("source_lag_seconds", "Since the time up to which a source has reported.", ["source"])
    for source in Source.objects.filter(enabled=True).defer("marks"):
        sources.labels(source.name).set((now - (source.reported_until or source.created_at)).total_seconds())
    unfinished = gauge("unfinished_imports", "Imports by status.", ["status"])
    for status in Import.UNFINISHED:
        unfinished.labels(status).set(Import.objects.filter(status=status).count())
    routines = gauge("routine_age_seconds", "Since the last backup, or tick of beat or cron.", ["routine"])
    for done in LastDone.objects.all():
        routines.labels(done.routine).set((now - done.at).total_seconds())
    return generate_latest(registry)
