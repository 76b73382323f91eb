"""Two closed months, from loaded synthetic jobs, and a way to run commands."""

import io
from datetime import date
from decimal import Decimal

from django.core.management import CommandError, call_command

from accounting.models import CostCentre, Issuer, ManualEntry, Rate
from tests.billing.support import close, fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

NAME = "=Ωμέγα <b>&amp; Физика 物理 물리"


@built_once
def prepare_march(file):
    """10 hours × 3 cores at 0.0333 are 1.00: 0.60 for 0042, and 0.40 for B."""
    load(file(sacct(job(1, "2026-03-02T00:00", 10, cores=3))))
    rate("0.0333"), fund("geo", {"0042": 60, "B": 40})
    Issuer.objects.create(name="Example Computing", email="hpc@example.org", revenue_code="0800")
    CostCentre.objects.filter(code="0042").update(name=NAME, email="a@example.org", order_reference="PO-7")
    CostCentre.objects.filter(code="B").update(email="b@example.org", ledger_code="0555")


@built_once
def close_two_months(file):
    """April halves March's price (-0.30 and -0.20), and charges 0042 another 5.00."""
    prepare_march(file)
    close("2026-03")
    Rate.objects.update(price=Decimal("0.01665"))
    centre = CostCentre.objects.get(code="0042")
    ManualEntry.objects.create(cost_centre=centre, entry_date=date(2026, 4, 1), amount=5, reason="@Training")
    close("2026-04")


def run(*arguments):
    """The exit status, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=out, stderr=err)
    except CommandError as error:
        return error.returncode, out.getvalue(), f"{err.getvalue()}{error}"
    return 0, out.getvalue(), err.getvalue()


def must(*arguments):
    """The standard output of a command that succeeds."""
    status, out, err = run(*arguments)
    assert status == 0, err
    return out
