"""The columns of `sacct`: their shapes, and the mirror fields that they fill."""

import re
from collections.abc import Callable, Iterable, Mapping

import polars as pl

from scheduler.limits import Refused
from scheduler.reading import frames, hostlist, localtime
from scheduler.reading.delimited.layout import RANDOM_DELIMITER, Column, Holds, Vocabulary
from scheduler.slurm import ids, states
from scheduler.slurm.fields import WHOLE_TIME

COMMAND_FIELDS = (
    "JobID,JobIDRaw,Cluster,User,Group,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End,"
    "ElapsedRaw,Suspended,TimelimitRaw,NNodes,NCPUS,AllocTRES,ReqTRES,TotalCPU,MaxRSS,TRESUsageInTot,"
    "Flags,NodeList,JobName"
)
COMMAND = (
    f'SLURM_TIME_FORMAT=%s sacct -a -D -p --delimiter="{RANDOM_DELIMITER}" --noconvert '
    f"-S 2026-01-01 -E now -o {COMMAND_FIELDS}"
)
UNSET = ("", "unknown", "none", "none assigned", "n/a", "(null)", "unlimited", "partition_limit")

_WORDS = "Unknown|None|UNLIMITED|Partition_Limit|INVALID"
_TIME = f"{localtime.SHAPE}|{_WORDS}"
_DURATION = rf"[\d:.-]*:[\d.]+|{_WORDS}"
_COUNT = rf"[\d.]+[KMGTP]?[nc?]?|{_WORDS}"
_TRES = r"(?!(?:.*,)?([^,=]+)=.*,\1=)[^,=|]+=[^,=|]*(?:,[^,=|]+=[^,=|]*)*"
_HOSTS = f"None assigned|{hostlist.SHAPE}"


def count(text: pl.Expr) -> pl.Expr:
    """Parse a whole number. Older versions print 2048 as `2K`; a rounded `1.50K` is no count."""
    return frames.size(pl.when(text.str.contains(r"^-?[0-9]+(?:\.0+)?[KM]?$")).then(text))


def seconds(text: pl.Expr) -> pl.Expr:
    return frames.whole(frames.duration(text))


def minutes(text: pl.Expr) -> pl.Expr:
    return (seconds(text) + 59) // 60


