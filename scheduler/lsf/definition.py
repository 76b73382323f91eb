from scheduler.lsf import accounting
from scheduler.lsf.derive import derive
from scheduler.lsf.fields import JOBS
from scheduler.schedulers import Format, Scheduler

_USE_ACCOUNTING = "Load lsb.acct and its archives, from $LSB_SHAREDIR/CLUSTER/logdir."

LSF = Scheduler(
    name="lsf",
    label="LSF",
    formats=(Format("lsf", accounting.recognises, accounting.read, resumable=True),),
    tables=(JOBS,),
    derive=derive,
    refusals={
        r'(?m)^"(?:JOB_(?:NEW|START\w*|EXECUTE|STATUS2?|CLEAN)|MBD_START|LOAD_INDEX|LOG_SWITCH)" +"': (
            f"This is lsb.events or lsb.stream, which follows jobs event by event. {_USE_ACCOUNTING}"
        ),
        r"(?m)^Job <\d+[^>\n]*>, |^Accounting information about jobs": (
            f"This is the output of bjobs, bhist or bacct, which has no years. {_USE_ACCOUNTING}"
        ),
    },
)
