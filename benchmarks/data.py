"""Synthetic input of a given size."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random
from statistics import fmean

from accounting.example.formats import grid_engine_lines
from accounting.example.workload import Machine, finished_jobs, invent_jobs
from scheduler.reading import hostlist
from tests.scheduler.pbs_and_lsf.support import lsf, pbs, stamped

START = datetime(2025, 1, 1, tzinfo=UTC)
_YEAR = 365 * 86_400
_COMMENTS = 4
_HIGHEST_NUMBER = 99_999
_LOAD = 0.68
_NODES = 2_000
_WIDTHS = [1, 1, 1, 1, 2, 4, 8, 32]


def write_grid_engine_file(path, *, records, harder=False):
    """About a year of a cluster sized to fit. Gives its jobs and core-seconds.

    The `harder` one has arrays, job numbers that wrap, and runs of up to 40 days.
    """
    machine = Machine(
        name="benchmark",
        cores=32,
        job_sizes=[1, 1, 1, 1, 2, 4, 8, 32],
        median_hours=1,
        users=400,
        array_share=0.04 if harder else 0,
    )
    work = fmean(job.cores * job.elapsed for job in itertools.islice(invent_jobs(machine), 50_000))
    machine = replace(machine, cores=max(machine.cores, round(records * work / (_YEAR * _LOAD))))
    jobs = itertools.islice(finished_jobs(machine, start=int(START.timestamp())), records)
    totals = [0, 0]

    def counted(job):
        totals[:] = totals[0] + 1, totals[1] + job.cores * job.elapsed
        return job

    with path.open("w") as file:
        file.writelines(grid_engine_lines(machine, map(counted, map(_harder, jobs) if harder else jobs)))
    return tuple(totals)


def _harder(job):
    """Wrap the job's number. One job in 50 also starts earlier, so the file stays in order of end time."""
    job.number = job.number % _HIGHEST_NUMBER + 1
    if job.serial % 50 == 0:
        longer = Random(job.serial).randrange(40 * 86_400 - job.elapsed)
        job.cpu_seconds *= 1 + longer / job.elapsed
        job.submitted, job.started = job.submitted - longer, job.started - longer
        job.elapsed, job.time_limit, job.queue = job.elapsed + longer, job.time_limit + longer, "long"
    return job


def copy_records(source, target, *, records, every=1):
    with source.open() as lines, target.open("w") as file:
        file.writelines(itertools.islice(lines, _COMMENTS))
        file.writelines(itertools.islice(lines, 0, records, every))


def multiply_records(source, target, *, times):
    """The same year and users on a cluster so many times as large: each job again under new numbers."""
    with source.open() as lines, target.open("w") as file:
        file.writelines(itertools.islice(lines, _COMMENTS))
        for line in lines:
            *before, number, after = line.split(":", 6)
            start, first = ":".join(before), int(number) * times
            file.writelines([f"{start}:{first + copy}:{after}" for copy in range(times)])


def write_uniform_file(path, *, records, start, end, groups, users, nodes, hours, first_number=1):
    """Jobs of up to `hours`, spread evenly between two times."""
    random, step = Random(first_number), (end - start - 120) / records
    with path.open("w") as file:
        for index in range(records):
            ended = start + 119 + int(index * step)
            began = max(start + 60, ended - random.randrange(1, hours * 3600))
            user, slots = random.randrange(users), random.choice([1, 1, 2, 4, 16])
            file.write(
                f"{random.choice(['all.q', 'all.q', 'long.q'])}:node{random.randrange(nodes)}"
                f":group{user % groups}:user{user}:job"
                f":{first_number + index}:sge:0:{began - 30}:{began}:{ended}"
                f":0:{int(random.random() < 0.1)}:{ended - began}"
                f":1.5:0.5:4096.000000{':0' * 14}:NONE:defaultdepartment:NONE:{slots}:0:2.0:0.1:0.1"
                ":-l h_rt=2000000:0.000000:NONE:4096.000000:0:0\n"
            )


