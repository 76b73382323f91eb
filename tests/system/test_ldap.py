"""Signing in against a real OpenLDAP."""

import uuid
from datetime import timedelta
from io import StringIO

import pytest
from django.contrib.auth.models import Group, User
from django.core import mail
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.models import DirectoryAccount, GroupLeader
from tests.access.signing_in import (
    BASE,
    RATES,
    Holdings,
    as_superuser,
    configure,
    importing,
    later,
    save_user,
    signed_in,
)
from tests.billing.support import allocate
from tests.support.certificates import loopback_certificate
from tests.support.processes import accepts, background, free_port

pytestmark = [pytest.mark.django_db, pytest.mark.full]
# The two attributes are Active Directory's, which has no entryUUID.
SLAPD = """
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
include /etc/ldap/schema/inetorgperson.schema
attributetype ( 1.2.840.113556.1.4.2 NAME 'objectGUID'
  EQUALITY octetStringMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.40 )
attributetype ( 1.2.840.113556.1.4.8 NAME 'userAccountControl' SYNTAX 1.3.6.1.4.1.1466.115.121.1.27 )
modulepath /usr/lib/ldap
moduleload back_mdb
pidfile {folder}/pid
TLSCertificateFile {certificate}
TLSCertificateKeyFile {key}
database mdb
dbnosync
directory {folder}
suffix {base}
rootdn cn=root,{base}
rootpw synthetic
access to filter=(objectGUID=*) attrs=entryUUID by * none
access to * by * read
"""
ADA = ("ada", ["Finance", "Operator", "User"])


class Directory:
    def __init__(self, url, secure_url, certificate):
        import ldap  # Only bin/test --all installs it.

        self.url, self.secure_url, self.certificate = f"{url}/{BASE}", f"{secure_url}/{BASE}", certificate
        self.connection = ldap.initialize(url)
        self.connection.simple_bind_s(f"cn=root,{BASE}", "synthetic")

    def add(self, name, kind, **attributes):
        values = [
            (key, [value] if isinstance(value, bytes) else value.encode().split())
            for key, value in {"objectClass": kind, **attributes}.items()
        ]
        self.connection.add_s(f"{name},{BASE}".lstrip(","), values)

    def add_person(self, login, **more):
        kind = "inetOrgPerson extensibleObject"
        self.add(f"uid={login}", kind, cn=login, sn="Synthetic", userPassword=f"{login}-secret", **more)

    def delete(self, name):
        self.connection.delete_s(f"{name},{BASE}")

    def empty(self):
        for dn in sorted((dn for dn, _ in self.connection.search_s(BASE, 2)), key=len, reverse=True):
            self.connection.delete_s(dn)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    certificate, key = loopback_certificate(folder := tmp_path_factory.mktemp("slapd"))
    (folder / "conf").write_text(SLAPD.format(folder=folder, base=BASE, certificate=certificate, key=key))
    ports = free_port(), free_port()
    urls = f"ldap://127.0.0.1:{ports[0]}", f"ldaps://127.0.0.1:{ports[1]}"
    with background(["slapd", "-d0", "-f", folder / "conf", "-h", " ".join(urls)]) as slapd:
        slapd.wait_until(lambda: all(map(accepts, ports)))
        yield Directory(*urls, certificate)


@pytest.fixture(autouse=True)
def directory(server, monkeypatch, settings):
    server.add("", "dcObject organization", o="Example")
    for login in ("ada", "bob", "root"):
        server.add_person(login)
    server.add("cn=ops", "groupOfNames", member=f"uid=ada,{BASE}")
    server.add("cn=money", "posixGroup", gidNumber="7", memberUid="ada")
    configure(monkeypatch, settings, LDAP_URL=server.url)
    settings.AUTHENTICATION_BACKENDS = [
        *settings.AUTHENTICATION_BACKENDS,
        "accounting.access.ldap.LdapBackend",
    ]
    yield server
    server.empty()


@pytest.fixture
def cut_off(monkeypatch, settings):
    return lambda: configure(monkeypatch, settings, LDAP_URL=f"ldap://127.0.0.1:{free_port()}/{BASE}")


def attempt(client, login, password=None):
    password = f"{login.lower()}-secret" if password is None else password
    return client.post("/admin/login/", {"username": login, "password": password})


def log_in(login, password=None, *, client=None):
    attempt(client := client or Client(), login, password)
    return signed_in(client)


