import io
from datetime import UTC, date, datetime

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from accounting.billing.closing.correcting import CannotCorrect, correct
from accounting.billing.closing.months import AlreadyClosed, CannotClose, close_month, parse_month, preview
from accounting.billing.models import Issued
from accounting.billing.tracing import related_lines, traced_runs
from accounting.models import (
    Closing,
    CostCentre,
    DailyUsage,
    Funding,
    MonthLock,
    Rate,
    RejectedLine,
    Run,
    Source,
    Statement,
    StatementLine,
    Waiver,
)
from scheduler.models import Cluster
from tests.billing.support import LATER, billed, close, fund, job, rate
from tests.imports.support import load, sacct

pytestmark = pytest.mark.django_db


@pytest.fixture
def march(file):
    path = file(sacct(job(1, "2026-03-02T00:00", 10), job(2, "2026-03-31T20:00", 6)))
    load(path)
    rate(1), fund("geo", {"c": 100})
    return path


def reconcile():
    out = io.StringIO()
    try:
        call_command("reconcile", stdout=out)
    except CommandError:
        return out.getvalue()
    return None


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: Rate.objects.update(queue="other"), "unpriced"),
        (
            lambda file: Funding.objects.update(share=60),
            "unassigned, as no cost centre funds it: 5.60 core-hours of group geo",
        ),
        (lambda file: CostCentre.objects.update(last_date=date(2026, 3, 30)), "unassigned"),
        (lambda file: load(file(sacct({"JobID": "x"}))), "1 rejected lines are unreviewed"),
        (
            lambda file: load(
                file(sacct({"JobID": 3, "State": "RUNNING", "End": "Unknown", "TimelimitRaw": 90}))
            ),
            "3 on default",
        ),
        (
            lambda file: Source.objects.create(name="daily", kind="files", cluster=Cluster.objects.get()),
            "end: daily",
        ),
    ],
)
def test_closing_refuses_with_the_cause_unless_forced(march, file, spoil, cause):
    spoil(file)
    with pytest.raises(CannotClose, match=cause):
        close("2026-03")
    assert not Closing.objects.exists()
    assert cause in close("2026-03", force=True).overridden[0]


def test_reviewed_lines_no_longer_stand_in_the_way(march, file):
    load(file(sacct({"JobID": "x"})))
    RejectedLine.objects.update(reviewed=True)
    assert close("2026-03").overridden == []


def test_what_force_left_out_is_billed_later(march):
    Funding.objects.all().delete()
    assert close("2026-03", force=True).proof["unassigned"] == 14 * 3600
    fund("geo", {"c": 100})
    close("2026-04")
    assert billed("kind") == {"usage": "2.00", "adjustment": "14.00"}


def test_a_running_month_or_one_out_of_order_cannot_be_forced(march):
    with pytest.raises(CannotClose, match="still running"):
        close_month(month=parse_month("2026-03"), now=datetime(2026, 3, 31, 21, 59, tzinfo=UTC), force=True)
    close_month(month=parse_month("2026-03"), now=datetime(2026, 3, 31, 22, tzinfo=UTC))
    for month in ("2026-02", "2026-05"):
        with pytest.raises(CannotClose, match="the next is 2026-04"):
            close(month, force=True)
    with pytest.raises(AlreadyClosed):
        close("2026-03")


def test_shares_over_100_percent_in_an_earlier_month_stop_a_closing_and_a_correction(march):
    close("2026-03")
    fund("geo", {"c": 100, "d": 20}), fund("geo", {"c": 100}, "2026-04-01")
    with pytest.raises(CannotClose, match="The usage of 2026-03 does not add up"):
        close("2026-04", force=True)
    with pytest.raises(CannotCorrect, match="The usage of 2026-03 does not add up"):
        correct(reason="More funding", now=LATER, force=True)
    assert billed("code") == {"c": "14.00"}


def test_the_comparison_explains_the_total_beside_a_cost_centre_that_differs_greatly(file):
    jobs = [job(1, "2026-02-02T00:00", 30), job(2, "2026-03-02T00:00", 10)]
    jobs += [job(n, f"2026-0{n - 1}-02T00:00", 70, Account="bio") for n in (3, 4)]
    load(file(sacct(*jobs))), rate(1), fund("geo", {"a": 100}), fund("bio", {"b": 100})
    close("2026-02")
    rows = preview(month=parse_month("2026-03"), now=LATER).comparison.rows
    assert [(row["cost_centre"], row["usual"], row["now"], row["usage"]) for row in rows] == [
        ("All", 100, 80, -20),
        ("a", 30, 10, -20),
    ]


