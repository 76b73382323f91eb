import itertools

import pytest
from django.core.management import CommandError, call_command

from accounting.example.backfill import simulate
from accounting.example.operations import GRID_ENGINE_MACHINE, SLURM_MACHINES
from accounting.example.workload import finished_jobs, submitted_jobs
from accounting.models import Filesystem
from scheduler.models import Cluster


def assert_no_node_is_shared(machine, jobs, end):
    for node in range(machine.nodes):
        stays = sorted((job.started, end(job)) for job in jobs if job.nodes >> node & 1)
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(stays))
    assert all(job.nodes.bit_count() * machine.cores_per_node == job.cores for job in jobs)
    assert max(job.nodes for job in jobs) < 2**machine.nodes


@pytest.mark.parametrize("machine", SLURM_MACHINES, ids=lambda machine: machine.name)
def test_neither_runs_nor_plans_share_a_node(machine):
    finished, queues = simulate(machine, submitted_jobs(machine, 0), range(86_400, 60 * 86_400, 86_400))

    assert_no_node_is_shared(machine, finished, lambda job: job.ended)
    assert all(job.submitted < job.started and job.elapsed <= job.time_limit for job in finished)
    assert {job.backfilled for job in finished} == {True, False}
    assert any(queue.pending for queue in queues)
    for queue in filter(lambda queue: queue.running, queues):
        assert_no_node_is_shared(machine, queue.running + queue.pending, lambda job: job.deadline)
        assert all(job.started > queue.at for job in queue.pending)


def test_jobs_never_need_more_cores_than_there_are():
    machine = GRID_ENGINE_MACHINE
    jobs = list(itertools.islice(finished_jobs(machine, start=0), 10_000))
    changes = sorted([(job.started, job.cores) for job in jobs] + [(job.ended, -job.cores) for job in jobs])

    assert max(itertools.accumulate(change for _, change in changes)) <= machine.cores
    assert all(job.submitted < job.started for job in jobs)
    assert [job.ended for job in jobs] == sorted(job.ended for job in jobs)
    assert jobs[:100] == list(itertools.islice(finished_jobs(machine, start=0), 100))


@pytest.mark.parametrize("model", [Cluster, Filesystem])
def test_the_example_stays_out_of_real_data(db, model):
    model.objects.create(name="orion")

    with pytest.raises(CommandError, match="real clusters"):
        call_command("loadexample")
    assert Cluster.objects.count() + Filesystem.objects.count() == 1
