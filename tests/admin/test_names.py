"""Typing a login or a code into a filter tells a head nothing about its owner."""

import pytest
from django.contrib.auth.models import User
from django.core import mail
from django.http import HttpResponse
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.models import FullName, OrgUnit, Placement, ScheduledReport, UnitHead
from accounting.reporting.scheduled import send_now
from tests.access.reading import text_of
from tests.reporting.support import load_spring

pytestmark = pytest.mark.django_db
# Their own name comes too, or there would be no chart.
FILTERS = ["user=ada&user=cy", "group=geo&group=bio", "group=geo&group=cy", "org1=sci&org1=med"]
PAGES = [
    *(f"/admin/explorer/?period=2026&{more}&" for more in ("", "format=svg", "format=svg&view=ranking")),
    *(f"/admin/{page}/?period=2026&format=xlsx&" for page in ("explorer", "waste")),
    "/admin/accounting/utilization/?names=true&",
    "/admin/accounting/run/?",
    "/api/v1/usage/?names=true&by=user,group,org1&",
]


@pytest.mark.parametrize("filters", FILTERS)
def test_a_head_learns_no_outsiders_name(client, file, settings, filters):
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    load_spring(file)
    names = {"ada": "Own Ada", "geo": "Own Lab", "cy": "Secret Cy", "bio": "Secret Lab"}
    FullName.objects.bulk_create(FullName(login=login, name=name) for login, name in names.items())
    for group, code, name in (("geo", "sci", "Own School"), ("bio", "med", "Secret School")):
        Placement.objects.create(group=group, unit=OrgUnit.objects.create(code=code, name=name))
    appoint(leader=UnitHead(user=User.objects.create_user("head"), unit=OrgUnit.objects.get(code="sci")))
    client.force_login(head := User.objects.get(username="head"))

    report = ScheduledReport.objects.create(owner=head, view=filters, recipients="a@example.org")
    send_now(report=report, now=timezone.now())
    (message,) = mail.outbox
    seen = {page: text_of(client.get(page + filters)) for page in PAGES}
    seen["e-mail"] = message.body + text_of(HttpResponse(*message.attachments[0][1:]))

    assert [place for place, text in seen.items() if "Secret" in text] == []
    assert "Own" in message.body and "Own" in seen[PAGES[1]]
