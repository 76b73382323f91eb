"""What a site has still to do. The first page and `hpcreport check` both ask here."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Exists, OuterRef, Subquery
from django.urls import reverse

from accounting.billing.models import Closing, Funding, Issuer, Rate
from accounting.common.mail import missing_settings
from accounting.imports.models import Import
from accounting.operating.models import LastDone
from accounting.usage.models import Capacity, Run
from scheduler.models import Cluster

# Whoever may say what the server collects also looks after the server.
OPERATE = "accounting.change_source"
# The rarest of cron's jobs that count runs hourly.
LONGEST_SILENCE, LONGEST_WITHOUT_BACKUP = timedelta(hours=3), timedelta(days=7)


@dataclass(frozen=True)
class Step:
    text: str
    link: str
    permission: str
    command: str = ""
    is_done: bool = False


def steps(*, now: datetime) -> list[Step]:
    """Return what is still to do, in three queries. Until a month is closed, done steps are listed too."""
    site = _site()
    billing = [step for step in _to_a_statement(site) if not (step.is_done and site["Closing"])]
    return [*billing, *_on_the_server(site, now)]


def _site() -> Any:
    """Return which tables have rows, the routines' times, and when it was last migrated or restored."""
    filled = {
        model.__name__: Exists(model._default_manager.all())
        for model in (Run, Rate, Funding, Issuer, Closing)
    }
    times = {
        routine.value: Subquery(LastDone.objects.filter(routine=routine).values("at"))
        for routine in LastDone.Routine
    }
    # A backup does not hold this table, so its times are those of this very database.
    migrations = MigrationRecorder.Migration._default_manager.order_by("-applied")
    return migrations.values("applied", **filled, **times)[0]


def _to_a_statement(site: dict[str, Any]) -> Iterator[Step]:
    def step(text: str, route: str, needs: str, command: str, is_done: bool, query: str = "") -> Step:
        return Step(
            text, reverse(f"admin:accounting_{route}") + query, f"accounting.{needs}", command, is_done
        )

    # A site that has closed a month has the usage, rates and payers that it wants.
    is_billing = site["Closing"]
    load = "loadaccounting FILE --cluster NAME"
    yield step("Load a scheduler’s accounting", "import_add", "add_import", load, site["Run"] or is_billing)
    used = Cluster.objects.filter(Exists(Import.standing(OuterRef("pk")).filter(has_runs=True)))
    sized = Exists(Capacity.objects.filter(cluster=OuterRef("pk")))
    size = "setcapacity NAME --cores N --from DATE"
    for pk, name, is_sized in used.order_by("name").values_list("pk", "name", sized):
        yield step(
            f"Enter the cores of {name}", "capacity_add", "add_capacity", size, is_sized, f"?cluster={pk}"
        )
    rate = "setrate --resource core --price P --from DATE"
    yield step("Set a rate", "rate_add", "add_rate", rate, site["Rate"] or is_billing)
    fund = "loadfunding FILE"
    yield step(
        "Say who pays for each group", "funding_upload", "add_funding", fund, site["Funding"] or is_billing
    )
    yield step("Name the issuer of the statements", "issuer_add", "add_issuer", "", site["Issuer"])
    close = "closeperiod MONTH"
    yield step(
        "Close a month, for your first statements", "closing_preview", "close_period", close, is_billing
    )


def _on_the_server(site: dict[str, Any], now: datetime) -> Iterator[Step]:
    def age(at: datetime | None) -> timedelta:
        return now - max(at or site["applied"], site["applied"])

    page = reverse("admin:server")
    if missing_settings():
        yield Step("Set up e-mail", f"{page}#mail", OPERATE)
    if not site["tick"]:
        yield Step("Start Celery beat and a worker, or cron’s jobs", f"{page}#beat", OPERATE)
    elif (silence := age(site["tick"])) > LONGEST_SILENCE:
        hours = silence // timedelta(hours=1)
        yield Step(f"See why neither beat nor cron has run for {hours:,} hours", f"{page}#beat", OPERATE)
    if (lapse := age(site["backup"])) > LONGEST_WITHOUT_BACKUP:
        text = f"Make a backup, as there has been none for {lapse.days:,} days"
        yield Step(text, f"{page}#backup", OPERATE, "backup FILE")
