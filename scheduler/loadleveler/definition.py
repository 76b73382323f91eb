from functools import partial
from pathlib import Path

from scheduler.collecting import Collector, Program
from scheduler.loadleveler import exported, listings, llstatus
from scheduler.loadleveler.derive import derive
from scheduler.loadleveler.tables import JOBS, NODES, STEPS
from scheduler.schedulers import Format, Scheduler

_EXPORTER = str(Path(__file__).with_name("ll_export.pl"))
_NO_JOBS = r"\A\s*(?:llq: There is currently no job status to report\.\s*)?\Z"


def _program(name: str, *arguments: str, for_environment: tuple[str, ...] = ()) -> Program:
    return Program(
        name,
        lambda question: [*arguments, *(for_environment if question.keep_environment else ())],
        # Version 5.1 lists machines only when asked to.
        environment={"LOADL_STATUS_LEVEL": "machine"},
        inherits=("LOADL_CONFIG", "PERL5LIB"),
    )


_COLLECTORS = (
    Collector(
        "llsummary",
        "LoadLeveler: accounting (llsummary)",
        _program("llsummary", "-l"),
        minutes=60,
        accounting=True,
    ),
    Collector("llq", "LoadLeveler: queue (llq)", _program("llq", "-l"), minutes=5, nothing=_NO_JOBS),
    Collector("llstatus", "LoadLeveler: nodes (llstatus)", _program("llstatus", "-l"), minutes=60),
    Collector(
        "ll-export-jobs",
        "LoadLeveler: queue (Perl exporter)",
        _program("perl", _EXPORTER, "jobs", for_environment=("--env",)),
        minutes=5,
        nothing=_NO_JOBS,
    ),
    Collector(
        "ll-export-nodes",
        "LoadLeveler: nodes (Perl exporter)",
        _program("perl", _EXPORTER, "nodes"),
        minutes=60,
    ),
)


LOADLEVELER = Scheduler(
    name="loadleveler",
    label="LoadLeveler",
    collectors=_COLLECTORS,
    formats=(
        Format("ll-export", exported.recognises, exported.read),
        Format("llq", listings.recognises_llq, partial(listings.read, is_queue=True)),
        Format("llsummary", listings.recognises_llsummary, listings.read),
        Format("llstatus", llstatus.recognises, llstatus.read),
    ),
    tables=(JOBS, STEPS, NODES),
    derive=derive,
    refusals={
        r"(?im)^ *(Step )?Id[ \t]+Owner[ \t]+(Submitted|Queue Date)\b": (
            "This is the short listing of llq, which has no year, dispatch time or cores. "
            "Load the output of llq -l."
        ),
        r"(?im)^ *Name[ \t]+Schedd[ \t]+InQ\b": (
            "This is the short listing of llstatus, which has no CPUs. Load the output of llstatus -l."
        ),
        r"(?i)\A\s*Name[ \t]+Jobs[ \t]+Steps[ \t]+Job Cpu\b": (
            "This is the table of totals from llsummary, which has no jobs. Load the output of llsummary -l."
        ),
    },
)
