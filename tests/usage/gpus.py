from tests.billing.issued import must
from tests.billing.support import job
from tests.imports.support import SLURM, report

SAMPLES = SLURM / "gpus"


def holding(number, resources, *, start="2026-03-02T10:00", hours=1, cores=1, **more):
    """Return a row for `sacct()`."""
    return job(number, start, hours, cores, AllocTRES=f"cpu={cores},node=1,{resources}", **more)


def measured(measure, by="user", *options):
    rows = report("--measure", measure, "--by", by, "--interval=total", *options)
    return {row[by]: None if row[measure] is None else float(row[measure]) for row in rows}


def set_weights(*options, first="2026-01-01"):
    return must("setweights", "--from", first, *options)
