from pathlib import Path

from scheduler.collecting import Collector, Program

_EXPORTER = str(Path(__file__).with_name("ll_export.pl"))
_NO_JOBS = r"\A\s*(?:llq: There is currently no job status to report\.\s*)?\Z"


def _program(name: str, *arguments: str, for_environment: tuple[str, ...] = ()) -> Program:
    return Program(
        name,
        lambda question: [*arguments, *for_environment * question.keep_environment],
        # Version 5.1 lists machines only when asked to.
        environment={"LOADL_STATUS_LEVEL": "machine"},
        inherits=("LOADL_CONFIG", "PERL5LIB"),
    )


COLLECTORS = (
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
