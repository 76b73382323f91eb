"""The utilization of queues, and what downtime takes from them and their cluster."""

import pytest

from accounting.models import Downtime, Node
from tests.usage.rows import HOUR, at, capacity, cluster, command, downtime, hours, pick, report, usage

pytestmark = pytest.mark.django_db
SHARE, OF = "utilization_percent", "utilization_of"
ADD = "/admin/accounting/downtime/add/"


@pytest.fixture
def queues():
    """June has 720 hours."""
    capacity("2025-01-01", 100)
    capacity("2025-01-01", 10, queue="gpu")
    capacity("2025-01-01", 20, on="beta")
    usage("2025-06-01", 720 * 5 * HOUR, queue="gpu")
    usage("2025-06-01", 720 * 8 * HOUR, on="beta", queue="normal.q")


@pytest.mark.both
def test_a_queue_is_divided_by_the_clusters_that_have_it(queues):
    result = report("--by queue")
    assert pick(result["rows"] + result["totals"], SHARE, OF) == [
        (50, "queue gpu of cluster alpha"),
        (40, "cluster beta"),
        (10.83, "cluster alpha + cluster beta"),
    ]
    filtered = report("--queue normal.q")
    assert pick(filtered["rows"] + filtered["totals"], SHARE, OF) == [(40, "cluster beta")] * 2
    assert pick(report("--queue normal.q --queue gpu")["totals"], SHARE) == [43.33]
    assert "queue gpu of cluster alpha" in command("usagereport", "--by=queue")
    assert OF not in command("usagereport", "--by=queue", "--format=csv")


@pytest.mark.both
def test_a_cluster_has_a_queue_from_its_first_job_until_it_is_retired(queues):
    usage("2025-07-01", 0, queue="normal.q")
    capacity("2025-09-01", 0, queue="normal.q")
    totals = report("--queue normal.q --from 2025-06-01 --to 2025-09-30")["totals"]
    assert pick(totals, "available_core_seconds") == [
        cores_by_hours * HOUR for cores_by_hours in (20 * 720, 120 * 744, 120 * 744, 20 * 720)
    ]


def test_the_pages_and_the_api_say_what_divides_a_queue(queues, admin_client):
    explorer = f"/admin/explorer/?period=2025-06&by=queue&view=ranking&measure={SHARE}"
    rows = admin_client.get(explorer).context["tables"][0]["rows"]
    assert [row[n]["text"] for row in rows[1:] for n in (0, 1, -1)] == ["normal.q", "40.00", "cluster beta"]
    assert "a share of cluster beta." in admin_client.get(f"{explorer}&queue=normal.q").text
    assert ">cluster beta</td>" in admin_client.get("/admin/accounting/utilization/?by=queue").text
    rows = admin_client.get("/api/v1/usage/?queue=normal.q").json()["rows"]
    assert pick(rows, SHARE, OF) == [(40, "cluster beta")]


NODES = {"n1": (70, "all,long"), "n2": (10, "all"), "g1": (20, "gpu")}


@pytest.mark.parametrize(
    ("sizes", "nodes", "entries", "lost"),
    [
        ({"all": 100, "long": 70}, {}, [{"queue": "all"}], [30, 100, 0]),
        ({"all": 100, "long": 70}, {}, [{"queue": "long"}], [0, 0, 70]),
        ({"all": 100, "long": 70}, {}, [{"queue": "all"}, {"queue": "long"}], [100, 100, 70]),
        ({"all": 100, "long": 70}, {}, [{"queue": "long"}, {"queue": "long", "cores": 8}], [8, 8, 70]),
        ({"all": 100}, {}, [{"queue": "all"}], [0, 100]),
        ({"long": 100}, {}, [{"queue": "long"}], [100, 100]),
        ({"all": 100, "long": 70, "gpu": 20}, {}, [{"cores": 40}], [40, 40, 10, 0]),
        ({"all": 100}, {}, [{"cores": 40}, {"cores": 40}], [40, 40]),
        ({"all": 80, "long": 70, "gpu": 20}, NODES, [{"queue": "gpu"}], [20, 0, 0, 20]),
        ({"all": 80, "long": 70, "gpu": 20}, NODES, [{"queue": "all"}], [10, 80, 0, 0]),
        ({"all": 80, "long": 70, "gpu": 20}, NODES, [{"node": "n2", "cores": 10}], [10, 10, 0, 0]),
    ],
)
def test_what_an_hour_of_downtime_takes_from_100_cores_and_their_queues(sizes, nodes, entries, lost):
    usage("2025-06-01", 1, queue="long")
    sizes = {"": 100, **sizes}
    for queue, cores in sizes.items():
        capacity("2025-01-01", cores, queue=queue)
    for name, (cores, queues) in nodes.items():
        Node.objects.create(
            cluster=cluster(), name=name, cores=cores, gpus=0, queues=queues, observed_at=at("2025-01-01")
        )
    for fields in entries:
        downtime("2025-06-02 08:00", "2025-06-02 09:00", **fields)
    assert [720 * cores - hours("2025-06", queue=queue) for queue, cores in sizes.items()] == lost


@pytest.mark.parametrize("end", [{}, {"ended_at_0": "2025-06-03", "ended_at_1": "08:00"}])
def test_the_form_says_what_an_entry_does_and_takes_it_once(admin_client, end):
    capacity("2025-01-01", 100)
    capacity("2025-01-01", 70, queue="long")
    assert "The cluster loses only the cores that no other queue has." in admin_client.get(ADD).text
    data = {"cluster": cluster().pk, "started_at_0": "2025-06-02", "started_at_1": "08:00", **end}
    data |= {"cores": 40, "gpus": 0}
    effect = "cluster alpha loses 40 of 100 cores; queue long loses 10 of 70 cores."
    assert effect in admin_client.post(ADD, data, follow=True).text
    assert "recorded already" in admin_client.post(ADD, data).text
    change = f"/admin/accounting/downtime/{Downtime.objects.get().pk}/change/"
    assert effect in admin_client.get(change).text
    assert admin_client.post(change, data | {"reason": "cooling"}).status_code == 302


def test_a_closed_queue_takes_its_gpus_from_a_cluster_whose_other_queues_go_on(queues):
    usage("2025-06-01", 1, queue="long")
    capacity("2025-06-01", 100, gpus=8)
    capacity("2025-06-01", 10, gpus=8, queue="gpu")
    downtime("2025-06-02 08:00", "2025-06-02 09:00", queue="gpu")
    assert [hours("2025-06"), hours("2025-06", resource="gpus")] == [720 * 100 - 10, 719 * 8]
