"""A group's own lines, their split by user, and who pays. Every amount is worked out in the comments."""

import io
import json
from collections import Counter
from datetime import date

import openpyxl
import pytest
from django.contrib.auth.models import User
from django.db.models import QuerySet

from accounting.access.granting import appoint
from accounting.billing.bills import files
from accounting.billing.bills.lines import drafted_bill, group_bill
from accounting.billing.bills.tables import BillTables
from accounting.billing.bills.users import user_parts
from accounting.billing.budgets.payers import who_pays
from accounting.billing.closing.months import preview
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period
from accounting.models import (
    Closing,
    CostCentre,
    FallbackPayer,
    Fee,
    GroupAlias,
    GroupLeader,
    Import,
    ManualEntry,
    Rate,
    Run,
    StatementLine,
    Surcharge,
    Tier,
    Waiver,
)
from scheduler.models import Cluster
from tests.billing.issued import must
from tests.billing.issued import run as command
from tests.billing.support import LATER, allocate, close, fund, job, rate
from tests.imports.support import load, sacct
from tests.storage.support import TB, picture
from tests.support.databases import built_once
from tests.support.pdf import pages

pytestmark = pytest.mark.django_db
TODAY = date(2026, 5, 10)


def bill(period, group="geo"):
    return group_bill(group, Period.parse(period), today=TODAY)


def by_user(found, kind=None):
    """Return the cents by login, having checked that each line's parts add up to it."""
    sums = Counter()
    for (_, line), parts in zip(found.lines, user_parts(found), strict=True):
        assert sum(part.amount_minor for part in parts.values()) == line.amount_minor
        assert sum(part.micro_hours for part in parts.values()) == (line.micro_hours or 0)
        sums.update({user: part.amount_minor for user, part in parts.items() if kind in (None, line.kind)})
    return {user: cents for user, cents in sums.items() if cents}


def run(number, day, hours, user, group="geo"):
    return job(number, f"2026-{day}T00:00", hours, User=user, Account=group)


@built_once
def two_months(file):
    """At 1.00 an hour, A and B pay 60% and 40% of geo, and A pays all of bio.

    March: ada 20 h and bob 10 h, 6.00 of it free, a fee of 5.00 and a manual charge of 2.00.
    April: ada 4 h, the fee, and 5 h of cy's that were late for March. May is open: bob 8 h, and 3 h waived.
    """
    load(
        file(sacct(run(1, "03-02", 20, "ada"), run(2, "03-04", 10, "bob"), run(3, "03-05", 7, "eve", "bio")))
    )
    rate(1), fund("geo", {"A": 60, "B": 40}), fund("bio", {"A": 100})
    allocate(6, "2026-03-01", "2026-03-31", group="geo", unit="money")
    march = date(2026, 3, 1)
    Fee.objects.create(group="geo", description="=1+1", amount=5, per="month", first_date=march)
    centre = CostCentre.objects.get(code="A")
    ManualEntry.objects.create(cost_centre=centre, group="geo", entry_date=march, amount=2, reason="Tape")
    ManualEntry.objects.create(cost_centre=centre, entry_date=march, amount=900, reason="Of nobody's group")
    close("2026-03", force=True)
    load(file(sacct(run(4, "03-20", 5, "cy"), run(5, "04-02", 4, "ada"))))
    close("2026-04", force=True)
    load(file(sacct(run(6, "05-02", 8, "bob"), run(7, "05-03", 3, "ada"), run(8, "05-03", 9, "eve", "bio"))))
    Waiver.objects.create(run=Run.objects.get(job_id="7"), reason="A node failed")


@pytest.mark.both
def test_months_are_split_by_user_and_add_up_to_their_year(file):
    two_months(file)
    # The credit of 6.00 is shared 2 to 1, like the hours.
    assert by_user(bill("2026-03")) == {"ada": 1600, "bob": 800, "": 700}
    assert by_user(bill("2026-04")) == {"ada": 400, "cy": 500, "": 500}
    year = bill("2026")
    assert by_user(year) == {"ada": 2000, "bob": 800, "cy": 500, "": 1200}
    assert str(year.totals["USD"]) == "45.00" and not year.is_draft
    assert {heading.number for heading, _ in year.lines} == {f"S-00000{n}" for n in (1, 2, 3, 4)}
    assert by_user(bill("2026", "bio")) == {"eve": 700}
    assert bill("2026", "").lines == bill("2026-02").lines == bill("2026-06").lines == []


