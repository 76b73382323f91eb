"""Clusters, and the mirrors that hold each scheduler's own records."""

from scheduler.models.cluster import Cluster
from scheduler.models.gridengine import GEJob, GETask
from scheduler.models.loadleveler import LLJob, LLNode, LLStep
from scheduler.models.lsf import LSFJob
from scheduler.models.pbs import PBSJob
from scheduler.models.slurm import SlurmJob, SlurmStep

__all__ = [
    "Cluster",
    "GEJob",
    "GETask",
    "LLJob",
    "LLNode",
    "LLStep",
    "LSFJob",
    "PBSJob",
    "SlurmJob",
    "SlurmStep",
]
