"""Files as Open XDMoD and spreadsheets write them. All are synthetic."""

from decimal import Decimal

import pytest

from accounting.models import Account, Allocation, FullName, OrgUnit, Placement
from accounting.usage.groups.grouping import AccountTree
from scheduler.models import Cluster
from tests.billing.issued import must, run
from tests.billing.support import job
from tests.imports.support import load, sacct, usage

pytestmark = pytest.mark.django_db
HIERARCHY = '"sci","Science",""\n"hum","Humanities",""\n"ant","Anthropology","hum"\n"ant","Antennas","sci"\n'


def jobs(file, *groups):
    load(file(sacct(*(job(n, "2026-03-02T00:00", n, Account=name) for n, name in enumerate(groups, 1)))))


def test_the_last_row_of_a_code_wins_and_the_losers_are_named(file):
    more = '"opt","Optics","eng"\n"opt","Light",\n'
    files = file(HIERARCHY + more, "hierarchy.csv"), file("lab,hum\nlab,ant\nlab,gone\nold,gone\n", "g.csv")
    status, _, err = run("loadorganization", *files)
    assert status == 0
    assert set(OrgUnit.objects.values_list("code", "name", "parent__code")) == {
        *(("sci", "Science", None), ("hum", "Humanities", None), ("eng", "", None)),
        *(("ant", "Antennas", "sci"), ("opt", "Light", "eng")),
    }
    assert list(Placement.objects.values_list("group", "unit__code")) == [("lab", "ant")]
    for words in (
        "hierarchy.csv:3: This row (Anthropology, below hum) loses to",
        "hierarchy.csv:6: This row names no parent, so opt stays below eng",
        "g.csv:1: This row (lab in hum) loses to",
        "g.csv:4: No unit has the code 'gone', so old is skipped",
    ):
        assert words in err


def test_groups_match_in_any_case_but_two_real_ones_stay_apart(file):
    must("loadorganization", file(HIERARCHY), file("EARLY,hum\n"))
    jobs(file, "early", "lab", "geo", "Geo")
    must("loadorganization", file("LAB,ant\ngeo,sci\n")), must("loadnames", file("LAB,,The Lab\n"))
    assert usage("org1") == {"hum": 3600, "sci": 5 * 3600, "(none)": 4 * 3600}
    assert FullName.objects.get().login == "lab"
    assert "GEO could be Geo or geo" in run("loadorganization", file("GEO,sci\n"))[2]


def test_a_header_is_not_stored_as_a_unit(file):
    assert (
        "x.csv:1: This reads as a header"
        in run("loadorganization", file("Code,Name,Parent\n" + HIERARCHY, "x.csv"))[2]
    )


@pytest.mark.parametrize(
    "header", ["Login,Nom", "login;nom", "identifiant,prénom,nom", "Kennung,Person", "id,Name"]
)
def test_an_unknown_header_is_not_stored_as_a_person(file, header):
    row = "ada;Ada" if ";" in header else "ada,Ada"
    status, _, err = run("loadnames", file(f"{header}\n{row}\n", "x.csv"))
    assert (status, FullName.objects.count()) == (1, 0) and "x.csv:1:" in err and "reads as a header" in err


@pytest.mark.parametrize(
    ("cell", "amount", "words"),
    [
        ("1.00E+06", 1_000_000, "x.csv:2: amount: 1.00E+06 is read as exactly 1000000"),
        ("2,5e+05", 250_000, "is read as exactly 250000"),
        ("1.234567E+06", 1_234_567, ""),
        ("1.23E+06", None, "x.csv:2: amount: '1.23E+06' may have lost digits"),
    ],
)
def test_an_amount_as_a_spreadsheet_saves_it(file, cell, amount, words):
    _, _, err = run("loadallocations", file(f"group;amount;from\ngeo;{cell};2026-01-01\n", "x.csv"))
    assert list(Allocation.objects.values_list("amount", flat=True)) == [Decimal(amount or 0)] * bool(amount)
    assert words in err if words else not err


@pytest.mark.full
def test_five_thousand_levels(file, admin_client):
    """The chain is stored directly, as saving each unit with its history takes seconds."""
    depth = 5000
    jobs(file, "geo")
    OrgUnit.objects.bulk_create(
        OrgUnit(pk=n + 1, code=f"u{n}", name="U", parent_id=n or None) for n in range(depth)
    )
    chain = "".join(f"u{n},U,u{n - 1}\n" for n in range(depth, 0, -1))
    assert "Units: 1 new" in must("loadorganization", file(chain), file(f"geo,u{depth}\n"))
    assert usage("org1", "org2", "org3") == {("u0", "u1", "u2"): 3600}

    assert run("loadorganization", file(f"{chain}u0,U,u{depth}\n"))[2].count("would be below itself") == 1
    answer = admin_client.patch(
        "/api/v1/org-units/1/", {"parent": f"u{depth}"}, content_type="application/json"
    )
    assert answer.status_code == 400 and "below itself" in answer.text
    form = {"code": "renamed", "parent": depth}
    assert "below itself" in admin_client.post("/admin/accounting/orgunit/1/change/", form).text

    cluster = Cluster.objects.get()
    Account.objects.bulk_create(
        Account(cluster=cluster, name=f"a{n}", parent=f"a{n - 1}" if n else "root") for n in range(depth)
    )
    tree = AccountTree()
    assert {tree.names(cluster.pk, f"a{n}")["top_account"] for n in range(depth)} == {"a0"}
