from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError

from accounting.billing.changes import applying, effects
from accounting.billing.models import Repricing
from accounting.management import rule_changes
from accounting.management.base import Job, SiteCommand, failure


class Command(SiteCommand):
    job = Job.BILL
    summary = "After an upgrade, accept or decline new amounts for closed months."
    help = "With no option, it shows what the corrected rules of pricing do to them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        decision = parser.add_mutually_exclusive_group()
        decision.add_argument("--accept", action="store_true", help="Let the next closing bill the changes.")
        decision.add_argument(
            "--decline", action="store_true", help="Leave those months as they were priced."
        )

    def handle(self, *, accept: bool, decline: bool, **options: Any) -> None:
        effect, decided = effects.of_repricing(), Repricing.objects.first()
        rule_changes.show_effect(self, effect)
        if (accept or decline) and not (decided and decided.is_declined == decline):
            decided = decided or Repricing()
            decided.is_declined = decline
            try:
                applying.apply(applying.saving(decided))
            except ValidationError as error:
                raise failure(*error.messages) from error
        if decided:
            self.say(f"{decided}.")
        else:
            self.say(
                "Add --accept or --decline." if effect.rows else "The corrected rules change no closed month."
            )
