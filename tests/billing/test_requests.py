"""Leaders' requests, from the asking to the statement. All amounts are worked out by hand."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from threading import Barrier

import pytest
from django.contrib.auth.models import Group, User
from django.db import connection
from django.test import Client
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.billing.changes.applying import apply, saving
from accounting.billing.requests import asking, deciding
from accounting.common.mail import NotSent
from accounting.models import (
    Allocation,
    Closing,
    CostCentre,
    Funding,
    GroupLeader,
    GroupRename,
    GroupRequest,
    Issuer,
    MonthLock,
    Run,
    StorageAllocation,
    Waiver,
)
from accounting.operating.upkeep import keep_up
from tests.billing.issued import must, run
from tests.billing.support import allocate, billed, close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

API, PAGES = "/api/v1/requests/", "/admin/accounting/grouprequest/"


@built_once
def _build(file):
    """At 1 a core-hour, geo costs 30 + 20 in March, which is closed, and 40 in April. Bio costs 70."""
    rows = [job(1, "2026-03-02T08:00", 10, 3), job(2, "2026-03-03T08:00", 10, 2)]
    rows += [job(3, "2026-04-10T08:00", 10, 4), job(4, "2026-03-04T08:00", 10, 7, Account="bio")]
    load(file(sacct(*rows)))
    rate("1"), fund("geo", {"OLD": 100}), fund("bio", {"THEIRS": 100})
    CostCentre.objects.create(code="NEW")
    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    close("2026-03")
    for name, group in (("lead", "geo"), ("rival", "bio"), ("clerk", "")):
        user = User.objects.create_user(name, f"{name}@example.org")
        if group:
            appoint(leader=GroupLeader(user=user, group=group))
        else:
            user.groups.add(Group.objects.get(name="Finance"))


@pytest.fixture
def centre(db, file, monkeypatch):
    _build(file)
    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 4, 20, 12, tzinfo=UTC))


def signed_in(name):
    (client := Client()).force_login(User.objects.get(username=name))
    return client


@pytest.fixture
def post(centre, django_capture_on_commit_callbacks):
    def send(name, path="", status=200, headers=None, **body):
        with django_capture_on_commit_callbacks(execute=True):
            response = signed_in(name).post(API + path, body, "application/json", headers=headers)
        assert response.status_code == status, response.content
        return response.json()

    return send


@pytest.fixture
def ask(post):
    def send(kind, status=201, **body):
        answer = post("lead", "", status, **{"group": "geo", "kind": kind, "reason": "A deadline"} | body)
        return answer["id"] if status == 201 else answer

    return send


def run_ids(*jobs):
    return list(Run.objects.filter(job_id__in=jobs).order_by("job_id").values_list("pk", flat=True))


def test_an_allocation_is_approved_once_with_another_amount(post, ask, mailoutbox):
    pk = ask("allocation", amount="25", unit="money", first_date="2026-04-01")
    assert "asks for the same" in str(
        ask("allocation", 400, amount=25, unit="money", first_date="2026-04-01")
    )

    tried = post("clerk", f"{pk}/approve/?dry_run=true", amount="15")
    assert tried["open_effect"] == [{"month": "2026-04", "cost_centre": "OLD", "amount": "-15.00"}]
    assert (tried["status"], Allocation.objects.count(), len(mailoutbox)) == ("open", 0, 2)
    key = {"Idempotency-Key": "k"}
    first = post("clerk", f"{pk}/approve/", headers=key, amount="15", answer="No more is left")
    assert post("clerk", f"{pk}/approve/", headers=key, amount="15", answer="No more is left") == first
    for who, action, body in (
        ("clerk", "approve", {}),
        ("clerk", "decline", {"answer": "x"}),
        ("lead", "withdraw", {}),
    ):
        assert "approved already" in post(who, f"{pk}/{action}/", 409, **body)["detail"]

    version = Allocation.history.get()
    assert (version.history_user.username, version.history_change_reason) == ("clerk", f"Request {pk}")
    assert [each.to for each in mailoutbox] == [["lead@example.org"], ["clerk@example.org"]] * 2
    assert "approved by clerk. 15 USD, from 2026-04-01" in mailoutbox[2].body
    assert "> No more is left" in mailoutbox[2].body
    close("2026-04")
    assert billed("group", month="2026-04") == {"geo": "25.00"}


def test_more_of_a_free_tier_is_for_one_group_and_one_span(post, ask):
    tier = allocate(5, every_group=True, every="month", excepting="secret-*", queue="batch", priority=3)
    theirs = allocate(5, group="bio")
    assert ask("allocation", 400, allocation=theirs.pk, amount=1) == ask(
        "allocation", 400, allocation=999, amount=1
    )
    assert "secret" not in signed_in("lead").get(f"{PAGES}add/?kind=allocation").text

    post("clerk", f"{ask('allocation', allocation=tier.pk, amount=7)}/approve/")

    more = Allocation.objects.get(group="geo")
    assert (more.amount, more.unit, more.queue, more.every, more.priority) == (7, "su", "batch", "", 3)
    assert (more.first_date, more.last_date) == (date(2026, 4, 20), date(2026, 4, 30))


def test_storage_can_be_sold_in_place_of_given(post, ask):
    pk = ask("storage", size="20 TB", first_date="2026-04-01")
    assert "fee" in post("clerk", f"{pk}/approve/", 400, per="month")
    assert "amount" in post("clerk", f"{pk}/approve/", 400, amount=3)

    answer = post("clerk", f"{pk}/approve/", size="10 TB", fee="12", per="month")

    assert StorageAllocation.objects.get().size == 10**13
    assert "at 12 USD a month" in answer["granted"]
    close("2026-04")
    assert billed("group", month="2026-04") == {"geo": "52.00"}


def test_other_payers_take_over_from_a_day_in_a_closed_month(post, ask):
    shares = [{"cost_centre": "NEW", "share": 75}, {"cost_centre": "OLD", "share": "25%"}]
    pk = ask("payers", shares=shares, first_date="2026-03-03")

    effect = post("clerk", f"{pk}/approve/")["effect"]

    assert [(row["cost_centre"], row["amount"]) for row in effect] == [("NEW", "15.00"), ("OLD", "-15.00")]
    close("2026-04")
    assert billed("code") == {"OLD": "45.00", "NEW": "45.00", "THEIRS": "70.00"}


def test_a_request_tells_its_leader_nothing_of_other_groups_payers(post, ask, mailoutbox):
    CostCentre.objects.filter(code="THEIRS").update(name="Hidden grant")
    real, unreal = (
        ask("payers", shares=[{"cost_centre": code}], first_date="2026-03-01")
        for code in ("THEIRS", "THEIRZ")
    )

    assert "has paid only for bio" in signed_in("clerk").get(f"{PAGES}{real}/change/").text
    assert "The nearest is 'THEIRS'" in post("clerk", f"{unreal}/approve/", 400)["shares"][0]
    pages = [signed_in("lead").get(f"{PAGES}{pk}/change/").text for pk in (real, unreal)]
    assert len(pages[0]) == len(pages[1])
    post("clerk", f"{real}/approve/")
    seen = [*pages, signed_in("lead").get(API).text, signed_in("lead").get(f"{PAGES}{real}/change/").text]
    seen += [each.body for each in mailoutbox if "clerk@example.org" not in each.to]
    assert not [text for text in seen if "Hidden" in text or "bio" in text]
    assert signed_in("rival").get(API).json()["results"] == []
    assert not [each for each in mailoutbox if "rival@example.org" in each.to]


def test_shares_that_would_hold_in_place_of_the_new_ones_are_a_doubt(post, ask):
    fund("geo", {"OLD": 100}, first="2026-06-01"), fund("geo", {"OLD": 100}, project="p7")
    pk = ask("payers", shares=[{"cost_centre": "NEW"}], first_date="2026-04-01")

    assert len(post("clerk", f"{pk}/approve/", 409)["reasons"]) == 2
    assert (GroupRequest.objects.get().status, Funding.objects.filter(cost_centre__code="NEW").count()) == (
        "open",
        0,
    )
    granted = post("clerk", f"{pk}/approve/?force=true")["granted"]
    assert "project p7 stay as they are" in granted and "From 2026-06-01" in granted


def test_a_refund_of_some_of_the_runs(post, ask):
    pk = ask("refund", runs=run_ids("1", "2", "3"))
    assert "is open, and has some" in str(ask("refund", 400, runs=run_ids("2")))
    assert ask("refund", 400, runs=run_ids("4")) == ask("refund", 400, runs=[7])
    post("clerk", f"{pk}/approve/", 400, runs=run_ids("4"))

    granted = post("clerk", f"{pk}/approve/", runs=run_ids("2", "3"))["granted"]

    assert "2 of the 3 runs" in granted and "2026-03 changes by -20.00 USD" in granted
    assert "refunded already" in str(ask("refund", 400, runs=run_ids("2")))
    close("2026-04")
    assert billed("group") == {"geo": "30.00", "bio": "70.00"}


def test_a_refund_in_a_locked_month_says_that_it_is_not_paid(post, ask):
    MonthLock.objects.create(closing=Closing.objects.get())
    granted = post("clerk", f"{ask('refund', runs=run_ids('1'))}/approve/")["granted"]
    assert "the month is locked" in granted


def test_nobody_decides_their_own(post, ask, monkeypatch):
    pk, clerk = ask("allocation", amount=1, unit="su"), User.objects.get(username="clerk")
    post("lead", f"{pk}/approve/", 403), post("rival", f"{pk}/withdraw/", 404)
    post("clerk", f"{pk}/withdraw/", 403), post("rival", "", 403, group="geo", kind="storage", reason="x")
    User.objects.filter(username="lead").update(is_superuser=True)
    GroupLeader.objects.filter(group="geo").update(user=clerk)

    for name in ("lead", "clerk"):
        assert "Nobody decides their own" in post(name, f"{pk}/approve/", 403)["detail"]
        post(name, f"{pk}/decline/", 403, answer="No")
        monkeypatch.setattr("getpass.getuser", lambda name=name: name)
        assert "Nobody decides their own" in run("requests", "--approve", pk)[2]
    assert not Allocation.objects.exists()


@pytest.mark.parametrize(
    ("kind", "body", "field"),
    [
        ("allocation", {"amount": 5}, "unit"),
        ("allocation", {"amount": "0.001", "unit": "money"}, "amount"),
        ("allocation", {"amount": 5, "unit": "su", "last_date": "2026-01-01"}, "last_date"),
        ("allocation", {"amount": 5, "unit": "su", "size": "1 TB"}, "size"),
        ("storage", {"size": "20"}, "size"),
        ("storage", {"size": "1 TB", "reason": " "}, "reason"),
        ("storage", {"size": "1 TB", "granted": "All"}, "granted"),
        ("payers", {"first_date": "2026-05-01", "shares": [{"cost_centre": "A", "share": 60}]}, "shares"),
        ("payers", {"first_date": "2026-05-01", "shares": [{"cost_centre": "A", "share": "NaN"}]}, "shares"),
        ("payers", {"shares": [{"cost_centre": "A"}]}, "first_date"),
        ("dispute", {}, "kind"),
    ],
)
def test_a_bad_request_names_its_field(ask, kind, body, field):
    assert list(ask(kind, 400, **body)) == [field]
    assert not GroupRequest.objects.exists()


def test_the_admin_asks_again_if_another_amount_moves_closed_months(centre):
    lead, clerk = signed_in("lead"), signed_in("clerk")
    form = {"amount": "10", "unit": "money", "first_date": "2026-03-01", "reason": "<b>Lost</b>"}
    page = lead.post(f"{PAGES}add/?kind=allocation&group=geo", form).url
    approve = page.replace("change", "approve")
    assert page in clerk.get("/admin/").text
    shown = clerk.get(page).context["outcome"]
    assert [row["amount"] for row in shown.effect.rows] == [Decimal(-10)]

    terms = {"amount": "12", "first_date": "2026-03-01"}
    asked = clerk.post(approve, terms | {"_confirmed_effect": shown.fingerprint}).context["outcome"]
    assert ([row["amount"] for row in asked.effect.rows], Allocation.objects.count()) == ([Decimal(-12)], 0)
    for said in ("is approved", "approved already"):
        assert said in clerk.post(approve, terms | {"_confirmed_effect": asked.fingerprint}, follow=True).text

    assert Allocation.objects.get().amount == 12
    assert page not in clerk.get("/admin/").text
    assert "&lt;b&gt;Lost" in lead.get(page).text


def test_opening_a_request_does_not_price_many_months_but_approving_it_asks_first(ask):
    for month in ("04", "05", "06"):
        close(f"2026-{month}")
    clerk, page = signed_in("clerk"), f"{PAGES}{ask('refund', runs=run_ids('1'))}"
    assert "outcome" not in clerk.get(f"{page}/change/").context

    asked = clerk.post(f"{page}/approve/").context["outcome"]

    assert ([row["amount"] for row in asked.effect.rows], Waiver.objects.count()) == ([Decimal(-30)], 0)


def test_a_leader_names_runs_by_job_or_from_their_list_and_withdraws(centre):
    lead, clerk = signed_in("lead"), signed_in("clerk")
    add = f"{PAGES}add/?kind=refund"
    assert "no run with the job id 4" in lead.post(add, {"runs": "1, 4", "reason": "x"}).text
    page = lead.post(add, {"runs": "1, 2", "reason": "A node failed"}).url
    lead.post(page.replace("change", "withdraw"))
    page = lead.post("/admin/accounting/run/refund/?q=geo", {"reason": "All of them"}).url
    assert "This field is required" in clerk.post(page.replace("change", "decline"), {"answer": " "}).text
    clerk.post(page.replace("change", "decline"), {"answer": "They ran well"})

    assert [(each.runs, each.status) for each in GroupRequest.objects.order_by("pk")] == [
        (run_ids("1", "2"), "withdrawn"),
        (run_ids("1", "2", "3"), "declined"),
    ]
    assert "They ran well" in lead.get(page).text and not Waiver.objects.exists()


def test_the_form_refuses_what_no_rule_could_hold(centre):
    lead, tier = signed_in("lead"), allocate(5, group="geo", every="month")
    more = {"allocation": tier.pk, "amount": 1, "first_date": "9999-12-31", "reason": "x"}
    assert "The year must be" in lead.post(f"{PAGES}add/?kind=allocation", more).text
    for code, share, said in (
        ("A\0", "100", "is not a code"),
        ("A", "1e999", "digits"),
        ("", "100", "blank"),
    ):
        form = {"shares_code": code, "shares_share": share, "first_date": "2026-05-01", "reason": "x"}
        assert said in lead.post(f"{PAGES}add/?kind=payers&shares=x", form).text
    assert not GroupRequest.objects.exists()


def test_the_command_follows_a_renamed_group(ask):
    pk = ask("allocation", amount=25, unit="su")
    apply(saving(GroupRename(old_name="geo", new_name="earth")))
    assert "earth" in must("requests")
    assert "--reason" in run("requests", "--decline", pk)[2]
    assert "--amount" in run("requests", "--approve", pk, "--amount=lots")[2]
    assert "would be approved" in must("requests", "--approve", pk, "--dry-run")

    assert "is approved: 20 units" in must("requests", "--approve", pk, "--amount=20", "--to=2026-12-31")

    assert list(Allocation.objects.values_list("group", "amount", "last_date")) == [
        ("earth", 20, date(2026, 12, 31))
    ]
    assert must("requests") == "No request waits.\n"


def test_a_mail_that_failed_is_shown_and_sent_later_once(ask, monkeypatch, mailoutbox):
    def refuse(**message):
        raise NotSent("The server is down.")

    with monkeypatch.context() as patch:
        patch.setattr("accounting.billing.budgets.once.send_message", refuse)
        pk = ask("storage", size="1 TB")
    assert ["is down" in signed_in(who).get(f"{PAGES}{pk}/change/").text for who in ("clerk", "lead")] == [
        True,
        False,
    ]

    assert [keep_up(now=timezone.now())[1] for _ in range(2)] == [[], []]

    assert (len(mailoutbox), GroupRequest.objects.get().mail_error) == (2, "")


@pytest.mark.both
@pytest.mark.full
@pytest.mark.django_db(transaction=True)
def test_of_four_decisions_at_once_one_counts(file):
    _build.__wrapped__(file)
    lead, start = User.objects.get(username="lead"), Barrier(4)
    made = asking.ask(
        GroupRequest(group="geo", kind="allocation", amount=5, unit="su", reason="x"), user=lead
    )

    def decide(number):
        start.wait()
        try:
            if number:
                return deciding.approve(GroupRequest.objects.get(), who="staff", force=True)
            return asking.withdraw(made, user=lead)
        except deciding.NotOpen:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert len(list(filter(None, pool.map(decide, range(4))))) == 1
    assert Allocation.objects.count() == (GroupRequest.objects.get().status == "approved")
