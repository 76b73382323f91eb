"""What is probably a mistake in tiers and surcharges."""

from collections.abc import Iterator

from accounting.billing.models import Rate, StorageRate, Surcharge, Tier
from accounting.billing.rules.doubts import Doubt
from accounting.usage.groups.known_names import KnownNames


def check_tier(tier: Tier, known: KnownNames) -> Iterator[str]:
    yield from ()


def check_tiers_of(rate: Rate | StorageRate, known: KnownNames) -> Iterator[str]:
    yield from ()


def doubt_tier(tier: Tier) -> Iterator[Doubt]:
    yield from ()


def check_surcharge(surcharge: Surcharge, known: KnownNames) -> Iterator[str]:
    yield from ()


def doubt_surcharge(surcharge: Surcharge) -> Iterator[Doubt]:
    yield from ()