@pytest.mark.full
def test_what_is_withdrawn_later_changes_no_closed_month_and_goes_back_to_its_users(file):
    two_months(file)
    must("withdrawimport", Import.objects.order_by("pk")[1].pk)
    assert by_user(bill("2026-04")) == {"ada": 400, "cy": 500, "": 500}
    plan = preview(month=Period.parse("2026-05"), now=LATER)
    draft = drafted_bill("geo", plan.month, plan.drafts, plan.rules)
    may = {"ada": -400, "bob": 800, "cy": -500, "": 500}
    assert draft.is_draft and by_user(draft) == may
    close("2026-05", force=True)
    assert by_user(bill("2026-05")) == may and by_user(bill("2026")) == {"ada": 1600, "bob": 1600, "": 1700}


def test_an_open_month_is_a_draft_up_to_today_without_waived_runs(file):
    two_months(file)
    draft = bill("2026-05")
    # The fee for 10 days of 31 is 1.61.
    assert by_user(draft) == {"bob": 800, "": 161}
    assert draft.is_draft and not draft.is_incomplete and {h.number for h, _ in draft.lines} == {""}
    fund("geo", {"A": 50}, "2026-05-01")
    assert bill("2026-05").is_incomplete


@pytest.mark.full
def test_renamed_and_merged_groups_and_corrections_which_belong_to_the_month_before_them(file, client):
    two_months(file)
    must("renamegroup", "geo", "earth", "--force")
    load(file(sacct(run(9, "03-21", 2, "bob"))))
    must("correct", "--reason=Late", "--force")
    assert by_user(bill("2026-03", "earth")) == {"ada": 1600, "bob": 800, "": 700}
    assert by_user(bill("2026-04", "earth"), "adjustment") == {"cy": 500, "bob": 200}
    GroupAlias.objects.create(name="bio", group="earth")
    must("correct", "--reason=Merged", "--force")
    year = bill("2026", "earth")
    assert by_user(year, "adjustment") == {"cy": 500, "bob": 200, "eve": 700}
    assert by_user(bill("2026", "bio")) == {} and bill("2026").lines == []

    for rule, changes, reason in [(Fee, {"amount": 4}, "bio has the rest"), (Rate, {"price": 2}, "A typo")]:
        vars(row := rule.objects.get()).update(changes, _change_reason=reason)
        row.save()
    must("correct", "--reason=Both", "--force")
    assert StatementLine.objects.filter(group="earth", reason="bio has the rest").exists()
    assert {line.reason for _, line in bill("2026", "earth").lines} == {"", "A typo"}
    appoint(leader=GroupLeader(user=(leader := User.objects.create_user("lead")), group="earth"))
    client.force_login(leader)
    line = StatementLine.objects.filter(reason="bio has the rest", group="earth").first()
    first = StatementLine.objects.filter(source="fee", usage_month=line.usage_month).first()
    pages = [f"/admin/accounting/statementline/{line.pk}/change/", "/api/v1/statement-lines/"]
    pages.append(f"/api/v1/statement-lines/{first.pk}/adjustments/")
    answers = [client.get(page) for page in pages]
    assert [(each.status_code, "bio has" in each.text) for each in answers] == [(200, False)] * 3
    assert "A typo" in answers[1].text


def test_who_pays_from_today_with_parts_the_fallback_payer_and_gaps(file):
    load(file(sacct(run(1, "03-02", 1, "ada"))), "--cluster", "orion")
    fund("geo", {"A": 60, "B": 40}), fund("geo", {"P": 100}, project="p7"), fund("bio", {"F": 100})
    fund("geo", {"A": 100}, "2026-08-01", cluster=Cluster.objects.get())
    for code, last in {"B": "2026-06-30", "P": "2026-05-31"}.items():
        CostCentre.objects.filter(code=code).update(last_date=last)
    days = {"first_date": date(2026, 1, 1), "last_date": date(2026, 9, 30)}
    FallbackPayer.objects.create(group="geo", cost_centre=CostCentre.objects.get(code="F"), **days)
    found = who_pays(Rules.current(), "geo", today=TODAY)
    assert [
        (*r[:2], str(r.first_date), str(r.last_date), r.cost_centre, r.share, r.is_fallback) for r in found
    ] == [
        ("", "", "2026-05-10", "None", "A", 60, False),
        ("", "", "2026-05-10", "2026-06-30", "B", 40, False),
        ("", "", "2026-07-01", "2026-09-30", "F", 40, True),
        ("", "", "2026-10-01", "None", None, 40, False),
        ("", "project p7", "2026-05-10", "2026-05-31", "P", 100, False),
        ("orion", "", "2026-08-01", "None", "A", 100, False),
    ]
    assert [(r.cost_centre, r.share) for r in who_pays(Rules.current(), "new", today=TODAY)] == [(None, 100)]


