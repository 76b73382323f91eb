"""How far budgets are spent, and the e-mails that say so."""

from accounting.billing.budgets.alerts import Alerts, send_alerts
from accounting.billing.budgets.spending import Status, current, statuses

__all__ = ["Alerts", "Status", "current", "send_alerts", "statuses"]
