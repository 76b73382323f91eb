from scheduler.reading import Format
from scheduler.schedulers import Scheduler
from scheduler.slurm.derive import derive
from scheduler.slurm.sacct import reader as sacct
from scheduler.slurm.tables import JOBS, STEPS

SLURM = Scheduler(
    formats=(Format("sacct", sacct.recognises, sacct.read, names_cluster=True),),
    tables=(JOBS, STEPS),
    derive=derive,
)
