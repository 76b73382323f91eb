"""The ways in which schedulers can be asked for their data."""

from scheduler.gridengine.collectors import COLLECTORS as GRID_ENGINE
from scheduler.loadleveler.collectors import COLLECTORS as LOADLEVELER
from scheduler.slurm.collectors import COLLECTORS as SLURM

COLLECTORS = {collector.name: collector for collector in (*SLURM, *GRID_ENGINE, *LOADLEVELER)}
