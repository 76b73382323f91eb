"""The refusals and warnings for loading one cluster under two names, or two clusters under one."""

import difflib
import re
from collections.abc import Collection

from accounting.imports.models import Import
from accounting.usage.models import Run
from scheduler.limits import Refused
from scheduler.models import Cluster
from scheduler.registry import FORMATS
from scheduler.schedulers import Scheduler

_ENDING = "If the two are one cluster, withdraw the imports under the wrong name."


def is_warning(text: str) -> bool:
    """Return whether this module wrote a warning. Such a warning holds for one load, and not for the file."""
    return text.endswith(_ENDING)


def shared_run(twin: Run, *, force: bool, collected: bool) -> str:
    """Refuse a file whose runs another cluster has, or return a warning if the load is forced."""
    cause = (
        f"The cluster {twin.cluster} already has runs of this file, such as job {twin.job_id} from import "
        f"{twin.imported_by_id}, so they"
    )
    if force:
        return f"{cause} count twice, and stand in the way of closing a month. {_ENDING}"
    remedy = f"If {twin.cluster} is the wrong name, withdraw its imports first"
    if collected:
        raise Refused(
            f"{cause} would count twice. {remedy}. If it is right, this source has the wrong cluster."
        )
    raise Refused(
        f"{cause} would count twice. If the file is from {twin.cluster}, say so with --cluster. {remedy}, "
        "or use --force and withdraw them afterwards."
    )


def several_clusters(names: Collection[str], *, force: bool, collected: bool) -> str:
    """Refuse to put a file's several clusters into one, or return a warning if the load is forced."""
    cause = f"The file has several clusters ({', '.join(sorted(names)[:5])})"
    if force:
        return f"{cause}; all went into one, where jobs of the same id and submission time count as one."
    remedy = (
        "A source takes one cluster: give it that cluster's jobs alone."
        if collected
        else "Leave out --cluster to load each under its own name. If they are one cluster, use --force."
    )
    raise Refused(f"{cause}, whose jobs would be mixed and could overwrite each other. {remedy}")


def second_scheduler(cluster: Cluster, scheduler: Scheduler) -> Refused | None:
    """Return the refusal for this scheduler's jobs, if the cluster so far has only another's."""
    standing = Import.standing(cluster.pk).filter(has_runs=True, format__in=FORMATS)
    if standing.filter(format__in=[each.name for each in scheduler.formats]).exists():
        return None
    if not (other := standing.first()):
        return None
    return Refused(
        f"The file names no cluster, and the cluster {cluster} holds jobs of "
        f"{FORMATS[other.format][0].label}, not of {scheduler.label}. Name this file's cluster with "
        "--cluster. If it is the same machine, use --force."
    )


def near_name(*, cluster: Cluster, is_new: bool) -> list[str]:
    """Warn of clusters with another spelling of this name, and of a possible typo if the cluster is new."""
    own = _plain(cluster.name)
    return [
        f"There is also a cluster {name}. {_ENDING}"
        for name in Cluster.objects.exclude(pk=cluster.pk).values_list("name", flat=True)
        if _plain(name) == own or (is_new and _is_slip(own, _plain(name)))
    ][:3]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_slip(one: str, other: str) -> bool:
    # Sites number their clusters.
    numbered = re.sub(r"\d", "", one) == re.sub(r"\d", "", other)
    return not numbered and difflib.SequenceMatcher(None, one, other).ratio() >= 0.8
