"""A corrected statement says so, with what is now due, wherever it is shown or sent."""

import html
from datetime import date

import pytest
from django.utils.html import strip_tags

from accounting.billing.exports.wording import months_in_words
from accounting.common import mail
from accounting.models import CostCentre, Delivery, ManualEntry, Rate
from accounting.tasks import deliver_statement
from tests.billing.issued import must, run
from tests.billing.ledger import close_march, prepare, reprice
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.pdf import pages

pytestmark = pytest.mark.django_db
STATEMENTS = "/admin/accounting/statement/"


def text_of(client, path):
    return " ".join(html.unescape(strip_tags(client.get(path).text.replace("<", " <"))).split())


def standing(client):
    """For each statement: what it corrects, the changes to it, and what is now due."""
    return [
        (
            each.get("applies_to", []),
            [(change["id"], change["amount"]) for change in each.get("corrected_by", ())],
            each.get("now_due"),
        )
        for each in client.get("/api/v1/statements/").json()["results"]
    ]


def test_a_correction_of_two_months_is_shared_out_and_headed_with_them(file, admin_client):
    close_march(file), close("2026-04")
    assert "Correction S-000003 for 2026-03 to 2026-04: A, total -42.00 USD" in reprice("0.7")
    reprice("0.6")
    assert standing(admin_client) == [
        ([], [(3, "-30.00"), (4, "-10.00")], "60.00"),
        ([], [(3, "-12.00"), (4, "-4.00")], "24.00"),
        (["S-000001", "S-000002"], [], None),
        (["S-000001", "S-000002"], [], None),
    ]
    assert admin_client.get("/api/v1/statements/2/").json()["now_due"] == "24.00"
    assert "corrected by S-000003, S-000004. Now due on it: 60.00 USD" in text_of(
        admin_client, STATEMENTS + "1/change/"
    )
    assert "Correction S-000003 for March 2026 to April 2026" in text_of(
        admin_client, STATEMENTS + "3/change/"
    )
    listed = text_of(admin_client, STATEMENTS)
    assert "100.00 USD Corrected by S-000003, S-000004 60.00 USD" in listed
    assert "-42.00 USD Corrects S-000001, S-000002" in listed
    assert "now due 60.00 USD" in must("statements", "--period=2026-03")
    (page,) = pages(admin_client.get(STATEMENTS + "3/download/pdf/").content)
    assert "Computing, March 2026 to April 2026" in page
    assert "Statement S-000001 for March 2026 100.00 -30.00 70.00" in page


def test_new_lines_correct_their_month_and_a_closing_settles_its_own_adjustments(file, admin_client):
    close_march(file), fund("bio", {"A": 100})
    load(file(sacct(job(3, "2026-03-05T00:00", 5, Account="bio"))))
    must("correct", "--reason=Late")
    load(file(sacct(job(4, "2026-03-06T00:00", 2))))
    entry = {"cost_centre": CostCentre.objects.get(), "entry_date": date(2026, 3, 9), "reason": "Course"}
    ManualEntry.objects.create(amount=20, **entry), close("2026-04")
    ManualEntry.objects.update(amount=15), must("correct", "--reason=Cheaper")
    # April's statement has 40 of its own, 2 for March, and the course.
    assert standing(admin_client) == [
        ([], [(2, "5.00"), (3, "2.00")], "105.00"),
        (["S-000001"], [], None),
        (["S-000001"], [(4, "-5.00")], "57.00"),
        (["S-000003"], [], None),
    ]
    assert "Corrected by S-000002 and adjusted on S-000003 105.00 USD" in text_of(admin_client, STATEMENTS)


def test_a_correction_is_the_first_bill_of_a_payer_that_had_none(file, admin_client, mailoutbox):
    close_march(file), fund("geo", {"B": 100}), must("correct", "--reason=Moved"), reprice("0.7")
    assert standing(admin_client) == [
        ([], [(2, "-100.00")], "0.00"),
        (["S-000001"], [], None),
        ([], [(4, "-30.00")], "70.00"),
        (["S-000003"], [], None),
    ]
    (
        CostCentre.objects.update(email="b@example.org"),
        must("sendstatements", "--period=2026-03", "--cost-centre=B"),
    )
    assert (
        "S-000003 for March 2026: 100.00 USD\nCorrection S-000004: -30.00 USD\nNow due: 70.00"
        in mailoutbox[0].body
    )


