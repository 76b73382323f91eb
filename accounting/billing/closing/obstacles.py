"""Why a month should not be closed yet, and what else its closer should know."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from itertools import chain
from typing import Any

from django.db.models import Count, F, QuerySet
from django.utils import timezone

from accounting.billing.charges.manual import Manual
from accounting.billing.charges.proof import Proof, listed
from accounting.billing.closing.adjustments import Rows
from accounting.billing.models import Cause, ManualEntry, Rate, Repricing, Statement, Tier, Waiver
from accounting.billing.models.prices import RateValue
from accounting.billing.pricing.months import Priced
from accounting.billing.pricing.summaries import RememberingPricing
from accounting.billing.rules import doubts, tier_checks
from accounting.billing.rules.checks import rate_class_warnings, rate_warnings
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import DAY, Interval, Period, end_after, midnight
from accounting.common.tables import some
from accounting.imports.log import notice_interruptions
from accounting.imports.models import Import, RejectedLine
from accounting.imports.pseudonyms import renamed_by_mistake
from accounting.imports.sharing import shared_runs
from accounting.imports.sources.models import sources_behind
from accounting.usage.groups.known_names import KnownNames
from accounting.usage.models import DailyUsage, MonthlyUsage, Owner, Run, RunVersion
from accounting.usage.resources import Resource
from accounting.usage.runs.attachments import orphans, strays
from accounting.usage.sums import unit_limit
from scheduler.models import Cluster
from scheduler.runs import Outcome

# A cluster is normally busy if it has usage on this share of the month's days and of the 60 before.
_BUSY_SHARE = 0.8


def lost_waived_runs() -> list[RunVersion]:
    """Return the last versions of the waived runs that have been withdrawn."""
    return [run for _, run in orphans(Waiver.objects.all())]


def obstacles(*, month: Period, lost: list[RunVersion], now: datetime) -> list[str]:
    """Return the reasons, besides the gaps in its pricing, to refuse a closing unless it is forced."""
    end = midnight(month.end_date, timezone.get_default_timezone())
    return [
        *unit_limit.reached(list(Cluster.objects.values_list("pk", flat=True)), month),
        *doubtful_usage(lost),
        *_unreviewed_lines(),
        *_runaways(month, end, now),
        *_unended_attempts(end),
        *_late_sources(end),
    ]


def doubtful_start(month: Period, priced: Priced, pricing: RememberingPricing) -> Iterator[str]:
    """Give the reasons to refuse a first closing, which decides for good where billing starts."""
    if not (priced.lines or priced.proof.usage or priced.proof.storage or priced.gaps):
        yield f"{month.first_date:%Y-%m} holds nothing, and billing would start with it for good."
    first = min(each.first_priced for each in pricing.sources.values() if not each.is_one_off)
    for earlier in Period(first.replace(day=1), month.first_date).split(Interval.MONTH):
        found = pricing.month(earlier)
        is_unassigned = found.proof.unassigned() or found.proof.storage.get("unassigned")
        if any(line.amount_minor for line in found.regular.values()) or is_unassigned:
            yield (
                f"There is priced usage from {earlier.first_date:%Y-%m} on, and what lies before the first "
                "closing is never billed. Close that month first."
            )
            return


def unforced_doubts(lines: Rows, rules: Rules, *, month: Period | None) -> list[doubts.Doubt]:
    """Return the doubts about stored rules that nobody was asked about, as in an earlier release."""
    rates = Rate.objects.filter(resource=Resource.UNIT) if month else ()
    charged = {
        key.item_id for key, line in lines.items() if key.source == Manual.name and line.amount_minor > 0
    }
    entries = ManualEntry.objects.filter(entry_date__gt=F("cost_centre__last_date")).select_related(
        "cost_centre"
    )
    return doubts.unforced(
        chain(
            *(doubts.double_charges(rate, month) for rate in rates),
            *(tier_checks.doubt_tier(tier, month) for tier in (Tier.objects.all() if month else ())),
            _misspellings(month, rules) if month else (),
            *(doubts.after_the_end(entry) for entry in entries if entry.pk in charged),
        )
    )


def _misspellings(month: Period, rules: Rules) -> Iterator[doubts.Doubt]:
    classes = {each.rate_class for each in rules.centres}
    rates = _during(month, [*rules.rates, *rules.storage_rates])
    surcharged = {each.rate_class for each in _during(month, rules.surcharges)}
    return doubts.misspellings(rates, classes, _during(month, rules.storage_allocations), surcharged)


def undecided_repricing(lines: Rows) -> Iterator[str]:
    months = sorted(
        {f"{key.usage_month:%Y-%m}" for key, line in lines.items() if Cause.REPRICING in line.causes}
    )
    if months and not Repricing.objects.exists():
        yield (
            f"This release has corrected rules of pricing, which changes closed months: {some(months)}. See "
            "those changes, and accept or decline them, under “Repricings” or with `hpcreport repricing`."
        )


def kept_amounts(proofs: Mapping[date, Proof]) -> Iterator[str]:
    for month, proof in proofs.items():
        for reason, places in sorted(proof.kept.items()):
            yield (
                f"{month:%Y-%m}: Usage keeps the amount that an earlier release gave it, though {reason}: "
                f"{listed(places, 'queue')}."
            )


def warnings(*, month: Period, proof: Proof, now: datetime) -> Iterator[str]:
    if proof.free_gpus:
        free = listed(proof.free_gpus, "type", unit="GPU-hour")
        yield f"GPUs are free, as no rate or weight gives any a price: {free}."
    first, end = month.first_date - 60 * DAY, min(month.end_date, timezone.localdate(now))
    for cluster in Cluster.objects.all():
        used = DailyUsage.objects.filter(
            owner__in=Owner.objects.filter(cluster=cluster), date__gte=first, date__lt=end
        )
        days = set(used.filter(core_seconds__gt=0).values_list("date", flat=True).distinct())
        since = min(days, default=end)
        empty = [day for offset in range((end - since).days) if (day := since + offset * DAY) not in days]
        missing = [day for day in empty if day >= month.first_date]
        # A month that has stopped arriving must not make its own cluster look quiet.
        is_busy = len(days) >= 7 and len(days) >= _BUSY_SHARE * ((max(days) - since).days + 1)
        if missing and is_busy:
            yield (
                f"{cluster} is normally busy, but has no data on "
                f"{some([day.isoformat() for day in missing])}."
            )


def rule_warnings(*, month: Period, rules: Rules, lost: list[RunVersion]) -> Iterator[str]:
    """Name the places where rates and waivers don't meet the usage that they were probably meant for."""
    known = KnownNames()
    for rate in _during(month, [*rules.rates, *rules.storage_rates]):
        yield from (f"The rate per {rate.description}: {text}" for text in rate_warnings(rate, known=known))
    for rate_class in sorted({centre.rate_class for centre in rules.centres}):
        yield from rate_class_warnings(rate_class)
    yield from _unshown(month, _during(month, rules.rates))
    if lost:
        yield f"These waived runs were withdrawn, and have not come back: {some(list(map(str, lost)))}."


