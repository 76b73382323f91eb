"""Selects rows by a host in a folded list, which SQL can't look into."""

from typing import Any

from django.db.models import QuerySet

from scheduler.slurm import hostlist


def naming_host(rows: QuerySet[Any], *, field: str, host: str) -> QuerySet[Any]:
    lists = rows.filter(**{f"{field}__gt": ""}).order_by().values_list(field, flat=True).distinct()
    return rows.filter(**{f"{field}__in": [text for text in lists if host in hostlist.expand_or_keep(text)]})
