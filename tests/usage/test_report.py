import random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError

from accounting.models import GroupAlias, Owner, RollupZone
from accounting.usage.groups.owners import OwnerRow
from accounting.usage.reports.query import UsageQuery, usage_report
from scheduler.models import Cluster
from tests.usage.rows import HOUR, alias, at, capacity, cluster, downtime, pick, report, usage

pytestmark = pytest.mark.django_db
SHARE = "utilization_percent"


@pytest.mark.both
def test_the_default_is_whole_months_of_all_data_by_group():
    capacity("2025-01-01", 10)
    usage("2025-03-31", 743 * HOUR, runs=2, gpu_seconds=5)
    usage("2025-05-02", 1000 * HOUR, group="")
    usage("2025-02-27", 0, runs=0, submitted=60)
    result = report()
    assert (result["time_zone"], result["from"], result["to"]) == (
        "Europe/Berlin",
        "2025-03-01",
        "2025-05-31",
    )
    assert result["rows"][0] == {
        "period": "2025-03",
        "group": "physics",
        "runs": 2,
        "core_seconds": 743 * HOUR,
        "gpu_seconds": 5,
        SHARE: 10.0,
    }
    assert pick(result["rows"][1:], "period", "group", SHARE) == [("2025-05", "(none)", 13.44)]
    assert pick(result["totals"], SHARE) == [10.0, 0.0, 13.44]
    assert result["hints"] == []


def test_an_empty_installation_gets_a_hint():
    assert pick([report()], "rows", "totals", "hints") == [([], [], ["No usage matches this report."])]


@pytest.mark.both
def test_to_includes_its_day():
    for day in range(1, 5):
        usage(f"2025-06-0{day}", 10**day)
    assert pick(report("--from 2025-06-02 --to 2025-06-03")["rows"], "core_seconds") == [1100]
    assert pick(report("--from 2025-06-03")["rows"], "core_seconds") == [11000]
    assert pick(report("--to 2025-06-01")["rows"], "core_seconds") == [10]


@pytest.mark.parametrize(
    ("interval", "label"),
    [
        ("day", str),
        ("week", lambda day: f"{day:%G-W%V}"),
        ("month", lambda day: f"{day:%Y-%m}"),
        ("quarter", lambda day: f"{day.year}-Q{'111222333444'[day.month - 1]}"),
        ("year", lambda day: f"{day:%Y}"),
        ("total", lambda day: "total"),
    ],
)
@pytest.mark.both
def test_sums_agree_with_a_count_day_by_day(interval, label):
    chance, expected = random.Random(1), Counter()
    alias("old", "new", first="2024-12-11", last="2025-01-20")
    capacity("2025-01-08", 4)
    for day in (date(2024, 11, 20) + timedelta(days=n) for n in range(75)):
        name, outcome = chance.choice(["old", "old", "new"]), chance.choice(["completed", "failed"])
        usage(day, seconds := chance.randrange(1, 10**10), group=name, outcome=outcome)
        group = "new" if "2024-12-11" <= str(day) <= "2025-01-20" else name
        expected[label(day), group, outcome] += seconds
    rows = report(f"--by group,outcome --interval {interval}")["rows"]
    assert pick(rows, "period", "group", "outcome", "core_seconds") == sorted(
        (*k, v) for k, v in expected.items()
    )


@pytest.mark.both
def test_names_differ_by_case_and_accent():
    for seconds, name in enumerate(["Rene", "rene", "rené"], start=1):
        usage("2025-06-01", seconds, group=name, user=name)
    assert pick(report()["rows"], "group", "core_seconds") == [("Rene", 1), ("rene", 2), ("rené", 3)]
    assert pick(report("--user rene")["rows"], "core_seconds") == [2]


@pytest.mark.parametrize("name", ["user", "unix_group", "account", "project", "department", "queue", "qos"])
@pytest.mark.both
def test_each_native_field_groups_and_filters(name):
    for seconds, value in enumerate(["a", "b", ""], start=1):
        usage("2025-06-01", seconds, **{name: value})
    option = f"--{name.replace('_', '-')}"
    rows = report(f"--by {name} {option} b {option} (none)")["rows"]
    assert pick(rows, name, "core_seconds") == [("(none)", 3), ("b", 2)]


@pytest.mark.both
def test_a_cluster_chooses_its_group_field_and_its_own_alias_wins():
    usage("2025-06-01", 1, project="p1")
    usage("2025-06-01", 20, on="beta", group="p1")
    usage("2025-06-30", 300, on="beta", group="p1")
    Cluster.objects.filter(name="alpha").update(group_field="project")
    alias("p1", "general")
    alias("p1", "special", on="beta", first="2025-06-30")
    assert pick(report()["rows"], "group", "core_seconds") == [("general", 21), ("special", 300)]
    assert pick(report("--by cluster --group general")["rows"], "core_seconds") == [1, 20]


def test_aliases_of_one_name_may_touch_but_not_overlap():
    alias("a", "x", last="2025-06-30").full_clean()
    GroupAlias(name="a", group="y", first_date=date(2025, 7, 1)).full_clean()
    GroupAlias(name="a", group="y", cluster=cluster()).full_clean()
    GroupAlias(name="A", group="y").full_clean()
    with pytest.raises(ValidationError, match="already covers"):
        GroupAlias(name="a", group="y", first_date=date(2025, 6, 30)).full_clean()
    with pytest.raises(ValidationError, match="before the first"):
        GroupAlias(name="b", group="y", first_date=date(2025, 2, 1), last_date=date(2025, 1, 1)).full_clean()


