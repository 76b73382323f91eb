from scheduler.gridengine import accounting
from scheduler.gridengine.derive import derive
from scheduler.gridengine.tables import JOBS, TASKS
from scheduler.reading import Format
from scheduler.schedulers import Scheduler

GRID_ENGINE = Scheduler(
    formats=(Format("gridengine", accounting.recognises, accounting.read, resumable=True),),
    tables=(JOBS, TASKS),
    derive=derive,
)
