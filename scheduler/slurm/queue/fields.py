"""Where `squeue`, `scontrol` and the JSON keep each field of `job_info`."""

from typing import NamedTuple

from scheduler.reading import hostlist, localtime
from scheduler.reading.delimited.layout import Holds
from scheduler.slurm import ids


class Field(NamedTuple):
    squeue: str  # titles, separated by spaces
    scontrol: str
    json: str
    shape: str = ".*"
    holds: Holds = Holds.WORD


_TIME = f"{localtime.SHAPE}|N/A|NONE|Unknown"
_COUNT = r"-?[\d.]+(?:-\d+)?[KM]?|N/A"
_HOSTS = rf"\(null\)|n/a|{hostlist.SHAPE}"
FIELDS = {
    "printed_id": Field("JOBID", "", "", ids.SHAPE, Holds.COMMAS),
    "job_id": Field("", "JobId", "job_id"),
    "cluster": Field("CLUSTER", "", "cluster"),
    "name": Field("NAME", "", "name", holds=Holds.TEXT),
    "user_name": Field("USER", "", "user_name"),
    "user_id": Field("UID", "", "user_id", _COUNT),
    "group_name": Field("GROUP", "", "group_name"),
    "group_id": Field("", "", "group_id"),
    "account": Field("ACCOUNT", "Account", "account"),
    "partition": Field("PARTITION", "Partition", "partition", holds=Holds.COMMAS),
    "qos": Field("QOS", "QOS", "qos"),
    "wckey": Field("WCKEY", "WCKey", "wckey"),
    "job_state": Field("STATE", "JobState", "job_state", "[A-Z_]+"),
    "state_code": Field("ST", "", "", "[A-Z]{1,3}"),
    "state_reason": Field("REASON", "Reason", "state_reason", holds=Holds.RARE_TEXT),
    "nodes_or_reason": Field("NODELIST(REASON) MIDPLANELIST(REASON)", "", "", rf"\(.*|{_HOSTS}", Holds.TEXT),
    "submit_time": Field("SUBMIT_TIME", "SubmitTime", "submit_time", _TIME),
    "eligible_time": Field("ELIGIBLE_TIME", "EligibleTime", "eligible_time", _TIME),
    "start_time": Field("START_TIME", "StartTime", "start_time", _TIME),
    "end_time": Field("END_TIME", "EndTime", "end_time", _TIME),
    "evaluated_time": Field("", "LastSchedEval", "last_sched_evaluation"),
    "time_limit": Field("TIME_LIMIT TIME_LIMI", "TimeLimit", "time_limit", r"[\d:-]+|[A-Z_]+"),
    "num_cpus": Field("CPUS", "NumCPUs", "cpus", _COUNT),
    "num_nodes": Field("NODES", "NumNodes", "node_count", _COUNT),
    "num_tasks": Field("TASKS", "NumTasks", "tasks", _COUNT),
    "priority": Field("PRIORITY", "Priority", "priority", _COUNT),
    "nice": Field("NICE", "Nice", "nice", _COUNT),
    "restart_cnt": Field("RESTART_COUNT", "Restarts", "restart_cnt", _COUNT),
    "nodes": Field("NODELIST", "NodeList", "nodes", _HOSTS, Holds.COMMAS),
    "sched_nodes": Field("SCHEDNODES MIDPLANELIST", "SchedNodeList", "scheduled_nodes", r"\S*", Holds.COMMAS),
    "req_nodes": Field("REQ_NODES", "ReqNodeList", "required_nodes", _HOSTS, Holds.COMMAS),
    "exc_nodes": Field("EXC_NODES", "ExcNodeList", "excluded_nodes", _HOSTS, Holds.COMMAS),
    "tres_alloc_str": Field("TRES_ALLOC", "AllocTRES", "tres_alloc_str", holds=Holds.COMMAS),
    "tres_req_str": Field("", "ReqTRES", "tres_req_str"),
    "exit_code": Field("", "ExitCode", ""),
    "derived_ec": Field("", "DerivedExitCode", ""),
    "resv_name": Field("RESERVATION", "Reservation", "resv_name"),
    "batch_host": Field("EXEC_HOST", "BatchHost", "batch_host"),
    "alloc_node": Field("ALLOC_NODES", "", "allocating_node"),
    "flags": Field("", "", ""),
    "comment": Field("COMMENT", "Comment", "comment", holds=Holds.TEXT),
    "admin_comment": Field("ADMIN_COMMENT", "AdminComment", "admin_comment", holds=Holds.RARE_TEXT),
    "features": Field("FEATURES", "Features", "features", holds=Holds.RARE_TEXT),
    "dependency": Field("DEPENDENCY", "Dependency", "dependency", holds=Holds.COMMAS),
    "licenses": Field("LICENSES", "Licenses", "licenses", holds=Holds.RARE_TEXT),
    "network": Field("NETWORK", "Network", "network"),
    "work_dir": Field("WORK_DIR", "WorkDir", "current_working_directory", holds=Holds.TEXT),
    "command": Field("COMMAND", "Command", "command", holds=Holds.RARE_TEXT),
    "submit_line": Field("", "SubmitLine", "submit_line"),
    "std_in": Field("STDIN", "StdIn", "standard_input"),
    "std_out": Field("STDOUT", "StdOut", "standard_output"),
    "std_err": Field("STDERR", "StdErr", "standard_error"),
}
