import random
from datetime import UTC, date, timedelta
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError

from accounting.models import Capacity, Downtime
from tests.usage.rows import at, capacity, cluster, command, downtime, hours, usage

pytestmark = pytest.mark.django_db


def test_months_have_their_real_length():
    capacity("2025-01-01", 1)
    assert [hours(month) for month in ("2025-02", "2025-03", "2025-10", "2025")] == [672, 743, 745, 8760]


@pytest.mark.both
def test_capacity_is_dated_and_stops_at_now():
    capacity("2025-06-11", 10, gpus=4, availability=Decimal("0.9"))
    capacity("2025-06-21", 20)
    assert hours("2025-06") == 240 * 9 + 240 * 20
    assert hours("2025-06", resource="gpus") == 864
    assert hours("2025-06", now="2025-06-21 06:00") == 240 * 9 + 6 * 20
    assert hours("2025-07", now="2025-06-21") == 0


@pytest.mark.both
def test_a_queue_loses_its_own_downtime_and_that_of_the_whole_cluster():
    capacity("2025-01-01", 100, gpus=8)
    capacity("2025-01-01", 20, gpus=8, queue="gpu")
    downtime("2025-06-01 00:00", "2025-06-01 10:00", queue="gpu")
    downtime("2025-06-01 00:00", "2025-06-01 12:00", queue="gpu", node="g1", cores=5, gpus=2)
    downtime("2025-06-02 00:00", "2025-06-02 01:00", cores=30)
    downtime("2025-06-30 21:00", None)
    assert hours("2025-06") == 717 * 100 - 10 * 20 - 2 * 5 - 30
    assert hours("2025-06", queue="gpu") == 717 * 20 - 10 * 20 - 2 * 5
    assert hours("2025-06", resource="gpus") == 717 * 8 - 10 * 8 - 2 * 2


@pytest.mark.parametrize("seed", range(5))
def test_downtime_agrees_with_a_count_hour_by_hour(seed):
    chance, start = random.Random(seed), at("2025-03-01").astimezone(UTC)
    capacity("2025-01-01", 16, availability=Decimal("0.75"))
    entries = []
    for _ in range(25):
        first, node = chance.randrange(-50, 743), chance.choice(["", "n1", "n2"])
        last, cores = first + chance.randrange(1, 150), chance.choice([2, 4, 8])
        entries.append((range(first, last), node, cores))
        began, ended = (start + timedelta(hours=hour) for hour in (first, last))
        Downtime.objects.create(cluster=cluster(), started_at=began, ended_at=ended, node=node, cores=cores)
    expected = 0
    for hour in range(743):
        down = {
            name: [c for span, n, c in entries if hour in span and n == name] for name in ("", "n1", "n2")
        }
        expected += max(0, 12 - sum(down[""]) - max([0, *down["n1"]]) - max([0, *down["n2"]]))
    assert hours("2025-03") == expected


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [({"ended_at": at("2025-01-01")}, "ended_at"), ({"node": "n1"}, "cores"), ({"queue": "long"}, "cores")],
)
def test_a_downtime_that_cannot_be_meant_is_refused(fields, culprit):
    with pytest.raises(ValidationError) as error:
        Downtime(cluster=cluster(), started_at=at("2025-01-02"), **fields).full_clean()
    assert list(error.value.message_dict) == [culprit]


def test_setcapacity_creates_the_cluster_and_replaces_the_same_day():
    command("setcapacity", "new", "--cores=8", "--gpus=2", "--from=2025-01-01")
    command("setcapacity", "new", "--cores=16", "--availability=0.9", "--from=2025-01-01")
    command("setcapacity", "new", "--cores=4", "--queue=gpu", "--from=2025-01-01")
    assert list(
        Capacity.objects.values_list("cluster__name", "queue", "first_date", "cores", "availability")
    ) == [
        ("new", "", date(2025, 1, 1), 16, Decimal("0.9")),
        ("new", "gpu", date(2025, 1, 1), 4, 1),
    ]
    assert Capacity.history.count() == 3


@pytest.mark.parametrize(
    "bad",
    [
        "--cores=-1",
        f"--cores={10**30}",
        "--gpus=-1",
        "--availability=90",
        "--availability=nan",
        "--from=1.1.25",
    ],
)
def test_setcapacity_names_a_bad_value_and_stores_nothing(bad):
    with pytest.raises(CommandError, match=bad.partition("=")[0]):
        command("setcapacity", "new", "--cores=8", "--from=2025-01-01", bad)
    assert not Capacity.cluster.get_queryset().exists()


@pytest.mark.django_db
@pytest.mark.parametrize("share", ["90", "1.5", "0"])
def test_an_availability_that_is_no_share_is_told_so(admin_client, share):
    advice = "90% is 0.9"
    with pytest.raises(CommandError, match=f"^--availability: [^.]*{advice}.$"):
        command("setcapacity", "alpha", "--cores=8", "--from=2025-01-01", f"--availability={share}")
    data = {"first_date": "2025-01-01", "cores": 8, "gpus": 0, "availability": share}
    page = admin_client.post("/admin/accounting/capacity/add/", data | {"cluster": cluster().pk})
    answer = admin_client.post(
        "/api/v1/capacities/", data | {"cluster": "alpha"}, content_type="application/json"
    )
    for errors in (page.context["adminform"].form.errors, answer.json()):
        assert [advice in text for text in errors["availability"]] == [True]


@pytest.mark.django_db
def test_the_api_warns_of_an_unknown_gpu_type(admin_client):
    usage("2025-06-01", 1, gpu_type="a100")
    data = {"cluster": "alpha", "gpu_type": "a10", "first_date": "2025-01-01", "gpus": 4}
    answer = admin_client.post("/api/v1/gpu-capacities/", data, content_type="application/json")
    assert answer.json()["warnings"] == [
        "No job so far has the GPU type 'a10' on alpha. The nearest is 'a100'."
    ]
