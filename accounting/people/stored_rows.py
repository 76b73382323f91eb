"""Rewrites the text of all tables that aren't loaded in bulk, each value by what it stands for."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from inspect import get_annotations
from typing import Any

from django.apps import apps
from django.db import IntegrityError, models, transaction
from django.db.models import QuerySet

from accounting.billing.charges.compute import Compute
from accounting.billing.models.layouts import JournalLayout
from accounting.billing.models.requests import GroupRequest
from accounting.billing.models.statements import Final
from accounting.billing.rules.kinds import BILLED, KINDS, VALUES
from accounting.imports.pseudonyms import GROUP_FIELDS
from accounting.imports.sources.models import Source
from accounting.storage.models import Filesystem
from accounting.usage.sums.grains import GRAINS
from scheduler.registry import MIRROR_NAMES


class Role(Enum):
    USER = auto()
    GROUP = auto()
    ALIAS = auto()  # the name of an alias that holds for storage, and so can be a user's
    PART = auto()  # such as `user ada` or `project p7`
    VIEW = auto()  # the explorer's query string
    ADDRESSES = auto()
    PLACE = auto()  # a queue, a node or the like, or a rate's scope
    CODE = auto()  # something outside the site knows it by this
    TEXT = auto()
    FIXED = auto()


_KEYS = {
    Role.USER: """user username closed_by issued_by run_by forced_by posted_by said_by ungrouped_names
        asked_by decided_by sent_by""",
    Role.GROUP: "unix_group account project default_group old_name new_name parent",
    Role.PART: "part",
    Role.VIEW: "view",
    Role.ADDRESSES: "email issuer_email recipients partly_sent_to",
    Role.PLACE: "queue queues qos partition gpu_type node nodes rate_class",
    Role.CODE: """code ledger_code revenue_code issuer_revenue_code deferred_code issuer_deferred_code journal
        layout filesystem created_filesystems mountpoint""",
    Role.TEXT: "name reason description address department order_reference warnings",
    Role.FIXED: """digest checksum fingerprint mirror currency format number upload cluster_name options facts
        other_clusters unshown thresholds corrects causes job_id printed_id object_id gpu_types source key""",
}
_TEXTS = models.CharField | models.TextField
# Unless its key says otherwise, whatever staff type into a rule is text in a closing's snapshot as well.
_ROLES = {
    **{
        each.name: Role.TEXT
        for kind, billing in BILLED
        for each in kind.model._meta.fields
        if isinstance(each, _TEXTS)
        and not each.choices
        and each.name in get_annotations(VALUES[billing.field])
    },
    **{kind.group.name: Role.GROUP for kind in KINDS if kind.group},
    **{key: role for role, keys in _KEYS.items() for key in keys.split()},
}
_JSON_AS_TEXT = {"rules", "left_out", "answer"}
_APPS = ("accounting", "scheduler", "admin", "axes")
_SKIPPED = {
    # These name no person, or hold only what is worked out again.
    *("cluster", "historicalcluster", "pseudonym", "directoryaccount", "rollupzone", "usagestamp"),
    *("settledmonth", "appliedweights", "picture", *(grain.model._meta.model_name for grain in GRAINS)),
    # These are rewritten apart.
    *("run", "runversion", "recordversion", "sighting", "storageowner", *MIRROR_NAMES),
}
_SOURCE_CODES = ("name", "path", "program", "user_name", "token_file")
_ROWS_AT_ONCE = 2_000


@dataclass(frozen=True)
class Cell:
    """The place of a value. In JSON, `key` is the innermost one."""

    model: Any
    row: Mapping[str, Any]
    key: str
    role: Role


Change = Callable[[str, Cell], str]


def rewrite_rows(change: Change) -> Counter[str]:
    """Pass every value through `change`, and return the number of changed rows by kind."""
    counts: Counter[str] = Counter()
    for model in (model for label in _APPS for model in apps.get_app_config(label).get_models()):
        if model._meta.managed and not model._meta.proxy and model._meta.model_name not in _SKIPPED:
            counts[str(model._meta.verbose_name_plural)] += _rewrite(model, change)
    return +counts


def _rewrite(model: Any, change: Change) -> int:
    kinds, fields = _TEXTS | models.JSONField, model._meta.local_concrete_fields
    texts = {each.name: each.max_length for each in fields if isinstance(each, kinds) and not each.choices}
    if model is Source:
        texts = dict.fromkeys(_SOURCE_CODES)
    ids, count = [each.attname for each in fields if each.attname == "id" or each.attname.endswith("_id")], 0
    for page in _pages(model, {*texts, *ids}) if texts else ():
        alike = defaultdict(list)
        for row in page:
            changes = {
                name: new[:length] if length else new
                for name, length in texts.items()
                if row[name] and (new := _column(model, row, name, change)) != row[name]
            }
            if changes:
                alike[json.dumps(changes | _new_seal(model, row["pk"], changes))].append(row["pk"])
        for text, own in alike.items():
            _update(model, own, json.loads(text))
            count += len(own)
    return count


def _pages(model: Any, names: set[str]) -> Iterator[list[dict[str, Any]]]:
    # A plain query set, since issued rows refuse changes.
    rows: Any = QuerySet(model).order_by("pk").values("pk", *names)
    page = list(rows[:_ROWS_AT_ONCE])
    while page:
        yield page
        page = list(rows.filter(pk__gt=page[-1]["pk"])[:_ROWS_AT_ONCE])


def _column(model: Any, row: Mapping[str, Any], name: str, change: Change) -> Any:
    def changed(value: Any, key: str, beside: Mapping[str, Any]) -> Any:
        if isinstance(value, dict):
            return {k: each if k == "clusters" else changed(each, k, value) for k, each in value.items()}
        if isinstance(value, list):
            return [new for each in value if (new := changed(each, key, beside)) != "" or each == ""]
        if not (value and isinstance(value, str)):
            return value
        is_code = getattr(model, "instance_type", model) in (Source, Filesystem, JournalLayout)
        role = Role.CODE if is_code else _role(key, beside, is_column=beside is row)
        return value if role is Role.FIXED else change(value, Cell(model, row, key, role))

    # A request's answer is Finance's own words.
    if name not in _JSON_AS_TEXT or model is GroupRequest:
        return changed(row[name], name, row)
    before = json.loads(row[name])
    return row[name] if (after := changed(before, name, {})) == before else json.dumps(after)


def _role(key: str, beside: Mapping[str, Any], *, is_column: bool) -> Role:
    """Return what a key stands for. Some mean different things, which the keys beside them tell apart."""
    if key == "name" and "queues" in beside:
        return Role.PLACE
    if key == "name" and "retired_on" in beside:
        return Role.CODE
    if key == "name" and "group" in beside and "filesystem" in beside and not beside.get("cluster_id"):
        return Role.ALIAS
    if (key == "name" and ("group" in beside or "parent" in beside)) or (
        key in GROUP_FIELDS and "qos" in beside
    ):
        return Role.GROUP
    if key == "description" and beside.get("source") == Compute.name and not beside["allocation_id"]:
        return Role.PLACE
    if key == "reason" and "printed_id" in beside:
        return Role.FIXED
    # JSON holds amounts and dates as strings too.
    return _ROLES.get(key, Role.TEXT if is_column else Role.FIXED)


def _new_seal(model: Any, pk: int, changes: dict[str, Any]) -> dict[str, str]:
    if not issubclass(model, Final):
        return {}
    row = model.objects.get(pk=pk)
    # A row that was tampered with stays so.
    was_sealed = row.digest == row.expected_digest()
    vars(row).update(changes)
    return {"digest": row.expected_digest()} if was_sealed else {}


def _update(model: Any, ids: list[Any], changes: dict[str, Any]) -> None:
    """Write the changes. A row whose new name another has already, as an account may, is deleted."""
    rows: Any = QuerySet(model).filter(pk__in=ids)
    try:
        with transaction.atomic():
            rows.update(**changes)
    except IntegrityError:
        if len(ids) == 1:
            rows.delete()
        else:
            for pk in ids:
                _update(model, [pk], changes)