@pytest.mark.both
def test_a_statement_and_its_correction_go_in_one_mail_and_a_later_one_says_what_is_due(
    file, admin_client, mailoutbox
):
    close_march(file), reprice("0.7")
    for _ in range(2):
        admin_client.post(STATEMENTS + "1/send/")
    (both,) = mailoutbox
    assert [name for name, *_ in both.attachments] == ["S-000001-A.pdf", "S-000002-A.pdf"]
    assert "Now due: 70.00 USD" in both.body and "Total" not in both.body
    close("2026-04"), must("sendstatements", "--period=2026-04")
    assert "Total: 28.00 USD" in mailoutbox[1].body
    reprice("0.6", reason="Cheaper"), must("sendstatements", "--period=2026")
    (later,) = mailoutbox[2:]
    assert later.subject == "Computing correction S-000004 for March 2026 to April 2026, cost centre A"
    assert later.body == (
        "Correction S-000004 for March 2026 to April 2026 is attached.\n\nCost centre: A\n\n"
        "Statement S-000001 for March 2026: 100.00 USD\nCorrection S-000002: -30.00 USD\n"
        "Correction S-000004: -10.00 USD\nNow due: 60.00 USD\n\n"
        "Statement S-000003 for April 2026: 28.00 USD\nCorrection S-000004: -4.00 USD\nNow due: 24.00 USD\n\n"
        "Now due on all of these: 84.00 USD\nOf that, what is attached comes to -14.00 USD.\n\n"
        "Whatever you have paid on a statement counts towards what is now due on it.\n\n"
        "Reason: Cheaper\n\nExample\n"
    )


@pytest.mark.both
@pytest.mark.parametrize(
    ("error", "status", "mails"), [(mail.NotSent, "sent", 1), (mail.OutcomeUnknown, "unconfirmed", 0)]
)
def test_a_shared_mail_fails_and_is_retried_as_one(file, mailoutbox, monkeypatch, error, status, mails):
    def fail(**message):
        tried.append(message)
        raise error("No answer")

    tried = []
    close_march(file), reprice("0.7")
    with monkeypatch.context() as patch:
        patch.setattr(mail, "send_message", fail)
        assert run("sendstatements", "--period=2026-03")[0] == 1 and len(tried) == 1
    for attempts in range(3):
        for delivery in Delivery.objects.all():
            deliver_statement.delay(delivery.pk, attempts)
    must("sendstatements", "--period=2026-03")
    assert [len(each.attachments) for each in mailoutbox] == [2] * mails
    assert [each.status for each in Delivery.objects.all()] == [status] * 2


def test_the_mail_has_no_reason_that_was_for_another_customer(file, mailoutbox):
    prepare(file), fund("geo", {"A": 50, "B": 50})
    CostCentre.objects.filter(code="B").update(rate_class="external", email="b@example.org")
    rate(3, rate_class="external"), close("2026-03")
    Rate.objects.filter(rate_class="external").update(price=2)
    load(file(sacct(job(3, "2026-03-06T00:00", 2))))
    must("correct", "--reason=Secret discount for Acme"), must("sendstatements", "--period=2026-03")
    own, _ = mailoutbox
    assert "Now due: 51.00 USD" in own.body
    assert "Acme" not in " ".join([own.subject, own.body, *pages(own.attachments[1][1])])


@pytest.mark.parametrize(
    ("months", "words"),
    [
        ([3, 3], "03"),
        ([3, 1, 2], "01 to 03"),
        ([1, 3, 4, 9], "01, 03 to 04 and 09"),
        ([1, 3, 5, 7, 8], "5 months from 01 to 08"),
    ],
)
def test_months_are_named_in_spans(months, words):
    assert months_in_words([date(2026, month, 1) for month in months], "%m") == words
