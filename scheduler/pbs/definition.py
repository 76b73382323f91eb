from scheduler.collecting import Collector, Program
from scheduler.pbs import accounting, pbsnodes, qstat, stated_ends
from scheduler.pbs.derive import derive
from scheduler.pbs.fields import JOBS
from scheduler.schedulers import Format, Scheduler

_USE_ACCOUNTING = "Load the folder $PBS_HOME/server_priv/accounting."


def _program(name: str, *arguments: str) -> Program:
    finds_server = ("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT")
    return Program(name, lambda question: [*arguments], environment={"TZ": "UTC"}, inherits=finds_server)


PBS = Scheduler(
    name="pbs",
    label="PBS",
    collectors=(
        Collector("qstat", "PBS Pro: queue (qstat)", _program("qstat", "-f", "-t", "-F", "json"), 5),
        Collector("pbsnodes", "PBS Pro: nodes (pbsnodes)", _program("pbsnodes", "-av", "-F", "json"), 60),
        Collector("pbsnodes-torque", "Torque: nodes (pbsnodes)", _program("pbsnodes", "-a"), 60),
    ),
    formats=(
        Format("pbs", accounting.recognises, accounting.read, resumable=True),
        Format("qstat-json", qstat.recognises, qstat.read),
        Format("pbsnodes", pbsnodes.recognises, pbsnodes.read),
        Format(stated_ends.FORMAT, lambda head, options: False, stated_ends.read),
    ),
    tables=(JOBS,),
    derive=derive,
    without_jobs="it has only events, such as requeues and deletions, of jobs whose starts are not loaded.",
    refusals={
        r"(?m)^\d\d/\d\d/\d{4} [\d:.]{8,15};[0-9a-f]{2,4};[^;\n]+;[A-Za-z/]+;": (
            f"This is a log of PBS's server, scheduler or MOM, which has no usage. {_USE_ACCOUNTING}"
        ),
        r"(?m)^Job Id: \S+\s+Job_Name = ": (
            f"This is the text of qstat -f, which has no finished jobs. {_USE_ACCOUNTING} "
            "For PBS Pro's plans, load qstat -f -F json."
        ),
        r"(?m)^Resv ID: \S+\s+Reserve_Name = ": (
            "This lists PBS's reservations. Only the time that jobs ran in them counts."
        ),
    },
)
