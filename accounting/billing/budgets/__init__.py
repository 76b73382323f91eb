"""How far budgets are spent, which payers are about to end, and the e-mails that say so."""

from accounting.billing.budgets.alerts import Alerts, send_alerts
from accounting.billing.budgets.payers import endings
from accounting.billing.budgets.spending import Status, current, statuses

__all__ = ["Alerts", "Status", "current", "endings", "send_alerts", "statuses"]
