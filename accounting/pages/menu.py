"""The admin's menu, grouped by what people come to do."""

from typing import Any

from django.urls import reverse

REPORTS_PERMISSION = "accounting.view_dailyusage"
_REPORTS = {"explorer": "Explorer", "capacity": "Capacity", "waste": "Waste"}
# Models by their lower-case names, and reports by "report-" and their route's name.
_SECTIONS = {
    "Reports": "report-explorer utilization report-capacity report-waste run plan snapshot scheduledreport",
    "Billing": "budget closing statement statementline delivery waiver manualentry monthlock",
    "Prices and funding": "rate policy costcentre funding issuer",
    "Data": "import source rejectedline",
    "Clusters": "cluster capacity downtime node account groupalias",
    "Scheduler records": "slurmjob slurmstep gejob getask lljob llstep llnode",
    "Access": "user group groupleader apitoken accessattempt accesslog accessfailurelog",
}
# Everywhere else, a group is a group of researchers.
_RENAMED = {"group": "Roles"}


def by_task(apps: list[dict[str, Any]], *, reports: list[str]) -> list[dict[str, Any]]:
    """Regroups Django's list of apps, which holds only what the user may open, and keeps its shape."""
    entries = [model | {"key": model["object_name"].lower()} for app in apps for model in app["models"]]
    entries += [
        {"key": f"report-{name}", "name": _REPORTS[name], "admin_url": reverse(f"admin:{name}")}
        for name in reports
    ]
    for entry in entries:
        entry["name"] = _RENAMED.get(entry["key"], entry["name"])
    sections = {
        title: [entry for key in keys.split() for entry in entries if entry["key"] == key]
        for title, keys in _SECTIONS.items()
    }
    known = " ".join(_SECTIONS.values()).split()
    sections["Other"] = [entry for entry in entries if entry["key"] not in known]
    return [{"name": title, "models": models} for title, models in sections.items() if models]
