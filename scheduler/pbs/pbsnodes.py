"""Reads `pbsnodes -av -F json` of PBS Pro and `pbsnodes -a` of Torque, for the cluster's capacity."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from scheduler import facts
from scheduler.limits import Refused
from scheduler.pbs import documents, resources
from scheduler.pbs.documents import count, word
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.reading.jsontext import as_text
from scheduler.reading.text import Text
from scheduler.runs import spell_gpu_types

_DOWN = {"down", "offline", "state-unknown", "stale", "unresolvable", "maintenance"}
MOST_VNODES = 200_000


def recognises(head: str, options: ReadOptions) -> bool:
    return bool(re.match(r'\s*\{[^{]*"pbs_version"[^{]*"nodes"\s*:', head[:4096])) or bool(
        re.search(r"(?m)^\S+[ \t]*\n\s+(?:Mom|state) = (?:.*\n\s+)*?ntype = ", head[:4096])
    )


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    document = documents.document(text) if text.head.lstrip().startswith("{") else {"nodes": _stanzas(text)}
    if not isinstance(vnodes := document.get("nodes"), dict) or not vnodes:
        raise Refused("pbsnodes lists no node.")
    observed, hosts = options.observation(count(document, "timestamp")), defaultdict(list)
    for name, vnode in vnodes.items():
        name = as_text(name) or ""
        if _size(vnode, "ncpus", "np") is None and not _is_down(vnode):
            raise Refused(f"The node {name[:60]} has no count of CPUs, so the capacity would be wrong.")
        hosts[word(vnode, "resources_available.host") or resources.host_of(name)].append(vnode)
    batch = Batch()
    facts.add(batch, facts.NODES, (_host(*each, n, observed) for n, each in enumerate(hosts.items(), 1)))
    yield batch


def _host(name: str, vnodes: list[Any], place: int, observed: int) -> dict[str, Any]:
    """Add up a host's vnodes. A parent vnode repeats its children's `pcpus`, so only `ncpus` counts."""
    working = [each for each in vnodes if any(_sums([each]))] or vnodes
    down = list(filter(_is_down, working))
    changes = (count(each, "last_state_change_time") or observed for each in down)
    types = Counter[str]()
    for each in vnodes:
        types[(word(each, "resources_available.gpu_type") or "").replace(",", "+")] += _sums([each])[1]
    whole, lost = _sums(vnodes), _sums(down) if 0 < len(down) < len(working) else (None, None)
    return {
        **{"line": place, "text": name, "name": name, "observed_at": observed},
        **dict(zip(("cores", "gpus", "down_cores", "down_gpus"), (*whole, *lost), strict=True)),
        "gpu_type": spell_gpu_types(+types),
        "queues": ",".join(sorted({word(each, "queue") or "" for each in vnodes} - {""})),
        "down_since": min(max(changes), observed) if down else None,
        "reason": word((down or working)[0], "comment") or word((down or working)[0], "note"),
    }


def _sums(vnodes: list[Any]) -> tuple[int, int]:
    """Return the vnodes' total cores and GPUs."""
    cores, gpus = (
        min(sum(_size(each, *names) or 0 for each in vnodes), 2**40)
        for names in (("ncpus", "np"), ("ngpus", "gpus"))
    )
    return cores, gpus


def _size(vnode: Any, pro: str, torque: str) -> int | None:
    found = count(vnode, f"resources_available.{pro}")
    return count(vnode, torque) if found is None else found


def _is_down(vnode: Any) -> bool:
    """Tell whether a vnode is lost. One that was taken offline is so only once its last job has ended."""
    states = set(re.findall(r"[\w-]+", (word(vnode, "state") or "").lower())) & _DOWN
    return bool(states - {"offline"} or (states and not vnode.get("jobs")))


def _stanzas(text: Text) -> dict[str, Any]:
    nodes: dict[str, Any] = {}
    node: dict[str, Any] = {}
    for number, line in text.lines([]):
        key, equals, value = line.strip().partition(" = ")
        if equals and key.startswith("resources_available."):
            node.setdefault("resources_available", {})[key.partition(".")[2]] = value
        elif equals and key in ("state", "np", "gpus", "jobs", "queue", "note", "comment"):
            node[key] = value[:1000]
        elif re.fullmatch(r"\S+", line.rstrip()):
            node = nodes[key] = {}
        if len(nodes) > MOST_VNODES:
            raise Refused(f"Line {number} passes the limit of {MOST_VNODES:,} nodes.")
    return nodes