Parser = Callable[[pl.Expr], pl.Expr]
TIMES = {"Submit": "submit_time", "Eligible": "eligible_time", "Start": "start_time", "End": "end_time"}
# Where two columns fill one field, the first that has a value holds.
NUMBERS: dict[str, tuple[str, Parser, str]] = {
    "ElapsedRaw": ("elapsed", count, _COUNT),
    "Elapsed": ("elapsed", seconds, _DURATION),
    "Suspended": ("suspended", seconds, _DURATION),
    "AllocCPUS": ("num_cpus", count, _COUNT),
    "NCPUS": ("num_cpus", count, _COUNT),
    "NNodes": ("num_nodes", count, _COUNT),
    "AllocNodes": ("num_nodes", count, _COUNT),
    "NTasks": ("num_tasks", count, _COUNT),
    "ReqCPUS": ("req_cpus", count, _COUNT),
    "TimelimitRaw": ("time_limit", count, _COUNT),
    "Timelimit": ("time_limit", minutes, _DURATION),
    "UID": ("user_id", count, _COUNT),
    "GID": ("group_id", count, _COUNT),
    "Priority": ("priority", count, _COUNT),
    "Restarts": ("restart_cnt", count, _COUNT),
    "TotalCPU": ("total_cpu", frames.duration, _DURATION),
    "UserCPU": ("user_cpu", frames.duration, _DURATION),
    "SystemCPU": ("system_cpu", frames.duration, _DURATION),
    "MaxRSS": ("max_rss", frames.size, _COUNT),
    "MaxVMSize": ("max_vmsize", frames.size, _COUNT),
}
STRINGS: dict[str, tuple[str, str, Holds]] = {
    "Cluster": ("cluster", ".*", Holds.WORD),
    "User": ("user_name", ".*", Holds.WORD),
    "Group": ("group_name", ".*", Holds.WORD),
    "Account": ("account", ".*", Holds.WORD),
    "Partition": ("partition", r"[^=]*", Holds.COMMAS),
    "QOS": ("qos", ".*", Holds.WORD),
    "WCKey": ("wckey", ".*", Holds.WORD),
    "State": ("job_state", r"[A-Z_]+(?: by -?\d+)?\+?", Holds.WORD),
    "Reason": ("state_reason", ".*", Holds.WORD),
    "ExitCode": ("exit_code", r"[\d:]+", Holds.WORD),
    "DerivedExitCode": ("derived_ec", r"[\d:]+", Holds.WORD),
    "ReqMem": ("req_mem", _COUNT, Holds.WORD),
    "Reservation": ("resv_name", ".*", Holds.WORD),
    "Flags": ("flags", r"[A-Z,]*", Holds.COMMAS),
    "NodeList": ("nodes", _HOSTS, Holds.COMMAS),
    "AllocTRES": ("tres_alloc_str", _TRES, Holds.COMMAS),
    "ReqTRES": ("tres_req_str", _TRES, Holds.COMMAS),
    "AllocGRES": ("gres_alloc", ".*", Holds.COMMAS),
    "ReqGRES": ("gres_req", ".*", Holds.COMMAS),
    "TRESUsageInTot": ("tres_usage_in_tot", _TRES, Holds.COMMAS),
    "TRESUsageInAve": ("tres_usage_in_ave", _TRES, Holds.COMMAS),
    "TRESUsageInMax": ("tres_usage_in_max", _TRES, Holds.COMMAS),
    "Licenses": ("licenses", ".*", Holds.RARE_TEXT),
    "Constraints": ("features", ".*", Holds.RARE_TEXT),
    "AdminComment": ("admin_comment", ".*", Holds.RARE_TEXT),
    "JobName": ("name", ".*", Holds.TEXT),
    "Comment": ("comment", ".*", Holds.TEXT),
    "SubmitLine": ("submit_line", ".*", Holds.TEXT),
    "WorkDir": ("work_dir", "/.*", Holds.TEXT),
    "StdIn": ("std_in", ".*", Holds.RARE_TEXT),
    "StdOut": ("std_out", ".*", Holds.RARE_TEXT),
    "StdErr": ("std_err", ".*", Holds.RARE_TEXT),
}
COUNTED = {
    *("JobID", "JobIDRaw", "Cluster", "User", "Group", "Account", "Partition", "QOS", "State"),
    *("Submit", "Start", "End", "ElapsedRaw", "Elapsed", "Suspended", "AllocCPUS", "NCPUS", "AllocTRES"),
    "AllocGRES",
}
# Not kept, but their shapes show where the free text beside them ends.
_OTHERS = {
    Column(
        shape=_COUNT
    ): """AssocID ConsumedEnergy ConsumedEnergyRaw CPUTimeRAW DBIndex QOSRAW ReqNodes WCKeyID
        ReservationId ResvCPURAW PlannedCPURAW AveDiskRead AveDiskWrite AvePages AveRSS AveVMSize MaxDiskRead
        MaxDiskReadTask MaxDiskWrite MaxDiskWriteTask MaxPages MaxPagesTask MaxRSSTask MaxVMSizeTask
        MinCPUTask""",
    Column(shape=_DURATION): "AveCPU CPUTime MinCPU Reserved ResvCPU Planned PlannedCPU",
    Column(shape=r"[\w.-]+"): """Layout MaxDiskReadNode MaxDiskWriteNode MaxPagesNode MaxRSSNode MaxVMSizeNode
        MinCPUNode ReqCPUFreq ReqCPUFreqGov ReqCPUFreqMax ReqCPUFreqMin AveCPUFreq BlockID""",
    Column(holds=Holds.RARE_TEXT): "SystemComment Extra Container",
}
_KEPT = [
    *((title, ids.SHAPE, Holds.COMMAS) for title in ("JobID", "JobIDRaw")),
    *((title, _TIME, Holds.WORD) for title in TIMES),
    *((title, shape, Holds.WORD) for title, (_, _, shape) in NUMBERS.items()),
    *((title, shape, holds) for title, (_, shape, holds) in STRINGS.items()),
]
VOCABULARY = Vocabulary(
    titles={title.lower(): column for column, titles in _OTHERS.items() for title in titles.split()}
    | {
        title.lower(): Column(title, shape, holds, title in COUNTED, typed=title == "WCKey")
        for title, shape, holds in _KEPT
    },
    marker=r"(?i)^[^0-9]*\b(?:jobid|jobidraw|submit|elapsed|elapsedraw)\b[^0-9]*$",
    suffices=lambda titles: len(titles) > 1,
)
_NEEDED = (
    ("JobID", "JobIDRaw"),
    ("Submit",),
    ("Start",),
    ("NCPUS", "AllocCPUS", "AllocTRES"),
)
# A run's figures or its owner depend on these.
USED = COUNTED | {
    *("NNodes", "AllocNodes", "NodeList", "ReqMem", "ReqGRES", "WCKey", "UID", "GID", "Eligible"),
    *("Timelimit", "TimelimitRaw", "TotalCPU", "MaxRSS", "TRESUsageInTot"),
}
# No shorter piece of such a value has its shape.
_WHOLE = {
    **dict.fromkeys(TIMES, WHOLE_TIME),
    **dict.fromkeys(("Elapsed", "Suspended", "Timelimit"), r"[\d-]+:\d\d:\d\d|UNLIMITED|Partition_Limit"),
    "TotalCPU": r"[\d-]+:\d\d:\d\d|.*\.\d{3}",
    "State": f"(?:{'|'.join(states.OUTCOMES)})(?: by \\d+)?",
    "NodeList": r"None assigned|[^,]*\[[^\[]*\]",
}
_REPEATED = {"NCPUS": "cpu", "AllocCPUS": "cpu", "NNodes": "node", "AllocNodes": "node"}