def write_squeue_file(path, *, pending, at):
    """Only the priorities depend on `at`. Gives the number of jobs, and of those with planned nodes."""
    random, start = Random("queue"), int(START.timestamp())
    running, planned = 2 * _NODES, pending * 9 // 10
    with path.open("w") as file:
        file.write(
            "JOBID|NAME|USER|GROUP|ACCOUNT|PARTITION|QOS|STATE|REASON|PRIORITY|SUBMIT_TIME|START_TIME|END_TIME"
            "|TIME_LIMIT|CPUS|NODES|NODELIST|SCHEDNODES|WORK_DIR|COMMAND\n"
        )
        for index in range(running + pending):
            user, hours = random.randrange(400), random.choice([2, 4, 12, 23])
            submitted = start - random.randrange(3600, 3 * 86_400)
            if index < running:
                state, begins, count, cores = "RUNNING|None", start - random.randrange(3600), 1, 16
                nodes = f"n{index // 2 + 1:04}|(null)"
            else:
                state, begins, count = "PENDING|Priority", start + 3600 + index * 20, random.choice(_WIDTHS)
                chosen = random.sample(range(1, _NODES + 1), count)
                cores, nodes = count * 32, "|" + hostlist.fold(f"n{node:04}" for node in chosen)
            times = f"{_printed(begins)}|{_printed(begins + hours * 3600)}"
            if index >= running + planned:
                times, nodes = "N/A|N/A", "|(null)"
            priority = 10_000 + ((start if index < running else at) - submitted) // 60
            file.write(
                f"{1_000_000 + index}|job {index}|user{user:03}|users|group{user % 40:02}|batch|normal"
                f"|{state}|{priority}|{_printed(submitted)}|{times}|{hours}:00:00|{cores}|{count}|{nodes}"
                f"|/home/user{user:03}/run{index}|/home/user{user:03}/run{index}/job.sh\n"
            )
    return running + pending, planned


def _printed(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"


def write_other_files(source, *, pbs_path, lsf_path):
    """The jobs of a Grid Engine file as PBS Pro and LSF log them: for PBS, queued, started and ended."""
    with source.open() as lines, pbs_path.open("w") as pbs_file, lsf_path.open("w") as lsf_file:
        for line in itertools.islice(lines, _COMMENTS, None):
            queue, host, group, user, name, number, _, _, submitted, start, end, *rest = line.split(":")
            start, seconds, cores, host = (
                int(start),
                int(end) - int(start),
                int(rest[23]),
                host.partition(".")[0],
            )
            given = {"user": user, "group": group, "jobname": name, "queue": queue}
            given |= dict.fromkeys(("ctime", "qtime", "etime"), submitted)
            given |= {"exec_host": f"{host}/0*{cores}", "exec_vnode": f"({host}:ncpus={cores}:mem={cores}gb)"}
            given |= {"Resource_List.ncpus": cores, "Resource_List.select": f"1:ncpus={cores}:mem={cores}gb"}
            used = {"resources_used.cput": rest[25].partition(".")[0], "resources_used.mem": f"{seconds}kb"}
            pbs_file.write(
                stamped(int(submitted), "Q", number, f"queue={queue}") + pbs("S", number, start, **given)
            )
            pbs_file.write(pbs("E", number, start, seconds, **given, **used))
            own = {"user": user, "queue": queue, "submitted": int(submitted), "project": group, "name": name}
            lsf_file.write(
                lsf(int(number), start, seconds, hosts=[host] * cores, slots=[host] * cores, **own)
            )


def write_pictures(folder, *, first, days, users, groups):
    """Write a file for each day, in Open XDMoD's JSON. Return each group's bytes, added over the days."""
    folder.mkdir()
    random, byte_days = Random("storage"), [0] * groups
    used = [random.randrange(10**12) for _ in range(users)]
    for day in (first + timedelta(offset) for offset in range(days)):
        rows = []
        for user in range(users):
            used[user] = max(0, used[user] + random.randrange(-(10**9), 2 * 10**9))
            byte_days[user % groups] += used[user]
            rows.append(
                f'{{"resource": "work", "mountpoint": "/work", "user": "user{user}", '
                f'"pi": "group{user % groups}", "dt": "{day}T00:00:{user % 60:02}Z", '
                f'"soft_threshold": {2**40}, "hard_threshold": {2**41}, '
                f'"file_count": {used[user] // 10**6}, "logical_usage": {used[user]}}}'
            )
        (folder / f"{day}.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")
    return byte_days