@pytest.mark.both
def test_a_share_is_of_all_covered_clusters_whatever_the_filter():
    capacity("2025-01-01", 10)
    capacity("2025-01-01", 30, on="beta")
    cluster("unused")
    usage("2025-06-01", 720 * HOUR)
    usage("2025-06-01", 4320 * HOUR, on="beta", group="bio", outcome="failed")
    assert pick(report()["rows"], "group", SHARE) == [("bio", 15.0), ("physics", 2.5)]
    assert pick(report("--group physics")["rows"], SHARE) == [2.5]
    assert pick(report("--outcome failed")["totals"], SHARE) == [15.0]
    assert pick(report("--cluster alpha")["rows"], SHARE) == [10.0]
    by_cluster = report("--by cluster")
    assert pick(by_cluster["rows"] + by_cluster["totals"], SHARE) == [10.0, 20.0, 17.5]


def test_usage_on_days_without_capacity_makes_utilization_unknown():
    capacity("2025-01-01", 10)
    capacity("2025-06-16", 10, on="beta")
    capacity("2025-08-16", 0, on="beta")
    for month in (6, 7, 8):
        usage(f"2025-0{month}-20", 1488 * HOUR)
    assert pick(report()["rows"], SHARE) == [13.78, 10.0, 13.48]
    usage("2025-06-15", 1, on="beta", group="bio")
    usage("2025-08-16", 1, on="beta", group="bio")
    result = report("--group physics")
    assert pick(result["rows"], SHARE) == [None, 10.0, None]
    assert [hint.partition("hpcreport ")[2] for hint in result["hints"]] == [
        "setcapacity beta --cores N --from 2025-06-01"
    ]


def test_utilization_is_unknown_if_everything_was_down():
    capacity("2025-01-01", 10)
    downtime("2025-05-01", None)
    usage("2025-06-01", 5)
    result = report()
    assert pick(result["rows"], SHARE) == [None]
    assert "downtime" in result["hints"][0]


def test_a_queue_is_measured_against_its_own_capacity():
    capacity("2025-01-01", 100)
    capacity("2025-01-01", 100, on="beta")
    capacity("2025-01-01", 10, queue="gpu")
    usage("2025-06-01", 3600 * HOUR, queue="gpu")
    usage("2025-06-01", 7200 * HOUR, queue="short")
    by_queue = report("--by queue")
    assert pick(by_queue["rows"] + by_queue["totals"], SHARE) == [50.0, 10.0, 7.5]
    assert pick(report("--queue gpu")["totals"], SHARE) == [50.0]
    assert pick(report("--queue gpu --queue short --cluster alpha")["totals"], SHARE) == [15.0]


@pytest.mark.both
def test_a_running_period_counts_up_to_now():
    capacity("2025-01-01", 10)
    usage("2025-06-01", 90 * HOUR)
    query = UsageQuery(first_date=date(2025, 6, 1), end_date=date(2026, 1, 1))
    assert pick(usage_report(query=query, now=at("2025-06-02 12:00")).totals, "period", SHARE) == [
        ("2025-06", 25)
    ]


@pytest.mark.both
def test_the_submission_basis_ignores_clock_changes_downtime_and_now():
    capacity("2025-01-01", 16, availability=Decimal("0.9"))
    downtime("2025-03-01", None)
    usage("2025-03-31", 0, runs=0, submitted=31 * 86400 * 9)
    usage("2025-04-01", 31 * 86400 * 9)
    usage("2999-03-01", 0, runs=0, submitted=31 * 86400 * 18)
    for year, share in [("2025", 62.5), ("2999", 125.0)]:
        rows = report(f"--basis submission --period {year}")["rows"]
        assert pick(rows, "period", "runs", SHARE) == [(f"{year}-03", 1, share)]


def test_the_report_names_the_zone_whose_days_it_holds():
    RollupZone.objects.create(name="Asia/Tokyo")
    usage("2025-06-01", 1)
    assert report()["time_zone"] == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--period 2025-13", "--period: '2025-13' is not a period"),
        ("--period 2025 --from 2025-01-01", "--period: Give either"),
        ("--period 2025 --period 2026", "--period: Give this parameter once"),
        ("--from 2025-02-01 --to 2025-01-31", "--to: 2025-01-31 is before"),
        ("--by group,colour", "--by: “colour” is not one of"),
        ("--interval hour", "--interval"),
        ("--outcome fine", "--outcome"),
        ("--group=", "--group: Give a value"),
        ("--cluster Alpha", "--cluster: There is no cluster 'Alpha'. Known: alpha"),
        ("--from 1900-01-01 --to 9000-01-01 --interval day", "at most 10,000 periods"),
    ],
)
def test_a_bad_parameter_is_named(arguments, message):
    cluster()
    with pytest.raises(CommandError, match=message):
        report(arguments)


@pytest.mark.parametrize("asked", [{"measures": ("cost",)}, {"by": ("cost_centre",)}])
def test_a_report_without_prices_names_the_one_that_has_them(asked):
    with pytest.raises(ValueError, match="priced_report"):
        usage_report(query=UsageQuery(**asked), now=at("2025-06-02 12:00"))


def test_an_owners_row_has_every_field_of_the_model():
    assert OwnerRow._fields == tuple(field.attname for field in Owner._meta.concrete_fields)
