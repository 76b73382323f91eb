from argparse import ArgumentParser
from functools import partial
from typing import Any

from django.core.management import call_command

from accounting.billing.changes.applying import Change
from accounting.billing.operations import set_weights
from accounting.management import rule_changes
from accounting.management.base import Job, Needs, SiteCommand, failure
from accounting.slurm.weights import load_weights
from accounting.usage.models import Weight
from scheduler.slurm.weights import COMMANDS

_SCOPE = ("queue", "qos", "min_nodes", "min_cores")
_FORMULA = ("core", "memory", "memory_step", "node", "combine", "minimum_seconds", "factor")


class Command(SiteCommand):
    job = Job.PRICE
    summary = "Set the formula for service units from a day on."
    help = "It replaces one of the same scope and day."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--cluster", help="Only on this cluster.")
        parser.add_argument("--queue", help="Only in this queue or partition.")
        parser.add_argument("--qos", help="Only with this QOS.")
        for name in ("nodes", "cores"):
            parser.add_argument(f"--min-{name}", type=int, metavar="N", help=f"Only for at least N {name}.")
        for name, unit in (("core", "core"), ("memory", "GiB"), ("node", "node")):
            parser.add_argument(f"--{name}", metavar="W", help=f"Units per {unit}-hour.")
        parser.add_argument(
            "--gpu", action="append", default=[], metavar="[TYPE=]W", help="Units per GPU-hour."
        )
        parser.add_argument(
            "--memory-step", metavar="SIZE", help="Round memory up to steps of this. 2GB and 2G are 2 GiB."
        )
        parser.add_argument("--combine", choices=Weight.Combine.values, help="default: sum")
        parser.add_argument("--minimum-seconds", metavar="N", help="A shorter run counts as this long.")
        parser.add_argument("--factor", metavar="F", help="Multiplies the units.")
        parser.add_argument("--from", required=True, metavar="DATE", help="The first day.")
        parser.add_argument(
            "--from-slurm",
            metavar="FILE",
            help=f"Take the weights and factors from the output of: {COMMANDS}",
        )
        parser.add_argument(
            "--force", action="store_true", help="Take them even if the units may differ from Slurm's."
        )
        rule_changes.add_reason(parser)
        rule_changes.add_dry_run(parser)

    def handle(self, *, dry_run: bool, from_slurm: str | None, **options: Any) -> None:
        scope = {"cluster_name": options["cluster"], "first_date": rule_changes.day(options, "from")}
        apply = partial(rule_changes.apply, self, dry_run=dry_run, reason=options["reason"])
        given = {name: options[name] for name in (*_SCOPE, *_FORMULA) if options[name] is not None}
        given |= _gpus(options["gpu"])
        if from_slurm:
            if given.keys() - {"minimum_seconds"} or not options["cluster"]:
                raise failure(
                    "--from-slurm needs --cluster, and takes no weights, factor, queue, QOS or size."
                )
            content = rule_changes.content_of(from_slurm)
            file = {"content": content, "name": from_slurm, "force": options["force"]}
            self.say(apply(Change([Weight], lambda: load_weights(**file, **scope, **given))).summary)
        else:
            with rule_changes.naming_options(gpu_types="--gpu"):
                entry = apply(Change([Weight], lambda: set_weights(**scope, **given)))
            self.say(f"{entry}: {entry.formula}.")
        if not dry_run:
            call_command("reweigh", stdout=self.stdout._out, stderr=self.stderr._out)


def _gpus(options: list[str]) -> dict[str, Any]:
    types = {name.strip(): weight for name, _, weight in (text.rpartition("=") for text in options)}
    if len(types) < len(options):
        raise failure("--gpu: Give each type once.")
    return {"gpu": types.pop("", None), "gpu_types": types} if types else {}
