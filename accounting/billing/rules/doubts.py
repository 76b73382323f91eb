"""Changes that are probably mistakes. Each is refused once, and never again after somebody has forced it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple, TypeVar

from django.db.models import Model

from accounting.billing.models import (
    Allocation,
    Closing,
    CostCentre,
    Fee,
    ForcedChange,
    ManualEntry,
    MonthLock,
    Rate,
    Service,
    StorageAllocation,
    StorageRate,
)
from accounting.billing.models.prices import RateValue, in_force
from accounting.billing.models.storage import Basis, SpaceValue, StorageRateValue
from accounting.billing.rules import checks, overlaps
from accounting.common import memo
from accounting.common.periods import Period
from accounting.common.tables import plain
from accounting.storage import sizes
from accounting.usage.groups.known_names import KnownNames, misspelt
from accounting.usage.groups.renames import Renames
from accounting.usage.resources import Resource

Row = TypeVar("Row", bound=Model)


class Doubt(NamedTuple):
    """Why a change looks like a mistake, and what it would do."""

    text: str
    # Plain values that are the same whenever this very doubt comes up again, and differ for any other.
    about: Sequence[object]

    @property
    def key(self) -> str:
        return memo.digest(*map(str, self.about))

    def at(self, name: str, line: int) -> "Doubt":
        """Return the doubt with the place of its row in a file."""
        return self._replace(text=f"{name}:{line}: {self.text}")


def unforced(doubts: Iterable[Doubt]) -> list[Doubt]:
    """Return the doubts that nobody has overruled, each once."""
    if not (found := {each.key: each for each in doubts}):
        return []
    forced = set(ForcedChange.objects.values_list("key", flat=True))
    return [each for key, each in found.items() if key not in forced]


def overrule(doubts: Iterable[Doubt], *, by: str) -> None:
    rows = [ForcedChange(forced_by=by, doubt=each.text, key=each.key) for each in doubts]
    ForcedChange.objects.bulk_create(rows, batch_size=500)


def double_charges(rate: Rate, days: Period | None = None) -> Iterator[Doubt]:
    """Doubt a rate per unit beside one per core, GPU, GiB or node for the same usage."""
    endable = overlaps.endable(rate)
    for other in overlaps.billing_twice(rate, days):
        unit, beside = (rate, other) if rate.resource == Resource.UNIT else (other, rate)
        advice = (
            "To end the other, add --end-others to `setrate`, or tick “End other rates” on the rate's page."
            if other in endable
            else "If that is not meant, end one of them, or give it a price of 0 in this scope."
        )
        about = [value for each in (unit, beside) for value in (*each.scope.values(), each.first_date)]
        yield Doubt(f"Usage would be billed twice: {unit} adds to {beside}. {advice}", ["twice", *about])


def slipped_price(row: checks.Priced) -> Iterator[Doubt]:
    """Doubt a price that is ten times, or a tenth of, both the one before it and the one that it corrects."""
    stored = type(row).objects.filter(**row.scope, pk=row.pk)
    if others := [each for each in (*checks.earlier(row)[:1], *stored) if each.unit_price]:
        old = min(others, key=lambda each: checks.price_ratio(row, each))
        if checks.price_ratio(row, old) >= checks.SLIPPED:
            price = plain(Decimal(row.price)) if isinstance(row, Rate) else row.unit_price
            yield Doubt(checks.price_change(row, old), ["price", *row.scope.values(), row.first_date, price])


def dropped_terms(rate: StorageRate) -> Iterator[Doubt]:
    """Doubt a rate that falls back on a default, where the one that it corrects or follows has none."""
    before, stored = list(checks.earlier(rate)), StorageRate.objects.filter(**rate.scope, pk=rate.pk)
    if not (old := next(iter([*stored, *in_force(before, rate.first_date), *before]), None)):
        return
    for name, text in lost_terms(rate, old).items():
        about = ["dropped", *rate.scope.values(), rate.first_date, name, getattr(old, name)]
        yield Doubt(f"This rate replaces {old}. It {text}.", about)


def lost_terms(rate: StorageRate, old: StorageRate | StorageRateValue) -> dict[str, str]:
    """Say, by field, what a rate would do for want of a term that another has."""
    lost = {}
    if old.free and rate.free is None:
        lost["free"] = f"has no allowance, so the {sizes.spelt(old.free)} that were free would be billed. "
        lost["free"] += "Give the allowance again, or 0 if that is meant"
    if old.basis != rate.basis == Basis.USE and "basis" not in rate.stated:
        lost["basis"] = "would bill the use, and no longer the quota"
    if old.on_day and not rate.on_day and "on_day" not in rate.stated:
        lost["on_day"] = f"would bill day by day, and no longer by day {old.on_day}"
    return lost


def dropped_end(fee: Fee) -> Iterator[Doubt]:
    """Doubt a fee that is given again without the last day that it has."""
    if not fee.last_date and (old := Fee.objects.filter(pk=fee.pk, last_date__isnull=False).first()):
        yield Doubt(
            f"This replaces fee {old.pk} ({old}), which would no longer end. Give its last day again.",
            ["endless", old.pk, old.last_date],
        )


def overlapping_fee(fee: Fee) -> Iterator[Doubt]:
    """Doubt a fee on days that its holder has another of that description."""
    own = Fee.objects.filter(group=fee.group, cost_centre=fee.cost_centre_id).exclude(pk=fee.pk)
    for other in own.filter(first_date__lte=fee.last_date or date.max).exclude(last_date__lt=fee.first_date):
        if _words(other.description) == _words(fee.description):
            yield Doubt(
                f"Fee {other.pk} is there already ({other}), so both would be billed from "
                f"{max(fee.first_date, other.first_date)}. To end or correct it, give it again with its own "
                "description and first day, or change it in the admin.",
                ["overlap", other.pk, fee.description, fee.first_date],
            )


def misspellings(
    rates: Sequence[RateValue | StorageRateValue],
    classes: Collection[str],
    spaces: Iterable[SpaceValue] = (),
    surcharged: Collection[str] = (),
) -> Iterator[Doubt]:
    """Doubt the names that match nothing and nearly match another, so that a more general price applies.

    Jobs, pictures and cost centres may come after their rates, so only a closing asks.
    """
    known, rated = KnownNames(), {*surcharged, *(rate.rate_class for rate in rates)}
    for rate in rates:
        alike = [each.scope for each in rates if each.scope.get("resource") == rate.scope.get("resource")]
        for field in (each for each in (*checks.NAMES_IN_RATES, "rate_class") if each in rate.named):
            names = classes if field == "rate_class" else known.of(field, rate.scope.get("cluster_id"))
            priced = {scope[field] for scope in alike}
            if (meant := misspelt(name := rate.scope[field], names)) and meant not in priced:
                yield Doubt(
                    f"The rate per {rate.description} prices nothing. If {name!r} stands for {meant!r}, that "
                    "usage would be billed at another price.",
                    ["misspelt", field, name, meant],
                )
    for space in spaces:
        if meant := misspelt(space.filesystem, known.of("filesystem")):
            yield Doubt(
                f"Storage allocation {space.pk}, for {space.group or 'every group'}, frees nothing. If "
                f"{space.filesystem!r} stands for {meant!r}, that space would be billed.",
                ["misspelt", "space", space.filesystem, meant],
            )
    for name in sorted(set(classes) - rated - {CostCentre().rate_class}):
        if meant := misspelt(name, rated):
            yield Doubt(
                f"No rate has the class {name!r}. If it stands for {meant!r}, its cost centres would be "
                "billed at the wrong prices.",
                ["misspelt", "rate_class", meant, name],
            )


def after_the_end(entry: ManualEntry) -> Iterator[Doubt]:
    """Doubt a charge that is dated after its cost centre's end. A credit may come at any time."""
    centre = entry.cost_centre
    if entry.amount > 0 and centre.last_date and entry.entry_date > centre.last_date:
        yield Doubt(
            f"The cost centre {centre.code} ended on {centre.last_date}, and would be billed "
            f"{plain(Decimal(entry.amount))} for {entry.entry_date}.",
            ["ended", centre.pk, entry.entry_date, plain(Decimal(entry.amount))],
        )


