"""Statements, budgets' alerts and scheduled reports, when sending goes wrong or is asked for twice."""

import re
import ssl
from datetime import date, timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from django.utils import timezone

from accounting.billing.budgets import send_alerts
from accounting.billing.mail import deliver
from accounting.models import Budget, CostCentre, Delivery, Import, ScheduledReport, Source
from accounting.reporting.scheduled import send_due_reports
from scheduler.models import Cluster
from tests.billing.issued import run
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct
from tests.reporting.support import leader
from tests.support import servers
from tests.support.certificates import loopback_certificate
from tests.support.mail import mail_server
from tests.usage.rows import at

pytestmark = pytest.mark.full
A, B = "a@example.org", "b@example.org"
STATEMENT = "/admin/accounting/statement/1/"
REPORTS = "/admin/accounting/scheduledreport/"
APRIL = at("2026-04-01 06:00")


@pytest.fixture
def inbox(db, settings, file):
    """Group geo has used 100 core-hours in March, at 1.00."""
    load(file(sacct(job(1, "2026-03-02T08:00", 10, cores=10))))
    rate(1)
    fund("geo", {"A": 100})
    CostCentre.objects.update(email=A)
    with mail_server() as server:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = server.hostname, server.port
        settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
        yield server.handler


@pytest.fixture
def budget(inbox):
    days = {"first_date": date(2026, 3, 1), "last_date": date(2999, 1, 1)}
    return Budget.objects.create(group="geo", limit=100, thresholds="100", **days)


@pytest.fixture
def report(inbox, admin_user):
    return ScheduledReport.objects.create(name="Use", owner=admin_user, view="by=user", recipients=A)


def shown_form(client, path):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', client.get(path + "change/").text))


def periods(inbox):
    return [message["Subject"].removeprefix("Use, ") for message in inbox.messages]


def test_a_double_click_sends_a_statement_once(inbox, admin_client):
    close("2026-03")
    for expected in (1, 2):
        form = shown_form(admin_client, STATEMENT) | {"again": "on"}
        for _ in range(2):
            admin_client.post(STATEMENT + "send/", form)
        assert len(inbox.messages) == expected


def test_the_page_and_a_retry_have_todays_address(inbox, admin_client):
    delivery = close("2026-03").statements.get().deliveries.create(recipient=A, attempts=1, status="failed")
    CostCentre.objects.update(email=B)
    assert f"{B} (at the closing: {A})" in admin_client.get(STATEMENT + "change/").text
    deliver(delivery_id=delivery.pk, attempts=1, now=APRIL)
    assert inbox.recipients == [Delivery.objects.get().recipient] == [B]


def test_what_the_server_took_without_an_answer_is_not_sent_again(inbox, budget, report, settings):
    close("2026-03")
    inbox.silent_at, settings.EMAIL_TIMEOUT = "DATA", 1
    status, _, error = run("sendstatements", "--period", "2026-03")
    failures = send_due_reports(now=APRIL).failures
    assert (status, send_alerts(now=APRIL).failed, len(failures)) == (1, 1, 1)

    inbox.silent_at = None
    run("sendstatements", "--period", "2026-03"), send_alerts(now=APRIL), send_due_reports(now=APRIL)
    assert len(inbox.messages) == 3
    assert "may have gone out" in error and "may have gone out" in ScheduledReport.objects.get().error
    assert (Delivery.objects.get().status, budget.alerts.get().confirmed) == ("unconfirmed", False)
    run("sendstatements", "--period", "2026-03", "--again")
    assert len(inbox.messages) == 4


def test_silence_before_the_body_is_a_plain_failure(inbox, settings):
    close("2026-03")
    inbox.silent_at, settings.EMAIL_TIMEOUT = "RCPT", 0.2
    run("sendstatements", "--period", "2026-03")
    assert Delivery.objects.get().status == "failed"


def test_only_a_refused_recipient_is_tried_again(inbox, budget, report):
    fund("geo", {"A": 50, "B": 50})
    CostCentre.objects.filter(code="B").update(email=B)
    ScheduledReport.objects.update(recipients=f"{A}, {B}")
    inbox.unknown = {B}
    for _ in range(2):
        assert send_alerts(now=APRIL).failed == 1
        assert "No such user" in send_due_reports(now=APRIL).failures[0]
    inbox.unknown = set()
    assert [(send_alerts(now=APRIL).sent, send_due_reports(now=APRIL).sent) for _ in "12"] == [(1, 1), (0, 0)]
    assert inbox.recipients == [A, A, B, B]


def test_a_budgets_page_says_why_its_alert_was_not_sent(inbox, budget, admin_client, client):
    path, inbox.refusals = f"/admin/accounting/budget/{budget.pk}/change/", 1
    send_alerts(now=APRIL)
    assert "Try later" in admin_client.get(path).text
    client.force_login(leader("geo"))
    page = client.get(path).text
    assert "could not be sent" in page and "Try later" not in page
    send_alerts(now=APRIL)
    assert "Try later" not in admin_client.get(path).text