def test_groups_give_and_take_roles(directory, client):
    assert [log_in("ada", "wrong"), log_in("ada", ""), log_in("a*", "ada-secret")] == [None] * 3
    assert log_in("bob", client=client) == ("bob", ["User"])
    assert client.get(RATES).status_code == 403
    assert log_in("ADA", client=client) == ADA
    assert client.get(RATES).status_code == 200

    directory.delete("cn=money")
    assert log_in("ada") == ("ada", ["Operator", "User"])
    User.objects.filter(username="ada").update(is_active=False)
    assert (client.get("/admin/").status_code, log_in("ada")) == (302, None)


def test_only_a_prepared_user_is_linked_and_never_a_superuser(client):
    User.objects.create_user("bob").groups.add(Group.objects.get(name="Read-only staff"))
    User.objects.create_superuser("root")
    assert [log_in("bob"), log_in("root")] == [None, None]
    assert "Ask the centre" in attempt(client, "bob").text

    assert "never signs in" in save_user("root", is_superuser="on", directories="ldap").text
    save_user("bob", roles=["Read-only staff"], directories="ldap")
    assert [log_in("bob", client=client), log_in("root")] == [("bob", ["Read-only staff", "User"]), None]
    User.objects.filter(username="bob").update(is_superuser=True)
    assert (client.get("/admin/").status_code, log_in("bob")) == (302, None)


def test_a_login_that_is_given_out_again_inherits_nothing(directory, client):
    log_in("bob", client=client)
    User.objects.get(username="bob").groups.add(Group.objects.get(name="Read-only staff"))
    held = Holdings(client, "bob")
    directory.connection.rename_s(f"uid=bob,{BASE}", "uid=robert")
    directory.add_person("bob")

    assert log_in("bob") is None
    assert log_in("robert", "bob-secret") == ("bob", ["Read-only staff", "User"])
    assert held.token() and held.session()

    save_user("bob", roles=["Read-only staff"], is_staff="on")
    assert [held.token(), held.session(), log_in("bob")] == [False, False, None]
    chosen = {"action": "link_ldap", "_selected_action": User.objects.values_list("pk", flat=True)}
    assert "Left out" in as_superuser().post("/admin/auth/user/", chosen, follow=True).text
    assert log_in("bob") == ("bob", ["Read-only staff", "User"])


def test_active_directorys_id_and_its_disabled_accounts(directory, client):
    guid = uuid.UUID("ff2a2829-5c00-4d3e-8f10-00aabbccdd2a")
    directory.add_person("cy", objectGUID=guid.bytes_le, userAccountControl="512")
    directory.connection.modify_s(f"cn=money,{BASE}", [(0, "memberUid", [b"cy"])])
    log_in("cy", client=client)
    with later(days=2):
        assert client.get(RATES).status_code == 200

    directory.connection.modify_s(f"uid=cy,{BASE}", [(2, "userAccountControl", [b"514"])])
    with later(days=3):
        assert client.get(RATES).status_code == 302
    assert DirectoryAccount.objects.values_list("issuer", "subject").get() == ("objectGUID", str(guid))


def test_a_link_by_login_becomes_one_by_id_unless_the_entry_is_newer():
    for login, days in (("ada", 0), ("bob", 30)):
        user = User.objects.create_user(login, last_login=timezone.now() - timedelta(days))
        DirectoryAccount.objects.create(user=user, source="ldap", subject=login, is_provisional=True)
    assert log_in("bob") is None

    call_command("upkeep", stdout=StringIO())

    links = DirectoryAccount.objects.order_by("user__username")
    assert [(link.issuer, link.is_gone) for link in links] == [("entryUUID", False), ("", True)]
    assert [log_in("ada"), log_in("bob")] == [ADA, None]


def test_the_certificate_must_be_valid_whatever_the_host_allows(directory, monkeypatch, settings, tmp_path):
    import ldap

    def with_settings(url, **more):
        configure(monkeypatch, settings, LDAP_URL=url, **more)
        return log_in("ada")

    before = ldap.get_option(ldap.OPT_X_TLS_REQUIRE_CERT)
    # This is what `TLS_REQCERT never` in ldap.conf sets.
    ldap.set_option(ldap.OPT_X_TLS_REQUIRE_CERT, ldap.OPT_X_TLS_NEVER)
    try:
        assert with_settings(directory.secure_url) is None
        another, _ = loopback_certificate(tmp_path)
        for url in (directory.secure_url, directory.url):
            assert with_settings(url, LDAP_CA_FILE=another) is None
            assert with_settings(url, LDAP_CA_FILE=directory.certificate) == ADA
    finally:
        ldap.set_option(ldap.OPT_X_TLS_REQUIRE_CERT, before)