def unbilled_service(service: Service) -> Iterator[Doubt]:
    """Doubt a service on a day for which no closing would bill it."""
    day, centre, reasons = service.entry_date, service.cost_centre, {}
    first = Closing.objects.values_list("month", flat=True).last()
    if first and day < first:
        reasons["early"] = f"is before the first closed month, {first:%Y-%m}, so it would never be billed"
    if MonthLock.objects.filter(closing__month=day.replace(day=1)).exists():
        reasons["locked"] = "is in a locked month, so it would be reported and not billed"
    if centre and centre.last_date and day > centre.last_date:
        reasons["ended"] = f"is after that cost centre's end, {centre.last_date}, so it would be unassigned"
    for name, text in reasons.items():
        about = [name, "service", service.holder, day, service.description, service.reference]
        yield Doubt(f"“{service}” {text}.", about)


def repeated(row: Allocation | StorageAllocation | Service) -> Iterator[Doubt]:
    """Doubt a second row of one amount and day. Only two references tell such a pair apart."""
    own, name = vars(row), str(row._meta.verbose_name)
    twins = [
        each
        for each in _twins(row, *row.ALIKE)
        if not (own.get("reference") and vars(each)["reference"])
        and _words(own.get("description", "")) == _words(vars(each).get("description", ""))
    ]
    if twins:
        yield Doubt(
            f"{name.capitalize()} {twins[0].pk} is there already: {twins[0].described}. "
            "This one would add as much again.",
            ["again", name, *(each.pk for each in twins)],
        )


def repeated_entry(entry: ManualEntry) -> Iterator[Doubt]:
    """Doubt a second manual entry. Many have one price and day, so their reasons tell them apart."""
    twins = _twins(entry, "cost_centre_id", "group", "entry_date", "amount")
    if twins := [each for each in twins if _words(each.reason) == _words(entry.reason)]:
        yield Doubt(
            f"The manual entry “{twins[0]}” of {entry.entry_date} is there already. This one would be "
            f"{'billed' if entry.amount > 0 else 'credited'} as well.",
            ["again", "entry", *(each.pk for each in twins)],
        )


def _words(text: str) -> list[str]:
    return text.casefold().split()


def _twins(row: Row, *names: str) -> list[Row]:
    """Return the stored rows that agree with a row in these fields, unless it is stored with them already."""
    found = list(
        type(row)._default_manager.filter(**{name: getattr(row, name) for name in names}).order_by("pk")
    )
    return [] if row.pk and row in found else found


def reused_name(model: type[Model], name: str, day: date | None, renames: Renames) -> Iterator[Doubt]:
    """Doubt a rule from a day on which its group's name was that of another group."""
    if day and (earlier := renames.earlier_bearer(name, day)):
        yield Doubt(
            f"On {day}, {name!r} was the group that is now {earlier!r}. This would go to another group, "
            f"today's {renames.today(name)!r}. If the earlier one is meant, write {earlier!r}.",
            ["reused", model._meta.label, name, day, earlier],
        )
