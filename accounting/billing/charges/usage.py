"""The usage that gets priced: as it is now, or as it stood at a closing."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import product
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo

import polars as pl
from django.db.models import Q

from accounting.billing.rules.snapshots import Rules
from accounting.common import bulk
from accounting.common.periods import Interval, Period
from accounting.imports.models import Import
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.owners import OwnerRow, owner_rows, stored_names
from accounting.usage.models import MonthlyUsage, Owner, Run, RunVersion
from accounting.usage.reports.sums import sums_between
from accounting.usage.resources import COLUMNS
from accounting.usage.sums import formulas, rollup
from accounting.usage.sums.grains import DAILY, PRICED_BY
from accounting.usage.sums.unit_changes import unit_changes
from accounting.usage.sums.weighing import Weighing

_FEW_OWNERS = 200


class Use(NamedTuple):
    """One owner's resource-seconds in runs of one kind, on a day or on a stretch that starts with it."""

    day: date
    owner_id: int
    outcome: str
    held: int  # the bits of the resources that each of the runs holds
    amounts: Sequence[int]  # of `COLUMNS`


def owners_of(rules: Rules, *, among: Collection[int] | None = None) -> dict[int, OwnerRow]:
    """Return the owners on the rules' clusters, by id."""
    rows = Owner.objects.filter(cluster__in=[cluster.pk for cluster in rules.clusters])
    rows = rows if among is None else rows.filter(pk__in=among)
    return {row.id: row for row in owner_rows(rows)}


def members(rules: Rules, groups: Collection[str]) -> set[int]:
    """Return the ids of the owners that are ever in one of the groups."""
    grouping = Grouping(clusters=rules.clusters, aliases=rules.aliases)
    names = stored_names({*groups, *(alias.name for alias in rules.aliases if alias.group in groups)})
    named = (Q(cluster=each.pk, **{f"{grouping.field(each.pk)}__in": names}) for each in rules.clusters)
    return set(Owner.objects.filter(Q(Q(pk__in=[]), *named, _connector=Q.OR)).values_list("pk", flat=True))


class Usage(Protocol):
    """Where the source `compute` gets its usage."""

    @property
    def first_date(self) -> date:
        """Return a day before which there is no usage."""

    @property
    def owners(self) -> Mapping[int, OwnerRow]: ...

    def uses(self, cuts: Sequence[date]) -> Iterable[Use]:
        """Return the usage from the first cut up to the last. No use reaches across a cut."""

    def waived(self, days: Period) -> Iterable[Use]:
        """Return the part of the usage that belongs to waived runs."""


class Stored:
    """Today's usage, from the tables of sums: everybody's, or that of some owners."""

    def __init__(self, rules: Rules, *, among: Collection[int] | None = None) -> None:
        self._rules, self._among = rules, among

    @cached_property
    def owners(self) -> dict[int, OwnerRow]:
        return owners_of(self._rules, among=self._among)

    @cached_property
    def first_date(self) -> date:
        return MonthlyUsage.objects.order_by("date").values_list("date", flat=True).first() or date.max

    def uses(self, cuts: Sequence[date]) -> Iterator[Use]:
        if self._among is None or len(self._among) > _FEW_OWNERS:
            zone = ZoneInfo(self._rules.zone)
            found = sums_between(cuts=cuts, fields=COLUMNS, splits=PRICED_BY, zone=zone, owners=self._among)
            for index, owner_id, outcome, held, *amounts in found:
                yield Use(cuts[index], owner_id, outcome, held, list(map(int, amounts)))
        else:
            yield from uses_in(_within(self._daily, Period(cuts[0], cuts[-1])))
        if self._outdated:
            yield from self._missing_units(Period(cuts[0], cuts[-1]))

    def waived(self, days: Period) -> list[Use]:
        return [use for use in self._waived if days.first_date <= use.day < days.end_date]

    @cached_property
    def _daily(self) -> pl.DataFrame:
        """Read all the days of a few owners, in one query however many months there are."""
        months = MonthlyUsage.objects.order_by("-date").values_list("date", flat=True)
        first = bulk.day_number(self.first_date)
        end = bulk.day_number(Interval.MONTH.around(months.first() or date.min).end_date)
        # Naming each day lets the database seek in a key that starts with the date.
        days = pl.int_range(first, max(end, first), eager=True)
        owners = pl.Series(sorted(self._among or ()), dtype=pl.Int64)
        conditions = product(
            bulk.among(DAILY.model, "date", days), bulk.among(DAILY.model, "owner_id", owners)
        )
        with bulk.Bulk() as io:
            return io.read(DAILY.model, map(" AND ".join, conditions), (*DAILY.key, *COLUMNS))

    @cached_property
    def _waived(self) -> list[Use]:
        rules = self._rules
        with bulk.Bulk() as io:
            among = bulk.among(Run, "id", pl.Series(rules.waived_runs, dtype=pl.Int64))
            runs = io.read(Run, among, rollup.RUN_COLUMNS)
            daily = rollup.daily_rows(runs, ZoneInfo(rules.zone), Weighing(io, rules.weights_by_cluster))
        return [use for use in uses_in(daily) if self._among is None or use.owner_id in self._among]

    @cached_property
    def _applied(self) -> Mapping[int, formulas.Weights]:
        return formulas.applied_weights()

    @cached_property
    def _outdated(self) -> list[int]:
        return formulas.outdated(self._rules.weights_by_cluster, self._applied)

    def _missing_units(self, days: Period) -> Iterator[Use]:
        """Return what the sums lack where they follow other weights, as they do in a preview of new ones."""
        rules = self._rules
        zone, old, new = ZoneInfo(rules.zone), self._applied, rules.weights_by_cluster
        with bulk.Bulk() as io:
            changes = [
                DAILY.rows(pieces)
                for pk in self._outdated
                for _, pieces in unit_changes(
                    io, cluster_id=pk, zone=zone, within=days, old=old, new=new, owners=self._among
                )
            ]
        return uses_in(_within(DAILY.total(changes), days))


