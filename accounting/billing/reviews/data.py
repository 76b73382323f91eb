"""A review's standing and its drafts' lines as JSON values. Money is a string."""

from accounting.billing.closing.reviewed import Standing
from accounting.billing.exports.data import line_data
from accounting.billing.models import StatementLine
from accounting.billing.models.reviews import restored


def drafted_line(line: StatementLine) -> dict[str, object]:
    return line_data(line) | {"cost_centre": line.statement.code}


def standing_data(standing: Standing) -> dict[str, object]:
    return {
        "last_date": standing.review.last_date.isoformat(),
        "is_open": standing.is_open,
        "drafts": standing.draft_count,
        "disputes": [
            {
                "id": each.pk,
                "group": each.group,
                "reason": each.reason,
                "line": drafted_line(restored(each.line)),
            }
            for each in standing.disputes
        ],
        "not_told": [{"group": group, "cause": cause} for group, cause in standing.untold.items()],
        "changed": [
            {"group": group, "sent": None if sent is None else str(sent), "now": str(now)}
            for group, sent, now in standing.changed
        ],
    }
