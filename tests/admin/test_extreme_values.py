"""Extreme dates and numbers in every form that the admin's lists lead to."""

import re
from urllib.parse import urljoin

import pytest
from django.contrib import admin
from django.db import transaction
from django.test.html import parse_html
from django.urls import reverse

from accounting.models import Source
from tests.access.world import OWN, build, name

# Past the limits, and then at them. A form's first date takes the first of a pair, and its others the second.
DATES = [
    (low, high)
    for first, high in [("0001-01-01", "9999-12-31"), ("1900-01-01", "9000-12-31")]
    for low in (first, high)
]
# Each number takes these in turn, until one is accepted.
NUMBERS = [[2**63 - 1, 10**12 - 1, 2**31 - 1, 10**7 - 1, 10**4], [1 - 10**12, 0]]
REPORTS = ["/admin/explorer/?by=queue&measure=cost", "/admin/capacity/", "/admin/waste/"]
PAGES = [
    "/admin/",
    "/admin/capacity/",
    f"/admin/group/?name={name(OWN, 'group')}",
    f"/admin/bill-change/?name={name(OWN, 'group')}&month=2026-04",
    "/admin/accounting/closing/preview/?month=2026-04",
    "/api/v1/usage/?by=queue,cost_centre&measure=cost",
]


def tags(element, *names):
    for child in element.children:
        if not isinstance(child, str):
            if child.name in names:
                yield child, dict(child.attributes)
            yield from tags(child, *names)


class Form:
    """What a browser would send, and which of its boxes take dates and numbers."""

    def __init__(self, address, element, attributes):
        self.address = urljoin(address, attributes.get("action") or "")
        self.method = attributes.get("method", "get").lower()
        self.data, self.dates, self.numbers = {}, [], []
        for box, about in tags(element, "input", "select", "textarea"):
            key, kind = about.get("name"), about.get("type")
            if not key or "__prefix__" in key or kind in ("submit", "file"):
                continue
            if box.name == "select":
                options = [option for _, option in tags(box, "option")]
                first = [] if "multiple" in about else options[:1]
                for option in [option for option in options if "selected" in option] or first:
                    self.data[key] = option["value"] or ""
            elif kind not in ("checkbox", "radio") or "checked" in about:
                self.data[key] = (
                    about.get("value", "on" if kind == "checkbox" else "".join(box.children)) or ""
                )
            if kind == "date" or "vDateField" in about.get("class", ""):
                self.dates.append(key)
            elif kind == "number":
                self.numbers.append(key)


def forms_of(address, page):
    return [Form(address, *found) for found in tags(parse_html(page.text), "form")]


def forms_under(client, changelist):
    """Yield the forms of a list, of its first row, and of the other pages that it links to."""
    page = client.get(changelist)
    links = [urljoin(changelist, link) for link in re.findall(r'href="([^"?#]+)"', page.text)]
    links = [link for link in dict.fromkeys(links) if link.startswith(changelist) and link != changelist]
    rows = [link for link in links if link.removeprefix(changelist)[0].isdigit()]
    yield from forms_of(changelist, page)
    stored = {}
    for address in rows[:1] + [link for link in links if link not in rows]:
        if "html" in (page := client.get(address)).get("Content-Type") and page.status_code == 200:
            for form in forms_of(address, page):
                if address in rows:
                    stored |= {key: value for key, value in form.data.items() if "-" not in key}
                elif address.endswith("/add/") and {*form.dates, *form.numbers} <= stored.keys():
                    # The first row's form has the same boxes.
                    continue
                else:
                    form.data = {key: value or stored.get(key, "") for key, value in form.data.items()}
                yield form


@pytest.mark.full
@pytest.mark.django_db
@pytest.mark.usefixtures("menu_once")
def test_no_date_or_number_breaks_a_form_or_the_pages_after_it(admin_client, file, settings, tmp_path):
    build(file)
    settings.SOURCE_FOLDERS = [str(tmp_path)]
    Source.objects.update(path=str(tmp_path))
    client, failures, saved = admin_client, [], set()
    client.raise_request_exception = False

    def send(method, address, data, cause):
        page = getattr(client, method)(address, data)
        if page.status_code >= 500:
            failures.append(f"{cause} at {address}: {page.exc_info[1]!r}")
        return page

    def submit(form, data, cause):
        page = send(form.method, form.address, data, cause)
        if page.status_code == 200 and 'name="_confirmed' in page.text:
            page = send("post", form.address, forms_of(form.address, page)[-1].data, cause)
        if accepted := form.method == "post" and page.status_code == 302:
            saved.add(form.address.split("/")[3])
            changed.add(urljoin(form.address, page.url))
        return accepted

    assert [client.get(address).status_code for address in PAGES] == [200] * len(PAGES)
    lists = [
        reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        for model in admin.site._registry
    ]
    forms = [form for changelist in lists + REPORTS for form in forms_under(client, changelist)]
    # The pages are slow, so they are opened once for each extreme, when all forms have had it.
    for extreme in DATES + NUMBERS:
        with transaction.atomic():
            changed = set()
            for form in forms:
                if extreme in DATES and form.dates:
                    dates = dict.fromkeys(form.dates, extreme[1]) | {form.dates[0]: extreme[0]}
                    submit(form, form.data | dates, extreme)
                data = form.data
                for key in form.numbers if extreme in NUMBERS else ():
                    tries = (data | {key: value} for value in extreme)
                    data = next((tried for tried in tries if submit(form, tried, (key, tried[key]))), data)
            for address in [*sorted(changed), *PAGES] if changed else ():
                send("get", address, None, extreme)
            transaction.set_rollback(True)
    assert not failures, "\n".join(failures)
    assert saved >= {"budget", "capacity", "costcentre", "downtime", "groupalias", "rate", "source"}
