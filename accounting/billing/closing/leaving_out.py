"""The differences that a closing or correction has found and not billed. The next one starts from them."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from accounting.billing.closing.adjustments import Rows
from accounting.billing.lines import LineKey
from accounting.billing.models.funding import RenameValue
from accounting.billing.models.statements import Issue
from accounting.billing.rules.naming import name_now


class LeftOut(NamedTuple):
    amount_minor: int
    causes: list[str]
    reason: str
    is_held: bool  # else it was outside a correction's limit


def to_json(*, held: Rows, others: Rows) -> str:
    rows = [
        key._asdict() | LeftOut(line.amount_minor, line.causes, line.reason, key in held)._asdict()
        for key, line in sorted((held | others).items(), key=lambda item: str(item[0]))
    ]
    return msgspec.json.encode(rows).decode()


def of(issue: Issue, renames: Sequence[RenameValue] = ()) -> dict[LineKey, LeftOut]:
    """Return what was left out, with the groups' names after the renames that have come since."""
    found = {}
    for row in json.loads(issue.left_out):
        row["group"] = name_now(row["group"], 0, renames)
        key = msgspec.convert([row[name] for name in LineKey._fields if name in row], LineKey)
        found[key] = LeftOut._make(row[name] for name in LeftOut._fields)
    return found
