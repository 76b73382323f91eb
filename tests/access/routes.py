"""Every route in the URL list, with who may use it. A route that is not classified here fails the tests.

O operator, F finance, R read-only staff, L group leader, U user, N staff without a role, S superuser.
H, the head of a unit, is as L, but for the routes in ACTING.
"""

import re
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from django.apps import apps
from django.urls import URLResolver, get_resolver

from accounting.admin.group.pages import TABS
from accounting.billing.requests.kinds import ASKINGS
from accounting.billing.rules.kinds import KINDS
from scheduler.registry import MIRROR_NAMES
from tests.access.world import OWN, name

STAFF, ALL, ANY = "OFRS", "OFRLS", "OFRLUNS"
MIRRORS = " ".join(MIRROR_NAMES)
# Who may view, add, change and delete.
_MODELS = {
    "run utilization": (ALL, "", "", ""),
    "allocation": (ALL, "FS", "FS", "FS"),
    "budget": (ALL, "FLS", "FLS", "FLS"),
    "statementline": ("FRLS", "", "", ""),
    "groupdraft": ("FRLS", "", "", ""),
    "grouprequest": ("FRLS", "L", "", ""),
    "statement closing delivery forcedchange journalbatch": ("FRS", "", "", ""),
    "rate weight policy waiver manualentry costcentre funding monthlock": ("FRS", "FS", "FS", "FS"),
    "fallbackpayer repricing storagerate storageallocation fee service": ("FRS", "FS", "FS", "FS"),
    "tier surcharge journallayout": ("FRS", "FS", "FS", "FS"),
    "issuer": ("FRS", "", "FS", ""),
    "import": (STAFF, "OS", "", ""),
    "cluster filesystem groupalias limitedgroup": (STAFF, "OS", "OS", "OS"),
    "grouprename": (STAFF, "OFS", "", ""),
    "billedgroup": (STAFF, "FS", "FS", "FS"),
    "slurmgate": (STAFF, "", "OS", ""),
    "limitchange": (STAFF, "", "", ""),
    "source capacity gpucapacity downtime account": ("ORS", "OS", "OS", "OS"),
    "orgunit orglevel placement fullname": ("ORS", "OS", "OS", "OS"),
    f"rejectedline node plan snapshot {MIRRORS}": ("ORS", "", "", ""),
    "apitoken": ("OFLUS",) * 4,
    "scheduledreport": ("OFLS",) * 4,
    "user group groupleader unithead": ("S",) * 4,
    "accessattempt accesslog accessfailurelog": ("S", "", "S", "S"),
}
MODELS = {model: rights for models, rights in _MODELS.items() for model in models.split()}
WRITABLE = {kind.model._meta.model_name for kind in KINDS}
FILES = [f"format={format}" for format in ("csv", "xlsx")]
DOWNLOADS = [*FILES, "format=svg"]
_EXPLORED = ("group", "user", "org1")
_STORED = ("filesystem", "mountpoint", "user", "owner", "org1")
STATEMENT_FILES = [f"format={format}" for format in ("pdf", "pdf-detail", "csv", "xlsx", "json")]


@dataclass
class Rule:
    readers: str
    writers: str = ""
    model: str = ""  # whose row the address names
    queries: tuple = ("",)
    status: int = 200
    methods: tuple = ("POST",)  # those that write


def _report(readers, *queries):
    return Rule(readers, queries=("", *queries))


