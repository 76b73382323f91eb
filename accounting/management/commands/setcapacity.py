from argparse import ArgumentParser
from typing import Any

from accounting.billing.changes.applying import Change
from accounting.management.base import Job, Needs, SiteCommand, failure
from accounting.management.rule_changes import apply, day, naming_options
from accounting.usage.models import Capacity, GpuCapacity
from accounting.usage.operations import set_capacity, set_gpu_capacity
from scheduler.models import Cluster


class Command(SiteCommand):
    job = Job.LOAD
    summary = "Set the size of a cluster, queue or GPU type from a day on."
    help = "It replaces that day's entry."
    needs = Needs.TABLES

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cluster", help="It is created if it is unknown.")
        size = parser.add_mutually_exclusive_group(required=True)
        size.add_argument("--cores", type=int, help="0 retires it.")
        size.add_argument("--gpu-type", help="Set how many of the cluster's GPUs are of this type.")
        parser.add_argument("--gpus", type=int, default=0)
        parser.add_argument(
            "--availability", default="1", help="The share of time meant for jobs, such as 0.9."
        )
        parser.add_argument(
            "--from", required=True, metavar="DATE", help="The first day, such as 2026-01-01."
        )
        parser.add_argument("--queue", default="", help="Set this queue's own capacity.")

    def handle(self, *, cluster: str, cores: int | None, **options: Any) -> None:
        given = {"cluster_name": cluster, "first_date": day(options, "from"), "gpus": options["gpus"]}
        if cores is None and (options["queue"] or options["availability"] != "1"):
            raise failure("A GPU type has no queue, and has its cluster's availability.")
        is_new = not Cluster.objects.filter(name=cluster).exists()
        with naming_options(name="cluster"):
            if cores is None:
                given["gpu_type"] = options["gpu_type"]
                self.say(f"{apply(self, Change([GpuCapacity], lambda: set_gpu_capacity(**given)))}.")
            else:
                given |= {"cores": cores, "queue": options["queue"], "availability": options["availability"]}
                entry = apply(self, Change([Capacity], lambda: set_capacity(**given)))
                self.say(f"{entry}, {entry.gpus:,} GPUs, availability {entry.availability}.")
        if is_new:
            self.warn([f"The cluster {cluster} is new."])
