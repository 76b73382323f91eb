import json
import re
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote, urlencode

from scheduler.collecting import Collector, Endpoint, Lookup, Program, Question
from scheduler.reading.delimited.reader import REMARK
from scheduler.slurm.sacct.columns import COMMAND_FIELDS

_QUEUE_FIELDS = "iATVSelYNrQPaugqCDj"
_GUESSES = r"sacct -D|sacct --truncate|dump can't show"
# Older versions answer an empty window with the error ESLURM_REST_EMPTY_RESULT.
_EMPTY_RESULT = r'"error_number":\s*9003\b'
# They also send status 200, with no jobs, for a bad token or a database that is down.
_ERROR = r'"error_number":\s*(?!9003\b)-?[1-9]'
# sacct can lose its connection and still exit with 0.
_SACCT_ERROR = rf"\berror:(?!.*(?i:{REMARK})).*"
# What slurmdbd says past its MaxQueryTimeRange.
_TOO_WIDE = "Too wide of a date range"


def _utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


def _cluster(option: str, question: Question) -> list[str]:
    return [f"{option}={question.cluster}"] if question.cluster else []


def _sacct(question: Question) -> list[str]:
    start, end = question.window()
    return [
        *("-a", "-D", "-P", "--noconvert", f"--delimiter={question.delimiter}"),
        *("-S", _utc(start), "-E", _utc(end), "-o", COMMAND_FIELDS),
        *_cluster("--clusters", question),
        *(["-j", ",".join(question.job_ids)] if question.job_ids else []),
    ]


def _squeue(question: Question) -> list[str]:
    fields = question.delimiter.join(f"%{letter}" for letter in _QUEUE_FIELDS)
    return ["-a", "--states=all", "--noconvert", "-o", fields, *_cluster("--clusters", question)]


def _nodes(question: Question) -> list[str]:
    return ["-a", *_cluster("--clusters", question), "show", "node"]


def _events(question: Question) -> list[str]:
    start, end = question.window()
    return [
        *("-P", "show", "event", f"Start={_utc(start)}", f"End={_utc(end)}"),
        *_cluster("Clusters", question),
        "format=Cluster,NodeName,TimeStart,TimeEnd,State,TRES,Reason",
    ]


def _associations(question: Question) -> list[str]:
    return ["-P", "show", "assoc", *_cluster("Clusters", question), "format=Cluster,Account,User,ParentName"]


def _accounted_jobs(question: Question) -> str:
    # Most versions refuse a bare number, and a date would be read in the server's zone.
    start, end = (f"uts{int(moment.timestamp())}" for moment in question.window())
    # Any flag would turn off the defaults, which are duplicates and untruncated times.
    wanted = {"start_time": start, "end_time": end, "cluster": question.cluster, "step": question.job_ids}
    query = urlencode(wanted, doseq=True)
    return f"/slurmdb/{quote(question.api_version, safe='')}/jobs?{query}"


_program = partial(
    Program,
    environment={"SLURM_TIME_FORMAT": "%s", "TZ": "UTC"},
    inherits=("SLURM_CONF", "SLURM_CONF_SERVER"),
)
_endpoint = partial(
    Endpoint, token_header="X-SLURM-USER-TOKEN", user_header="X-SLURM-USER-NAME", complaint=_ERROR
)


def _versions(api: str) -> Lookup:
    def offered(specification: bytes) -> list[str]:
        found = re.findall(rf'"/{api}/(v\d+\.\d+\.\d+)/jobs/?"', specification.decode().replace("\\/", "/"))
        return sorted(set(found), key=lambda version: [int(part) for part in version[1:].split(".")])

    return Lookup(_endpoint(lambda question: "/openapi/v3"), offered)


_CLUSTERS = Lookup(
    _program("sacctmgr", lambda question: ["-nP", "show", "cluster", "format=Cluster"]),
    lambda answer: answer.decode().split(),
)
_REST_CLUSTERS = Lookup(
    _endpoint(lambda question: f"/slurmdb/{quote(question.api_version, safe='')}/clusters"),
    lambda answer: [cluster["name"] for cluster in json.loads(answer).get("clusters", [])],
)

COLLECTORS = (
    Collector(
        "sacct",
        "Slurm: accounting (sacct)",
        _program("sacct", _sacct, delimited=True, complaint=_SACCT_ERROR),
        minutes=15,
        accounting=True,
        windows=True,
        takes_cluster=True,
        moot_warnings=_GUESSES,
        too_wide=_TOO_WIDE,
        ids_at_once=500,
        clusters=_CLUSTERS,
    ),
    Collector(
        "squeue",
        "Slurm: queue (squeue)",
        _program("squeue", _squeue, delimited=True),
        minutes=1,
        takes_cluster=True,
    ),
    Collector(
        "slurm-nodes", "Slurm: nodes (scontrol)", _program("scontrol", _nodes), minutes=60, takes_cluster=True
    ),
    Collector(
        "slurm-events",
        "Slurm: downtime (sacctmgr)",
        _program("sacctmgr", _events),
        minutes=60,
        windows=True,
        takes_cluster=True,
        clusters=_CLUSTERS,
    ),
    Collector(
        "slurm-associations",
        "Slurm: account tree (sacctmgr)",
        _program("sacctmgr", _associations),
        minutes=1440,
        takes_cluster=True,
        needs_cluster=True,
        clusters=_CLUSTERS,
    ),
    Collector(
        "slurmrestd-accounting",
        "Slurm: accounting (slurmrestd)",
        _endpoint(_accounted_jobs),
        minutes=15,
        accounting=True,
        windows=True,
        takes_cluster=True,
        needs_cluster=True,
        nothing=_EMPTY_RESULT,
        moot_warnings=_GUESSES,
        too_wide=_TOO_WIDE,
        # Newer versions refuse a list.
        ids_at_once=1,
        clusters=_REST_CLUSTERS,
        versions=_versions("slurmdb"),
    ),
    Collector(
        "slurmrestd-queue",
        "Slurm: queue (slurmrestd)",
        _endpoint(lambda question: f"/slurm/{quote(question.api_version, safe='')}/jobs"),
        minutes=1,
        versions=_versions("slurm"),
    ),
)