_BY_ALL = "period=2026&by=group,user,queue,cost_centre"
_BILLS = [
    urlencode({"group": name(OWN, "group"), "period": period, "format": format})
    for period, format in (("", ""), ("2026", "xlsx"), ("2026", "pdf"))
]
# Routes other than a model's usual ones.
NAMED = {
    "index": Rule(ANY),
    **{route: Rule("L", "L") for route in ("deputies", "deputy-list")},
    "deputy-detail": Rule("L", "L", "groupleader", methods=("DELETE",)),
    **{route: Rule(ANY) for route in ("own", "own-usage", "own-runs", "own-balance", "own-script")},
    **{f"openid-{step}": Rule(ANY, status=404) for step in ("start", "finish")},
    **{f"accounting_{model}_upload": Rule("OS", "OS") for model in ("orgunit", "placement", "fullname")},
    "complete": _report(
        ANY, *(f"kind={kind}" for kind in ("group", "user", "queue", "org1", "filesystem", "storage_user"))
    ),
    **{route: _report(ANY, "on=2026-03-01") for route in ("prices", "price-list")},
    "annual": _report(ALL, "period=2026"),
    "annual-report": Rule(ALL, queries=("period=2026",)),
    "login": Rule(ANY, status=302),
    "logout": Rule(ANY, ANY, status=405),
    "password_change": Rule(ANY),
    "password_change_done": Rule(ANY),
    "server": Rule("OS"),
    "jsi18n": Rule(ANY),
    "view_on_site": Rule(ANY, status=404),
    "autocomplete": Rule("FRS", queries=("app_label=accounting&model_name=budget&field_name=cost_centre",)),
    "search": _report(ANY, "q=xss", "q=s"),
    **{route: Rule("FRLS", queries=_BILLS) for route in ("bill", "group-bill")},
    "group": Rule(ALL, queries=[urlencode({"name": name(OWN, "group"), "tab": tab}) for tab in TABS]),
    **{
        route: Rule("FRLS", queries=[urlencode({key: name(OWN, "group"), "month": "2026-04"})])
        for route, key in (("bill-change", "name"), ("bill-change-report", "group"))
    },
    "explorer": _report(ALL, *(f"period=2026&by={by}&{end}" for by in _EXPLORED for end in ("", *DOWNLOADS))),
    "capacity": _report(STAFF, "period=2026"),
    "nodes": _report(STAFF, "period=2026"),
    "demand": _report(STAFF, "period=2026"),
    "waste": _report(ALL, "period=2026"),
    "storage": _report(ALL, *(f"by={by}" for by in _STORED), *(f"period=2026&{each}" for each in DOWNLOADS)),
    "storage-report": _report(ALL, f"by={','.join(_STORED)}", *FILES, "by=filesystem&format=table"),
    "app_list": Rule(ANY),
    "health": Rule(ANY),
    "metrics": Rule(STAFF),
    "accounting_import_withdraw": Rule("OS", "OS", "import"),
    "accounting_import_accept": Rule("OS", "OS", "import", status=302),
    "import-accept": Rule(STAFF, "OS", "import", status=405),
    "accounting_scheduledreport_send": Rule("OFLS", "OFLS", "scheduledreport", status=302),
    "api-schema": Rule(ANY),
    "api-docs": Rule(ANY),
    "auth_user_password_change": Rule("S", "S", "user"),
    "accounting_budget_history": Rule(STAFF, "", "budget"),
    "accounting_budget_simple_history": Rule(STAFF, "FS", "budget"),
    "accounting_allocation_history": Rule(STAFF, "", "allocation"),
    "accounting_allocation_simple_history": Rule(STAFF, "FS", "allocation"),
    "accounting_allocation_balances": _report(ALL, "format=csv"),
    "accounting_allocation_upload": Rule("FS", "FS"),
    "accounting_service_upload": Rule("FS", "FS"),
    "accounting_weight_upload": Rule("FS", "FS"),
    "accounting_utilization_changelist": _report(ALL, _BY_ALL, *(f"{_BY_ALL}&{each}" for each in FILES)),
    "accounting_plan_of_record": Rule("ORS", "", "slurmjob"),
    "accounting_statement_download": Rule("FRS", "", "statement"),
    "accounting_closing_download": Rule("FRS", "", "closing"),
    "accounting_statement_send": Rule("FS", "FS", "statement", status=302),
    "accounting_closing_send": Rule("FS", "FS", "closing", status=302),
    "accounting_journalbatch_download": Rule("FRS", "", "journalbatch"),
    "accounting_journalbatch_next": _report("FRS", "detail=on", urlencode({"layout": name(OWN, "layout")})),
    "accounting_journalbatch_post": Rule("FS", "FS", status=302),
    "accounting_journalbatch_posted_through": Rule("FS", "FS"),
    "journalbatch-list": Rule("FRS", "FS"),
    "journalbatch-download": Rule("FRS", "", "journalbatch"),
    "journalbatch-posted-through": Rule("FRS", "FS"),
    "accounting_statementline_runs": Rule("FRLS", "", "statementline"),
    "accounting_closing_preview": Rule("FRS", queries=("month=2026-04",)),
    "accounting_closing_review": Rule("FS", "FS", status=302),
    "accounting_groupdraft_dispute": Rule("LS", "L", "groupdraft", status=302),
    "groupdraft-dispute": Rule("LS", "L", "groupdraft", status=405),
    "closing-review": Rule("FS", "FS", status=405),
    "accounting_groupdraft_line": Rule("FRLS", "", "groupdraft", ("", "format=csv")),
    **{f"groupdraft-{part}": Rule("FRLS", "", "groupdraft") for part in ("runs", "figures")},
    "accounting_closing_close": Rule("FS", "FS", status=302),
    "accounting_funding_upload": Rule("FS", "FS"),
    "accounting_rate_whatif": Rule("FRS", "FRS"),
    "accounting_rate_policy": Rule("FS", "FS"),
    "accounting_rate_policy_export": Rule("FRS"),
    "policy-file": Rule("FRS", "FS"),
    "usage": _report(ALL, f"{_BY_ALL}&measure=all", *(f"{_BY_ALL}&{each}" for each in FILES)),
    "accounting_closing_correct": Rule("FRS", "FS"),
    "accounting_run_waive": Rule("FS", "FS", queries=("cluster__id__exact=1",)),
    "accounting_run_refund": Rule("L", "L"),
    "accounting_run_refund_one": Rule("L", "L", "run"),
    "accounting_grouprequest_add": Rule("L", "L", queries=[f"kind={each}" for each in ("", *ASKINGS)]),
    "grouprequest-list": Rule("FRLS", "L"),
    **{
        route.format(action): Rule(readers, writers, "grouprequest", status=status)
        for route, status in (("accounting_grouprequest_{}", 302), ("grouprequest-{}", 405))
        for action, readers, writers in (
            ("approve", "FS", "FS"),
            ("decline", "FS", "FS"),
            ("withdraw", "LS", "L"),
        )
    },
    "accounting_run_end": Rule("OS", "OS", "run"),
    "run-end": Rule("OS", "OS", "run", status=405),
    "run-waive": Rule("FS", "FS", status=405),
    "corrections": Rule("FS", "FS", status=405),
    "what-if": Rule("FRS", "FRS", queries=("period=2026-03", "period=2026-03&recover=1000")),
    "quote": Rule(ANY, queries=("cores=1&hours=1",)),
    "run-download": Rule(ALL),
    "backfill": Rule("ORS"),
    "charges": _report("FRLS"),
    "balances": _report(ALL, "on=2026-03-31"),
    "import-rejected-lines": Rule("ORS", "", "import"),
    "import-withdrawal": Rule("OS", "OS", "import"),
    "import-list": Rule(STAFF, "OS"),
    "cluster-list": Rule(STAFF),
    "cluster-detail": Rule(STAFF, "OS", "cluster", methods=("PATCH",)),
    "slurmgate-list": Rule(STAFF, "OS"),
    "slurmgate-detail": Rule(STAFF, "OS", "slurmgate", methods=("PATCH",)),
    "issuer-list": Rule("FRS", "FS"),
    "issuer-detail": Rule("FRS", "FS", "issuer", methods=("PATCH",)),
    "closing-preview": Rule("FRS", status=409),
    "closing-close": Rule("FS", "FS", status=405),
    "statement-download": Rule("FRS", "", "statement", STATEMENT_FILES),
    "statement-download-period": Rule("FRS", queries=[f"period=2026-03&{each}" for each in STATEMENT_FILES]),
    **{
        f"statement-{part}": Rule("FRS", "", "statement")
        for part in ("lines", "runs", "figures", "adjustments")
    },
    **{
        f"statementline-{part}": Rule("FRLS", "", "statementline")
        for part in ("runs", "figures", "adjustments")
    },
}
# Routes by which a leader acts for a group. The head of a unit can at most read them.
ACTING = re.compile(
    r".*request.(add|list|withdraw)|.*_refund.*|deput.*|budget-.*|accounting_budget_(add|change|delete)"
)
_USUAL = re.compile(
    r"(?:(?:accounting|scheduler|auth|axes)_)?([a-z]+)[_-]"
    r"(changelist|add|change|delete|history|simple_history|list|detail)"
)


