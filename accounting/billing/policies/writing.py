"""Writes the site's price list as a policy file."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any

import tomlkit

from accounting.billing.policies import values
from accounting.billing.policies.tables import NTH, SETTINGS, Table, tables

FILE_NAME, SCHEMA_NAME = "policy.toml", "policy.schema.json"
CONTENT_TYPE = "application/toml; charset=utf-8"
_TOP = f"""#:schema ./{SCHEMA_NAME}
# A price list, for `hpcreport applypolicy`. `hpcreport exportpolicy --schema` prints its schema, for editors.

"""


def export() -> str:
    """Return the file. The same rules give the same text, on any site."""
    parts = [{name: read() for name, read in SETTINGS.items()}]
    for table in tables().values():
        for entry in _entries(table):
            keys = tomlkit.table()
            keys.update({key: values.item(value, is_long=True) for key, value in entry.items()})
            parts.append({table.name: keys if table.is_single else [keys]})
    return _TOP + "\n".join(map(tomlkit.dumps, parts))


def _entries(table: Table) -> Iterator[dict[str, Any]]:
    """Yield the entries by their first day, so that a new year's are added at the end of their table."""
    rows, seen, used = table.stored(), Counter[object](), set[str]()
    # Allowances that are otherwise alike are drawn in the order in which they were added.
    for row in rows if table.adds_up else sorted(rows, key=lambda row: _order(table, row)):
        entry, identity = table.entry(row), table.identity_of(row)
        if hasattr(row, "stated"):
            # A return to a default is doubted unless it is stated.
            entry |= {key: value for key, value in table.written(row).items() if key in used and value}
            used |= entry.keys()
        seen[identity] += 1
        yield entry | ({NTH: seen[identity]} if seen[identity] > 1 else {})


def _order(table: Table, row: Any) -> list[object]:
    written = table.written(row)
    own = (written[key] for key in table.identity)
    return [
        written.get("from") or date.min,
        *((each, "") if isinstance(each, int | Decimal) else (0, str(each or "")) for each in own),
    ]
