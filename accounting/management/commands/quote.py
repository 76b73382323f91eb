import json
from argparse import ArgumentParser
from typing import Any

from accounting.billing.quoting import QuoteForm, quote
from accounting.management.base import Job, SiteCommand, as_option, failure
from scheduler.filters import error_texts, form_errors

_VALUES = {"hours": "H", "memory": "SIZE", "gpus": "[TYPE=]N", "on": "DATE"}
_VALUES |= dict.fromkeys(("cores", "nodes", "billing"), "N")


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Say what a run would cost, in service units and money."
    help = "The cost is the list price, before tiers and allocations."

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name, field in QuoteForm.base_fields.items():
            parser.add_argument(
                as_option(name),
                action="append" if name == "gpus" else "store",
                required=field.required,
                metavar=_VALUES.get(name),
                help=str(field.help_text),
            )
        parser.add_argument("--json", action="store_true", help="Print it as JSON.")

    def handle(self, **options: Any) -> None:
        form = QuoteForm(options | {"gpus": ",".join(options["gpus"] or ())})
        if not (found := quote(form)):
            raise failure(*error_texts({as_option(name): texts for name, texts in form_errors(form).items()}))
        if options["json"]:
            self.stdout.write(json.dumps(found.as_data(), indent=2))
        else:
            for line in (found.summary, *found.notes):
                self.say(line)
