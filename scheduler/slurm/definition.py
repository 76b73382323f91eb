from scheduler.schedulers import Format, Scheduler
from scheduler.slurm import nodes, sacctmgr
from scheduler.slurm.collectors import COLLECTORS
from scheduler.slurm.derive import derive
from scheduler.slurm.families import families
from scheduler.slurm.json import reader as json
from scheduler.slurm.queue import scontrol, squeue
from scheduler.slurm.sacct import reader as sacct
from scheduler.slurm.sacct.columns import COMMAND
from scheduler.slurm.tables import JOBS, STEPS

_USE_SACCT = f"Load the output of sacct:\n  {COMMAND}"
_USE_NODES = "For capacity, load the output of scontrol show node."

SLURM = Scheduler(
    name="slurm",
    label="Slurm",
    collectors=COLLECTORS,
    formats=(
        Format("slurm-json", json.recognises, json.read, names_cluster=True),
        Format("scontrol-job", scontrol.recognises, scontrol.read, known_by_first_line=True),
        Format("scontrol-node", nodes.recognises, nodes.read),
        Format("squeue", squeue.recognises, squeue.read, momentary=True, known_by_first_line=True),
        Format("sacctmgr-event", sacctmgr.recognises_events, sacctmgr.read_events, names_cluster=True),
        Format(
            "sacctmgr-assoc", sacctmgr.recognises_associations, sacctmgr.read_associations, names_cluster=True
        ),
        Format(
            "sacct",
            sacct.recognises,
            sacct.read,
            names_cluster=True,
            known_by_first_line=True,
            read_together=sacct.read_together,
        ),
        Format(
            "sacct-xdmod",
            sacct.recognises_xdmod,
            sacct.read_xdmod,
            names_cluster=True,
            known_by_first_line=True,
        ),
    ),
    tables=(JOBS, STEPS),
    derive=derive,
    families=families,
    without_jobs=(
        "it has only steps, which wait for their jobs. If these lines are jobs, a spreadsheet or pandas has "
        "turned ids such as 41 into 41.0."
    ),
    refusals={
        r'(?m)\A\s*[^\s{][^\n{]*\n\s*\{\s*"(?:meta|jobs|nodes|sinfo)"': (
            "There is text above the JSON. Remove it."
        ),
        r"(?m)^JobId=\d+ UserId=\S+ GroupId=\S+ Name=": (
            "This is Slurm's job completion log (jobcomp). It misstates requeued, resized and suspended "
            f"jobs. {_USE_SACCT}"
        ),
        r"(?m)^Usage reported in ": (
            f"This is the output of sreport, which has totals and no jobs. {_USE_SACCT}"
        ),
        r"\APartitionName=": f"This is the output of scontrol show partition. For its weights, use "
        f"`hpcreport setweights --from-slurm`. {_USE_NODES}",
        r"\APARTITION +AVAIL ": f"This is the text of sinfo, which has no sizes. {_USE_NODES}",
        r"(?i)\Acluster\Wname\Wtres\Wtimestart": (
            "This lists Slurm's reservations. Only the time that jobs ran in them counts."
        ),
        r"(?i)\Atype\Wname\Wid\b": (
            "This lists the resources that Slurm tracks. It holds no usage and is not needed."
        ),
    },
)
