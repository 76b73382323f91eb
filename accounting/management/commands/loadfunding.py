import io

from accounting.billing.funding_files import LoadedFunding, load_funding
from accounting.billing.models import Funding
from accounting.management.base import Job
from accounting.management.rule_changes import LoadingCommand


class Command(LoadingCommand):
    job = Job.PRICE
    summary = "Load cost centres and their shares of groups."
    model = Funding
    columns = "Columns: group, cost_centre, share, from [, project, email…]."

    def load(self, content: bytes, name: str) -> LoadedFunding:
        return load_funding(file=io.BytesIO(content), name=name)
