"""Settles imports whose process has died."""

from accounting.common.locks import cluster_lock
from accounting.imports.models import Import


def notice_interruptions() -> None:
    """Marks as interrupted each running import whose cluster's lock is free, as its process has died."""
    for entry in Import.objects.filter(status=Import.Status.RUNNING).select_related("cluster"):
        with cluster_lock(str(entry.cluster), wait=False) as is_free:
            if is_free:
                Import.objects.filter(pk=entry.pk, status=Import.Status.RUNNING).update(
                    status=Import.Status.INTERRUPTED
                )
