"""How staff state the end of a PBS attempt, alike for the command, the admin and the API."""

import io
import json
from collections.abc import Mapping
from datetime import datetime

from django import forms
from django.db.models import Min, Q
from django.utils import timezone

from accounting.access.visibility import AnyUser
from accounting.imports.files import SourceFile
from accounting.imports.models import Import
from accounting.imports.operations import new_entry, run_import
from accounting.imports.options import ImportOptions
from accounting.imports.records import mirror
from accounting.usage.models import Run
from scheduler.pbs import stated_ends
from scheduler.pbs.events import Event
from scheduler.pbs.fields import JOBS

PERMISSIONS = ("accounting.add_import", "accounting.view_run")
# A stated end can be stated again, to correct it.
ENDABLE = Q(mirror=JOBS.model, started_at__isnull=False) & (Q(ended_at=None) | Q(state=Event.STATED.value))


def can_be_ended(run: Run) -> bool:
    """Tell whether `ENDABLE` selects this run, without a query."""
    is_open = run.ended_at is None or run.state == Event.STATED.value
    return run.mirror == JOBS.model and run.started_at is not None and is_open


def latest_end(run: Run) -> datetime:
    """Return the latest time at which the attempt can have ended: the job's next start, or now."""
    later = Run.objects.filter(
        job_number=run.job_number, job_id=run.job_id, cluster=run.cluster_id, started_at__gt=run.started_at
    )
    following: datetime | None = later.aggregate(first=Min("started_at"))["first"]
    return following or timezone.now()


class EndForm(forms.Form):
    ended_at = forms.DateTimeField(help_text="Such as 2026-03-02 10:00:00. Give its start if it never ran.")
    reason = forms.CharField(max_length=500, help_text="Where the time comes from, such as the node's log.")

    def __init__(self, data: Mapping[str, object] | None = None, *, run: Run) -> None:
        super().__init__(data)
        self.run = run

    def clean_ended_at(self) -> datetime:
        moment: datetime = self.cleaned_data["ended_at"]
        start = self.run.started_at
        if not (start and can_be_ended(self.run)):
            raise forms.ValidationError("Only a PBS attempt whose end the log doesn't give can be ended.")
        if not start <= moment <= (latest := latest_end(self.run)):
            first, last = (f"{timezone.localtime(each):%Y-%m-%d %H:%M:%S %Z}" for each in (start, latest))
            raise forms.ValidationError(f"Give a time from {first} to {last}.")
        return moment

    def save(self, *, user: AnyUser | None = None, login: str = "", dry_run: bool = False) -> Import:
        """Load the stated end as an import, by a `user` of the site or a `login` of its host.

        Raises `Refused`.
        """
        run, who = self.run, user.get_username() if user else login
        now = timezone.now()
        record = mirror(JOBS)._default_manager.filter(pk=run.pk).values("array_index", "start_time").get()
        # A run that follows a release of nodes starts later than its attempt. A restart has no start.
        times = {"ctime": run.submitted_at, "start_time": record["start_time"] or run.started_at}
        times["stated_end"] = self.cleaned_data["ended_at"]
        statement = {
            **{"job_id": run.job_id, "job_number": run.job_number, "array_index": record["array_index"]},
            **{name: int(moment.timestamp()) for name, moment in times.items() if moment},
            **{"stated_by": who, "stated_reason": self.cleaned_data["reason"]},
            # Without this, a return to an earlier statement would be skipped as a file loaded before.
            "stated_at": now.isoformat(),
        }
        entry = new_entry(
            name=f"End of {run.job_id}, stated by {who or 'a command'}: {self.cleaned_data['reason']}",
            options=ImportOptions(cluster=run.cluster.name, format=stated_ends.FORMAT, strict=True),
        )
        entry.requested_by_id = user.pk if user else None
        file = SourceFile(io.BytesIO(json.dumps(statement).encode()), modified_at=int(now.timestamp()))
        return run_import(entry=entry, file=file, dry_run=dry_run, collected=True)[0]
