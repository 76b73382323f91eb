"""The sources whose lines follow from what has been billed. A closing works them out, and no pricing does."""

from datetime import date

from accounting.billing.charges.base import Charged, Labels, Source
from accounting.billing.models import StatementLine
from accounting.common.periods import Period


class Settlement(Source):
    is_one_off = True
    first_date = date.max

    def charges(self, days: Period, *, by_day: bool = False) -> Charged:
        return Charged([])


class Lapses(Settlement):
    """What is left of a prepayment after its last day, and what is paid back of it after that."""

    name, kind = "lapse", StatementLine.Kind.LAPSE
    labels = Labels("Ended prepayments", "Usage", "One-Time", posting="Ended prepayment")


class Transfers(Settlement):
    """Late charges to an ended cost centre that were written off, or moved to another."""

    name, kind = "transfer", StatementLine.Kind.TRANSFER
    labels = Labels("Moved or written off", "Adjustment", "One-Time", posting="Late charges")
