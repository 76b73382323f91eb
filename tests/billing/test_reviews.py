"""Sending a month's drafts for review. The jobs are synthetic, and a core-hour costs 0.10."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.contrib.auth.models import User
from django.core import mail
from django.utils import timezone
from kombu.exceptions import OperationalError

from accounting import tasks
from accounting.admin.billing.drafts import awaiting
from accounting.billing.changes.applying import apply, saving
from accounting.billing.closing import months, reviewed
from accounting.models import GroupDraft, GroupRename, Rate, Review
from tests.billing.centre import preview
from tests.billing.issued import must, run
from tests.billing.reviewing import MARCH, SOON, build, draft_of, mailed, send, signed_in, waive
from tests.billing.support import close, fund, job
from tests.imports.support import load, sacct
from tests.support.mail import mail_server
from tests.support.processes import free_port

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("centre", "menu_once")]


@pytest.fixture
def centre(db, file):
    build(file)


@pytest.mark.both
def test_each_group_is_told_of_its_own_lines_once_and_then_only_of_changes():
    assert "review" not in preview("03")
    status, out, err = run("closeperiod", "2026-03", f"--review-until={SOON}")
    assert (status, "New drafts: 4." in out) == (0, True)
    assert "no leader, so their silence is nobody's consent: math" in err
    assert "no address, so their silence is nobody's consent: chem" in err
    geo, bio = (bodies := mailed())["geo"], bodies["bio"]
    assert all(each in geo for each in ("for A: 3.00", "for B: 2.00", "Total: 5.00 USD", str(SOON)))
    assert "Total: 7.00" in bio and "geo" not in bio and "bio" not in geo

    assert "Nothing has changed" in str(send())
    assert (mailed(), Review.objects.count()) == ({}, 1)

    waive("2")
    assert preview("03")["review"]["changed"] == [{"group": "geo", "sent": "5.00", "now": "3.00"}]
    moved = send(later := SOON + timedelta(days=2), keep_drafts=True)
    assert (moved.new_drafts, draft_of("geo").total) == (0, 5)
    assert [f"has moved to {later}" in body for body in mailed().values()] == [True, True]

    User.objects.filter(username="chem-lead").update(email="chem@example.org")
    assert send(later).new_drafts == 1
    bodies = mailed()
    assert bodies.keys() == {"geo", "chem"}
    assert "replaces an earlier" in bodies["geo"] and "Total: 3.00" in bodies["geo"]
    assert [each.total for each in GroupDraft.objects.filter(group="geo")] == [3, 5]
    review = preview("03")["review"]
    assert (review["changed"], review["not_told"]) == ([], [{"group": "math", "cause": "no leader"}])

    waive("1")
    assert (send(later).new_drafts, draft_of("geo").total) == (1, 0)
    assert send(later).new_drafts == 0


def test_a_closing_waits_for_the_end_of_the_last_day_unless_it_is_forced():
    send()
    end = datetime.combine(SOON + timedelta(days=1), datetime.min.time(), timezone.get_default_timezone())
    assert months.preview(month=MARCH, now=end.astimezone(ZoneInfo("UTC"))).obstacles == []
    before = (end - timedelta(seconds=1)).astimezone(ZoneInfo("UTC"))
    with pytest.raises(months.CannotClose, match=f"until the end of {SOON}"):
        months.close_month(month=MARCH, now=before)
    closing = months.close_month(month=MARCH, now=before, force=True)
    assert closing.overridden == [f"The drafts are out for review until the end of {SOON}."]
    assert any("consent: math" in each for each in closing.warnings)
    assert "Not told" in signed_in("fin").get(f"/admin/accounting/closing/{closing.pk}/change/").text
    must("reconcile")


def test_what_cannot_be_reviewed_is_refused_with_its_cause():
    until = f"--review-until={SOON}"
    refused = {
        ("2026-03", "--review-until=2026-04-01"): "has passed",
        ("2026-03", "--review-until=soon"): "soon",
        ("2026-03", "--keep-drafts"): "needs --review-until",
        ("2026-03", until, "--dry-run"): "goes with none",
        ("2026-03", until, "--keep-drafts"): "has not been sent",
        ("2026-02", until): "has no line for any group",
        (f"{SOON:%Y-%m}", until): "is still running",
    }
    for arguments, cause in refused.items():
        status, _, err = run("closeperiod", *arguments)
        assert status and cause in err, arguments
    close("2026-03")
    assert "already closed" in run("closeperiod", "2026-03", until)[2]
    assert (
        "the next is 2026-04" in json.loads(run("closeperiod", "2026-05", until, "--json")[1])["refusals"][0]
    )
    assert (Review.objects.count(), mail.outbox) == (0, [])


@pytest.mark.full
def test_failed_mails_are_shown_and_retried_and_a_broker_takes_them(settings, monkeypatch):
    def untold():
        return reviewed.standing(MARCH.first_date, now=timezone.now()).untold

    def unreachable():
        raise OperationalError("refused")

    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    with monkeypatch.context() as patch:
        patch.setattr(tasks.send_review_mails, "delay", lambda: None)
        assert send().standing.untold["geo"] == "not sent yet"
        patch.setattr(tasks.send_review_mails, "delay", unreachable)
        assert "broker cannot be reached" in send().standing.untold["geo"]
    assert any(
        "failed for: bio and geo" in each or "failed for: bio, geo" in each for each in send().warnings
    )
    with mail_server() as server:
        settings.EMAIL_PORT, server.handler.unknown = server.port, {"geo@example.org"}
        assert "No such user" in run("upkeep")[2]
        assert "No such user" in untold()["geo"] and "bio" not in untold()
        server.handler.unknown = set()
        must("upkeep"), must("upkeep")
    assert server.handler.recipients == ["bio@example.org", "geo@example.org"]
    assert untold() == {"chem": "no address", "math": "no leader"}


def test_the_admin_and_the_api_send_and_a_leader_reaches_the_runs_as_they_were(file):
    finance, geo = signed_in("fin"), signed_in("geo-lead")
    assert "Send for review" in finance.get("/admin/accounting/closing/preview/?month=2026-03").text
    form = {"month": "2026-03", "last_date": str(SOON)}
    page = finance.post("/admin/accounting/closing/review/", form, follow=True).text
    assert all(each in page for each in ("New drafts: 4.", "Only move the last day", "no leader"))
    bad = finance.post("/admin/accounting/closing/review/", form | {"last_date": "x"}, follow=True)
    assert "Give the last day as a date" in bad.text
    again = finance.post("/api/v1/periods/2026-03/review/", {"last_date": str(SOON)}, "application/json")
    assert (again.json()["new_drafts"], again.json()["review"]["drafts"], len(mailed())) == (0, 4, 2)
    assert finance.get("/api/v1/periods/2026-03/preview/").json()["review"]["last_date"] == str(SOON)

    # None of this changes what was sent.
    waive("1"), Rate.objects.update(price=1)
    load(file(sacct(job(9, "2026-03-05T00:00", 10, 50, Account="geo"))))
    (draft,) = geo.get("/api/v1/drafts/?period=2026-03").json()["results"]
    assert [(each["cost_centre"], each["amount"]) for each in draft["lines"]] == [
        ("A", "3.00"),
        ("B", "2.00"),
    ]
    runs = geo.get(f"/api/v1/drafts/{draft['id']}/lines/1/runs/").json()["results"]
    assert [(each["job_id"], each["amount"], each["file"]) for each in runs] == [
        ("1", "1.80", ""),
        ("2", "1.20", ""),
    ]
    assert geo.get(f"/api/v1/drafts/{draft['id']}/lines/3/runs/").status_code == 404
    own = f"/admin/accounting/groupdraft/{draft['id']}"
    assert "5.00 USD" in geo.get(f"{own}/change/").text and "1.80" in geo.get(f"{own}/lines/1/").text
    assert "0.80" in geo.get(f"{own}/lines/2/?format=csv").text
    assert (
        geo.get(f"{own}/lines/0/").status_code
        == signed_in("bio-lead").get(f"{own}/change/").status_code
        == 404
    )


@pytest.mark.both
@pytest.mark.full
def test_a_draft_follows_a_rename_and_forgets_a_person_and_its_adjustments_trace(file):
    close("2026-03"), waive("2")
    send(month=months.parse_month("2026-04"))
    apply(saving(GroupRename(old_name="geo", new_name="earth")))
    assert preview("04")["review"]["changed"] == []
    runs = signed_in("geo-lead").get(f"/api/v1/drafts/{draft_of('earth').pk}/lines/1/runs/").json()["results"]
    assert [(each["job_id"], each["amount"]) for each in runs] == [("2", "-1.20")]

    load(file(sacct(job(7, "2026-04-02T00:00", 10, 4, Account="zoe", User="zoe"))))
    fund("zoe", {"C": 100})
    send(month=months.parse_month("2026-04"), by="zoe")
    must("forgetperson", "zoe")
    assert "zoe" not in str([*GroupDraft.objects.values(), *Review.objects.values()])
    assert preview("04")["review"]["changed"] == []

    must("correct", "--reason=At once")
    assert preview("04")["review"]["changed"] == [{"group": "earth", "sent": "-2.00", "now": "0.00"}]


def test_a_draft_awaits_the_answer_of_those_who_see_its_group_until_the_last_day(rf):
    def shown(login, groups):
        (request := rf.get("/")).user = User.objects.get(username=login)
        return [each["text"] for each in awaiting(request, groups)]

    send()
    assert shown("geo-lead", ["geo", "bio"]) == [
        f"The draft for March 2026, of 5.00 USD, is out for review until {SOON}."
    ]
    Review.objects.update(last_date=timezone.localdate() - timedelta(days=1))
    assert shown("geo-lead", ["geo"]) == []
