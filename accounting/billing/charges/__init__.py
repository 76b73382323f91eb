"""The sources of charges, one module for each."""

from django.db.models import Q

from accounting.billing.charges.base import Labels, Source
from accounting.billing.charges.compute import Compute
from accounting.billing.charges.fees import Fees, Services
from accounting.billing.charges.manual import Manual
from accounting.billing.charges.prepayments import Prepayments
from accounting.billing.charges.settlements import Lapses, Transfers
from accounting.billing.charges.storage import Storage
from accounting.billing.lines import LineKey
from accounting.billing.models import StatementLine

# By name, in the order of their sections on a statement.
SOURCES: dict[str, type[Source]] = {
    source.name: source
    for source in (Compute, Storage, Fees, Services, Manual, Prepayments, Lapses, Transfers)
}
ONE_OFF = frozenset(name for name, source in SOURCES.items() if source.is_one_off)
# These select the lines that a closing works out from earlier ones, and those for which `is_one_off` holds.
SETTLEMENTS = Q(source__in=[Lapses.name, Transfers.name])
ONE_OFF_LINES = SETTLEMENTS | (Q(source__in=ONE_OFF) & ~StatementLine.CREDITS)


def revenue_labels(line: LineKey | StatementLine) -> Labels:
    """Return the labels that say whose revenue a line is. A transfer's `part` names that of what it moves."""
    moved = (each.labels for each in SOURCES.values() if each.labels.heading == line.part)
    own = SOURCES[line.source].labels
    return next(moved, own) if line.source == Transfers.name else own


def is_one_off(line: LineKey | StatementLine) -> bool:
    """Tell whether a line stands apart from its month. The credit for a manual charge is drawn with it."""
    return line.source in ONE_OFF and (not line.is_credit or line.source == Lapses.name)