def test_storage_of_users_a_discount_a_surcharge_and_a_shared_prepayment(file):
    load(file(sacct(run(1, "03-02", 15, "ada"), run(2, "03-04", 5, "bob"), run(3, "03-05", 7, "eve", "bio"))))
    rate(1), fund("geo", {"A": 100}), fund("bio", {"A": 100})
    march = date(2026, 3, 1)
    Tier.objects.create(resource="core", above=10, price="0.5", within="month", first_date=march)
    must("setrate", "--resource=storage", "--price=10", "--from=2026-03-01", "--force")
    Surcharge.objects.create(rate_class="internal", factor=2, first_date=march)
    must("allocate", "--cost-centre=A", "--prepaid", "--amount=7777", "--from=2026-03-01", "--force")
    for user in ("ada", "bob"):
        GroupAlias.objects.create(name=user, group="geo", filesystem="home")
    picture(
        "2026-03-01",
        "home",
        rows="users",
        **{u: {"used": n * TB, "user": u} for u, n in [("ada", 1), ("bob", 2)]},
    )
    picture("2026-03-01", "scratch", geo=4, bio=9)
    close("2026-03", force=True)
    picture("2026-03-02", "home", rows="users", ada={"used": 9 * TB, "user": "ada"})
    tables = BillTables(bill("2026-03"), today=TODAY)
    # Doubled: 20 h are 40.00, less 10.00 for those above 10 h, and a TB is 20.00. The prepayment pays it all.
    keys = ("user", "core_hours", "compute", "discounts", "storage", "prepaid", "amount")
    assert [tuple(row[key] for key in keys) for row in tables.users().rows] == [
        ("ada", 15, 30, -7.5, 20, -42.5, 0),
        ("bob", 5, 10, -2.5, 40, -47.5, 0),
        (None, 0, 0, 0, 80, -80, 0),
    ]
    text = " ".join(pages(files.export(tables, format="pdf", period="2026-03").content))
    assert "S-000001" in text and not any(each in text for each in ("7,777", "bio", "eve", "Opening"))


def sheets(content):
    book = openpyxl.load_workbook(io.BytesIO(content))
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    values = {sheet.title: list(sheet.values) for sheet in book}
    return {
        title: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for title, rows in values.items()
    }


@pytest.mark.full
def test_a_leader_gets_their_own_bill_as_a_page_and_as_files(file, client):
    two_months(file)
    CostCentre.objects.update(name="Earth grant", ledger_code="LEDGER-9", order_reference="ORDER-9")
    appoint(leader=GroupLeader(user=(leader := User.objects.create_user("lea")), group="geo"))
    client.force_login(leader)
    for route in ("/admin/bill/", "/api/v1/bill/"):
        for format in ("", "pdf", "xlsx"):
            asked = [{"group": group, "period": "2026", "format": format} for group in ("geo", "bio", "none")]
            assert [client.get(route, each).status_code for each in asked] == [200, 404, 404]
        wrong = client.get(route, {"group": "geo", "period": "March"})
        assert wrong.status_code == 400 and "is not a period" in wrong.text

    def get(period, format="", route="/admin/bill/"):
        return client.get(route, {"group": "geo", "period": period, "format": format})

    pdf, data = get("2026", "pdf"), get("2026", route="/api/v1/bill/")
    assert 'filename="bill-2026-geo.pdf"' in pdf["Content-Disposition"]
    book = sheets(get("2026", "xlsx").content)
    for text in (get("2026").text, " ".join(pages(pdf.content)), data.text, str(book)):
        assert all(each in text for each in ("45.00", "S-000004", "=1+1", "not an invoice", "Earth grant"))
        assert not any(each in text for each in ("900.00", "923.", "LEDGER", "ORDER", "nobody", "DRAFT"))
    owed = [("ada", 24, 20), ("bob", 10, 8), ("cy", 5, 5), (None, 0, 12)]
    assert [(row["user"], row["core_hours"], row["amount"]) for row in book["By user"]] == owed
    # A has 60% of 30.00 - 6.00 + 5.00 and the manual 2.00, and then 60% of 4.00 + 5.00 + 5.00.
    assert [row["amount"] for row in book["By statement"]] == [19.4, 11.6, 8.4, 5.6]
    assert [round(sum(row["amount"] for row in book[name]), 2) for name in ("Lines", "Lines by user")] == [
        45,
        45,
    ]
    assert data.json()["totals"] == {"USD": "45.00"} and data.json()["closed"] == ["2026-03", "2026-04"]
    assert [(each["cost_centre"], each["share"]) for each in data.json()["payers"]] == [
        ("A", "60"),
        ("B", "40"),
    ]
    assert get("").context["title"] == "Bill of geo for April 2026"

    draft = get("2026-05", "pdf")
    assert "draft-bill" in draft["Content-Disposition"] and "DRAFT" in pages(draft.content)[0]
    assert next(iter(sheets(get("2026-05", "xlsx").content).values()))[0]["note"].startswith("Draft bill")
    assert "There are no lines" in pages(get("2019", "pdf").content)[0] and sheets(
        get("2019", "xlsx").content
    )


