"""The sources of charges, one module for each."""

from accounting.billing.charges.base import Source
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.manual import Manual
from accounting.billing.lines import LineKey
from accounting.billing.models import StatementLine

# By name, in the order of their sections on a statement.
SOURCES: dict[str, type[Source]] = {source.name: source for source in (Compute, Manual)}
ONE_OFF = frozenset(name for name, source in SOURCES.items() if source.is_one_off)


def is_one_off(line: LineKey | StatementLine) -> bool:
    return line.source in ONE_OFF