class Summed:
    """The usage that a closing saw, from its runs. Waived runs are left out.

    `among` has the owners' ids, if the conditions select only theirs.
    """

    def __init__(
        self, rules: Rules, conditions: Iterable[str], *, among: Collection[int] | None = None
    ) -> None:
        with bulk.Bulk() as io:
            weighing, parts = Weighing(io, rules.weights_by_cluster), []
            for runs in runs_as_of(io, rules.last_turns, conditions):
                charged = runs.filter(~pl.col("id").is_in(rules.waived_runs))
                parts.append(rollup.daily_rows(charged, ZoneInfo(rules.zone), weighing))
                parts = [DAILY.total(parts)] if len(parts) > 10 else parts
        self.owners = owners_of(rules, among=among)
        self._daily = DAILY.total(parts)
        self.first_date: date = self._daily.select(bulk.as_date().min()).item() or date.max

    def uses(self, cuts: Sequence[date]) -> Iterator[Use]:
        return uses_in(_within(self._daily, Period(cuts[0], cuts[-1])))

    def waived(self, days: Period) -> list[Use]:
        return []


def _within(daily: pl.DataFrame, days: Period) -> pl.DataFrame:
    return daily.filter(bulk.as_date().is_between(days.first_date, days.last_date))


def uses_in(daily: pl.DataFrame) -> Iterator[Use]:
    dated = daily.select(bulk.as_date(), "owner_id", *PRICED_BY, *COLUMNS)
    return (
        Use(day, owner, outcome, held, amounts) for day, owner, outcome, held, *amounts in dated.iter_rows()
    )


def runs_as_of(
    io: bulk.Bulk, last_turns: Mapping[int, int], conditions: Iterable[str] = ("1 = 1",), *, run_id: int = 0
) -> Iterator[pl.DataFrame]:
    """Yield the runs that meet the conditions, each in the version that stood after those imports.

    `run_id` narrows them to one run.
    """
    one_run, one_version = (f" AND {column} = {run_id}" if run_id else "" for column in ("id", "run_id"))
    by_then = Q(
        *(Q(cluster=cluster, turn__lte=turn) for cluster, turn in last_turns.items()),
        Q(pk__in=[]),
        _connector=Q.OR,
    )
    since = Import.objects.filter(turn__isnull=False).exclude(by_then).values_list("pk", flat=True)
    later = pl.Series(list(since), dtype=pl.Int64)
    superseded = [each + one_version for each in bulk.among(RunVersion, "superseded_by_id", later)]
    changes = io.read(RunVersion, superseded, ("id", "run_id"))
    # A run's first change since then kept the version that stood.
    stood = changes.group_by("run_id").agg(pl.col("id").min())
    existed = ~pl.col("import_id").is_in(later.implode())
    for condition in conditions:
        for runs in io.pages(Run, condition + one_run):
            yield runs.filter(existed).join(stood, left_on="id", right_on="run_id", how="anti")
        for versions in io.pages(RunVersion, condition + one_version) if len(stood) else ():
            kept = versions.filter(existed).join(stood, on="id", how="semi")
            yield kept.with_columns(id="run_id").select(bulk.schema(Run).keys())
