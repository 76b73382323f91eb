"""Disputing a draft's line, and upholding that. geo's line 1 is 3.00 for A, and its line 2 is 2.00 for B."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import Group, User
from django.core import mail
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.billing.changes.applying import Doubtful, apply, saving
from accounting.billing.closing import months
from accounting.billing.requests import asking, deciding, disputes
from accounting.models import GroupRename, GroupRequest, ManualEntry, OrgUnit, Placement, Review, UnitHead
from tests.billing.centre import preview, totals
from tests.billing.issued import must, run
from tests.billing.reviewing import MARCH, SOON, build, draft_of, send, signed_in, waive
from tests.billing.support import allocate, billed, close

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("centre", "menu_once")]


@pytest.fixture
def centre(db, file):
    build(file)


def dispute(position=1, draft=None, login="geo-lead"):
    row = disputes.of_line(draft or draft_of("geo"), position, reason="Job 2 hit a bad node")
    return asking.ask(row, user=User.objects.get(username=login))


def uphold(request, amount=None, who="fin", **options):
    terms = {"amount": amount and Decimal(amount)}
    return deciding.approve(request, who=User.objects.get(username=who), terms=terms, **options)


def end_the_review():
    Review.objects.update(last_date=timezone.localdate() - timedelta(days=1))


@pytest.mark.full
@pytest.mark.both
def test_a_dispute_holds_up_the_closing_until_its_credit_is_on_that_months_statement(
    django_capture_on_commit_callbacks,
):
    send(), mail.outbox.clear()
    geo, finance = signed_in("geo-lead"), signed_in("fin")
    line = f"/admin/accounting/groupdraft/{draft_of('geo').pk}/lines/1/"
    assert "Dispute this line" in geo.get(line).text
    assert "is required" in geo.post(f"{line}dispute/", {"reason": " "}).text
    with django_capture_on_commit_callbacks(execute=True):
        assert (
            "has gone to Finance" in geo.post(f"{line}dispute/", {"reason": "<b>Bad</b>"}, follow=True).text
        )
    assert sorted(each.to for each in mail.outbox) == [["fin@example.org"], ["geo@example.org"]]
    assert "is still open" in geo.post(f"{line}dispute/", {"reason": "Again"}).text
    request = GroupRequest.objects.get()

    end_the_review()
    (listed,) = preview("03")["review"]["disputes"]
    assert (listed["id"], listed["line"]["amount"], listed["line"]["cost_centre"]) == (
        request.pk,
        "3.00",
        "A",
    )
    status, out, err = run("closeperiod", "2026-03", "--dry-run")
    assert status and f"Disputes are open: request {request.pk} (geo)" in err and "Disputed by geo" in out
    assert "&lt;b&gt;Bad" in finance.get("/admin/accounting/closing/preview/?month=2026-03").text
    assert "3.00 USD to A" in finance.get(f"/admin/accounting/grouprequest/{request.pk}/change/").text

    approve = f"/api/v1/requests/{request.pk}/approve/"
    answers = [
        finance.post(approve, {"amount": each}, "application/json").status_code
        for each in ("3.01", "-1", "0", "1.205", "1.20", "1.20")
    ]
    assert answers == [400, 400, 400, 400, 200, 409]
    assert (preview("03")["refusals"], totals(preview("03"))["A"]) == ([], "8.80")
    must("closeperiod", "2026-03"), must("reconcile")
    assert billed("group", "code", month="2026-03")["geo", "A"] == "1.80"


@pytest.mark.full
def test_only_a_leader_disputes_and_only_the_latest_draft_until_its_last_day():
    send()
    first = draft_of("geo")
    Placement.objects.create(group="geo", unit=(unit := OrgUnit.objects.create(code="earth")))
    appoint(leader=UnitHead(user=User.objects.create_user("head"), unit=unit))
    path, body = f"/api/v1/drafts/{first.pk}/lines/2/dispute/", {"reason": "Not our grant"}
    codes = {
        login: signed_in(login).post(path, body, "application/json").status_code
        for login in ("head", "fin", "bio-lead", "geo-lead")
    }
    assert codes == {"head": 403, "fin": 403, "bio-lead": 404, "geo-lead": 201}
    assert (
        "Dispute this" not in signed_in("head").get(f"/admin/accounting/groupdraft/{first.pk}/lines/1/").text
    )

    waive("2"), send()
    with pytest.raises(ValidationError, match="has been replaced"):
        dispute(draft=first)
    with pytest.raises(ValidationError, match="disputes this line"):
        dispute(2)
    leader = User.objects.get(username="geo-lead")
    asking.withdraw(GroupRequest.objects.get(), user=leader)
    again = dispute(2)
    leader.groups.add(Group.objects.get(name="Finance"))
    with pytest.raises(PermissionDenied):
        uphold(again, "1", who="geo-lead")
    end_the_review()
    with pytest.raises(ValidationError, match="The review ended"):
        dispute()


def test_a_credit_and_a_mended_cause_never_add_up_in_silence():
    send()
    first, second = dispute(1), dispute(2)
    with pytest.raises(ValidationError, match="The line is unchanged"):
        uphold(first)
    uphold(first, "2")
    with pytest.raises(ValidationError, match=r"At most 1\.00 can"):
        uphold(dispute(1), "1.01")

    waive("2")
    assert any(f"twice: request {first.pk} (geo)" in each for each in preview("03")["warnings"])
    with pytest.raises(Doubtful, match=r"came to 2\.00, and now comes to 1\.20"):
        uphold(second, "0.80")
    assert "stands at 1.20 USD" in uphold(second).result.text
    assert [each.amount for each in ManualEntry.objects.all()] == [-2]


@pytest.mark.full
def test_a_credit_for_what_an_allocation_has_covered_is_a_doubt():
    allocate(5, group="bio", unit="money")
    send()
    request = dispute(draft=draft_of("bio"), login="bio-lead")
    with pytest.raises(Doubtful, match=r"the line costs 2\.00"):
        uphold(request, "7")
    uphold(request, "2")
    assert totals(preview("03"))["A"] == "3.00"


@pytest.mark.full
def test_a_dispute_stays_decidable_after_a_forced_closing_a_rename_and_a_forgetting():
    send()
    first, second = dispute(1), dispute(2)
    closing = months.close_month(month=MARCH, now=timezone.now(), force=True)
    assert [str(SOON) in closing.overridden[0], "Disputes are open" in closing.overridden[1]] == [True, True]
    apply(saving(GroupRename(old_name="geo", new_name="earth")))
    assert "Disputes of earlier months" in " ".join(preview("04")["warnings"])
    uphold(first, "0.50", answer="As agreed with geo-lead")
    must("forgetperson", "geo-lead", "--also=text")
    assert "geo-lead" not in str(list(GroupRequest.objects.values()))

    waive("2"), must("correct", "--reason=A node failed")
    with pytest.raises(Doubtful, match=r"now comes to 1\.20"):
        uphold(second, "0.80")
    uphold(second)
    close("2026-04"), must("reconcile")
    assert billed("code", "usage_month")["A", MARCH.first_date] == "8.30"