def check_columns(titles: Iterable[str]) -> list[str]:
    """Refuse columns that can't be counted, and warn of what the others can't tell."""
    have = set(titles)
    has_elapsed = bool(have & {"Elapsed", "ElapsedRaw"})
    missing = [choices[0] for choices in _NEEDED if not have & set(choices)]
    if "End" not in have and not (has_elapsed and "State" in have):
        missing.append("End")
    if missing:
        raise Refused(f"Counting needs {', '.join(missing)}, which this dump lacks. This works:\n  {COMMAND}")
    warnings = []
    if not has_elapsed and "Suspended" not in have:
        warnings.append("The dump has neither Elapsed nor Suspended, so suspended time counts as used.")
    if not have & {"Account", "Group"}:
        warnings.append("The dump has neither Account nor Group, so its new runs belong to no group.")
    return warnings


def may_be_cut(title: str, rows: pl.DataFrame) -> bool:
    """Tell whether the last row's value in this column may have been cut, where no newline follows it."""
    if title not in USED:
        return False
    row: Mapping[str, str] = rows.row(-1, named=True)
    value, resources = row[title].strip(), row.get("AllocTRES") or ""
    if title in _REPEATED:
        return f"{_REPEATED[title]}={value}" not in resources.split(",")
    if title == "AllocTRES":
        return not _ends_with_all_nodes(value, rows[title])
    return not (title in _WHOLE and re.fullmatch(_WHOLE[title], value))


def _ends_with_all_nodes(resources: str, others: pl.Series) -> bool:
    """Tell whether every list ends with its nodes, and another digit would give more nodes than CPUs."""
    counts = re.search(r"(?:^|,)cpu=(\d{1,9}),(?:.*,)?node=(\d{1,9})$", resources)
    lists = others.filter(others != "")
    is_usual = len(lists) > 1 and lists.str.contains(r",node=\d+$").all()
    return bool(is_usual and counts and int(counts[2]) * 10 > int(counts[1]))
