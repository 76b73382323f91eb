from argparse import ArgumentParser
from typing import Any

from django.core.management import call_command

from accounting.billing.policies import examples
from accounting.billing.policies.applying import apply_policy
from accounting.common.files import as_json
from accounting.common.sheets.cells import BadFile
from accounting.common.tables import as_text
from accounting.imports.reweighing import reweigh_soon
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand, failing_on, failure


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Set the whole price list from a policy file."
    help = "It stores all of the file, or nothing. Rules that the file leaves out stay."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("file", nargs="?", help="TOML, as exportpolicy writes it.")
        source.add_argument(
            "--example", nargs="?", const="", metavar="NAME", help="Print an example to start from."
        )
        rule_changes.add_dry_run(parser)
        parser.add_argument("--prune", action="store_true", help="Remove the rules that the file leaves out.")
        rule_changes.add_reason(parser)
        rule_changes.add_force(parser)
        parser.add_argument(
            "--json", action="store_true", help="Print the changes and their effects as JSON."
        )

    def handle(self, *, file: str, example: str | None, json: bool, **options: Any) -> None:
        if example is not None:
            with failing_on(ValueError, option="--example"):
                return self.write(examples.example(example))
        given = {name: options[name] for name in ("dry_run", "prune", "reason", "force")}
        try:
            preview = apply_policy(
                rule_changes.content_of(file), file, forced_by=rule_changes.login(), follow_up=False, **given
            )
        except BadFile as error:
            self.write(as_json({"stored": False, "errors": error.errors}) if json else "")
            raise failure("Nothing was stored.", *error.errors) from error
        if json:
            self.write(as_json(preview.as_data()))
        else:
            self.write(as_text(*preview.tables) + "\n" * bool(preview.tables))
            for line in (*preview.notes, preview.summary):
                self.say(line)
        self.warn(preview.warnings)
        if preview.doubts and not options["force"]:
            raise rule_changes.doubted(preview.doubts)
        self.warn(f"Forced: {each}" for each in preview.doubts)
        if preview.is_stored and reweigh_soon in preview.merged.follow_ups:
            call_command(
                "reweigh", stdout=(self.stderr if json else self.stdout)._out, stderr=self.stderr._out
            )
        if not (preview.is_stored or json):
            self.say("Dry run: nothing was stored.")
