"""What keeps access in order from hour to hour."""

from datetime import datetime

from accounting.access import idempotency, standing, tokens


def keep_up(*, now: datetime) -> tuple[int, list[str]]:
    """Gives the number of reminders sent, and all failures."""
    idempotency.prune(now=now)
    unconfirmed = standing.confirm_all()
    sent, unsent = tokens.send(now=now)
    return sent, unconfirmed + unsent