def test_an_empty_day_on_a_busy_cluster_is_a_warning(file):
    load(file(sacct(*(job(day, f"2026-01-{day:02}T10:00", 1) for day in range(1, 32) if day != 17))))
    rate(1), fund("geo", {"c": 100})
    assert "default is normally busy, but has no data on 2026-01-17." in close("2026-01").warnings


@pytest.mark.both
def test_a_failure_halfway_issues_nothing(march, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(StatementLine, "seal", lambda line: None)
        with pytest.raises(Issued):
            close("2026-03")
    assert not (Closing.objects.exists() or Statement.objects.exists())
    assert close("2026-03").statements.get().number == "S-000001"


@pytest.mark.both
def test_nothing_changes_what_was_issued(march):
    close("2026-03")
    for model in (Closing, Statement, StatementLine):
        row = model.objects.get()
        attempts = [
            row.save,
            row.delete,
            model.objects.all().delete,
            lambda model=model: model._base_manager.update(digest=""),
            lambda model=model, row=row: model.objects.bulk_update([row], ["digest"]),
            lambda model=model, row=row: model.objects.bulk_create([row]),
        ]
        for attempt in attempts:
            with pytest.raises(Issued), transaction.atomic():
                attempt()
    CostCentre.objects.update(code="renamed")
    assert (billed("code"), reconcile()) == ({"c": "14.00"}, None)


@pytest.mark.both
def test_a_line_keeps_its_runs_and_shows_later_changes_as_adjustments(march, file):
    close("2026-03")
    line = StatementLine.objects.get()
    late = file(sacct(job(1, "2026-03-02T00:00", 10, 3), job(9, "2026-03-05T00:00", 1)))
    load(late)
    Waiver.objects.create(run=Run.objects.get(job_id="2"), reason="A bad node.")
    assert reconcile() is None
    close("2026-04")
    assert [(r.job_id, r.cores, str(r.amount), r.file, r.line) for r in traced_runs(line)] == [
        ("1", 1, "10.00", str(march), 2),
        ("2", 1, "4.00", str(march), 3),
    ]
    _, adjustment = related_lines(line)
    assert (adjustment.kind, adjustment.amount, adjustment.quantity) == ("adjustment", 17, 17)
    changes = [(run.job_id, run.amount, run.file) for run in traced_runs(adjustment)]
    assert changes == [("1", 20, str(late)), ("2", -4, str(march)), ("9", 1, str(late))]
    assert reconcile() is None


def test_differences_in_a_locked_month_are_reported_and_not_billed(march):
    lock = MonthLock.objects.create(closing=close("2026-03"))
    Rate.objects.update(price=2)
    assert [
        line.amount for line in preview(month=parse_month("2026-04"), now=LATER).locked_differences.values()
    ] == [14]
    assert "differ by +14.00 USD" in " ".join(close("2026-04").warnings)
    assert (billed("kind", month="2026-04"), reconcile()) == ({"usage": "4.00"}, None)
    lock.delete()
    close("2026-05")
    assert billed("kind", month="2026-05") == {"adjustment": "14.00"}


@pytest.mark.parametrize(
    ("tampering", "place"),
    [
        (
            f"UPDATE {DailyUsage._meta.db_table} SET core_seconds = core_seconds + 1 WHERE date = "
            "'2026-03-31'",
            "2026-03-31 for user1 (geo)",
        ),
        (f"DELETE FROM {DailyUsage._meta.db_table} WHERE date = '2026-04-01'", "2026-04-01 for user1"),
        (f"UPDATE {StatementLine._meta.db_table} SET amount_minor = 1", "Statement S-000001, line 1"),
        (f"UPDATE {StatementLine._meta.db_table} SET price = 7", "Statement S-000001, line 1"),
        (f"UPDATE {StatementLine._meta.db_table} SET source = 'manual'", "Statement S-000001, line 1"),
        (f"DELETE FROM {StatementLine._meta.db_table}", "statement S-000001"),
        (f"UPDATE {Statement._meta.db_table} SET code = 'x'", "Statement S-000001"),
    ],
)
def test_reconcile_names_what_was_tampered_with(march, tampering, place):
    close("2026-03")
    assert reconcile() is None
    with connection.cursor() as cursor:
        cursor.execute(tampering)
    assert place in reconcile()


@pytest.mark.both
def test_reconcile_sees_runs_that_were_changed_together_with_their_days(march):
    close("2026-03")
    Run.objects.filter(job_id="1").update(cores=2)
    call_command("rebuildusage", stdout=io.StringIO())
    assert "geo on default for 2026-03 per core-hour differs from its runs by -10.00 USD" in reconcile()
