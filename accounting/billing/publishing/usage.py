"""How a job's usage is counted: its service units, and the share that is charged for each way of ending."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from accounting.billing.models import Allocation
from accounting.billing.models.prices import charged_percent, in_force
from accounting.billing.publishing.topics import Topic, precedence, table
from accounting.common.periods import end_after
from accounting.common.tables import Table, grouped
from accounting.usage.models.runs import OUTCOME_CHOICES
from accounting.usage.models.weights import at_least
from accounting.usage.resources import Resource
from accounting.usage.sums.formulas import WeightValue, specificity

_DEFAULT_FORMULA = "1 × cores"


class _Jobs(NamedTuple):
    """The scope of an entry."""

    cluster_id: int | None = None
    queue: str = ""
    qos: str = ""
    min_nodes: int | None = None
    min_cores: int | None = None


class Units(Topic):
    """A subject is the formula or the factor of a scope."""

    title = "Service units"

    def subjects(self) -> Mapping[Hashable, str]:
        return {
            **{(jobs, False): f"{self._name(jobs)}: service units an hour" for jobs in self._formulas},
            **{(jobs, True): f"{self._name(jobs)}: factor on service units" for jobs in self._factors},
        }

    def terms(self, key: tuple[_Jobs, bool]) -> str:
        jobs, is_factor = key
        if is_factor:
            return self._factors.get(jobs, "none")
        return self._formulas.get(jobs, "as for other jobs" if any(jobs) else _DEFAULT_FORMULA)

    def sentences(self) -> list[str]:
        if not self.tables():
            return ["A service unit is one core for one hour."] if self._are_used() else []
        found = ["For each hour that it runs, a job uses service units by what it holds."]
        if any("max(" in each for each in self._formulas.values()):
            found.append("Of the terms in max(…), only the largest counts.")
        if any(entry.minimum_seconds for entry in self._entries.values() if entry.has_weights):
            found.append("A job that is shorter than a formula’s minimum counts as that long.")
        scopes = ((j.qos, j.queue, j.min_nodes, j.min_cores, j.cluster_id) for j in self._formulas)
        found += precedence("formulas", map(specificity, scopes), order="QOS, queue, nodes, cores, cluster")
        if self._factors:
            found.append("The result is multiplied by every factor that fits the job.")
        if len({each.ladder for each in self._entries.values()}) < len(self._entries):
            found.append("Of rows that differ only in their size, the largest that a job reaches holds.")
        return found

    def tables(self) -> list[Table]:
        if self._formulas == {_Jobs(): _DEFAULT_FORMULA} and not self._factors:
            return []
        formulas = [{"jobs": self._name(jobs), "formula": text} for jobs, text in self._formulas.items()]
        factors = [{"jobs": self._name(jobs), "factor": text} for jobs, text in self._factors.items()]
        return [
            *table("Formulas", formulas, jobs="For", formula="Service units an hour"),
            *table("Factors", factors, jobs="For", factor="Factor"),
        ]

    @cached_property
    def _entries(self) -> dict[_Jobs, WeightValue]:
        begun = sorted(
            (each for each in self.rules.weights if each.first_date <= self.day),
            key=lambda each: each.first_date,
        )
        latest = {_Jobs._make(getattr(each, name) for name in _Jobs._fields): each for each in begun}
        order = sorted(latest, key=lambda jobs: (self.where(jobs), jobs.min_nodes or 0, jobs.min_cores or 0))
        return {jobs: latest[jobs] for jobs in order}

    @cached_property
    def _formulas(self) -> dict[_Jobs, str]:
        """Return the formulas without their factors, which also reach jobs that have another formula."""
        return {_Jobs(): _DEFAULT_FORMULA} | {
            jobs: replace(entry, factor=Decimal(1)).formula
            for jobs, entry in self._entries.items()
            if entry.has_weights
        }

    @cached_property
    def _factors(self) -> dict[_Jobs, str]:
        """Return the factors. One of 1 matters only where it takes the place of that for smaller jobs."""
        ladders = {each.ladder for each in self._entries.values() if each.factor != 1}
        return {
            jobs: f"× {grouped(each.factor)}"
            for jobs, each in self._entries.items()
            if each.ladder in ladders
        }

    def _name(self, jobs: _Jobs) -> str:
        size = at_least(jobs.min_nodes, jobs.min_cores).replace(" for ", " of ")
        return f"Jobs{size}{self.where(jobs)}" if any(jobs) else "Any job"

    def _are_used(self) -> bool:
        priced = (
            rate.resource == Resource.UNIT and rate.rate_class in ("", self.rate_class)
            for rate in in_force(self.rules.rates, self.day)
        )
        given = (
            each.every_group
            and each.unit == Allocation.Unit.SU
            and each.first_date <= self.day < end_after(each.last_date)
            for each in self.rules.allocations
        )
        return any(priced) or any(given)


class Outcomes(Topic):
    title = "Jobs that fail"

    def subjects(self) -> Mapping[Hashable, str]:
        return {outcome: f"Jobs with the outcome “{label}”" for outcome, label in self._reduced.items()}

    def terms(self, key: str) -> str:
        return f"{grouped(self._percent(key))}% charged"

    def sentences(self) -> list[str]:
        has_price = any(
            rate.rate_class in ("", self.rate_class) for rate in in_force(self.rules.rates, self.day)
        )
        if not (has_price or Units(self.rules, self.day, self.rate_class).sentences()):
            return []
        found = []
        for outcome, label in self._reduced.items():
            share = f"{grouped(percent)}% of its usage" if (percent := self._percent(outcome)) else "nothing"
            found.append(f"A job with the outcome “{label}” is charged {share}.")
        which = "Any other" if found else "Every"
        return [*found, f"{which} job is charged in full for the time that it ran, however it ended."]

    @cached_property
    def _reduced(self) -> dict[str, str]:
        return {outcome: label for outcome, label in OUTCOME_CHOICES if self._percent(outcome) != 100}

    def _percent(self, outcome: str) -> Decimal:
        return charged_percent(self.rules.policies, outcome, self.day)