@pytest.mark.full
def test_the_command_with_an_old_name_a_fiscal_year_a_forgotten_person_and_mistakes(file):
    two_months(file)
    must("renamegroup", "geo", "earth", "--force"), must("forgetperson", "bob")
    QuerySet(Closing).update(fiscal_first_month=4)

    def users(period):
        found = json.loads(must("statements", f"--period={period}", "--group=geo", "--format=json"))
        return [(row["user"], row["amount"]) for row in found["users"]]

    ada, (forgotten, amount), nobody = users("FY2026")
    assert (ada, amount, nobody) == (("ada", "16.00"), "8.00", (None, "7.00")) and "bob" not in forgotten
    assert users("FY2027") == [("cy", "5.00"), ("ada", "4.00"), (None, "5.00")]
    assert "'=1+1" in must("statements", "--period=2026", "--group=earth", "--format=csv")
    for options, message in [
        (["--period=2026", "--group=eartj"], "The nearest is 'earth'"),
        (["--period=2019", "--group=earth"], "2019 is not closed"),
        (["--period=2026", "--group=earth", "--format=focus"], "only the formats"),
        (["--period=2026", "--group=earth", "--cost-centre=A"], "no --cost-centre"),
    ]:
        status, _, error = command("statements", *options)
        assert status == 1 and message in error


def test_two_currencies_are_never_added_up(file):
    two_months(file)
    QuerySet(StatementLine).filter(statement__gt=2, usage_month="2026-04-01").update(currency="JPY")
    QuerySet(StatementLine).filter(statement__gt=2, usage_month="2026-03-01")._raw_delete("default")
    text = " ".join(must("statements", "--period=2026", "--group=geo").split())
    assert "Total: 31.00 USD and 900 JPY" in text and "ada JPY 400.00" in text and "ada USD 16.00" in text


@pytest.mark.full
def test_a_spare_cent_stays_with_a_person_who_is_forgotten(file):
    load(file(sacct(*(run(n, "03-02", 1, user) for n, user in enumerate(("ada", "bob", "cyd"), 1)))))
    rate("0.3333"), fund("geo", {"A": 100}), close("2026-03", force=True)
    before = by_user(bill("2026-03"))
    assert sorted(before.values()) == [33, 33, 34]
    must("forgetperson", dearest := max(before, key=before.get))
    after = by_user(bill("2026-03"))
    assert after.pop(*after.keys() - before.keys()) == before.pop(dearest) and after == before


def test_a_charge_that_three_allocations_cover_leaves_nobody_a_cent(file):
    load(file(sacct(*(run(n, "03-02", 1, user) for n, user in enumerate(("ada", "bob", "cyd"), 1)))))
    rate(1), fund("geo", {"A": 100})
    # Rounded apart, the thirds of three credits of 1.00 would each give the same user the spare cent.
    for amount in (1, 1, 9):
        allocate(amount, group="geo", unit="money")
    close("2026-03", force=True)
    assert by_user(bill("2026-03"), "usage") == {"ada": 100, "bob": 100, "cyd": 100}
    load(file(sacct(run(4, "03-03", 4, "dan")))), close("2026-04", force=True)
    assert len(bill("2026-04").lines) == 2 and by_user(bill("2026-03")) == by_user(bill("2026-04")) == {}
