import sys

import pypdfium2
import pytest
from django.core.exceptions import ImproperlyConfigured

from accounting.billing.mail import send_statements
from accounting.models import CostCentre, Delivery
from accounting.tasks import deliver_statement
from hpcreport import environment
from tests.billing.issued import prepare_march, run
from tests.billing.support import close, job
from tests.imports.support import sacct
from tests.support import servers
from tests.support.mail import mail_server
from tests.support.processes import ROOT, background

# The real worker, but its first pause is a second.
WORKER = """
from hpcreport.celery import app
import django
django.setup()
from accounting.tasks import deliver_statement
deliver_statement.default_retry_delay = 1
app.worker_main(["worker", "--concurrency=2", "--loglevel=info"])
"""
SET_UP = """
from tests.billing.support import *
rate(1), fund("geo", {"c": 100}), CostCentre.objects.update(email="c@example.org"), close("2026-03")
"""


@pytest.fixture
def smtp():
    with mail_server() as server:
        yield server


@pytest.fixture
def inbox(db, smtp, settings, file):
    prepare_march(file)
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = smtp.hostname, smtp.port
    return smtp.handler


@pytest.mark.mysql
def test_a_worker_retries_with_longer_pauses_and_sends_once(site, smtp, file):
    site.run("loadaccounting", file(sacct(job(1, "2026-03-02T00:00", 10))))
    site.run("shell", "-c", SET_UP)
    site.settings |= {"EMAIL_URL": f"smtp://127.0.0.1:{smtp.port}", "EMAIL_FROM": "HPC <hpc@example.org>"}
    smtp.handler.refusals = 2
    with servers.redis() as site.settings["BROKER_URL"]:
        for _ in range(2):
            assert "waiting" in site.run("sendstatements", "--period", "2026-03").stdout
        with background([sys.executable, "-c", WORKER], env=site.environment, cwd=ROOT) as worker:
            worker.wait_until(lambda: worker.output.count("succeeded in") == 2)
            assert "Retry in 1s" in worker.output and "Retry in 2s" in worker.output
    assert [message["From"] for message in smtp.handler.messages] == ["HPC <hpc@example.org>"]


def send(*options):
    return run("sendstatements", "--period", "2026-03", *options)


@pytest.mark.both
def test_a_failure_is_recorded_and_retried_and_nothing_goes_twice(inbox):
    close("2026-03")
    inbox.refusals = 1
    status, _, err = send()
    assert status == 1 and "Try later" in err and inbox.recipients == ["b@example.org"]
    assert send()[0] == send()[0] == 0
    assert list(Delivery.objects.values_list("status", "attempts", "error")) == [
        ("sent", 1, ""),
        ("sent", 2, ""),
    ]
    for delivery in Delivery.objects.all():
        for attempts in range(3):
            deliver_statement.delay(delivery.pk, attempts)
    assert inbox.recipients == ["b@example.org", "a@example.org"]
    (pdf,) = inbox.messages[0].iter_attachments()
    assert (pdf.get_filename(), inbox.messages[0]["From"]) == ("S-000002-B.pdf", "hpc@example.org")
    assert "0.40 USD" in pypdfium2.PdfDocument(pdf.get_content())[0].get_textpage().get_text_range()
    send("--again", "--cost-centre", "B")
    assert inbox.recipients[2:] == ["b@example.org"] and Delivery.objects.count() == 3


@pytest.mark.both
def test_an_attempt_in_progress_is_left_alone(inbox):
    statement = close("2026-03").statements.first()
    delivery = statement.deliveries.create(
        recipient="a@example.org", attempts=1, attempted_at=statement.issued_at
    )
    deliver_statement.delay(delivery.pk, 0)
    assert send_statements(statements=[statement]) == [] and not inbox.messages


def test_a_missing_server_or_address_is_named_and_can_be_mended(inbox, settings):
    CostCentre.objects.filter(code="B").update(email="")
    close("2026-03")
    settings.EMAIL_HOST = ""
    status, _, err = send()
    assert status == 1 and "HPCREPORT_EMAIL_URL" in err and "B has no e-mail address" in err
    settings.EMAIL_HOST = "127.0.0.1"
    CostCentre.objects.filter(code="B").update(email="new@example.org")
    assert send()[0] == 0 and inbox.recipients == ["a@example.org", "new@example.org"]


def test_names_and_addresses_add_no_headers(inbox):
    CostCentre.objects.filter(code="0042").update(code="é\r\nBcc: x@example.org =?utf-8?q?=0ABcc:_y?=")
    CostCentre.objects.filter(code="B").update(email="b@example.org\nBcc: x@example.org")
    close("2026-03")
    assert "is not one e-mail address" in send()[2]
    (message,) = inbox.messages
    assert inbox.recipients == ["a@example.org"] and "Bcc" not in message and "\n" not in message["Subject"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("", {"EMAIL_HOST": ""}),
        ("smtp://mail.example.org", {"EMAIL_HOST": "mail.example.org", "EMAIL_PORT": 25}),
        ("smtp+tls://u:p%40@h", {"EMAIL_HOST_PASSWORD": "p@", "EMAIL_PORT": 587, "EMAIL_USE_TLS": True}),
        ("smtp+ssl://h:1465", {"EMAIL_PORT": 1465, "EMAIL_USE_SSL": True}),
    ],
)
def test_the_mail_servers_url(monkeypatch, url, expected):
    monkeypatch.setenv("HPCREPORT_EMAIL_URL", url)
    assert environment.mail_server().items() >= expected.items()


@pytest.mark.parametrize("url", ["mail.example.org", "smtp://", "smtp://h:port", "consolemail://"])
def test_a_wrong_url_is_refused(monkeypatch, url):
    monkeypatch.setenv("HPCREPORT_EMAIL_URL", url)
    with pytest.raises(ImproperlyConfigured, match="HPCREPORT_EMAIL_URL"):
        environment.mail_server()
