from accounting.billing.models import Allocation
from accounting.management.base import Job
from accounting.management.rule_changes import LoadingCommand


class Command(LoadingCommand):
    job = Job.PRICE
    summary = "Load allocations from a CSV or XLSX file."
    model = Allocation
    columns = "Columns: group or cost_centre, amount, from [, reference, to, unit, …]."
