import shutil
from datetime import timedelta
from io import StringIO
from ipaddress import ip_network

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db.models import F
from django.test import Client

from accounting.access.tokens import issue_token
from hpcreport import environment
from tests.access.signing_in import importing

pytestmark = pytest.mark.django_db
SECRET = "s" * 32
PROXY = {"HTTP_X_HPCREPORT_PROXY_SECRET": SECRET}
ADA = {"HTTP_X_REMOTE_USER": "ada"}


@pytest.fixture(autouse=True)
def ada(settings):
    settings.TRUSTED_PROXIES, settings.PROXY_SECRET = [ip_network("127.0.0.1")], SECRET
    return User.objects.create_superuser("ada", password="right")


def log_in(password, username="ada", **meta):
    return Client().post("/admin/login/", {"username": username, "password": password}, **meta).status_code


@pytest.mark.both
def test_five_failures_lock_one_name_at_one_address_for_a_while(ada, client):
    User.objects.create_superuser("bob", password="right")
    # Without the secret, a made-up address changes nothing.
    assert [log_in("wrong", HTTP_X_FORWARDED_FOR=f"192.0.2.{n}") for n in range(5)] == [200] * 4 + [429]

    assert log_in("right") == 429
    assert log_in("right", "bob") == log_in("right", REMOTE_ADDR="192.0.2.9") == 302
    _, token = issue_token(user=ada, name="script")
    assert client.get("/api/v1/runs/", HTTP_AUTHORIZATION=f"Token {token}").status_code == 200
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert log_in("right") == 302


@pytest.mark.django_db(transaction=True)
def test_failures_during_an_import_outlast_the_cache_and_can_be_reset(settings, tmp_path):
    settings.DATA_DIR = tmp_path
    with importing():
        for _ in range(5):
            log_in("wrong")
    shutil.rmtree(settings.CACHES["results"]["LOCATION"], ignore_errors=True)

    assert log_in("right") == 429
    call_command("axes_reset_username", "ada", stdout=StringIO())
    assert log_in("right") == 302


def test_behind_the_proxy_the_address_that_it_appended_counts():
    for n in range(5):
        log_in("wrong", HTTP_X_FORWARDED_FOR=f"198.51.100.{n}, 192.0.2.1", **PROXY)

    assert log_in("right", HTTP_X_FORWARDED_FOR="192.0.2.1", **PROXY) == 429
    assert log_in("right", HTTP_X_FORWARDED_FOR="192.0.2.2", **PROXY) == 302


def test_single_sign_on_is_off_by_default(client):
    assert client.get("/admin/", **ADA, **PROXY).status_code == 302


@pytest.mark.parametrize(
    "meta",
    [
        ADA,
        PROXY,
        ADA | {"HTTP_X_HPCREPORT_PROXY_SECRET": "é" * 32},
        ADA | PROXY | {"REMOTE_ADDR": "192.0.2.1"},
        *(PROXY | {"HTTP_X_REMOTE_USER": name} for name in ("stranger", "Ada", "ada,bob")),
    ],
)
@pytest.mark.both
def test_only_the_proxy_signs_on_and_only_known_users(client, settings, meta):
    settings.SSO_HEADER = "X-Remote-User"
    assert client.get("/admin/", **ADA, **PROXY).status_code == 200

    assert client.get("/admin/", **meta).status_code == 302
    assert User.objects.count() == 1


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "needs HPCREPORT_TRUSTED_PROXIES"),
        ({"TRUSTED_PROXIES": "127.0.0.1", "PROXY_SECRET": "short"}, "at least 32"),
        ({"TRUSTED_PROXIES": "proxy.example.org"}, "HPCREPORT_TRUSTED_PROXIES: 'proxy"),
        ({"SSO_HEADER": "Remote_User"}, "must look like"),
    ],
)
def test_unsafe_settings_are_refused(monkeypatch, variables, message):
    for name, value in ({"SSO_HEADER": "X-Remote-User"} | variables).items():
        monkeypatch.setenv(f"HPCREPORT_{name}", value)

    with pytest.raises(ImproperlyConfigured, match=message):
        environment.sso_header()