def test_a_group_of_the_same_name_elsewhere_gives_nothing(directory, monkeypatch, settings):
    directory.add("ou=selfservice", "organizationalUnit")
    directory.add("cn=money,ou=selfservice", "groupOfNames", member=f"uid=bob,{BASE}")
    directory.add("cn=chess", "groupOfNames", cn="chess money", member=f"uid=bob,{BASE}")
    assert log_in("bob") == ("bob", ["User"])

    configure(monkeypatch, settings, LDAP_GROUP_BASE=f"ou=selfservice,{BASE}")
    assert [log_in("bob"), log_in("ada")] == [("bob", ["Finance", "User"]), ("ada", ["Operator", "User"])]


def test_a_lockout_holds_for_every_spelling():
    for _ in range(5):
        log_in("bob", "wrong")

    spellings = ("Bob", " BOB ", "\N{FULLWIDTH LATIN SMALL LETTER B}ob", "b\N{SOFT HYPHEN}ob")
    assert [log_in(each, "bob-secret") for each in spellings] == [None] * 4
    call_command("axes_reset_username", "Bob", stdout=StringIO())
    assert log_in("Bob") == ("bob", ["User"])


def test_an_outage_is_no_wrong_password(directory, cut_off, client, monkeypatch, settings):
    User.objects.create_superuser("root", password="another")
    cut_off()
    for _ in range(5):
        assert "your password was not checked" in attempt(client, "ada").text
    assert [attempt(client, "root", "guess").status_code for _ in range(5)] == [200] * 4 + [429]

    configure(
        monkeypatch,
        settings,
        LDAP_URL=directory.url,
        LDAP_BIND_DN=f"cn=root,{BASE}",
        LDAP_BIND_PASSWORD="old",
    )
    assert "your password was not checked" in attempt(client, "ada").text
    configure(monkeypatch, settings, LDAP_BIND_PASSWORD="synthetic")
    assert log_in("ada") == ADA


@pytest.mark.parametrize("first", ["session", "token", "report"])
def test_someone_removed_loses_everything(directory, client, first):
    log_in("ada", client=client)
    User.objects.get(username="ada").groups.add(Group.objects.get(name="Read-only staff"))
    held = Holdings(client, "ada")
    with later(days=3):
        assert getattr(held, first)()

    directory.delete("uid=ada")
    with later(days=3, hours=1):
        assert not getattr(held, first)()
        assert (held.working(), held.token("schema/")) == ([False] * 3, False)


def test_a_role_goes_with_its_group_even_if_it_is_no_longer_mapped(directory, client, monkeypatch, settings):
    log_in("ada", client=client)
    held = Holdings(client, "ada")
    configure(monkeypatch, settings, DIRECTORY_ROLES=f"Operator=cn=ops,{BASE}")
    with later(hours=1):
        assert (held.working(), held.token("runs/")) == ([True, False, False], True)


def test_roles_outlast_an_outage_for_a_day(directory, cut_off, client, monkeypatch, settings):
    log_in("ada", client=client)
    held = Holdings(client, "ada")
    cut_off()
    with later(hours=23):
        with pytest.raises(CommandError, match="LDAP can't be asked"):
            call_command("upkeep", stdout=StringIO())
        assert held.working() == [True] * 3
    with later(hours=24):
        assert held.working() == [False] * 3

    configure(monkeypatch, settings, LDAP_URL=directory.url)
    with later(hours=25):
        assert held.report() and held.token()


@pytest.mark.django_db(transaction=True)
def test_an_import_delays_neither_a_confirmation_nor_a_removal(directory, client):
    log_in("ada", client=client)
    held = Holdings(client, "ada")
    with later(days=2), importing():
        assert held.token()
        directory.delete("uid=ada")
        assert not held.token()


def test_a_leader_who_was_removed_gets_no_alerts(directory):
    for login in ("ada", "bob"):
        log_in(login), User.objects.filter(username=login).update(email=f"{login}@example.org")
        appoint(leader=GroupLeader(user=User.objects.get(username=login), group="geo"))
    today = timezone.localdate()
    allocate(5, f"{today - timedelta(90)}", f"{today + timedelta(3)}", group="geo")
    directory.delete("uid=bob")
    with later(hours=1):
        call_command("checkbudgets", stdout=StringIO())

    assert [message.to for message in mail.outbox] == [["ada@example.org"]]
