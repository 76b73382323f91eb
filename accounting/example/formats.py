"""Writes synthetic jobs as the schedulers would."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from accounting.example.backfill import Queue
from accounting.example.workload import Job, Machine
from scheduler.gridengine.fields import HEAD, TAIL
from scheduler.reading import hostlist
from scheduler.runs import Outcome

# Grid Engine's `failed` and `exit_status`, then Slurm's State and ExitCode.
_ENDINGS = {
    Outcome.COMPLETED: (0, 0, "COMPLETED", "0:0"),
    Outcome.FAILED: (0, 1, "FAILED", "1:0"),
    Outcome.CANCELLED: (100, 137, "CANCELLED", "0:15"),
    Outcome.TIMEOUT: (37, 137, "TIMEOUT", "0:0"),
    Outcome.OUT_OF_MEMORY: (100, 137, "OUT_OF_MEMORY", "0:125"),
}


def grid_engine_lines(machine: Machine, jobs: Iterable[Job]) -> Iterator[str]:
    yield from ["# Version: 8.1.9\n", "#\n", f"# Synthetic jobs of {machine.name}\n", "#\n"]
    zeros = dict.fromkeys(HEAD | TAIL, 0)
    for job in jobs:
        failed, exit_status, _, _ = _ENDINGS[job.outcome]
        parallel = f" -pe smp {job.cores}" if job.cores > 1 else ""
        record = zeros | {
            "qname": f"{job.queue}.q",
            "hostname": f"node{job.first_node:03}.cluster.example",
            "group": job.group,
            "owner": job.user,
            "job_name": job.name,
            "job_number": job.number,
            "account": "sge",
            "submission_time": job.submitted,
            "start_time": job.started,
            "end_time": job.ended,
            "failed": failed,
            "exit_status": exit_status,
            "ru_wallclock": job.elapsed,
            "ru_utime": f"{job.cpu_seconds * 0.98:.6f}",
            "ru_stime": f"{job.cpu_seconds * 0.02:.6f}",
            "ru_maxrss": f"{job.memory_bytes // 1200}.000000",
            "ru_minflt": job.memory_bytes // 4096,
            "ru_inblock": f"{job.elapsed * 7}.000000",
            "ru_oublock": job.elapsed * 3,
            "ru_nvcsw": job.elapsed * 11,
            "ru_nivcsw": job.elapsed // 3,
            "project": f"{job.group}-{job.user[-1]}",
            "department": "defaultdepartment",
            "granted_pe": "smp" if parallel else "NONE",
            "slots": job.cores,
            "task_number": job.task,
            "cpu": f"{job.cpu_seconds:.6f}",
            "mem": f"{job.cpu_seconds * job.memory_bytes / job.cores / 2**30:.6f}",
            "io": f"{job.elapsed / 900:.6f}",
            "category": f"-q {job.queue}.q -l h_rt={job.time_limit},h_vmem=4G{parallel}",
            "iow": "0.000000",
            "pe_taskid": "NONE",
            "maxvmem": f"{job.memory_bytes}.000000",
        }
        yield ":".join(map(str, record.values())) + "\n"


def sacct_lines(machine: Machine, jobs: Iterable[Job]) -> Iterator[str]:
    """Write each job and its batch step as `sacct -P` does, with times in Unix seconds."""
    for index, job in enumerate(jobs):
        record = _sacct_record(machine, job)
        step = record | dict.fromkeys(["User", "Group", "Partition", "QOS", "TimelimitRaw", "Flags"], "")
        step |= {name: f"{record[name]}.batch" for name in ("JobID", "JobIDRaw")}
        step |= {"Submit": job.started, "JobName": "batch", "MaxRSS": f"{job.memory_bytes // 1024}K"}
        if machine.gpu_types:
            # One user in five forgets to use the GPU.
            percent = (0, 55, 80, 92, 98)[int(job.user[-1]) % 5] * machine.gpus_beside(job.cores)
            step["TRESUsageInTot"] = f"gres/gpumem={percent * 300}M,gres/gpuutil={percent}"
        if index == 0:
            yield "|".join(record) + "\n"
        for row in (record.values(), step.values()):
            yield "|".join(map(str, row)) + "\n"


def squeue_lines(machine: Machine, queue: Queue) -> Iterator[str]:
    """Write the queue as `squeue -r -o` does, with times in Unix seconds."""
    yield (
        "JOBID|JOBID|PARTITION|USER|GROUP|ACCOUNT|STATE|REASON|PRIORITY|SUBMIT_TIME|START_TIME|END_TIME"
        "|TIME_LIMIT|CPUS|NODES|NODELIST|SCHEDNODES|NAME\n"
    )
    for place, job in enumerate([*queue.running, *queue.pending], -len(queue.running)):
        nodes, minutes = _node_list(job.nodes), job.time_limit // 60
        state = ("RUNNING", "None") if place < 0 else ("PENDING", "Priority" if place else "Resources")
        row = (
            *(_printed_id(job), job.serial, job.queue, job.user, "users", job.group, *state),
            10_000 + (min(queue.at, job.started) - job.submitted) // 60,
            *(job.submitted, job.started, job.deadline),
            f"{minutes // 1440}-{minutes // 60 % 24:02}:{minutes % 60:02}:00".removeprefix("0-"),
            *(job.cores, machine.nodes_for(job.cores)),
            *((nodes, "(null)") if place < 0 else ("", nodes)),
            job.name,
        )
        yield "|".join(map(str, row)) + "\n"


def node_lines(machine: Machine) -> Iterator[str]:
    """Write the nodes as `scontrol -o show node` does."""
    gpus = machine.gpus_beside(machine.cores_per_node)
    for node in range(machine.nodes):
        generic = f"gpu:{machine.gpu_type(node)}:{gpus}" if machine.gpu_types else "(null)"
        yield (
            f"NodeName={_node_list(1 << node)} CPUTot={machine.cores_per_node} "
            f"Gres={generic} State=IDLE Partitions=short,normal,long\n"
        )


def _printed_id(job: Job) -> str:
    return f"{job.number}_{job.task}" if job.task else str(job.number)


@lru_cache(maxsize=4096)
def _node_list(nodes: int) -> str:
    names = []
    while nodes:
        names.append(f"n{nodes.bit_length():03}")
        nodes -= 1 << nodes.bit_length() - 1
    return hostlist.fold(names)


def _sacct_record(machine: Machine, job: Job) -> dict[str, object]:
    _, _, state, exit_code = _ENDINGS[job.outcome]
    nodes = machine.nodes_for(job.cores)
    gpus = f"gres/gpu={machine.gpus_beside(job.cores)}," if machine.cores_per_gpu else ""
    if machine.gpu_types:
        types = Counter(machine.gpu_type(node) for node in range(machine.nodes) if job.nodes >> node & 1)
        each = machine.gpus_beside(machine.cores_per_node)
        gpus += "".join(f"gres/gpu:{name}={count * each}," for name, count in types.items())
    cpu = int(job.cpu_seconds)
    return {
        "JobID": _printed_id(job),
        "JobIDRaw": job.serial,
        "Cluster": machine.name,
        "User": job.user,
        "Group": "users",
        "Account": job.group,
        "Partition": job.queue,
        "QOS": "normal",
        "State": state,
        "ExitCode": exit_code,
        "Submit": job.submitted,
        "Start": job.started,
        "End": job.ended,
        "ElapsedRaw": job.elapsed,
        "TimelimitRaw": job.time_limit // 60,
        "NNodes": nodes,
        "NCPUS": job.cores,
        "AllocTRES": f"billing={job.cores},cpu={job.cores},{gpus}mem={job.cores * 4}G,node={nodes}",
        "TotalCPU": f"{cpu // 86400}-{cpu // 3600 % 24:02}:{cpu // 60 % 60:02}:{cpu % 60:02}",
        "MaxRSS": "",
        **({"TRESUsageInTot": ""} if machine.gpu_types else {}),
        "NodeList": _node_list(job.nodes),
        "Flags": "SchedBackfill" if job.backfilled else "SchedMain",
        "JobName": job.name,
    }
