"""Signing in against a real OpenID provider."""

import json
from urllib.parse import urljoin

import pytest
import requests
from django.contrib.auth.models import Group, User
from django.db import connection
from django.test import Client

from accounting.access.granting import appoint, roles_given_by
from accounting.models import DirectoryAccount, GroupLeader
from tests.access.signing_in import RATES, Holdings, configure, importing, later, save_user, signed_in
from tests.support.processes import ROOT, accepts, background, free_port

pytestmark = [pytest.mark.django_db, pytest.mark.full]
ADA = {"preferred_username": "ada", "groups": ["money"]}
IN_FINANCE = ("ada", ["Finance", "User"])


class Provider:
    def __init__(self, port, file):
        self.url, self._file, self._state = f"http://127.0.0.1:{port}", file, {}

    def reset(self):
        self._state = {}
        self.set(accounts={})

    def set(self, **state):
        self._state |= state
        self._file.write_text(json.dumps(self._state))

    def answer(self, client, subject, *, wanted="/admin/search/", **claims):
        """Return the address to which the provider sends the browser back."""
        self.set(accounts={subject: claims})
        browser, url = requests.Session(), client.get("/sign-in/", {"next": wanted}).url
        while not url.startswith("http://testserver/"):
            answer = browser.get(url, allow_redirects=False)
            if answer.status_code == 200:
                prompt = "login" if 'name="login"' in answer.text else "consent"
                answer = browser.post(
                    url, {"prompt": prompt, "login": subject, "password": "x"}, allow_redirects=False
                )
            url = urljoin(url, answer.headers["Location"])
        return url

    def log_in(self, subject, *, client=None, **claims):
        client = client or Client()
        client.get(self.answer(client, subject, **claims))
        return signed_in(client)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    port, file = free_port(), tmp_path_factory.mktemp("provider") / "state.json"
    with background(["node", ROOT / "tests/system/provider.mjs", str(port), file]) as process:
        process.wait_until(lambda: accepts(port))
        yield Provider(port, file)


@pytest.fixture
def use(monkeypatch, settings):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    registration = {"OIDC_CLIENT_ID": "hpcreport", "OIDC_CLIENT_SECRET": "synthetic"}
    return lambda url: configure(monkeypatch, settings, OIDC_URL=url, **registration)


@pytest.fixture
def provider(server, use):
    server.reset()
    use(f"{server.url}/a")
    return server


def test_groups_give_and_take_roles(provider, use, client):
    assert "Sign in with your institution" in client.get("/admin/login/").text
    assert client.get(provider.answer(client, "1", **ADA)).url == "/admin/search/"
    assert signed_in(client) == IN_FINANCE
    assert client.get(provider.answer(client, "1", wanted="//example.org/")).url == "/admin/"
    assert signed_in(client) == ("ada", ["User"])

    assert [provider.log_in("2", preferred_username=name) for name in ("ada", "Ada", "")] == [None] * 3
    client.logout()
    assert client.get(provider.answer(client, "1").replace("state=", "state=x")).url == "/admin/login/"
    use(f"http://127.0.0.1:{free_port()}")
    assert "can&#x27;t be reached" in client.get("/sign-in/", follow=True).text


def test_a_new_subject_takes_over_nobody(provider):
    User.objects.create_superuser("root"), User.objects.create_user("ada")
    assert [provider.log_in("1", preferred_username=name) for name in ("root", "ada")] == [None, None]

    save_user("ada", directories="oidc")
    assert [provider.log_in("1", **ADA), provider.log_in("2", **ADA)] == [IN_FINANCE, None]


def test_another_providers_subject_is_another_person(provider, use):
    provider.log_in("1", **ADA)
    use(f"{provider.url}/b")

    assert provider.log_in("1", **ADA) is None
    assert provider.log_in("1", preferred_username="eve") == ("eve", ["User"])


def test_a_link_without_an_issuer_needs_the_login_too_and_drops_an_unverified_address(provider):
    user = User.objects.create_user("ada", "boss@example.org")
    link = DirectoryAccount.objects.create(user=user, source="oidc", subject="1", is_provisional=True)

    assert provider.log_in("1", preferred_username="root") == ("root", ["User"])
    User.objects.filter(username="root").delete()
    assert provider.log_in("1", **ADA, email="boss@example.org") == IN_FINANCE
    link.refresh_from_db(), user.refresh_from_db()
    assert (link.issuer, link.is_provisional, user.email) == (f"{provider.url}/a", False, "")


def test_only_a_verified_address_is_stored(provider):
    def stored(**claims):
        provider.log_in("1", **ADA, **claims)
        return User.objects.get().email

    assert stored(email="boss@example.org", email_verified=False) == stored(email="boss@example.org") == ""
    assert stored(email="ada@example.org", email_verified=True) == "ada@example.org"
    assert stored(email="boss@example.org", email_verified=False) == "ada@example.org"


def test_a_failing_userinfo_call_ends_no_sign_in(provider):
    provider.set(failing=["/me"], full_id_token=True)
    assert provider.log_in("1", **ADA) == IN_FINANCE

    provider.set(full_id_token=False)
    assert provider.log_in("1", **ADA) == IN_FINANCE


def test_groups_that_are_left_out_neither_strip_nor_confirm_roles(provider, client):
    provider.log_in("1", **ADA)
    pointer = {
        "_claim_names": {"groups": "a"},
        "_claim_sources": {"a": {"endpoint": f"{provider.url}/a/none"}},
    }
    with later(hours=20):
        assert provider.log_in("1", client=client, preferred_username="ada", **pointer) == IN_FINANCE
        assert "did not tell your groups" in client.get(RATES).text
    with later(hours=25):
        assert client.get(RATES).status_code == 403


def test_unconfirmed_roles_lapse_after_a_day_and_others_stay(provider, client):
    provider.log_in("1", client=client, **ADA)
    held = Holdings(client, "ada")
    with later(hours=23):
        assert held.working() == [True] * 3
    with later(hours=24):
        assert held.working() == [False] * 3
        appoint(leader=GroupLeader(user=User.objects.get(), group="geo"))
        assert [held.report(), held.token("runs/"), held.token()] == [True, True, False]
        provider.log_in("1", client=client, **ADA)
        assert held.working() == [True] * 3


def test_a_refresh_token_confirms_roles_until_the_person_is_removed(provider, client):
    provider.set(refreshes=True)
    provider.log_in("1", client=client, **ADA)
    held = Holdings(client, "ada")
    for days in (2, 4):
        with later(days=days):
            assert held.working() == [True] * 3
    with connection.cursor() as cursor:
        cursor.execute("SELECT refresh_token FROM accounting_directoryaccount")
        assert DirectoryAccount.objects.get().refresh_token not in cursor.fetchone()[0]

    provider.set(accounts={})
    with later(days=5):
        assert held.working() == [False] * 3
    assert DirectoryAccount.objects.get().refresh_token == ""


def test_a_lapsed_role_cannot_be_passed_on(provider):
    provider.log_in("1", **ADA)
    finance = Group.objects.get(name="Finance")
    assert finance in roles_given_by(User.objects.get())
    with later(days=1):
        assert finance not in roles_given_by(User.objects.get())


@pytest.mark.django_db(transaction=True)
def test_a_sign_in_during_an_import_confirms_roles(provider, client):
    provider.log_in("1", **ADA)
    held = Holdings(client, "ada")
    with later(days=2):
        with importing():
            provider.log_in("1", client=client, **ADA)
            assert held.session()
        assert held.session() and held.token()
