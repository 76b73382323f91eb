"""The plain values that a month's pricing passes from stage to stage: charges, accruals and lines."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from accounting.common.periods import Period

# In place of a cost centre's id, for the part of a charge that none funds.
NOBODY = 0


class LineKey(NamedTuple):
    """The identity of a statement line, by which an adjustment finds what it corrects.

    A source fills in the fields that tell its charges apart. `item_id` is its own to use, for the id of a
    manual entry, say, so a new source needs no new column.
    """

    source: str
    usage_month: date
    group: str
    cluster_id: int | None = None
    rate_id: int | None = None
    first_date: date | None = None  # of the days that had this funding
    item_id: int | None = None
    cost_centre_id: int = NOBODY
    allocation_id: int | None = None  # of a credit
    part: str = ""  # of the group, if that has its own funding
    prepaid: bool = False  # it pays money into a prepayment or out of one, and so is no cost
    discount: bool = False  # it holds what tiers change in the line with the rest of this key

    @property
    def is_credit(self) -> bool:
        return self.allocation_id is not None

    @property
    def credited(self) -> "LineKey":
        """Return the key of the line that this credit covers. Any other key is returned as it is."""
        return self._replace(allocation_id=None, prepaid=False) if self.is_credit else self

    @property
    def listed(self) -> "LineKey":
        """Return the key of the line that this discount belongs to. Any other key is returned as it is."""
        return self._replace(discount=False)

    @property
    def charge(self) -> "LineKey":
        """Return the key that is common to all the lines into which one charge is split."""
        return self._replace(cost_centre_id=NOBODY)


class Charge(NamedTuple):
    """An exact amount, in the currency's major unit, that accrues over some days of one month.

    A charge whose key names no cost centre is split by its group's funding. Charges with the same key add
    up to one line.
    """

    key: LineKey
    description: str
    amount: Fraction
    days: Period | None = None  # only a one-off charge may have none
    quantity: Fraction | None = None
    price: Decimal | None = None
    resource: str = ""
    cluster_name: str = ""
    filesystem: str = ""
    unit: str = ""  # of the quantity, unless `resource` says that
    # If it doesn't accrue evenly, the weight of each of its days.
    daily: tuple[int, ...] | None = None
    # Where prices differ by class: the classes that pay this one, with "" for what nobody funds.
    rate_classes: frozenset[str] | None = None
    # Its price names no class, so a payer's surcharge multiplies it as it is split.
    takes_surcharge: bool = False
    # Funding fills these in: the cost centre's percentage, and the last day of the month that had it.
    share: Decimal | None = None
    last_date: date | None = None
    factor: Fraction | int = 1  # the surcharge that its amount and its price have in them


class Accrual(NamedTuple):
    """A line's money, or a group's service units or TB-hours, day by day. Allocations draw on these."""

    key: LineKey | None  # None for the units themselves
    totals: Sequence[int]  # the running total of a quantity before each day, and after the last
    worth: Fraction  # of a quantity of 1
    origin: Hashable  # by which the source knows it again when a credit is traced
    cluster_id: int | None = None
    queue: str = ""
    qos: str = ""
    in_units: bool = False  # service units or TB-hours, or a charge that they pay for
    # Of `queue` and `qos`, those whose own price is 0. Only an allocation that names one then covers it.
    free_by: frozenset[str] = frozenset()
    # For tiers: what its rate prices in a quantity of 1, and the payer's surcharge.
    priced: Fraction = Fraction(0)
    factor: Fraction | int = 1
    filesystem: str = ""  # only storage has one

    @property
    def usage(self) -> Hashable:
        """Return what, among one group's accruals, units have in common with the charges that they pay."""
        return self.filesystem or self.origin


# By group. Each is read once at most, so that a source can put off the work for groups without allocations.
Accruals = Mapping[str, Iterable[Accrual]]


class Line(NamedTuple):
    """A rounded amount for one cost centre. With its key, it has the fields of a `StatementLine`."""

    description: str
    amount_minor: int
    micro_hours: int | None = None
    price: Decimal | None = None
    resource: str = ""
    cluster_name: str = ""
    filesystem: str = ""
    unit: str = ""
    share: Decimal | None = None
    last_date: date | None = None
    rate_first_date: date | None = None
    rate_last_date: date | None = None


Lines = dict[LineKey, Line]
