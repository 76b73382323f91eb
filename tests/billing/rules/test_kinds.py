"""What holds for every kind of rule. A new kind fails here until `examples.py` has it."""

import re
from collections import Counter

import pytest
from django import forms
from django.apps import apps
from django.contrib.auth.models import Group, User
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from accounting.billing.closing import correcting, months
from accounting.billing.pricing.months import Pricing
from accounting.billing.reconciling import disagreements
from accounting.billing.rules.kinds import BILLED, GROUP_FIELDS, KINDS, VALUES
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period
from tests.billing.issued import must
from tests.billing.rules.examples import EXAMPLES, set_up_site
from tests.billing.support import LATER, allocate, weigh

pytestmark = pytest.mark.django_db
REASON = "As agreed"


def by_api(client, kind, fields, row):
    path = f"/api/v1/{kind.route}/" + (f"{row.pk}/" if row else "")
    method = client.post if row is None else client.patch if fields else client.delete
    # A row's own `reason` says something else than why it is changed.
    if fields and not hasattr(kind.model, "reason"):
        response = method(path, fields | {"reason": REASON}, content_type="application/json")
    else:
        response = method(f"{path}?reason={REASON}", fields, content_type="application/json")
    assert response.status_code in (200, 201, 204), response.text
    assert client.get(f"/api/v1/{kind.route}/").status_code == 200


def by_admin(client, kind, fields, row):
    root = f"/admin/{kind.label.lower().replace('.', '/')}/"
    path = root + ("add/" if row is None else f"{row.pk}/change/" if fields else f"{row.pk}/delete/")
    response = client.post(path, filled_in(client.get(path), fields) if fields else {"post": "yes"})
    if kind.billing and kind.billing.cause:
        assert "moves closed months" in response.text
        typed = {"_reason": REASON} if 'name="_reason"' in response.text else {}
        response = client.post(path, dict(response.context["fields"]) | typed)
    assert response.status_code == 302
    menu = client.get(root).context["available_apps"]
    assert [each["name"] for each in menu if root in str(each["models"])] == [kind.section]


def filled_in(page, given):
    """Return what a browser would post for the page's form, with these values typed or chosen."""
    form = page.context["adminform"].form
    shown = [form, *(each.formset.management_form for each in page.context["inline_admin_formsets"])]
    data = {field.html_name: field.value() for each in shown for field in each if field.value() is not None}
    for name, value in given.items():
        if isinstance(form.fields[name], forms.ModelChoiceField):
            data[name] = next(each.pk for each in form.fields[name].queryset if str(each) == value)
        elif isinstance(form.fields[name], forms.SplitDateTimeField):
            data[f"{name}_0"], data[f"{name}_1"] = value.split("T")
        else:
            data[name] = form[name].field.prepare_value(value) if isinstance(value, list) else value
    return {name: value for name, value in data.items() if value != {}}


def totals(drafts):
    return {each.statement.code: each.statement.total for each in drafts if each.statement.total}


def check_correction(kind, example):
    drafts = correcting.correct(reason="Corrected", now=LATER).drafts
    assert totals(drafts) == example.amounts
    assert bool(drafts) == bool(kind.billing and kind.billing.cause)
    if drafts:
        lines = [line for draft in drafts for line in draft.lines]
        assert {tuple(line.causes) for line in lines} == {(kind.billing.cause,)}
        assert REASON in {line.reason.removeprefix("Corrected; ") for line in lines}


def check_rename(kind):
    def named(group):
        return kind.model.objects.filter(**{kind.group.name: group}).count()

    before = totals(months.preview(month=months.next_month(), now=LATER).drafts)
    count = kind.group and named("geo")
    assert must("renamegroup", "geo", "earth") == "Renamed geo → earth.\n"
    assert not kind.group or (named("geo") == 0 < count <= named("earth"))
    assert correcting.preview(reason="", now=LATER).drafts == []
    assert totals(months.preview(month=months.next_month(), now=LATER).drafts) == before


def case(kind):
    # A rename takes locks, and writes in bulk.
    name = kind.model.__name__
    return pytest.param(kind, id=name, marks=[pytest.mark.both] if name == "GroupRename" else [])


@pytest.mark.full
@pytest.mark.parametrize("kind", [case(kind) for kind in KINDS])
def test_a_backdated_rule_is_recorded_billed_and_explained_and_follows_a_rename(kind, file, client):
    example = EXAMPLES[kind.model.__name__]
    set_up_site(file)
    row = example.stored and example.stored()
    # The least role that should be able to.
    user = User.objects.create_user("clerk", is_superuser=not kind.editors, is_staff=True)
    user.groups.set(Group.objects.filter(name__in=kind.editors[:1]))
    client.force_login(user)

    with transaction.atomic():
        by_admin(client, kind, example.fields, row)
        assert kind.model.history.latest().history_user == user
        check_correction(kind, example)
        transaction.set_rollback(True)

    by_api(client, kind, example.fields, row)
    change = kind.model.history.latest()
    assert (change.history_user, change.history_change_reason) == (user, REASON)
    check_correction(kind, example)
    # This prices January again from the correction's snapshot.
    assert not kind.billing or disagreements() == []
    if kind.billing or kind.group:
        check_rename(kind)


def test_every_model_with_a_history_is_a_kind_and_has_an_example():
    kept = {model._meta.label for model in apps.get_models() if hasattr(model, "history")}
    assert Counter(kind.label for kind in KINDS) == Counter(kept)
    assert EXAMPLES.keys() == {kind.model.__name__ for kind in KINDS}
    assert Counter(billing.field for _, billing in BILLED) == Counter(VALUES.keys())


def test_every_model_that_names_a_group_follows_a_rename():
    # These keep the name that the group once had, or the one that the scheduler gave.
    records = {"StatementLine", "LimitChange", "Owner", "Utilization", "Plan", "HeldCores"}
    naming = {
        model._meta.label
        for model in apps.get_app_config("accounting").get_models()
        if not hasattr(model, "instance_type") and model.__name__ not in records
        for field in model._meta.fields
        if re.search("group|login", field.name) and field.get_internal_type() in ("CharField", "TextField")
    }
    assert naming == GROUP_FIELDS.keys() - {"accounting.ScheduledReport"}


def test_pricing_takes_every_rule_from_the_snapshot(file):
    """A table that pricing reads is usage, or else an undeclared rule that no closed month would follow."""
    usage = {"owner", "run", "dailyusage", "monthlyusage", "usagestamp", "appliedweights", "rollupzone"}
    set_up_site(file), weigh(core=2), allocate(5, group="geo")
    rules = Rules.current()
    with CaptureQueriesContext(connection) as queries:
        Pricing(rules).period(Period.parse("2026-Q1"))
    read = set(re.findall(r'(?:FROM|JOIN) "?(?:accounting|scheduler)_(\w+)', str(queries.captured_queries)))
    assert "owner" in read and read <= usage


def test_a_snapshot_with_an_unknown_kind_is_refused():
    text = Rules.current().to_json().replace('"rates"', '"tolls"')
    with pytest.raises(ValueError, match="later release: it has tolls"):
        Rules.from_json(text)
