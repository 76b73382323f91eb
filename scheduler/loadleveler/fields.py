"""The columns of the three mirrors. They have the Query API's names where it has one."""

from scheduler.tables import Kind, all_of

# In the order of the API's `limits`.
LIMITS = [
    f"{resource}_{kind}_limit"
    for resource in ("cpu", "data", "core", "file", "rss", "stack", "step_cpu", "wall_clk", "ckpt")
    for kind in ("hard", "soft")
]
# In their natural order. Each has a bit in `guessed_times`.
EVENTS = ("q_date", "dispatch_time", "start_time", "completion_date")

_HEAD = {
    "job_number": Kind.INTEGER,
    "from_host": Kind.NAME,
    "job_name": Kind.TEXT,
    **all_of(Kind.NAME, "owner groupname"),
    "q_date": Kind.TIME,
}
JOB = {**_HEAD, "submit_host": Kind.NAME, **all_of(Kind.INTEGER, "uid gid step_count")}
STEP = {
    **_HEAD,
    "proc": Kind.INTEGER,
    "step_name": Kind.TEXT,
    **all_of(Kind.NAME, "status stepclass group_name account_no"),
    **all_of(Kind.TIME, "start_date eligibility_time dispatch_time start_time completion_date"),
    **all_of(Kind.INTEGER, "completion_code start_count flags"),
    "parallel": Kind.FLAG,
    "whole_nodes": Kind.INTEGER,  # 1 or 0, as loading finds rows by numbers only
    **all_of(
        Kind.INTEGER, "min_processors max_processors num_processors host_count tasks task_cpus cpus_requested"
    ),
    "processor_list": Kind.JSON,
    **all_of(
        Kind.INTEGER,
        """memory_requested virtual_memory_requested image_size exec_size adapter_used_memory
        adapter_req_count""",
    ),
    **all_of(
        Kind.TEXT,
        """large_page requirements preferences dependency comment cmd args env stdin stdout stderr iwd shell
        notify_user notification tracker tracker_arg""",
    ),
    **all_of(Kind.INTEGER, "prio user_sysprio group_sysprio class_sysprio number"),
    **dict.fromkeys(LIMITS, Kind.INTEGER),
    **all_of(Kind.JSON, "nqs_info starter_rusage step_rusage mach_usage"),
    "good_ckpt_start_time": Kind.TIME,
    "accum_ckpt_time": Kind.INTEGER,
    **all_of(Kind.TEXT, "ckpt_dir ckpt_file"),
    # The last moments at which the step was seen at all, on its nodes, and back in the queue.
    **all_of(Kind.TIME, "observed_at running_until waiting_at"),
    "local_times": Kind.FLAG,
    "guessed_times": Kind.INTEGER,
}
NODE = {
    **all_of(Kind.NAME, "nodename state arch opsys"),
    **all_of(Kind.INTEGER, "cpus memory virtual_memory disk max_starters pool keywordidle totaljobs"),
    **all_of(Kind.NUMBER, "loadavg speed"),
    **all_of(Kind.JSON, "adapter feature job_class initiators steplist"),
    "version_num": Kind.INTEGER,
    **all_of(Kind.TIME, "configtimestamp time_stamp observed_at"),
    "cpu_history": Kind.JSON,  # [first seen, CPUs] for each size that the node has had
    "name_key": Kind.INTEGER,
}
