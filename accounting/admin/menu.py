"""The admin's menu: daily work first, and the rest folded away."""

from functools import cache
from typing import Any

from django.apps import apps
from django.urls import reverse

from accounting.billing.rules.kinds import KINDS, Section
from scheduler.registry import MIRROR_NAMES, SCHEDULERS

_REPORTS = {
    "own": "Your usage",
    "explorer": "Explorer",
    "capacity": "Capacity",
    "demand": "Demand",
    "nodes": "Usage by node",
    "waste": "Waste",
    "storage": "Storage",
    "annual": "Annual report",
    "prices": "Price list",
    "deputies": "Deputies",
}
# Models by their lower-case names, and reports by "report-" and their route's name. A star stands for the
# section's kinds of rule that are not named.
_DAILY = {
    "Reports": """report-own report-explorer utilization report-capacity report-demand report-nodes
        report-waste report-storage run report-annual""",
    Section.BILLING: "grouprequest * closing statement statementline journalbatch",
    "Data": "import rejectedline",
}
_SECTIONS = _DAILY | {
    "Backfill": "plan snapshot",
    Section.CORRECTIONS: "* forcedchange delivery scheduledreport",
    Section.PRICES: "report-prices *",
    Section.CLUSTERS: "cluster source * node account slurmgate limitedgroup billedgroup limitchange",
    Section.PEOPLE: "*",
    "Scheduler records": " ".join(MIRROR_NAMES),
    Section.ACCESS: "user group * report-deputies apitoken accessattempt accesslog accessfailurelog",
}
# Everywhere else, a group is a group of researchers.
_RENAMED = {"group": "Roles"}


def by_task(apps: list[dict[str, Any]], *, reports: list[str], path: str = "") -> list[dict[str, Any]]:
    """Regroup Django's list of apps, which holds only what the user may open, and keeps its shape."""
    entries = [model | {"key": model["object_name"].lower()} for app in apps for model in app["models"]]
    if any(entry["key"] in MIRROR_NAMES for entry in entries):
        unused = _unused_mirrors()
        entries = [entry for entry in entries if entry["key"] not in unused]
    entries += [
        {"key": f"report-{name}", "name": _REPORTS[name], "admin_url": reverse(f"admin:{name}")}
        for name in reports
    ]
    for entry in entries:
        entry["name"] = _RENAMED.get(entry["key"], entry["name"])
        entry["is_current"] = bool(entry.get("admin_url")) and path.startswith(entry["admin_url"])
    sections = {
        title: [entry for key in _keys(title) for entry in entries if entry["key"] == key]
        for title in _SECTIONS
    }
    known = {key for title in _SECTIONS for key in _keys(title)}
    sections["Other"] = [entry for entry in entries if entry["key"] not in known]
    return [
        {
            "name": title,
            "models": models,
            # Folding saves nothing for those who have only the price list under its heading.
            "is_open": title in _DAILY
            or any(each["is_current"] for each in models)
            or [each["key"] for each in models] == ["report-prices"],
        }
        for title, models in sections.items()
        if models
    ]


@cache
def _keys(title: str) -> list[str]:
    named = _SECTIONS[title].split()
    rules = (str(kind.model._meta.model_name) for kind in KINDS if kind.section == title)
    return _SECTIONS[title].replace("*", " ".join(key for key in rules if key not in named)).split()


def _unused_mirrors() -> set[str]:
    return {
        table.model.lower()
        for scheduler in SCHEDULERS
        if not apps.get_model("scheduler", scheduler.tables[0].model).objects.exists()
        for table in scheduler.tables
    }
