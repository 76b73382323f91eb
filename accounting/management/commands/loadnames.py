from accounting.common.sheets.storing import Loaded
from accounting.management.base import Job
from accounting.management.rule_changes import LoadingCommand
from accounting.people.names import load_names
from accounting.usage.models import FullName


class Command(LoadingCommand):
    job = Job.PEOPLE
    summary = "Load the names of people and groups."
    model = FullName
    columns = "Open XDMoD's names.csv, or a table with login, name and email."

    def load(self, content: bytes, name: str) -> Loaded:
        return load_names(content=content, name=name)
