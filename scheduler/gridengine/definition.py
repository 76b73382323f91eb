from scheduler.collecting import Collector, Program
from scheduler.gridengine import accounting, qhost
from scheduler.gridengine.derive import derive
from scheduler.gridengine.fields import JOBS, TASKS
from scheduler.schedulers import Format, Scheduler

_QHOST = Program("qhost", lambda question: ["-xml"], inherits=("SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT"))
_USE_ACCOUNTING = "Load the file $SGE_ROOT/$SGE_CELL/common/accounting."

GRID_ENGINE = Scheduler(
    name="gridengine",
    label="Grid Engine",
    collectors=(Collector("qhost", "Grid Engine: hosts (qhost)", _QHOST, minutes=60),),
    formats=(
        Format("gridengine", accounting.recognises, accounting.read, resumable=True),
        Format("qhost", qhost.recognises, qhost.read),
    ),
    tables=(JOBS, TASKS),
    derive=derive,
    without_jobs="it has only tasks of parallel jobs, which wait for their jobs' own records.",
    refusals={
        r"(?m)^(?:[^:,;\t\n]*[,;\t]){5}\d+[,;\t][^\n]*?(?:[,;\t]\d{10,16}){3}(?:[,;\t][\d.]+){19}": (
            f"A spreadsheet has split this accounting file, and may have changed it. {_USE_ACCOUNTING}"
        ),
        r"(?m)^\d{9,}:(?:acct|queue|queue_consumable|host|host_consumable|new_job|job_log|sharelog|\w*ar\w*):"
        r'|^\{"time":\d+,"type":"': (
            f"This is Grid Engine's reporting file, which splits jobs into pieces. {_USE_ACCOUNTING}"
        ),
        r"(?m)^={20,}\s*\nqname\s|WALLCLOCK +UTIME +STIME": (
            f"This is the output of qacct, which hides parallel tasks and rounds. {_USE_ACCOUNTING}"
        ),
        r"<job_info\b|(?m:^job-ID +prior )": (
            f"This is the output of qstat, which has no finished jobs. {_USE_ACCOUNTING}"
        ),
    },
)