def _during(month: Period, rows: Iterable[Any]) -> list[Any]:
    return [row for row in rows if month.within(Period(row.first_date, end_after(row.last_date)))]


def missing_details(statements: list[Statement]) -> Iterator[str]:
    if statements and not statements[0].issuer_name:
        yield "No issuer is entered, so the statements will name nobody as their sender."
    if codes := [each.code for each in statements if not each.email]:
        yield f"These cost centres have no e-mail address: {some(codes)}."


def _unshown(month: Period, rates: list[RateValue]) -> Iterator[str]:
    imports = Import.objects.filter(status=Import.Status.FINISHED).exclude(unshown=[])
    zone = timezone.get_default_timezone()
    runs = Run.objects.filter(
        counted_until__gt=midnight(month.first_date, zone), started_at__lt=midnight(month.end_date, zone)
    )
    for resource in Resource:
        clusters = {rate.cluster_id for rate in rates if rate.resource == resource}
        blind = imports.filter(unshown__icontains=f'"{resource}"')
        blind = blind if None in clusters else blind.filter(cluster__in=clusters)
        if resource.field and blind.exists():
            without = runs.filter(imported_by__in=blind).exclude(**{f"{resource.field}__gt": 0})
            if counts := dict(without.values_list("imported_by").annotate(Count("pk"))):
                files = [f"{entry.pk} ({entry.file_name})" for entry in blind.filter(pk__in=list(counts)[:5])]
                yield (
                    f"There are rates per {resource.label}, but {sum(counts.values()):,} runs come from "
                    f"files that can't show that resource, such as imports {', '.join(files)}."
                )


