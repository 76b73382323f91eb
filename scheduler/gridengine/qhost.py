"""Reads `qhost -xml`, for the cluster's capacity."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from scheduler import facts
from scheduler.limits import Refused
from scheduler.reading.batches import Batch, ReadOptions
from scheduler.reading.text import Text

MOST_CHARACTERS = 2**26


def recognises(head: str, options: ReadOptions) -> bool:
    return bool(re.search(r"<qhost\b", head[:1000]))


def read(text: Text, options: ReadOptions) -> Iterator[Batch]:
    batch, nodes, observed = Batch(), [], options.observation(None)
    for line, host in enumerate(_document(text).iter("host"), 1):
        name, cores = host.get("name", ""), host.findtext("hostvalue[@name='num_proc']", "").strip()
        if name == "global":
            continue
        if re.fullmatch(r"\d{1,7}", cores, re.ASCII):
            nodes.append(
                {"line": line, "text": name, "name": name, "cores": int(cores), "observed_at": observed}
            )
        else:
            batch.warnings.append(f"The host {name} reports no processors, and is left out of the capacity.")
    if not nodes:
        raise Refused("qhost lists no host with processors.")
    facts.add(batch, facts.NODES, nodes)
    yield batch


def _document(text: Text) -> ElementTree.Element:
    content = ""
    for chunk in text.chunks():
        content += chunk
        if len(content) > MOST_CHARACTERS:
            raise Refused("The XML is larger than the limit of 64 MiB.")
    # Entities can blow a small file up to any size, and qhost declares none.
    if "<!DOCTYPE" in content:
        raise Refused("The XML has a DOCTYPE, which qhost never prints.")
    try:
        # Of several lists in one file, the last holds.
        return ElementTree.fromstring(content[max(0, content.rfind("<qhost")) :])
    except ElementTree.ParseError as error:
        raise Refused(f"The XML is damaged: {error}.") from error
