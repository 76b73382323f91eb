"""The one table of the kinds of request. Their forms, their routes and their decisions follow from it."""

from accounting.billing.requests.allocations import ForAllocation, ForStorage
from accounting.billing.requests.base import Asking
from accounting.billing.requests.disputes import ForDispute
from accounting.billing.requests.payers import ForPayers
from accounting.billing.requests.refunds import ForRefund

# Those that a leader can make at any time, in the order in which pages offer them.
OFFERED: list[Asking] = [ForAllocation(), ForStorage(), ForPayers(), ForRefund()]
ASKINGS: dict[str, Asking] = {each.kind: each for each in (*OFFERED, ForDispute())}
