from datetime import datetime

from accounting.imports.sources.models import Source


def due_sources(*, now: datetime) -> list[Source]:
    return [source for source in Source.objects.defer("marks") if source.is_due(now)]


def stale_sources(*, now: datetime) -> list[Source]:
    return [source for source in Source.objects.defer("marks") if source.is_stale(now)]


def sources_behind(*, moment: datetime) -> list[Source]:
    """The enabled accounting sources that have yet to report up to the moment."""
    waiting = Source.objects.defer("marks").filter(enabled=True).exclude(reported_until__gte=moment)
    return [source for source in waiting if source.carries_accounting]
