"""What keeps access in order from hour to hour."""

from datetime import datetime

from accounting.access import standing
from accounting.pages import token_reminders
from accounting.tokens import idempotency


def keep_up(*, now: datetime) -> tuple[int, list[str]]:
    """Gives the number of reminders sent, and all failures."""
    idempotency.prune(now=now)
    unconfirmed = standing.confirm_all()
    sent, unsent = token_reminders.send(now=now)
    return sent, unconfirmed + unsent
