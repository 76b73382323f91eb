"""What a run would cost. It is weighed and priced by the same code as a run that is loaded."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from math import ceil
from operator import add
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from accounting.access.visibility import AnyUser
from accounting.billing import money
from accounting.billing.audience import Audience
from accounting.billing.charges.prices import UNDERCUT, PriceList
from accounting.billing.charges.tariffs import Tariff, Tariffs
from accounting.billing.charges.usage import uses_in
from accounting.billing.models.tiers import factors_in_force, tiers_in_force
from accounting.billing.rules.snapshots import Rules
from accounting.common import bulk
from accounting.common.periods import midnight
from accounting.common.tables import plain, some
from accounting.usage import memory
from accounting.usage.capacity.node_sizes import NodeSizes
from accounting.usage.groups.known_names import KnownNames, misspelt, nearest
from accounting.usage.groups.owners import OwnerRow, Scope
from accounting.usage.groups.renames import Renames
from accounting.usage.models import Run
from accounting.usage.models.owners import ClusterValue
from accounting.usage.models.weights import LARGEST_COUNT
from accounting.usage.reports.columns import service_units
from accounting.usage.resources import Resource
from accounting.usage.sums import rollup
from accounting.usage.sums.weighing import MOST_UNITS, Weighing
from scheduler.filters import check_year
from scheduler.runs import Outcome, spell_gpu_types

# Within these limits, a run's sums fit into 64 bits.
_MOST_HOURS, _MOST_MEMORY = 100_000, 10 * 1024**3
_GPUS = re.compile(r"(?:([^=\s]{1,100})\s*=\s*)?([0-9]{1,7})")
_LABELS = {"queue": "queue", "qos": "QOS", "gpu_type": "GPU type"}
# A site has prices before it has a cluster.
_ANY_CLUSTER = ClusterValue(0, "", "")


def _count(label: str, **options: Any) -> forms.IntegerField:
    return forms.IntegerField(label=label, min_value=1, max_value=LARGEST_COUNT, **options)


class QuoteForm(forms.Form):
    """A run that somebody plans. With a `user`, it takes only the groups whose prices they may see."""

    cores = _count("Cores", help_text="On all its nodes together.")
    hours = forms.DecimalField(min_value=Decimal("0.001"), max_value=_MOST_HOURS, max_digits=30)
    memory = forms.CharField(
        required=False, help_text="On all its nodes together, such as 64GB. A GB is 1,024 MiB."
    )
    gpus = forms.CharField(label="GPUs", required=False, max_length=255, help_text="Such as 2 or a100=2.")
    nodes = _count("Nodes", required=False)
    cluster = forms.CharField(required=False, max_length=255)
    queue = forms.CharField(required=False, max_length=255, help_text="Or partition.")
    qos = forms.CharField(label="QOS", required=False, max_length=255)
    group = forms.CharField(
        required=False, max_length=255, help_text="For the prices of those who pay for it."
    )
    on = forms.DateField(
        required=False,
        input_formats=["%Y-%m-%d"],
        validators=[check_year],
        widget=forms.DateInput({"type": "date"}),
        help_text="The run starts as this day does. By default, today.",
        error_messages={"invalid": "This is not a date such as 2026-03-31."},
    )
    billing = _count("Slurm's billing", required=False, help_text="Only where the price is per billing-hour.")

    def __init__(
        self, data: Mapping[str, Any] | None = None, *, user: AnyUser | None = None, **options: Any
    ) -> None:
        super().__init__(data, **options)
        self._user, self._known = user, KnownNames()
        self.doubts: list[str] = []

    @cached_property
    def rules(self) -> Rules:
        rules = Rules.current()
        return rules if rules.clusters else replace(rules, clusters=[_ANY_CLUSTER])

    @cached_property
    def audience(self) -> Audience:
        day = getattr(self, "cleaned_data", {}).get("on") or timezone.localdate()
        return Audience.of(self._user, self.rules, day) if self._user else Audience()

    def clean_on(self) -> date:
        return self.cleaned_data["on"] or timezone.localdate()

    def clean_memory(self) -> int | None:
        size = memory.mebibytes(text) if (text := self.cleaned_data["memory"]) else None
        if size and size > _MOST_MEMORY:
            raise ValidationError(f"This is past the limit of {memory.spelt(_MOST_MEMORY)}.")
        return size

    def clean_gpus(self) -> dict[str, int]:
        parts = [
            _GPUS.fullmatch(each.strip()) for each in self.cleaned_data["gpus"].lower().split(",") if each
        ]
        counts = {part[1] or "": int(part[2]) for part in parts if part}
        if len(counts) < len(parts):
            raise ValidationError("Give a number, or each type once with its number, such as a100=2.")
        return {name: count for name, count in counts.items() if count}

    def clean_cluster(self) -> str:
        names = [each.name for each in self.rules.clusters]
        if (name := self.cleaned_data["cluster"]) and name not in names:
            raise ValidationError(f"There is no cluster named {name!r}. Known: {some(names) or 'none'}.")
        return name

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("cores") and (given.get("nodes") or 0) > given["cores"]:
            self.add_error(
                "nodes", "There are more nodes than cores. Give the cores of all the nodes together."
            )
        for name in given.get("gpus", ()):
            self._check_name("gpus", "gpu_type", name)
        for field in ("queue", "qos"):
            self._check_name(field, field, given.get(field, ""))
        if given.get("group"):
            given["group"] = Renames(self.audience.groups).today(given["group"])
            self._check_group(given["group"])

    def priced_names(self, field: str, cluster_id: int | None = None) -> set[str]:
        """Return the queues, QOS or GPU types that have a rate or a formula of their own."""
        rates = (each for each in self.rules.rates if self.audience.sees_class(each.rate_class))
        rows: list[Any] = [*rates, *self.rules.weights]
        own = (row for row in rows if not cluster_id or row.cluster_id in (None, cluster_id))
        return {
            name
            for row in own
            for name in ([getattr(row, field)] if hasattr(row, field) else row.gpu_types)
            if name
        }

    def names(self, field: str, cluster_id: int | None) -> set[str]:
        return self._known.of(field, cluster_id) | self.priced_names(field, cluster_id)

    def _check_name(self, field: str, of_runs: str, name: str) -> None:
        """Refuse a probable slip. Any other name may be new, or one that no job has used yet."""
        named = self.cleaned_data.get("cluster")
        cluster_id = next((each.pk for each in self.rules.clusters if each.name == named), None)
        if not name or name in (known := self.names(of_runs, cluster_id)):
            return
        unknown = f"No job or price{f' on {named}' if named else ''} has the {_LABELS[of_runs]} {name!r}"
        if meant := misspelt(name, known):
            self.add_error(field, f"{unknown}. The nearest is {meant!r}. For the general prices, name none.")
        else:
            self.doubts.append(f"{unknown}, so it has the general prices.{nearest(name, known)}")

    def _check_group(self, name: str) -> None:
        if (own := self.audience.groups) is not None:
            if name not in own:
                self.add_error("group", f"This is none of your groups.{nearest(name, own)}")
        elif name not in self.rules.groups and name not in (known := self._known.groups()):
            self.add_error("group", f"There is no group {name!r}.{nearest(name, known | self.rules.groups)}")


@dataclass(frozen=True)
class Quote:
    units: Decimal
    exact_cost: Fraction | None
    currency: str
    unpriced: list[str]  # why there is no cost
    notes: list[str]  # what was assumed, and what the cost leaves out

    @property
    def cost(self) -> Decimal | None:
        """Return the list price: with surcharges, and before tiers and allocations."""
        exact = self.exact_cost
        return (
            None if exact is None else money.from_minor(money.to_minor(exact, self.currency), self.currency)
        )

    @property
    def summary(self) -> str:
        units = f"{self.units:,f} service unit{'s' * (self.units != 1)}"
        if self.cost is None:
            return f"{units}. The run is unpriced: {'; '.join(self.unpriced)}."
        return f"{units}, at a list price of {self.cost:,f} {self.currency}."

    def as_data(self) -> dict[str, Any]:
        figures = {"units": f"{self.units:f}", "cost": None if self.cost is None else f"{self.cost:f}"}
        return {**figures, "currency": self.currency, "unpriced": self.unpriced, "notes": self.notes}


def quote(form: QuoteForm) -> Quote | None:
    """Return the quote for a form's run, or None with the reasons among the form's errors."""
    if not form.is_valid():
        return None
    given, tariffs = form.cleaned_data, Tariffs(form.rules)
    clusters = [each for each in form.rules.clusters if given["cluster"] in ("", each.name)]
    clusters = [
        each for each in clusters if given["queue"] and given["queue"] in form.names("queue", each.pk)
    ] or clusters
    try:
        first, *others = (_Planned(form, tariffs, cluster).quote() for cluster in clusters)
    except ValidationError as error:
        form.add_error(None, error)
        return None
    names = some([each.name for each in clusters])
    if any((each.units, each.exact_cost) != (first.units, first.exact_cost) for each in others):
        form.add_error("cluster", f"The answer depends on it. Give one of {names}.")
        return None
    assumed = [f"It runs on {names}."] if form.rules.clusters[1:] and not (given["cluster"] or others) else []
    notes = [*form.doubts, *assumed, *(note for each in (first, *others) for note in each.notes)]
    return replace(first, notes=list(dict.fromkeys(notes)))


class _Planned:
    """The form's run on one cluster. It completes, and starts at midnight."""

    def __init__(self, form: QuoteForm, tariffs: Tariffs, cluster: ClusterValue) -> None:
        self._form, self._given, self._rules = form, form.cleaned_data, form.rules
        self._tariffs, given = tariffs, self._given
        self._scope = Scope(cluster.pk, given["queue"], given["qos"], spell_gpu_types(given["gpus"]))
        named = {tariffs.grouping.field(cluster.pk): given["group"]}
        self._owner = OwnerRow(0, **self._scope._asdict(), **named)
        self._nodes = given["nodes"] or self._fewest_nodes()

    def quote(self) -> Quote:
        units, cost = 0, Fraction(0)
        # By tariff, its first day and its sums.
        stretches: dict[Tariff, tuple[date, list[int]]] = {}
        for use in sorted(uses_in(self._days())):
            if use.amounts[Resource.UNIT.position] >= MOST_UNITS:
                raise ValidationError(
                    {"cores": "The run would have more units on a day than can be counted."}
                )
            tariff = self._tariffs.of(self._owner, use.outcome, use.held, use.day)
            day, sums = stretches.get(tariff, (use.day, [0] * len(use.amounts)))
            stretches[tariff] = day, list(map(add, sums, use.amounts))
        unpriced, notes = dict[str, None](), dict[str, None]()
        for tariff, (day, sums) in stretches.items():
            if self._given["group"] not in ("", tariff.group):
                raise ValidationError({"group": f"On {day}, an alias books this name to another group."})
            units += sums[Resource.UNIT.position]
            cost += sum(each.money for each in tariff.price(sums, unfunded=True))
            prices = PriceList(self._rules, day)
            unpriced |= dict.fromkeys(self._gaps(tariff, prices))
            notes |= dict.fromkeys([*self._assumed(tariff, prices), *self._about_payers(tariff, day)])
        exact = None if unpriced else cost
        return Quote(service_units(units), exact, self._rules.currency, list(unpriced), list(notes))

    def _fewest_nodes(self) -> int:
        """Return how many of the queue's largest nodes the run needs, if a list of nodes gives their size."""
        given = self._given
        listed = NodeSizes(self._scope.cluster_id).on(given["on"]).values()
        sizes = [each for each in listed if given["queue"] in each.queues.split(",")] or listed
        cores, gpus = (
            max((getattr(each, name) or 0 for each in sizes), default=0) for name in ("cores", "gpus")
        )
        needs = ((given["cores"], cores), (sum(given["gpus"].values()), gpus))
        return max((ceil(wanted / each) for wanted, each in needs if each), default=1) or 1

    def _days(self) -> pl.DataFrame:
        given, zone = self._given, ZoneInfo(self._rules.zone)
        start, elapsed = int(midnight(given["on"], zone).timestamp()), round(given["hours"] * 3600)
        run = {
            **{name: given[name] for name in ("cores", "memory", "billing")},
            **dict.fromkeys(("ended_at", "counted_until"), start + elapsed),
            **dict.fromkeys(("id", "owner_id", "cluster_id"), 0),
            "started_at": start,
            "elapsed": elapsed,
            "outcome": Outcome.COMPLETED.value,
            "gpus": sum(given["gpus"].values()),
            "nodes": self._nodes,
        }
        with bulk.Bulk() as io:
            weighing = Weighing(io, self._rules.weights_by_cluster, {0: self._scope})
            return rollup.daily_rows(pl.DataFrame([run], bulk.schema(Run)), zone, weighing)

    def _rated(self, tariff: Tariff) -> set[Resource]:
        """Return the resources that cost something by a rate of their own."""
        columns = {each.column for each in tariff.bookings + tariff.unfunded if each.price}
        return {each for each in Resource if each.position in columns}

    def _gaps(self, tariff: Tariff, prices: PriceList) -> Iterator[str]:
        terms, classes = tariff.terms, self._tariffs.payers.classes(tariff.shares)
        chosen = (each for name in classes for each in prices.chosen(self._scope, name or ""))
        if not self._given["billing"] and any(
            e.resource == Resource.BILLING and e.rate.price for e in chosen
        ):
            yield "the price is per billing-hour, so give the billing that Slurm counts for it"
            return
        for gap in terms.unpriced:
            # That reason quotes another class's price.
            is_private = gap.startswith(UNDERCUT) and self._form.audience.classes is not None
            yield "its payer's class has no rate for it" if is_private else gap
        if None in classes and not terms.prices[-1] and not terms.unpriced:
            yield "the price depends on the payer's class, so give a group that is funded in full"

    def _assumed(self, tariff: Tariff, prices: PriceList) -> Iterator[str]:
        """Name what was left out, where it can change the answer."""
        given, by_size = self._given, prices.formulas(self._scope)
        counted = self._rated(tariff).union(*(each.weighed for each in by_size.values()))
        if not given["memory"] and Resource.MEMORY in counted:
            yield "Memory counts here, and none is given. So this is the least that the run can come to."
        if not given["nodes"] and (Resource.NODE in counted or any(size.nodes for size in by_size)):
            yield f"Nodes count here, and their number is not given. It is taken as {self._nodes:,}."
        unnamed = {"queue": not given["queue"], "qos": not given["qos"], "gpu_type": "" in given["gpus"]}
        for field in (field for field in unnamed if unnamed[field]):
            if names := self._form.priced_names(field, self._scope.cluster_id):
                yield f"No {_LABELS[field]} is given. These have prices of their own: {some(sorted(names))}."
        if tariff.terms.has_free_gpus:
            yield "GPUs are free, as no rate or weight gives any a price."
        if tariff.terms.waived:
            yield f"A run that completes is charged at {_percent(1 - tariff.terms.waived)}."

    def _about_payers(self, tariff: Tariff, day: date) -> Iterator[str]:
        rules, payers, group = self._rules, self._tariffs.payers, self._given["group"]
        classes, factors = payers.classes(tariff.shares), factors_in_force(rules.surcharges, day)
        if factors or any(each.rate_class for each in rules.rates):
            if not group:
                yield "No group is given, so the prices are those that name no class of payer."
            elif None in classes:
                yield f"The {_percent(classes[None])} that nobody funds has the prices that name no class."
            if group and any(payers.parts(group)):
                yield "Some of the group's projects, accounts or users have payers of their own."
        used = {each.key.rate_id for each in tariff.bookings + tariff.unfunded}
        rates = [each for each in rules.rates if each.pk in used]
        for name, factor in factors.items():
            if name in classes:
                yield f"The class {name} pays {plain(factor)} times the prices that name no class."
        before = ", before the surcharge" if factors.keys() & classes.keys() else ""
        for priced, tiers in tiers_in_force(rules.tiers, rates, day).items():
            steps = "; ".join(f"{plain(each.price)} above {each.threshold}" for each in tiers)
            steps += before
            yield f"The price per {priced.description} has tiers, which the list price leaves out: {steps}."


def _percent(part: Fraction) -> str:
    return f"{plain(money.as_decimal(part * 100))}%"
