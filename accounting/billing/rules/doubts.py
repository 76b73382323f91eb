"""Changes that are probably mistakes. Each is refused once, and never again after somebody has forced it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple, TypeVar

from django.db.models import Model

from accounting.billing.models import Allocation, CostCentre, ForcedChange, ManualEntry, Rate
from accounting.billing.models.prices import RateValue
from accounting.billing.rules import checks, overlaps
from accounting.common import memo
from accounting.common.periods import Period
from accounting.common.tables import plain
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


def slipped_price(rate: Rate) -> Iterator[Doubt]:
    """Doubt a price that is ten times, or a tenth of, both the one before it and the one that it corrects."""
    same = Rate.objects.filter(**rate.scope)
    before = same.filter(first_date__lt=rate.first_date).exclude(pk=rate.pk).order_by("-first_date")[:1]
    others = [each.price for each in (*before, *same.filter(pk=rate.pk)) if each.price]
    if (price := Decimal(rate.price)) and others:
        ratio, old = min((max(price, old) / min(price, old), old) for old in others)
        if ratio >= checks.SLIPPED:
            yield Doubt(
                f"The rate of {plain(price)} per {rate.description} is {ratio:,.0f} times "
                f"{'more' if price > old else 'less'} than the {plain(old)} that it replaces.",
                ["price", *rate.scope.values(), rate.first_date, plain(price)],
            )


def misspellings(rates: Sequence[RateValue], classes: Collection[str]) -> Iterator[Doubt]:
    """Doubt the names that match nothing and nearly match another, so that a more general price applies.

    Jobs and cost centres may come after their rates, so only a closing asks.
    """
    known, rated = KnownNames(), {rate.rate_class for rate in rates}
    for rate in rates:
        for field in ("queue", "qos", "gpu_type", "rate_class"):
            names = classes if field == "rate_class" else known.of(field, rate.cluster_id)
            priced = {getattr(each, field) for each in rates if each.resource == rate.resource}
            if (meant := misspelt(name := getattr(rate, field), names)) and meant not in priced:
                yield Doubt(
                    f"The rate per {rate.description} prices nothing. If {name!r} stands for {meant!r}, that "
                    "usage would be billed at another price.",
                    ["misspelt", field, name, meant],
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


def repeated_allocation(row: Allocation) -> Iterator[Doubt]:
    """Doubt a second allocation of one amount from one day. Only two references tell such a pair apart."""
    twins = _twins(row, *Allocation.HOLDER, *Allocation.SCOPE, "amount", "first_date")
    if twins := [each for each in twins if not (row.reference and each.reference)]:
        yield Doubt(
            f"Allocation {twins[0].pk} is there already: {twins[0].described}. "
            "This one would add as much again.",
            ["again", "allocation", *(each.pk for each in twins)],
        )


def repeated_entry(entry: ManualEntry) -> Iterator[Doubt]:
    """Doubt a second manual entry. Many have one price and day, so their reasons tell them apart."""
    words = entry.reason.casefold().split()
    twins = _twins(entry, "cost_centre_id", "group", "entry_date", "amount")
    if twins := [each for each in twins if each.reason.casefold().split() == words]:
        yield Doubt(
            f"The manual entry “{twins[0]}” of {entry.entry_date} is there already. This one would be "
            f"{'billed' if entry.amount > 0 else 'credited'} as well.",
            ["again", "entry", *(each.pk for each in twins)],
        )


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