def test_a_higher_limit_rearms_the_thresholds_that_are_no_longer_reached(inbox, budget, file):
    Budget.objects.update(thresholds="50, 100")
    assert send_alerts(now=APRIL).sent == 2
    Budget.objects.update(limit=150)
    load(file(sacct(job(2, "2026-03-09T08:00", 5, cores=10))))
    assert [send_alerts(now=APRIL).sent for _ in "12"] == [1, 0]
    assert inbox.messages[-1]["Subject"].endswith("100%")


def test_a_report_waits_for_its_month(inbox, report, file):
    may = at("2026-05-20")
    assert send_due_reports(now=may).sent == 0
    assert "Waiting for the jobs of 2026-04-01 to 2026-04-30" in ScheduledReport.objects.get().error
    load(file(sacct(job(2, "2026-04-09T08:00", 5))))
    Import.objects.update(finished_at=at("2026-04-10"))
    assert send_due_reports(now=may).sent == 0
    load(file(sacct(job(3, "2026-04-29T08:00", 2))))
    assert send_due_reports(now=may).sent == 1
    assert "7.0" in inbox.messages[0].get_body().get_content()


def test_a_late_source_holds_a_report_for_a_week(inbox, report):
    cluster = Cluster.objects.create(name="late")
    Source.objects.create(name="late", cluster=cluster, kind="sacct", reported_until=at("2026-03-30"))
    assert [send_due_reports(now=now).sent for now in (APRIL, at("2026-04-08"))] == [0, 1]
    assert "jobs of late have not all been loaded" in inbox.messages[0].get_body().get_content()


def test_send_now_sends_once_and_an_early_copy_does_not_count(inbox, report, admin_client, file):
    path, last_month = f"{REPORTS}{report.pk}/", timezone.localdate().replace(day=1) - timedelta(days=20)
    load(file(sacct(job(2, f"{last_month - timedelta(days=30)}T08:00", 1))))
    form = shown_form(admin_client, path)
    for _ in range(2):
        admin_client.post(path + "send/", form)
    (early,) = inbox.messages
    assert "may be too low" in early.get_body().get_content()
    load(file(sacct(job(3, f"{last_month}T08:00", 1))))
    assert send_due_reports(now=timezone.now()).sent == 1
    admin_client.post(path + "send/", shown_form(admin_client, path))
    assert (send_due_reports(now=timezone.now()).sent, len(inbox.messages)) == (0, 3)


def test_switching_the_frequency_skips_nothing(inbox, report, file):
    load(file(sacct(job(2, "2026-05-01T08:00", 1))))
    for frequency, day in (("week", "04-06"), ("month", "04-07"), ("month", "04-08"), ("week", "04-14")):
        ScheduledReport.objects.update(frequency=frequency)
        send_due_reports(now=at(f"2026-{day}"))
    first_week = "2026-03-30 to 2026-04-05"
    assert periods(inbox) == [first_week, "2026-03-01 to 2026-03-31", first_week, "2026-04-06 to 2026-04-12"]


def test_the_pages_warn_where_nothing_would_send_a_report(report, admin_client, settings):
    def warnings():
        pages = [admin_client.get(REPORTS + end).text for end in ("", "add/", f"{report.pk}/change/")]
        return {("HPCREPORT_EMAIL_URL" in page, "sendreports" in page) for page in pages}

    assert warnings() == {(False, True)}
    settings.EMAIL_HOST = ""
    send_due_reports(now=timezone.now())
    assert warnings() == {(True, False)}
    send_due_reports(now=timezone.now() - timedelta(days=2))
    assert warnings() == {(True, True)}


SET_UP = """
from django.core.management import call_command
from tests.billing.support import *
rate(1), fund("geo", {"c": 100}), CostCentre.objects.update(email="statement@example.org"), close("2026-03")
Budget.objects.create(
    group="geo", limit=9, thresholds="100", email="budget@example.org", first_date="2026-03-01",
    last_date="2999-01-01",
)
owner = User.objects.create_superuser("root")
ScheduledReport.objects.create(name="Use", owner=owner, view="by=user", recipients="report@example.org")
call_command("sendstatements", "--period", "2026-03")
"""


def test_a_worker_and_beat_send_with_tls_and_a_login(site, file, tmp_path, monkeypatch):
    certificate, key = loopback_certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)

    def log_in(server, session, envelope, mechanism, given):
        return AuthResult(success=tuple(given) == (b"hpc", b"p@ss"), handled=False)

    strict = {"tls_context": tls, "require_starttls": True, "authenticator": log_in, "auth_required": True}
    today = timezone.localdate()
    site.run("loadaccounting", file(sacct(job(1, "2026-03-02T00:00", 10), job(2, f"{today}T00:00", 1))))
    with mail_server(**strict) as smtp, servers.redis() as site.settings["BROKER_URL"]:
        site.settings["EMAIL_URL"] = f"smtp+tls://hpc:p%40ss@127.0.0.1:{smtp.port}"
        site.settings["EMAIL_FROM"] = "hpc@example.org"
        site.run("shell", "-c", SET_UP)
        assert not smtp.handler.messages
        with site.worker() as worker, site.beat():
            for task in ("send_budget_alerts", "send_scheduled_reports"):
                worker.wait_until(
                    lambda task=task: len(re.findall(rf"{task}\S+ succeeded", worker.output)) > 1
                )
    assert sorted(smtp.handler.recipients) == [
        f"{to}@example.org" for to in ("budget", "report", "statement")
    ]
