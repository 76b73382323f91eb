"""Requests for a refund of some runs, which waivers give."""

from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from accounting.access.visibility import Visibility
from accounting.billing.changes.applying import author, doubt
from accounting.billing.changes.waiving import MOST_RUNS, Waiving
from accounting.billing.models import GroupRequest, Waiver
from accounting.billing.requests.base import Asking, Granted, Terms
from accounting.billing.rules.doubts import Doubt
from accounting.common.tables import some
from accounting.usage.models import Run
from accounting.usage.runs.queries import job_condition

MOST_JOBS = 200


def runs_of(group: str, *, among: QuerySet[Run] | None = None) -> QuerySet[Run]:
    return Visibility(frozenset([group])).runs(Run.objects.all() if among is None else among)


def ids_of(runs: QuerySet[Run]) -> list[int]:
    """Return the ids of some runs, with one too many if they are more than a request takes."""
    return sorted(runs.order_by().values_list("pk", flat=True)[: MOST_RUNS + 1])


def of_jobs(group: str, job_ids: Collection[str]) -> list[int]:
    """Return the ids of a group's runs of these jobs, with all attempts and tasks, or raise ValueError."""
    if len(job_ids) > MOST_JOBS:
        raise ValueError(f"Type at most {MOST_JOBS} job ids. For more, ask from the list of runs.")
    own, conditions = runs_of(group), {each: job_condition(each) for each in job_ids}
    if unknown := [each for each, condition in conditions.items() if not own.filter(condition).exists()]:
        raise ValueError(f"The group has no run with the job id {some(unknown)}.")
    return ids_of(own.filter(Q(*conditions.values(), _connector=Q.OR)))


def _counted(count: int) -> str:
    return f"{count:,} run{'' if count == 1 else 's'}"


class ForRefund(Asking):
    kind, title = GroupRequest.Kind.REFUND, "Ask for a refund"
    fields = required = terms = ("runs",)
    models = (Waiver,)

    def complete(self, request: GroupRequest) -> None:
        if len(asked := set(request.runs)) > MOST_RUNS:
            raise ValidationError({"runs": f"A request takes at most {MOST_RUNS:,} runs."})
        runs = runs_of(request.group).filter(pk__in=asked)
        if foreign := len(asked) - runs.count():
            raise ValidationError(
                {"runs": f"Of these, {_counted(foreign)} can't be found in {request.group}."}
            )
        # A waiver would also free all that the run goes on to use.
        if running := runs.filter(started_at__isnull=False, ended_at=None).first():
            raise ValidationError({"runs": f"Job {running} has not ended."})
        request.runs = Waiving.of(runs).run_ids
        if not request.runs:
            raise ValidationError({"runs": "These runs never started, or have been refunded already."})
        others = GroupRequest.objects.filter(group=request.group, kind=self.kind, status=request.Status.OPEN)
        if other := next((each for each in others if set(request.runs).intersection(each.runs)), None):
            raise ValidationError({"runs": f"{other} is open, and has some of these runs."})

    def describe(self, request: GroupRequest) -> str:
        return f"a refund of {_counted(len(request.runs))}"

    def grant(self, request: GroupRequest, terms: Terms) -> Granted:
        if not set(chosen := terms["runs"]) <= set(request.runs):
            raise ValidationError({"runs": "Give only runs that the request has."})
        runs = runs_of(request.group).filter(pk__in=chosen)
        if not (waiving := Waiving.of(runs)).run_ids:
            text = "None of these runs is left to refund: they are waived, withdrawn or in another group."
            raise ValidationError({"runs": text})
        if lost := len(set(chosen)) - runs.count():
            text = f"{_counted(lost)} would not be refunded, being withdrawn or in another group by now."
            doubt([Doubt(text, ["lost", request.pk, lost])])
        waiving.change(reason=str(request), user=author()).make()
        count = len(waiving.run_ids)
        part = (
            f"{count:,} of the {_counted(len(request.runs))}"
            if count < len(request.runs)
            else _counted(count)
        )
        return Granted(f"a refund of {part}, with {waiving.hours}")
