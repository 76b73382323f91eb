"""What the tests of LDAP and OpenID Connect share."""

import sqlite3
from contextlib import closing, contextmanager
from datetime import timedelta
from unittest.mock import patch

from django.contrib.auth.models import Group, User
from django.db import connection
from django.test import Client
from django.utils import timezone

from accounting.access.tokens import issue_token
from accounting.common.mail import NotSent
from accounting.models import ScheduledReport
from accounting.reporting.scheduled import send_now
from hpcreport import environment

BASE = "dc=example,dc=org"
RATES = "/admin/accounting/rate/"


def configure(monkeypatch, settings, **variables):
    for name, value in ({"DIRECTORY_ROLES": f"Finance=money; Operator=cn=ops,{BASE}"} | variables).items():
        monkeypatch.setenv(f"HPCREPORT_{name}", str(value))
    settings.LDAP, settings.OIDC = environment.ldap(), environment.openid()
    settings.DIRECTORY_ROLES = environment.directory_roles()
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"


def signed_in(client):
    """Return the signed-in user's name and roles."""
    user = User.objects.filter(pk=client.session.get("_auth_user_id")).first()
    return user and (user.username, sorted(user.groups.values_list("name", flat=True)))


@contextmanager
def later(**span):
    with patch("django.utils.timezone.now", return_value=timezone.now() + timedelta(**span)):
        yield


@contextmanager
def importing():
    """Hold SQLite's write lock, as an import does."""
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def as_superuser():
    client = Client()
    client.force_login(User.objects.get_or_create(username="boss", is_staff=True, is_superuser=True)[0])
    return client


def save_user(name, *, roles=(), **fields):
    """Post the user's page in the admin."""
    form = {"username": name, "date_joined_0": "2026-01-01", "date_joined_1": "00:00", "is_active": "on"}
    form["groups"] = list(Group.objects.filter(name__in=roles).values_list("pk", flat=True))
    address = f"/admin/auth/user/{User.objects.get(username=name).pk}/change/"
    return as_superuser().post(address, form | fields, follow=True)


class Holdings:
    """A user's session, token and scheduled report."""

    def __init__(self, client, name):
        self._client, user = client, User.objects.get(username=name)
        self._headers = {"Authorization": f"Token {issue_token(user=user, name='script')[1]}"}
        self._report = ScheduledReport.objects.create(owner=user, view="by=group", recipients="a@example.org")

    def session(self):
        return self._client.get(RATES).status_code == 200

    def token(self, path="rates/"):
        return Client().get(f"/api/v1/{path}", headers=self._headers).status_code == 200

    def report(self):
        try:
            return bool(send_now(report=ScheduledReport.objects.get(pk=self._report.pk), now=timezone.now()))
        except NotSent:
            return False

    def working(self):
        return [self.report(), self.token(), self.session()]
