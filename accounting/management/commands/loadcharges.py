from accounting.billing.models import Service
from accounting.management.base import Job
from accounting.management.rule_changes import LoadingCommand


class Command(LoadingCommand):
    job = Job.PRICE
    summary = "Load services from a CSV or XLSX file."
    model = Service
    columns = "Columns: date, group or cost_centre, description, quantity, price [, reference]."
