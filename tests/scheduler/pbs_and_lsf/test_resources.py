"""Cores and GPUs that the lists of hosts don't show, and nodes that are partly down."""

import pytest

from accounting.models import Capacity, Downtime, Node
from tests.imports.support import MARCH_1, SAMPLES, load, total, usage
from tests.scheduler.pbs_and_lsf.support import HOUR, OPENPBS, SYNTHETIC, lsf, pbs, runs

pytestmark = pytest.mark.django_db


def test_each_way_to_ask_torque_for_gpus(file):
    load(SYNTHETIC / "torque-gpus.log")
    two = {"exec_host": "a/0-3+b/0-3"}
    lines = [
        pbs("E", 5, user="per_node", Resource_List__nodes="2:ppn=4", Resource_List__gpus=3, **two),
        pbs("E", 6, user="per_core", Resource_List__procs=8, Resource_List__gres="lic:4+gpus:1", **two),
        pbs(
            "E",
            7,
            user="parts",
            Resource_Request_2__0="-L tasks=1:gpus=1 -L tasks=2:gpus=2 -L tasks=9",
            **two,
        ),
    ]
    load(file("".join(lines)))
    hours = {"control": 2, "comma": 1, "dash_l": 4, "per_node": 6, "per_core": 8, "parts": 5}
    assert usage("user", measure="gpu_seconds") == {user: count * HOUR for user, count in hours.items()}


def test_a_size_and_a_type_outside_the_vnodes(file):
    login = {"exec_host": "login/0", "exec_vnode": "(login:ncpus=1)"}
    gpus = {"exec_host": "a/0*2", "exec_vnode": "(a:ncpus=2:ngpus=6)"}
    lines = [
        pbs("E", 1, **login, Resource_List__mppwidth=48, Resource_List__mppnppn=24),
        pbs("E", 2, **login, Resource_List__mppwidth=8, Resource_List__mppdepth=4),
        pbs("E", 3, exec_host="a/0*0", exec_vnode="(a:mem=1gb)", Resource_List__ncpus=48),
        pbs("E", 4, **gpus, Resource_List__gpu_type="A100"),
        pbs("E", 5, **gpus, Resource_List__select="2:ngpus=2:gpu_type=l40+ngpus=2:gpu_type=T4+1:ncpus=1"),
        pbs("E", 6, Resource_List__gpu_type="a100"),
    ]
    load(file("".join(lines)))
    assert runs("job_number", "cores", "nodes", "hosts", "owner__gpu_type") == [
        (1, 48, 2, "", ""),
        (2, 32, None, "", ""),
        (3, 48, 1, "a", ""),
        (4, 2, 1, "a", "a100"),
        (5, 2, 1, "a", "l40=2,t4=1"),
        (6, 2, 1, "a", ""),
    ]


def test_each_part_of_an_lsf_request_has_its_own_hosts(file):
    load(SAMPLES / "lsf/compound-gpus.acct")
    assert total("gpu_seconds") == 8 * HOUR
    requests = {
        "rusage[ngpus_physical=1.00/task]": 5,
        "2*{rusage[ngpus_physical=1.00/task]} + {rusage[ngpus_physical=4.00]}": 2 + 8,
        "1*{select[mem>1]} + 4*{rusage[ngpus_physical=3.00/job]}": 3,
        "{1*{select[a]} + {rusage[ngpus_physical=1]}} || {rusage[ngpus_physical=9]}": 2,
        "select[x!='rusage[ngpus_physical=0]'] rusage[ngpus_physical=2.00/host]": 4,
    }
    held = {"hosts": ["3*a", "b", "b"], "slots": ["32*a", "32*b"]}
    load(file("".join(lsf(number, request=each, **held) for number, each in enumerate(requests, 1))))
    assert runs("job_number", "gpus") == [*enumerate(requests.values(), 1), (7, 8)]


def test_only_the_offline_vnodes_of_a_host_are_lost(file):
    listing = (SYNTHETIC / "vnodes-offline.txt").read_text()
    load(file(listing), f"--observed-at={MARCH_1}")
    assert Capacity.objects.get().cores == 32
    assert sorted(Downtime.objects.values_list("node", "cores")) == [("n1", 8), ("uv", 16)]
    load(file(listing.replace("offline", "free", 1)), f"--observed-at={MARCH_1 + HOUR}")
    assert sorted(Downtime.objects.filter(ended_at=None).values_list("node", "cores")) == [
        ("n1", 8),
        ("uv", 8),
    ]


@pytest.mark.parametrize("name", ["pbsnodes.txt", "pbsnodes.json"])
def test_the_nodes_of_a_real_server(name):
    assert load(OPENPBS / name).status == 0
    assert set(Node.objects.values_list("cores", "gpus", "gpu_type")) == {(32, 4, "a100")}
    assert sorted(Downtime.objects.values_list("node", "cores", "gpus")) == [("n2", 32, 4), ("n3", 32, 4)]