def doubtful_usage(lost: list[RunVersion]) -> list[str]:
    """Return the obstacles that can move any month, and so stand in the way of a correction as well."""
    return [*_unfinished_imports(), *shared_runs(), *_stray_waivers(lost), *renamed_by_mistake()]


def _unfinished_imports() -> Iterator[str]:
    notice_interruptions()
    if entries := [
        f"{entry.pk} ({entry.file_name}, {entry.status})"
        for entry in Import.objects.filter(status__in=Import.UNFINISHED)
    ]:
        yield f"These imports have not finished: {some(entries)}. Load them again, or withdraw them."


def _stray_waivers(lost: list[RunVersion]) -> Iterator[str]:
    if found := [f"{run} (waived on {old.cluster})" for old, run in strays(lost, Waiver.objects.all())]:
        yield (
            "Waived runs were withdrawn, and seem to be back under another cluster or time zone, where they "
            f"would be billed: {some(found)}. Waive them again, or delete the old waivers."
        )


def _unreviewed_lines() -> Iterator[str]:
    lines = RejectedLine.unreviewed()
    if count := lines.count():
        yield f"{count:,} rejected lines are unreviewed, such as {lines[0]}. Review them in the admin."


def _runaways(month: Period, end: datetime, now: datetime) -> Iterator[str]:
    """Name the runs still open after twice their limit and a day, whose end is not loaded or never came."""
    running = MonthlyUsage.objects.filter(outcome="running", date__lt=month.end_date)
    owners = list(running.values_list("owner_id", flat=True).distinct())
    runs = Run.objects.filter(
        owner__in=owners, outcome="running", started_at__lt=end, time_limit__isnull=False
    ).exclude(pk__in=Waiver.objects.values("run_id"))
    overdue = [
        str(run)
        for run in runs.prefetch_related("cluster")
        if run.started_at and now > run.started_at + timedelta(days=1, seconds=2 * (run.time_limit or 0))
    ]
    if overdue:
        yield (
            f"Runs are still open far past their time limit: {some(overdue)}. Load their final records. "
            "If those are lost, state their ends (PBS only), waive the runs, or force the closing to bill "
            "them as far as they count."
        )


def _late_sources(end: datetime) -> Iterator[str]:
    if names := [
        f"{source.name} (no job of {source.cluster_name} has ever come)"
        if source.is_unconfirmed
        else source.name
        for source in sources_behind(moment=end)
    ]:
        yield f"These sources have not reported past the month's end: {some(names)}."


def unended_runs() -> QuerySet[Run]:
    """Return the unwaived attempts with no end, whose job started again too late for a failed launch."""
    # Runs have no index on their outcome, but the sums know whose to look at.
    owners = (
        MonthlyUsage.objects.filter(outcome=Outcome.UNKNOWN).values_list("owner_id", flat=True).distinct()
    )
    runs = Run.objects.filter(owner__in=list(owners), mirror="PBSJob", outcome=Outcome.UNKNOWN, ended_at=None)
    return runs.exclude(pk__in=Waiver.objects.values("run_id")).order_by("started_at", "pk")


def _unended_attempts(end: datetime) -> Iterator[str]:
    if runs := [str(run) for run in unended_runs().filter(started_at__lt=end).prefetch_related("cluster")]:
        yield (
            f"Attempts have no end, though their jobs started again. Usage is unknown: {some(runs)}. "
            "Load any missing days of the log. Else state each end, on the run's page or with "
            "`hpcreport endrun`, or waive the runs."
        )