def rule_of(route):
    if route in NAMED:
        return NAMED[route]
    usual = _USUAL.fullmatch(route)
    assert usual and usual[1] in MODELS, f"Say in {__name__} who may use {route}."
    model, (view, add, change, delete) = usual[1], MODELS[usual[1]]
    readers, writers = {
        "add": (add, add),
        "delete": (delete, delete),
        "change": (view, change),
        "simple_history": (view, change),
        "list": (view, add if model in WRITABLE else ""),
        "detail": (view, change if model in WRITABLE else ""),
    }.get(usual[2], (view, ""))
    rule = Rule(readers, writers, "" if usual[2] in ("changelist", "list", "add") else model)
    if usual[2] == "detail":
        rule.methods = ("PATCH", "DELETE")
    return rule


def routes(patterns=None, prefix="/"):
    """Yield each route's name and pattern, but for Django's redirects and its catch-all."""
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + str(entry.pattern).strip("^$")
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, pattern)
        elif entry.name:
            yield entry.name, pattern
        else:
            assert re.fullmatch(r"/|/admin/(\w+/\w+/<path:object_id>/|\(\?P<url>\.\*\))", pattern), pattern


def rows_of(model):
    return next(each for each in apps.get_models() if each._meta.model_name == model).objects.order_by("pk")


