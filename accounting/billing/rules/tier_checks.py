"""What is probably a mistake in tiers and surcharges."""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from accounting.billing.models import Rate, StorageRate, Surcharge, Tier
from accounting.billing.models.prices import in_force
from accounting.billing.models.tiers import Counting, RateKey, Within, tiers_in_force
from accounting.billing.rules.checks import SLIPPED, unknown_class
from accounting.billing.rules.doubts import Doubt
from accounting.common.periods import DAY, Period, end_after, first_fiscal_month
from accounting.common.tables import plain, some
from accounting.usage.groups.known_names import KnownNames


def check_tier(tier: Tier, known: KnownNames) -> Iterator[str]:
    """Say what holds for all the tiers of one rate and first day, and so only for the lowest."""
    if Tier.objects.filter(**tier.scope, first_date=tier.first_date, above__lt=tier.above).exists():
        return
    key, rates = RateKey.by(tier), _rates()
    if tier.within == Within.FISCAL_YEAR and first_fiscal_month() == 1:
        yield "The fiscal year begins in January. HPCREPORT_FISCAL_YEAR_FIRST_MONTH sets another month."
    narrower = [
        other.description
        for other in map(RateKey.by, _priced(in_force(rates, tier.first_date), key))
        if other != key and other.is_within(key)
    ]
    if narrower:
        yield f"Usage at other rates does not count towards this tier: those per {some(narrower)}."
    yield from _ended(key, tier.first_date, rates)


def check_tiers_of(rate: Rate | StorageRate, known: KnownNames) -> Iterator[str]:
    """Say what a rate does to the tiers that held before it."""
    tiers = Tier.objects.filter(rate_class=rate.rate_class)
    if not tiers.exists() or tiers.filter(**RateKey.by(rate)._asdict(), first_date=rate.first_date).exists():
        return
    key, rates = RateKey.by(rate), _rates()
    if older := [each for each in _ladder(key, rate.first_date, rates) if each.first_date < rate.first_date]:
        yield f"Earlier tiers go on under this rate, until it has some of its own first day: {_named(older)}."
    for old in in_force(rates, rate.first_date - DAY):
        if isinstance(old, type(rate)) and old.scope == rate.scope:
            yield from _ended(RateKey.by(old), rate.first_date, rates)


def doubt_tier(tier: Tier, days: Period | None = None) -> Iterator[Doubt]:
    """Doubt a tier that would price nothing, or not as it seems to. A closing asks about its own days."""
    key, rates = RateKey.by(tier), _rates()
    own = [each for each in rates if RateKey.by(each) == key]
    valid = Period(tier.first_date, end_after(tier.last_date))
    if days and not (days := days.within(valid)):
        return
    about = [*key, plain(Decimal(tier.above)), tier.first_date]
    first, end = (days or valid).first_date, (days or valid).end_date
    starts = sorted({first, *(each.first_date for each in own if first < each.first_date < end)})
    day, rate = next(((day, rate) for day in starts for rate in in_force(own, day)), (first, None))
    if rate is None:
        # A tier may end with its rate.
        if not (days and any(each.first_date < first for each in own)):
            others = some(sorted({RateKey.by(each).description for each in rates})) or "nothing"
            yield Doubt(
                f"The tier of {tier} prices nothing, as no rate has exactly its scope then. Set that rate "
                f"first. There are rates per {others}.",
                ["no rate", *about],
            )
        return
    stored = list(Tier.objects.filter(**tier.scope).exclude(pk=tier.pk))
    ladder = tiers_in_force(stored, [rate], day).get(key, [])
    is_new_list = rate.first_date == tier.first_date
    for other in (each for each in ladder if each.counting != tier.counting):
        if other.first_date == tier.first_date or not (
            is_new_list or days or other.first_date > tier.first_date
        ):
            yield Doubt(
                f"This tier is above {tier.threshold}, and another of its rate is above {other.threshold}. "
                "A rate's tiers all count alike, so only the later would hold.",
                ["counting", *key, *sorted((*tier.counting, *other.counting)), tier.first_date],
            )
    lower = [each for each in ladder if each.above < tier.above and each.counting == tier.counting]
    before = lower[-1] if lower else rate
    if not rate.price and (key.is_storage or (tier.above_unit == Counting.MONEY and not lower)):
        advice = "Give the free part with --free." if key.is_storage else "Count its quantity instead."
        yield Doubt(f"The tier of {tier} is never reached, as its rate is 0. {advice}", ["unreached", *about])
    low, high = sorted((Decimal(tier.price), before.price))
    if low and high >= low * SLIPPED and not days:
        yield Doubt(
            f"The tier's price of {plain(Decimal(tier.price))} is {SLIPPED} times or more from the "
            f"{plain(before.price)} below it.",
            ["price", *about, tier.unit_price],
        )


def check_surcharge(surcharge: Surcharge, known: KnownNames) -> Iterator[str]:
    name = surcharge.rate_class
    yield from unknown_class(name)
    if surcharge.factor < 1:
        yield f"A factor below 1 lowers prices. To add as much, give {plain(surcharge.factor + 1)}."
    own = [RateKey.by(each) for each in in_force(_rates(), surcharge.first_date) if each.rate_class == name]
    if own:
        yield f"The class's own rates stay as they are: per {some([each.description for each in own])}."


def doubt_surcharge(surcharge: Surcharge) -> Iterator[Doubt]:
    if (factor := Decimal(surcharge.factor)) >= SLIPPED:
        yield Doubt(
            f"The class {surcharge.rate_class} would pay {plain(factor)} times the prices. To add "
            f"{plain(factor)}%, give {plain(1 + factor / 100)}.",
            ["factor", surcharge.rate_class, surcharge.first_date, plain(factor)],
        )


def _rates() -> list[Any]:
    return [*Rate.objects.all(), *StorageRate.objects.all()]


def _priced(rates: Sequence[Any], key: RateKey) -> list[Any]:
    return [each for each in rates if each.price and RateKey.by(each).resource == key.resource]


def _ladder(key: RateKey, day: date, rates: Sequence[Any]) -> list[Tier]:
    return tiers_in_force(Tier.objects.filter(**key._asdict()), in_force(rates, day), day).get(key, [])


def _ended(key: RateKey, day: date, rates: Sequence[Any]) -> Iterator[str]:
    """Name the tiers that hold until a day, and that nothing of their threshold then follows."""
    after = {each.above for each in _ladder(key, day, rates)}
    if ended := [
        each for each in _ladder(key, day - DAY, rates) if each.above not in after and not each.last_date
    ]:
        yield f"From {day} on, these tiers no longer hold: {_named(ended)}. Give again those that go on."


def _named(tiers: Sequence[Tier]) -> str:
    return "; ".join(f"{plain(each.price)} above {each.threshold}" for each in tiers)