def own_row(model, user):
    group = name(OWN, "group")
    own = {
        "run": {"job_id": "1", "cluster__name": "orion"},
        "slurmjob": {"job_id": "1"},
        "budget": {"group": group},
        "allocation": {"group": group},
        "statementline": {"group": group},
        "groupdraft": {"group": group},
        "grouprequest": {"group": group},
        "statement": {"lines__group": group},
        "apitoken": {"user": user.pk},
        "groupleader": {"deputy_of__user": user.pk} if user.led_groups.exists() else {},
        "scheduledreport": {"owner": user.pk},
    }
    return rows_of(model).filter(**own.get(model, {})).first()


def address(pattern, row):
    values = {"app_label": "accounting", "format": "pdf", "period": "2026-03", "position": 1}
    if "<int:line>" in pattern:
        values["line"] = row.lines.exclude(group="").first().pk
    pk = row.pk if row else 0
    if "([^/]+)/history/" in pattern:
        version = row.history.first().pk if row else 0
        return pattern.replace("([^/]+)", str(pk), 1).replace("([^/]+)", str(version))
    parameter = r"\(\?P<(\w+)>.*?\)|<(?:\w+:)?(\w+)>"
    return re.sub(parameter, lambda match: quote(str(values.get(match[1] or match[2], pk))), pattern)


def walk(user):
    """Yield each route's name, rule, row and addresses."""
    for route, pattern in routes():
        rule = rule_of(route)
        row = own_row(rule.model, user) if rule.model else None
        yield route, rule, row, [f"{address(pattern, row)}?{query}" for query in rule.queries]
